package display

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
	"ticketsift/store"
)

// feedBatch is the most rows of one batch that are printed: nobody reads more as they go by.
const feedBatch = 20

// Feed prints rows and review events as they come.
type Feed struct {
	w       io.Writer
	profile *profile.Profile
}

// NewFeed returns a feed for a profile's tickets.
func NewFeed(w io.Writer, p *profile.Profile) *Feed { return &Feed{w, p} }

// Rows prints tickets as the database now has them.
func (f *Feed) Rows(ctx context.Context, s *store.Store, ids []string) {
	shown := ids[:min(len(ids), feedBatch)]
	entries, err := s.Entries(ctx, shown...)
	if err != nil {
		return // the engine reports a database that is down
	}
	var out strings.Builder
	for _, id := range shown {
		e := entries[id]
		if e == nil || e.Erased {
			continue
		}
		fmt.Fprintf(&out, "row    %s  %s  %s\n", Text(id), verdict(e.Code), Excerpt(e.Text, 40))
		if e.Data != nil {
			fmt.Fprintf(&out, "       %s\n", f.values(e.Data))
		}
	}
	if more := len(ids) - len(shown); more > 0 {
		fmt.Fprintf(&out, "       and %d more rows\n", more)
	}
	fmt.Fprint(f.w, out.String())
}

func (f *Feed) values(data []byte) string {
	var pairs []string
	for _, field := range f.profile.Fields {
		if value := gjson.GetBytes(data, gjson.Escape(field.Name)); field.Stored {
			pairs = append(pairs, field.Name+"="+Excerpt(orNull(value.String()), 60))
		}
	}
	return strings.Join(pairs, " ")
}

// Event prints a review event.
func (f *Feed) Event(subject string, payload []byte) {
	event := gjson.ParseBytes(payload)
	line := fmt.Sprintf("event  %s  %s on %s", event.Get("ticket_id").Str, event.Get("code").Str, subject)
	if first := event.Get("errors.0"); first.Exists() {
		line += ": " + strings.TrimSpace(first.Get("field").Str+" "+first.Get("message").Str)
	}
	fmt.Fprintln(f.w, Text(line))
}
