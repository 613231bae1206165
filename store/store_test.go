package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
	"ticketsift/internal/testenv"
	"ticketsift/internal/ticket"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// orders is a small profile. Extra YAML goes among its properties.
func orders(version int, properties, rest string) *profile.Profile {
	return must(profile.Parse("orders.yaml", fmt.Appendf(nil, `
name: orders
version: %d
table: orders_out
category: kind
schema:
  type: object
  required: [kind]
  properties:
    kind: {type: string, enum: [a, b]}
    note: {type: [string, "null"]}
    %s
%s`, version, properties, rest)))
}

func openAt(t testing.TB, url string, p *profile.Profile) *Store {
	t.Helper()
	s := must(Open(Config{URL: url}, p))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func migrated(t testing.TB, url string, p *profile.Profile) *Store {
	t.Helper()
	s := openAt(t, url, p)
	check(t, s.Migrate(t.Context()))
	return s
}

func newStore(t testing.TB) *Store { return migrated(t, testenv.Database(t), orders(1, "", "")) }

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// record is a message at a sequence, with an outcome whose note is given unless it is a failure.
func record(id, text string, sequence uint64, code ticket.Code, note string) *Record {
	t := &ticket.Ticket{ID: id, Text: text, Message: []byte(text)}
	t.PublishedAt, t.Sequence = epoch.Add(time.Duration(sequence)*time.Second), sequence
	r := &Record{Ticket: t, TextHash: t.Hash(), Result: Result{Version: 1, Outcome: ticket.Outcome{Code: code, Model: "m"}}}
	if code.Status() != ticket.Failed {
		r.Data = fmt.Appendf(nil, `{"kind":"a","note":%q}`, note)
		r.Raw = r.Data
	}
	return r
}

func save(t testing.TB, s *Store, records ...*Record) {
	t.Helper()
	check(t, s.Save(t.Context(), records))
}

// row returns a ticket's row in the profile's table.
func row(t testing.TB, s *Store, id string) gjson.Result {
	t.Helper()
	var text string
	check(t, noRows(s.db.GetContext(t.Context(), &text, `SELECT to_jsonb(r) FROM `+s.profile.Table+` r WHERE ticket_id = $1`, id)))
	return gjson.Parse(text)
}

// events empties the outbox, and returns each event as "id code".
func events(t testing.TB, s *Store, kind EventKind) string {
	t.Helper()
	var list []string
	_, err := s.Relay(t.Context(), kind, "stream", func(events []Event) error {
		for _, e := range events {
			list = append(list, gjson.GetBytes(e.Payload, "ticket_id").Str+" "+gjson.GetBytes(e.Payload, "code").Str)
		}
		return nil
	})
	check(t, err)
	return strings.Join(list, ", ")
}

func want[T comparable](t testing.TB, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, want %v", what, got, expected)
	}
}

func decide(t testing.TB, s *Store, id string, action Action, data string) {
	t.Helper()
	revision := must(s.Entry(t.Context(), id)).Revision
	check(t, s.Decide(t.Context(), Decision{TicketID: id, Revision: revision, Action: action, Data: json.RawMessage(data), By: "ann"}))
}

