package display

import (
	"fmt"
	"io"
	"time"

	"ticketsift/internal/ticket"
	"ticketsift/store"
)

// Entry prints a ticket's whole trace.
func Entry(w io.Writer, e *store.Entry) {
	if e.Erased {
		fmt.Fprintf(w, "%s: erased on %s\n", Text(e.ID), stamp(e.ChangedAt))
		return
	}
	fmt.Fprintf(w, "%s: %s, revision %d", Text(e.ID), verdict(e.Code), e.Revision)
	if e.Open {
		fmt.Fprint(w, ", waiting for a person")
	}
	fmt.Fprintln(w)
	received := stamp(e.PublishedAt) + ", through the API"
	if e.Sequence > 0 {
		received = fmt.Sprintf("%s, stream sequence %d", stamp(e.PublishedAt), e.Sequence)
	}
	block(w, "received", received)
	block(w, "profile", fmt.Sprint("version ", e.Version))
	switch {
	case e.Message == nil:
		block(w, "text", "(pruned)")
	case e.Text == "":
		block(w, "message", string(e.Message))
	default:
		block(w, "text", e.Text)
	}
	if e.Data != nil {
		block(w, "data", string(e.Data))
	}
	findings(w, "error", e.Errors)
	Attempts(w, e.Attempts)
	for _, d := range e.Decisions {
		fmt.Fprintf(w, "\ndecision: %s, by %s on %s, of revision %d\n", d.Action, Text(d.By), stamp(d.At), d.Revision)
		if d.Note != "" {
			block(w, "note", d.Note)
		}
	}
}

// Attempts prints each request to the provider, and what was made of its reply.
func Attempts(w io.Writer, attempts []ticket.Attempt) {
	for i, a := range attempts {
		fmt.Fprintf(w, "\nattempt %d: %s, mode %s, %d ms", i+1, Text(a.Model), a.Mode, a.Millis)
		if !a.Answered {
			fmt.Fprint(w, ", no answer")
		}
		if a.Pack > 1 {
			fmt.Fprintf(w, ", in a pack of %d", a.Pack)
		}
		if a.Shared {
			fmt.Fprint(w, ", paid for by a ticket with the same text")
		}
		fmt.Fprintln(w)
		block(w, "reply", a.Reply)
		if a.Answered {
			block(w, "finish", a.Finish)
			block(w, "tokens", fmt.Sprintf("%d prompt (%d cached), %d completion", a.Usage.Prompt, a.Usage.Cached, a.Usage.Completion))
		}
		if a.SelfConfidence != nil {
			block(w, "confidence", fmt.Sprintf("%.3g, by its own word", *a.SelfConfidence))
		}
		if a.TokenConfidence != nil {
			block(w, "confidence", fmt.Sprintf("%.3g, by its tokens", *a.TokenConfidence))
		}
		findings(w, "repair", a.Repairs)
		findings(w, "error", a.Errors)
	}
}

func findings(w io.Writer, label string, list []ticket.Finding) {
	for _, f := range list {
		block(w, label, fmt.Sprintf("[%s] %s", f.Layer, f))
	}
}

func stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
