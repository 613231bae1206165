package display

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"ticketsift/internal/web/quality"
)

// Status prints the backlog and the quality report. noBacklog says why NATS gave no backlog, if it gave none.
func Status(w io.Writer, r *quality.Report, noBacklog error) {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(w, "  %-15s %s\n", label, fmt.Sprintf(format, args...))
	}
	fmt.Fprintf(w, "Profile %s, now\n", r.Profile)
	switch b := r.Backlog; {
	case b == nil:
		line("backlog", "unknown without NATS: %v", noBacklog)
	case b.Tickets == 0:
		line("backlog", "empty")
	case b.Served:
		line("backlog", "%d, the oldest for %s", b.Tickets, age(time.Duration(b.AgeSeconds)*time.Second))
	default:
		line("backlog", "%d, the oldest for %s, and no worker is taking them", b.Tickets, age(time.Duration(b.AgeSeconds)*time.Second))
	}
	if r.Open == 0 {
		line("review queue", "empty")
	} else {
		line("review queue", "%d, the oldest for %s: %s", r.Open, age(time.Since(r.OldestOpen)), shareList(r.OpenCodes, countOf))
	}

	fmt.Fprintf(w, "\nSince %s (each bar is %d h)\n", stamp(r.Since), r.StepHours)
	line("tickets", "%-7d %s  %d ok, %d needs_review, %d failed", r.Tickets,
		spark(r, func(f *quality.Figures) (float64, bool) { return float64(f.Tickets), f.Tickets > 0 }), r.OK, r.NeedsReview, r.Failed)
	rate := func(label string, pick func(*quality.Figures) quality.Rate) {
		total := pick(&r.Figures)
		line(label, "%-7s %s  %d of %d%s", total,
			spark(r, func(f *quality.Figures) (float64, bool) { return pick(f).Value(), pick(f).Of > 0 }), total.Count, total.Of, alarm(total))
	}
	rate("parse success", func(f *quality.Figures) quality.Rate { return f.ParseSuccess })
	rate("review rate", func(f *quality.Figures) quality.Rate { return f.Review })
	rate("overturn rate", func(f *quality.Figures) quality.Rate { return f.Overturn })
	for _, s := range r.Overturns {
		line("", "%s: %s, %d of %d%s", Text(s.Value), s.Rate, s.Rate.Count, s.Rate.Of, alarm(s.Rate))
	}
	rate("retry rate", func(f *quality.Figures) quality.Rate { return f.Retry })
	rate("refusal rate", func(f *quality.Figures) quality.Rate { return f.Refusal })
	line("peak backlog", "%-7s %s", age(time.Duration(r.PeakBacklogSeconds)*time.Second),
		spark(r, func(f *quality.Figures) (float64, bool) {
			return float64(f.PeakBacklogSeconds), f.PeakBacklogSeconds > 0
		}))
	line("tokens", "%d prompt (%d cached), %d completion, in %.0f calls", r.Tokens.Prompt, r.Tokens.Cached, r.Tokens.Completion, r.Calls)
	if r.Cost != nil {
		line("cost", "%.4f", *r.Cost)
	}
	if len(r.Codes) > 0 {
		line("codes", "%s", shareList(r.Codes, countOf))
	}
	if len(r.Fields) > 0 {
		fmt.Fprintln(w, "\nFields, without failed rows")
	}
	for _, f := range r.Fields {
		line(f.Name, "%s", shareList(f.Values, quality.Rate.String))
	}
}

func alarm(r quality.Rate) string {
	switch {
	case !r.Alarm():
		return ""
	case r.Floor > 0:
		return fmt.Sprintf("  ALARM: under %.0f%%", 100*r.Floor)
	}
	return fmt.Sprintf("  ALARM: over %.0f%%", 100*r.Ceiling)
}

func countOf(r quality.Rate) string { return fmt.Sprint(r.Count) }

func shareList(shares []quality.Share, figure func(quality.Rate) string) string {
	parts := make([]string, len(shares))
	for i, s := range shares {
		parts[i] = Text(s.Value) + " " + figure(s.Rate)
	}
	return strings.Join(parts, ", ")
}

// spark draws a figure over time, from 0 to its peak, with a dot where it has no value.
func spark(r *quality.Report, figure func(*quality.Figures) (value float64, known bool)) string {
	bars, peak := []rune("▁▂▃▄▅▆▇█"), 1e-9
	for i := range r.Steps {
		value, _ := figure(&r.Steps[i].Figures)
		peak = max(peak, value)
	}
	out := slices.Repeat([]rune{'·'}, len(r.Steps))
	for i := range r.Steps {
		if value, known := figure(&r.Steps[i].Figures); known {
			out[i] = bars[int(max(value, 0)/peak*float64(len(bars)-1))]
		}
	}
	return string(out)
}

func age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", int(max(d, 0).Seconds()))
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", int(d.Hours()))
	}
	return fmt.Sprintf("%d d", int(d.Hours()/24))
}