func TestReplicasMigrateTogether(t *testing.T) {
	url := testenv.Database(t)
	if err := openAt(t, url, orders(1, "", "")).Check(t.Context()); !errors.As(err, new(SetupError)) {
		t.Errorf("an empty database passed the check: %v", err)
	}
	var wg sync.WaitGroup
	for range 6 {
		s := openAt(t, url, orders(1, "", ""))
		wg.Go(func() {
			if err := errors.Join(s.Migrate(t.Context()), s.Check(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestDatabaseRefusesAnIncompleteOKRow(t *testing.T) {
	s := migrated(t, testenv.Database(t), must(profile.Load("ecommerce")))
	_, err := s.db.ExecContext(t.Context(), `INSERT INTO ticket_classification (ticket_id, model, status, category) VALUES ('t', 'm', 'ok', '其他')`)
	if e := pq.As(err); e == nil || e.Constraint != "ok_row_must_be_complete" {
		t.Errorf("got %v", err)
	}
}

func TestAnyBytesReachTheLedger(t *testing.T) {
	s := newStore(t)
	r := record(`a'b"; --\`, "text", 1, ticket.CodeExtractFailed, "")
	r.Ticket.Message = []byte("\x00\xff{")
	r.Attempts = []ticket.Attempt{{Reply: "\x00 \\u0000"}, {Reply: "\xff\xed\xa0\x80", Finish: "\xff"}}
	save(t, s, r)
	e := must(s.Entry(t.Context(), r.Ticket.ID))
	want(t, "message", string(e.Message), "\x00\xff{")
	want(t, "first reply", e.Attempts[0].Reply, r.Attempts[0].Reply)
	want(t, "second reply", e.Attempts[1].Reply, r.Attempts[1].Reply)
	if _, err := s.Entry(t.Context(), "\x00\xff"); !errors.Is(err, ErrNotFound) {
		t.Errorf("an impossible id: %v", err)
	}
}

func TestEveryKindOfFieldIsTyped(t *testing.T) {
	s := migrated(t, testenv.Database(t), orders(1, `count: {type: integer}
    "单价 $": {type: number, column: price}
    paid: {type: boolean}
    day: {type: string, format: date}
    tags: {type: array, items: {type: string}}
    address: {type: object, properties: {city: {type: string}}}`, ""))
	r := record("t", "x", 1, ticket.CodeOK, "")
	r.Data = []byte(`{"kind":"a","count":9007199254740993,"单价 $":0.695,"paid":true,"day":"2027-01-02","tags":["a,b","\"c\""],"address":{"city":"杭州"}}`)
	save(t, s, r, record("empty", "x", 2, ticket.CodeRefused, ""))
	want(t, "values", row(t, s, "t").Get("[count,price,paid,day,tags,address]|@ugly").Raw,
		`[9007199254740993,0.695,true,"2027-01-02",["a,b","\"c\""],{"city":"杭州"}]`)
	var set int
	check(t, s.db.GetContext(t.Context(), &set, `SELECT num_nonnulls(kind, count, price, paid, day, tags, address, raw_output) FROM orders_out WHERE ticket_id = 'empty'`))
	want(t, "values in a failed row", set, 0)
}

func TestRejectedRowsAreIsolated(t *testing.T) {
	s := newStore(t)
	must(s.db.ExecContext(t.Context(), `ALTER TABLE orders_out ALTER note TYPE varchar(5), ALTER ticket_id TYPE varchar(8)`))
	check(t, s.Migrate(t.Context()))
	var records []*Record
	for i := range 20 {
		records = append(records, record(fmt.Sprint("t", i), "x", uint64(i), ticket.CodeOK, "fine"))
	}
	save(t, s, append(records, record("long", "x", 30, ticket.CodeOK, "private words"), record("too long an id", "x", 31, ticket.CodeOK, "fine"))...)
	for _, r := range records {
		want(t, r.Ticket.ID, row(t, s, r.Ticket.ID).Get("status").Str, "ok")
	}
	want(t, "the long value's row", row(t, s, "long").Get("[status,note]").Raw, `["failed",null]`)
	want(t, "events", events(t, s, ReviewEvent), "long store_rejected, too long an id store_rejected")
}

func TestExistingTableIsUsedOrRefusedWithTheFix(t *testing.T) {
	const fixed = `ticket_id text UNIQUE, model text, raw_output jsonb, status text, `
	for columns, complaint := range map[string]string{
		fixed + `kind varchar(8), owner text DEFAULT 'us' NOT NULL`: "",
		fixed + `kind integer`:       "needs text",
		fixed + `kind text NOT NULL`: "DROP NOT NULL",
		`ticket_id text, model text, raw_output jsonb, status text, kind text`: "UNIQUE (ticket_id)",
		`name text`: "has no column ticket_id",
	} {
		s := openAt(t, testenv.Database(t), orders(1, "", ""))
		must(s.db.ExecContext(t.Context(), `CREATE TABLE orders_out (`+columns+`)`))
		err := s.Migrate(t.Context())
		if complaint == "" {
			check(t, err)
			save(t, s, record("t", "x", 1, ticket.CodeOK, "n"))
			want(t, "the row", row(t, s, "t").Get("[kind,note,owner]").Raw, `["a","n","us"]`)
		} else if !errors.As(err, new(SetupError)) || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v", columns, err)
		}
	}
}

func TestTwoProfileVersionsSideBySide(t *testing.T) {
	url := testenv.Database(t)
	old := migrated(t, url, orders(1, "", ""))
	save(t, old, record("t", "first", 1, ticket.CodeOK, "v1"))
	current := migrated(t, url, orders(2, "size: {type: integer}", ""))
	check(t, old.Check(t.Context()))

	r := record("t", "first", 1, ticket.CodeOK, "")
	r.Version, r.Data = 2, []byte(`{"kind":"b","note":"v2","size":3}`)
	save(t, current, r)
	save(t, old, record("t", "first", 2, ticket.CodeOK, "v1 again"))
	want(t, "the same text", row(t, old, "t").Get("[note,size]").Raw, `["v2",3]`)
	save(t, old, record("t", "second", 3, ticket.CodeOK, "v1"))
	want(t, "new text, from the old version", row(t, old, "t").Get("[note,size]").Raw, `["v1",null]`)

	looser := must(profile.Parse("p.yaml", []byte("{name: orders, version: 3, table: orders_out, schema: {type: object, properties: {note: {type: string}}}}")))
	s := openAt(t, url, looser)
	err := s.Migrate(t.Context())
	_, fix, found := strings.Cut(fmt.Sprint(err), "Run: ")
	if !found {
		t.Fatalf("a profile without the required field: %v", err)
	}
	must(s.db.ExecContext(t.Context(), fix))
	check(t, s.Migrate(t.Context()))
}

func TestFactChecksOnlyFlag(t *testing.T) {
	s := migrated(t, testenv.Database(t), orders(1, "", `facts:
  - {name: known, query: "SELECT 1 FROM known WHERE id = $1", params: [note], message: no such order}`))
	null := record("null", "x", 4, ticket.CodeOK, "")
	null.Data = []byte(`{"kind":"a","note":null}`)
	save(t, s, record("real", "x", 1, ticket.CodeOK, "7"), record("unreal", "x", 2, ticket.CodeOK, "8"),
		record("odd", "x", 3, ticket.CodeOK, "7; DROP TABLE known"), null)
	if _, err := s.CheckFacts(t.Context()); err == nil || events(t, s, ReviewEvent) != "" {
		t.Fatalf("a broken query must flag nothing, and be reported: %v", err)
	}
	must(s.db.ExecContext(t.Context(), `CREATE TABLE known AS SELECT 7 AS id; UPDATE ticketsift.jobs SET due_at = now()`))
	must(s.CheckFacts(t.Context()))
	for id, status := range map[string]string{"real": "ok", "null": "ok", "unreal": "needs_review", "odd": "needs_review"} {
		want(t, id, row(t, s, id).Get("status").Str, status)
	}
	want(t, "the reason", must(s.Entry(t.Context(), "unreal")).Errors[0].Message, "no such order")
	want(t, "events", strings.Count(events(t, s, ReviewEvent), "fact_check"), 2)
	save(t, s, record("unreal", "corrected", 5, ticket.CodeOK, "7"))
	want(t, "checks left", must(s.CheckFacts(t.Context())), 1)
	want(t, "after new text", events(t, s, ReviewEvent), "unreal closed")
}

func TestPruneKeepsResultsAndOpenReviews(t *testing.T) {
	s := newStore(t)
	save(t, s, record("done", "words", 1, ticket.CodeOK, "n"), record("open", "words", 2, ticket.CodeLowConfidence, "n"))
	want(t, "pruned too early", must(s.Prune(t.Context(), time.Now().Add(-time.Hour))), 0)
	want(t, "pruned", must(s.Prune(t.Context(), time.Now().Add(time.Hour))), 1)
	done := must(s.Entry(t.Context(), "done"))
	want(t, "text and message", done.Text+string(done.Message), "")
	want(t, "result", row(t, s, "done").Get("note").Str+gjson.GetBytes(done.Data, "note").Str, "nn")
	want(t, "the open review's text", must(s.Entry(t.Context(), "open")).Text, "words")
}

func TestBadURLsAreNamedAndNotQuoted(t *testing.T) {
	for _, url := range []string{"", "mysql://u:hunter2@h/db", "postgres://u:hunter2@h:port/db"} {
		if _, err := Open(Config{URL: url}, orders(1, "", "")); err == nil || !strings.HasPrefix(err.Error(), "DATABASE_URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", url, err)
		}
	}
}
