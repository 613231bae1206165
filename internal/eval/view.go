package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"ticketsift/internal/display"
	"ticketsift/internal/ticket"
)

const allFields = "all together"

// table is rows of cells under a header, which the terminal and the page both show.
type table [][]string

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	*t = append(*t, row)
}

func excerpt(text string, chars int) string {
	return display.Excerpt(strings.Join(strings.Fields(text), " "), chars)
}

func (r *Report) fieldTable() (t table) {
	t.add("field", "right", "of", "accuracy (95% interval)", "invented", "missed")
	for _, f := range r.Fields {
		invented := "-"
		if f.Absent > 0 {
			invented = fmt.Sprintf("%d of %d", f.Invented, f.Absent)
		}
		t.add(f.Name, f.Right, f.Of, f.Rate, invented, f.Missed)
	}
	if len(r.Fields) > 1 {
		t.add(allFields, r.Right, r.Of, r.Rate, "", "")
	}
	return t
}

func (r *Report) outcomes() string {
	var parts []string
	for _, code := range ticket.Codes {
		if n := r.Codes[code]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, code))
		}
	}
	line := "Outcomes: " + strings.Join(parts, ", ") + "."
	if a := r.Accepted; a.Of > 0 {
		line += fmt.Sprintf(" Of the %d with status ok, %d are right: %s.", a.Of, a.Right, a)
	}
	return line
}

func (c *Cost) lines() []string {
	millis := func(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
	return []string{
		fmt.Sprintf("Answers: %d (%s). Tickets re-asked: %d, repaired: %d, sharing another's call: %d. Requests retried: %d.",
			c.Answers, cmp.Or(strings.Join(slices.Sorted(maps.Keys(c.Modes)), ", "), "no mode"), c.Reasked, c.Repaired, c.Shared, c.Retries),
		fmt.Sprintf("Tokens: %.0f a ticket; %d prompt (%d cached) and %d completion in all.",
			c.TokensPerTicket, c.Tokens.Prompt, c.Tokens.Cached, c.Tokens.Completion),
		fmt.Sprintf("Latency: median %s, 95th percentile %s. The run took %.1fs.", millis(c.MedianMillis), millis(c.P95Millis), c.Seconds),
	}
}

func (r *Report) thresholdTable() table {
	t := table{{"threshold"}}
	for _, f := range r.Confidence {
		t[0] = append(t[0], f.Source+": accepted", "right")
	}
	for i, at := range shownThresholds {
		row, anyAccepted := []string{number(at)}, false
		for _, f := range r.Confidence {
			row = append(row, percent(f.Thresholds[i].Share), f.Thresholds[i].String())
			anyAccepted = anyAccepted || f.Thresholds[i].Of > 0
		}
		if anyAccepted {
			t = append(t, row)
		}
	}
	return t
}

func number(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

// advice says how well each figure separates, and which thresholds reach the target.
func (r *Report) advice() (lines []string) {
	if len(r.Confidence) == 0 {
		return []string{"No ticket that passed the other checks has a confidence. The profile needs a confidence field, or an enum field and a provider that gives log-probabilities."}
	}
	var best *Figure
	for i, f := range r.Confidence {
		if f.AUROC != nil {
			lines = append(lines, fmt.Sprintf("%s: AUROC %.2f (0.5 is chance); %.1f wrong among the surest 80%%.", f.Source, *f.AUROC, f.ErrorsAt80))
		}
		if f.Review != nil && (best == nil || f.Review.Share > best.Review.Share) {
			best = &r.Confidence[i]
		}
	}
	if best == nil {
		return append(lines, fmt.Sprintf("No threshold gives %s accuracy on %d or more tickets. Label more, lower --target, or improve the profile or the model.",
			percent(r.Target), leastAccepted))
	}
	prefix, ok := "", 1.0
	if best.Source == "tokens" {
		prefix = "token_"
	}
	if best.OK != nil {
		ok = best.OK.At
	}
	return append(lines, fmt.Sprintf("For %s accuracy, set %sreview: %s and %sok: %s in the profile's confidence section.",
		percent(r.Target), prefix, number(best.Review.At), prefix, number(ok)),
		fmt.Sprintf("That accepts %s of these tickets, of which %s are right. Confirm it on other tickets.", percent(best.Review.Share), best.Review))
}

func (c *Comparison) table() (t table) {
	t.add("field", "this run", "the other", "only this right", "only the other", "p")
	rows := c.Fields
	if len(rows) > 1 {
		rows = append(slices.Clone(rows), c.All)
	}
	for _, d := range rows {
		t.add(d.Name, d.This, d.Other, d.OnlyThis, d.OnlyOther, fmt.Sprintf("%.2g", d.P))
	}
	return t
}

func (r *Report) comparisonLines() []string {
	c := r.Comparison
	return []string{c.Verdict(), fmt.Sprintf("Tokens a ticket: %.0f against %.0f. Median latency: %d ms against %d ms.",
		r.Cost.TokensPerTicket, c.Cost.TokensPerTicket, r.Cost.MedianMillis, c.Cost.MedianMillis)}
}

// Heading names the mistake's ticket and says where it went.
func (m *Mistake) Heading() string {
	heading := fmt.Sprintf("%s, line %d: %s", m.ID, m.Line, m.Code)
	if m.Confidence != nil {
		heading += fmt.Sprintf(", confidence %.2f", *m.Confidence)
	}
	return heading
}
