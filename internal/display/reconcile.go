package display

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"ticketsift/worker"
)

// Report prints each disagreement that reconciling found, and what mends it.
func Report(w io.Writer, r *worker.Report) {
	fmt.Fprintf(w, "Checked %d messages.\n", r.Messages)
	if r.Mended > 0 {
		fmt.Fprintf(w, "Mended %d tickets.\n", r.Mended)
	}
	tally := func(t worker.Tally, what string) {
		if t.Count == 0 {
			return
		}
		ids := strings.Join(t.IDs, ", ")
		if t.Count > len(t.IDs) {
			ids += ", …"
		}
		fmt.Fprintf(w, "%d %s\n  %s\n", t.Count, what, Text(ids))
	}
	tally(r.Missing, "messages were acknowledged and are not in the ledger. --fix extracts them, if a provider is set.")
	tally(r.Waiting, "messages are not processed yet. Start a worker, or give the running ones a longer --wait.")
	tally(r.NoRow, "tickets are missing from the profile's table, or have another status there. --fix rewrites those that the table accepts.")
	tally(r.NoEvent, "tickets wait for a person and have no event in the review stream. --fix sends them.")
	if r.Stuck > 0 {
		fmt.Fprintf(w, "An event has waited %s in the outbox. Start a worker, or use --fix.\n", r.Stuck.Round(time.Second))
	}
	for _, gap := range r.Expired {
		fmt.Fprintf(w, "Up to %d messages expired unprocessed, among sequences %d to %d. Have upstream send them again, then use --forget-expired.\n",
			gap.Missing, gap.First, gap.Last)
	}
	for _, subject := range slices.Sorted(maps.Keys(r.Unserved)) {
		fmt.Fprintf(w, "No worker serves %s, which has %d messages. Start one with that profile, or mend the sender.\n", Text(subject), r.Unserved[subject])
	}
	if r.Clean() {
		fmt.Fprintln(w, "The stream, the rows and the review events agree.")
	}
}
