package display

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"ticketsift/worker"
)

func steps(w io.Writer, n map[worker.Step]int) {
	fmt.Fprintf(w, "%9d  sent to the model\n", n[worker.Extract])
	fmt.Fprintf(w, "%9d  judged from stored answers, with no call\n", n[worker.Rejudge]+n[worker.Share]+n[worker.Reject])
	fmt.Fprintf(w, "%9d  unchanged or not selected\n", n[worker.Skip]+n[worker.Duplicate])
}

// Counts prints what a replay did in this process.
func Counts(w io.Writer, c worker.Counts) {
	steps(w, c.Steps)
	fmt.Fprintf(w, "New outcomes: %s.\n", Statuses(c.Statuses))
}

// Estimate prints what a replay would take.
func Estimate(w io.Writer, e worker.Estimate) {
	fmt.Fprintln(w, "Dry run: nothing was called or written. The tickets would be:")
	steps(w, e.Steps)
	basis := "from the length of the texts"
	if e.Measured {
		basis = "by what stored tickets took"
	}
	fmt.Fprintf(w, "About %.0f calls and %.0f tokens, %s.\n", e.Calls, e.Tokens, basis)
}

// Changes prints which fields of a sample would change, with a few examples of each.
func Changes(w io.Writer, changes []worker.Change) {
	const examples = 5
	if len(changes) == 0 {
		fmt.Fprintln(w, "Nothing would be reprocessed: these tickets already have this profile and model. Add --force to ask again.")
		return
	}
	byField, changed := map[string][]string{}, 0
	for _, c := range changes {
		before, after := values(c.Before.Data), values(c.After.Data)
		before["(outcome)"], after["(outcome)"] = verdict(c.Before.Code), verdict(c.After.Code)
		fields, differs := maps.Clone(before), false
		maps.Copy(fields, after)
		for field := range fields {
			if was, is := orNull(before[field]), orNull(after[field]); was != is {
				differs = true
				byField[field] = append(byField[field], fmt.Sprintf("%s: %s → %s", Text(c.TicketID), Excerpt(was, 50), Excerpt(is, 50)))
			}
		}
		if differs {
			changed++
		}
	}
	fmt.Fprintf(w, "%d of %d sampled tickets would change. Nothing was written.\n", changed, len(changes))
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		lines := byField[field]
		fmt.Fprintf(w, "\n%s: %d of %d\n", Text(field), len(lines), len(changes))
		for _, line := range lines[:min(len(lines), examples)] {
			fmt.Fprintln(w, " ", line)
		}
	}
}

// values returns each field's JSON in one spelling, since Postgres respells what it stores.
func values(data []byte) map[string]string {
	fields := map[string]string{}
	gjson.ParseBytes(data).ForEach(func(key, value gjson.Result) bool {
		canonical := jsontext.Value(value.Raw)
		_ = canonical.Canonicalize(jsontext.CanonicalizeRawInts(false)) // it is valid: it came from a judge or from Postgres
		fields[key.Str] = string(canonical)
		return true
	})
	return fields
}
