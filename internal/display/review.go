package display

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"ticketsift/store"
)

// Queue prints up to limit open tickets, or all of them for 0, each as a short block or as a line of JSON.
// It says on notes if there are none, or more.
func Queue(ctx context.Context, w, notes io.Writer, s *store.Store, f store.Filter, limit int, asJSON bool) error {
	limit = cmp.Or(limit, math.MaxInt)
	for after, shown := "", 0; ; {
		page, next, err := s.Queue(ctx, f, after, min(limit-shown, 500))
		if err != nil {
			return err
		}
		if err := printReviews(w, page, asJSON); err != nil {
			return err
		}
		switch after, shown = next, shown+len(page); {
		case shown == 0:
			fmt.Fprintln(notes, "No such ticket waits for a person.")
		case next != "" && shown == limit:
			fmt.Fprintf(notes, "These are the first %d. Use --limit 0 for all.\n", shown)
		case next != "":
			continue
		}
		return nil
	}
}

func printReviews(w io.Writer, reviews []store.Review, asJSON bool) error {
	for _, r := range reviews {
		if asJSON {
			if err := json.NewEncoder(w).Encode(r); err != nil {
				return err
			}
			continue
		}
		fmt.Fprintf(w, "%s: %s, revision %d, waiting for %s", Text(r.ID), verdict(r.Code), r.Revision, age(time.Since(r.CreatedAt)))
		if r.ClaimedBy != "" {
			fmt.Fprintf(w, ", with %s", Text(r.ClaimedBy))
		}
		fmt.Fprintln(w)
		if r.Excerpt != "" {
			block(w, "text", Excerpt(strings.Join(strings.Fields(r.Excerpt), " "), 100))
		}
		if r.Data != nil {
			block(w, "data", string(r.Data))
		}
		if len(r.Errors) > 0 {
			block(w, "why", Findings(r.Errors))
		}
		fmt.Fprintln(w)
	}
	return nil
}
