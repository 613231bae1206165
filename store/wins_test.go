package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"ticketsift/internal/ticket"
)

// saveInAnyOrder saves each ticket's records, some twice, in random batches from concurrent writers.
func saveInAnyOrder(t *testing.T, s *Store, random *rand.Rand, records []*Record) {
	for _, r := range records {
		if random.IntN(3) == 0 {
			records = append(records, new(*r))
		}
	}
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	var wg sync.WaitGroup
	for share := range slices.Chunk(records, len(records)/3+1) {
		size := 1 + random.IntN(60)
		wg.Go(func() {
			for batch := range slices.Chunk(share, size) {
				if err := s.Save(t.Context(), batch); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

// Each rule lists rival records for one ticket, of which the one noted "winner" must end in the row.
func TestWhoWinsInAnyOrder(t *testing.T) {
	ok := func(id, text string, sequence uint64, note string) *Record {
		return record(id, text, sequence, ticket.CodeOK, note)
	}
	with := func(r *Record, change func(*Record)) *Record { change(r); return r }
	updated := func(r *Record, minute int) *Record {
		return with(r, func(r *Record) { r.Ticket.UpdatedAt = epoch.Add(time.Duration(minute) * time.Minute) })
	}
	version := func(r *Record, v int) *Record { return with(r, func(r *Record) { r.Version = v }) }
	rules := map[string]func(id string) []*Record{
		"later text": func(id string) []*Record {
			return []*Record{version(ok(id, "a", 1, "-"), 9), ok(id, "b", 2, "-"), ok(id, "c", 3, "winner")}
		},
		"upstream's time before ours": func(id string) []*Record {
			return []*Record{updated(ok(id, "a", 1, "winner"), 9), updated(ok(id, "b", 2, "-"), 5), updated(ok(id, "c", 3, "-"), 1)}
		},
		"publish time where one lacks upstream's": func(id string) []*Record {
			return []*Record{updated(ok(id, "a", 1, "-"), 9), ok(id, "b", 2, "winner")}
		},
		"publish time before sequence": func(id string) []*Record {
			return []*Record{ok(id, "a", 7, "-"), with(ok(id, "b", 8, "winner"), func(r *Record) { r.Ticket.Sequence = 1 })}
		},
		"sequence at one time": func(id string) []*Record {
			return []*Record{ok(id, "a", 1, "-"), with(ok(id, "b", 1, "winner"), func(r *Record) { r.Ticket.Sequence = 2 })}
		},
		"a duplicate advances the position": func(id string) []*Record {
			return []*Record{ok(id, "a", 1, "winner"), ok(id, "b", 2, "-"), ok(id, "a", 3, "winner")}
		},
		"higher version": func(id string) []*Record {
			return []*Record{version(ok(id, "a", 1, "winner"), 3), version(ok(id, "a", 2, "-"), 2), ok(id, "a", 3, "-")}
		},
		"a failure never erases a result": func(id string) []*Record {
			return []*Record{
				ok(id, "a", 1, "winner"), record(id, "a", 3, ticket.CodeProviderUnavailable, ""),
				with(version(record(id, "a", 2, ticket.CodeRefused, ""), 2), func(r *Record) { r.Forced = true }),
			}
		},
	}
	s, random := newStore(t), rand.New(rand.NewPCG(7, 7))
	const trials = 25
	var records []*Record
	for rule, rivals := range rules {
		for i := range trials {
			records = append(records, rivals(fmt.Sprint(rule, i))...)
		}
	}
	slices.SortStableFunc(records, func(a, b *Record) int { return slices.Compare([]byte(a.Ticket.ID), []byte(b.Ticket.ID)) })
	saveInAnyOrder(t, s, random, records)
	for rule := range rules {
		for i := range trials {
			want(t, rule, row(t, s, fmt.Sprint(rule, i)).Get("note").Str, "winner")
		}
	}
	var counted int
	check(t, s.FoldTallies(t.Context()))
	check(t, s.db.GetContext(t.Context(), &counted, `SELECT sum(n) FROM ticketsift.tallies WHERE key LIKE 'code:%'`))
	want(t, "tallied tickets", counted, len(rules)*trials)
	want(t, "open reviews", must(s.Vitals(t.Context())).OpenReviews, 0)
}

func TestPeopleAndErasureWinInAnyOrder(t *testing.T) {
	s, random := newStore(t), rand.New(rand.NewPCG(8, 8))
	const trials = 20
	var records []*Record
	for i := range trials {
		decided, reopened, erased := fmt.Sprint("decided", i), fmt.Sprint("reopened", i), fmt.Sprint("erased", i)
		for _, id := range []string{decided, reopened, erased} {
			save(t, s, record(id, "a", 2, ticket.CodeLowConfidence, "model"))
			decide(t, s, id, Correct, `{"kind":"b","note":"person"}`)
			forced := record(id, "a", 3, ticket.CodeOK, "model")
			forced.Version, forced.Forced = 2, true
			records = append(records, record(id, "older", 1, ticket.CodeOK, "model"), record(id, "a", 2, ticket.CodeRefused, ""), forced)
		}
		check(t, s.Erase(t.Context(), erased))
		for _, id := range []string{reopened, erased} {
			records = append(records, record(id, "b", 4, ticket.CodeOK, "-"), record(id, "c", 5, ticket.CodeOK, "newest"))
		}
	}
	saveInAnyOrder(t, s, random, records)
	for i := range trials {
		want(t, "decided", row(t, s, fmt.Sprint("decided", i)).Get("[status,note]").Raw, `["ok","person"]`)
		want(t, "reopened", row(t, s, fmt.Sprint("reopened", i)).Get("[status,note]").Raw, `["needs_review","newest"]`)
		want(t, "its code", must(s.Entry(t.Context(), fmt.Sprint("reopened", i))).Code, ticket.CodeReopened)
		want(t, "erased", row(t, s, fmt.Sprint("erased", i)).Exists(), false)
	}
}

func TestForceBeatsAHigherVersion(t *testing.T) {
	s := newStore(t)
	higher, forced := record("t", "a", 1, ticket.CodeOK, "higher"), record("t", "a", 1, ticket.CodeOK, "forced")
	higher.Version, forced.Forced = 2, true
	save(t, s, higher)
	save(t, s, forced)
	want(t, "note", row(t, s, "t").Get("note").Str, "forced")
}

func TestEventsFollowChangesOnly(t *testing.T) {
	s := newStore(t)
	check(t, s.SwitchResults(t.Context(), true))
	step := func(what, review, result string, act func()) {
		t.Helper()
		act()
		want(t, what+", review", events(t, s, ReviewEvent), review)
		want(t, what+", result", events(t, s, ResultEvent), result)
	}
	saving := func(text string, sequence uint64, code ticket.Code) func() {
		return func() { save(t, s, record("t", text, sequence, code, "n")) }
	}
	healJobs := func() int {
		must(s.db.ExecContext(t.Context(), `UPDATE ticketsift.jobs SET due_at = now()`))
		return len(must(s.TakeJobs(t.Context(), HealJob, 9, 0)))
	}
	step("a failure", "t provider_unavailable", "", saving("a", 1, ticket.CodeProviderUnavailable))
	created := row(t, s, "t").Get("created_at").Str
	step("its redelivery", "", "", saving("a", 1, ticket.CodeProviderUnavailable))
	want(t, "heal jobs", healJobs(), 1)
	step("its healing", "t closed", "t ok", saving("a", 1, ticket.CodeOK))
	want(t, "heal jobs", healJobs(), 0)
	step("a duplicate", "", "", saving("a", 2, ticket.CodeOK))
	step("a spot check", "t spot_check", "t spot_check", saving("b", 3, ticket.CodeSpotCheck))
	step("a decision", "t closed", "t ok", func() { decide(t, s, "t", Accept, "") })
	step("new text", "t reopened", "", saving("c", 4, ticket.CodeOK))
	want(t, "created_at", row(t, s, "t").Get("created_at").Str, created)
	if err := s.Decide(t.Context(), Decision{TicketID: "t", Revision: 1, Action: Accept}); !errors.Is(err, ErrStale) {
		t.Errorf("a stale decision: %v", err)
	}
	step("erasure", "t closed", "", func() { check(t, s.Erase(t.Context(), "t")) })
}

func TestEventsStayUntilTheyArePublished(t *testing.T) {
	s := newStore(t)
	save(t, s, record("t", "a", 1, ticket.CodeRefused, ""))
	_, err := s.Relay(t.Context(), ReviewEvent, "stream", func([]Event) error {
		want(t, "what a second relay gets meanwhile", events(t, s, ReviewEvent), "")
		return errors.New("no broker")
	})
	if err == nil {
		t.Error("the failure was not reported")
	}
	want(t, "events", events(t, s, ReviewEvent), "t refused")
}
