package web

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"ticketsift/internal/display"
	"ticketsift/internal/web/quality"
	"ticketsift/store"
)

// readOnly opens the rig's database on connections that can't write.
func (r *rig) readOnly() *store.Store {
	must(r.db.Exec(fmt.Sprintf(`ALTER DATABASE %q SET default_transaction_read_only = on`, r.scalar(`SELECT current_database()`))))
	s := must(store.Open(store.Config{URL: r.database}, r.store.Profile()))
	r.Cleanup(func() { _ = s.Close() })
	check(s.CheckLedger(r.Context()))
	return s
}

func TestTheTerminalNeedsOnlyToRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("accepted", "dismissed", "open")
	r.add("corrected", "=1+1", answer("其他", "", 0.3))
	r.add("escape", "\x1b[2J", "")
	r.call(200, "POST", "/api/reviews/accepted", `{"action":"accept","revision":1}`)
	r.call(200, "POST", "/api/reviews/dismissed", `{"action":"dismiss","revision":1}`)
	r.call(200, "POST", "/api/reviews/corrected", `{"action":"correct","revision":1,"data":{"category":"投诉","summary":"@sum"}}`)
	s := r.readOnly()

	var out, notes bytes.Buffer
	display.Status(&out, must(quality.Read(t.Context(), s, time.Now().Add(-time.Hour), quality.Prices{})), errors.New("it is down"))
	check(display.Queue(t.Context(), &out, &notes, s, store.Filter{}, 0, false))
	for _, want := range []string{"unknown without NATS: it is down", "4 of 5  ALARM: under 95%", "其他: 100.0%, 1 of 1  ALARM", "open: needs_review", `\x1b[2J`} {
		equal(t, want+" in "+out.String(), strings.Contains(out.String(), want), true)
	}
	equal(t, "a cost with no prices", strings.Contains(out.String(), "cost"), false)
	check(display.Queue(t.Context(), io.Discard, &notes, s, store.Filter{}, 1, true))
	equal(t, "notes", notes.String(), "These are the first 1. Use --limit 0 for all.\n")

	export := func(format string, corrected bool) string {
		var file bytes.Buffer
		labels := must(display.NewLabels("-", &file, format, s.Profile()))
		check(errors.Join(s.Labels(t.Context(), time.Time{}, corrected, labels.Add), labels.Close()))
		return strings.TrimPrefix(file.String(), "\ufeff")
	}
	equal(t, "JSON Lines", gjson.Get(export("", false), "..#.[ticket_id,expected.category]").Raw, `[["accepted","退换货"],["corrected","投诉"]]`)
	rows := must(csv.NewReader(strings.NewReader(export("csv", true))).ReadAll())
	equal(t, "CSV", fmt.Sprint(rows[0][:3], rows[1:]), "[ticket_id text expected_category] [[corrected '=1+1 投诉 中  false 0.3 '@sum]]")
}
