package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/profile"
	"ticketsift/internal/testenv"
	"ticketsift/internal/ticket"
	"ticketsift/store"
)

// process sends n new tickets through a worker that then stops.
func (r *rig) process(n int) {
	_, stop := r.work()
	r.sendNew(n)
	r.settle()
	stop()
}

// editProfile makes the next engines use the built-in profile with some text replaced.
func (r *rig) editProfile(oldNew ...string) {
	source := string(must(profile.BuiltinSource("ecommerce")))
	r.profile = must(profile.Parse("edited.yaml", []byte(strings.NewReplacer(oldNew...).Replace(source))))
}

func (r *rig) previewer() Previewer {
	parts := r.parts()
	return Previewer{parts.Broker, parts.Store, parts.Extractor}
}

func TestReplayOfUnchangedWorkOrNewRulesMakesNoCall(t *testing.T) {
	r := newRig(t)
	r.process(20)
	want(t, "skipped", r.replay(Selection{}).Steps[Skip], 20)

	r.editProfile("rules:\n", "rules:\n  - {check: 'category != \"退换货\"', message: returns go to people, action: review}\n")
	changes := must(r.previewer().Compare(t.Context(), Selection{}, 5))
	want(t, "compared", fmt.Sprint(len(changes), changes[0].Before.Code, changes[0].After.Code), "5okbusiness_check")
	want(t, "rows that the comparison changed", r.count("status <> 'ok'"), 0)
	want(t, "judged again", r.replay(Selection{}).Steps[Rejudge], 20)
	want(t, "flagged", r.count("status = 'needs_review'"), 20)

	r.editProfile()
	r.replay(Selection{})
	want(t, "events", r.announced("t1"), "business_check closed")

	want(t, "pruned", must(r.store.Prune(t.Context(), time.Now().Add(time.Hour))), 20)
	r.editProfile("version: 1", "version: 2")
	want(t, "judged again after pruning", r.replay(Selection{}).Steps[Rejudge], 20)
	r.wantAllOK()
	want(t, "calls", r.provider.Calls(), 20)
}

func TestReplaySelects(t *testing.T) {
	r := newRig(t)
	r.provider.Set(when("0000003", llmtest.Always(llmtest.Reply{Refusal: "No."})))
	r.process(4)
	middle := time.Now()
	r.send(payload("t3", "订单202610000003要退货")) // a duplicate of the failure
	r.process(6)
	for name, c := range map[string]struct {
		Selection
		calls int
	}{
		"all":           {Selection{}, 1},
		"status":        {Selection{Force: true, Statuses: []ticket.Status{ticket.OK}}, 9},
		"code":          {Selection{Force: true, Codes: []ticket.Code{ticket.CodeRefused}}, 1},
		"ids":           {Selection{Force: true, IDs: []string{"t2", "t9"}}, 2},
		"sequences":     {Selection{Force: true, From: 6, To: 8}, 3},
		"since":         {Selection{Force: true, Since: middle}, 7},
		"until":         {Selection{Force: true, Until: middle}, 4},
		"empty stretch": {Selection{Force: true, Since: time.Now()}, 0},
	} {
		before := r.provider.Calls()
		estimate := must(r.previewer().Estimate(t.Context(), c.Selection))
		want(t, name+", estimate", fmt.Sprint(estimate.Calls, estimate.Tokens), fmt.Sprint(c.calls, c.calls*350))
		r.replay(c.Selection)
		want(t, name+", calls", r.provider.Calls()-before, c.calls)
	}
	want(t, "events for a failure that stayed one", r.announced("t3"), "refused")
}

func TestInterruptedReplayResumesAndIsShared(t *testing.T) {
	r := newRig(t)
	r.process(200)
	r.llm.Model = "another"
	release := r.holdReplies()
	errs := make(chan error, 3)
	replay := func(e *Engine, ctx context.Context) {
		errs <- e.Replay(ctx, "run", Selection{Force: true}, func(_, _ uint64) {})
	}
	e, stop := r.start(replay)
	r.awaitCalls(232)
	go stop()
	testenv.Eventually(t, "the interruption", func() bool { return e.Ready() != nil && e.held.count() == 32 })
	release()
	if err := <-errs; err == nil {
		t.Error("an interrupted replay reported success")
	}
	r.sendNew(5) // past the run's fixed end

	release = r.holdReplies()
	r.start(replay)
	r.start(replay)
	r.awaitCalls(232 + 64)
	release()
	r.check(errors.Join(<-errs, <-errs))
	want(t, "replayed rows", r.count("model = 'another'"), 200)
	want(t, "calls", r.provider.Calls(), 400)
	if _, err := r.broker.js.Consumer(t.Context(), "TICKETS", r.broker.cfg.Consumer+replayInfix+"run"); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		t.Errorf("the run's consumer is left: %v", err)
	}
}

func TestErasedTicketStaysErased(t *testing.T) {
	r := newRig(t)
	r.check(r.store.SwitchResults(t.Context(), true))
	r.provider.Set(when("PRIVATE", llmtest.With("summary", `"PRIVATE"`)))
	_, stop := r.work()
	r.send(payload("gone", "PRIVATE one"))
	r.settle()
	r.check(r.store.Decide(t.Context(), store.Decision{TicketID: "gone", Revision: 1, Action: store.Accept, Note: "PRIVATE"}))
	r.send(payload("gone", "PRIVATE two"))
	r.sendNew(3)
	r.settle()
	stop()

	want(t, "messages erased", must(r.broker.Erase(t.Context(), r.store, "gone")), 4)
	var left string
	r.check(r.db.QueryRowContext(t.Context(), `SELECT string_agg(query_to_xml(format('SELECT t::text FROM %I.%I t', schemaname, tablename), false, false, '')::text, '')
		FROM pg_tables WHERE schemaname IN ('public', 'ticketsift')`).Scan(&left))
	left += fmt.Sprint(r.messages(r.broker.cfg.Input), r.messages(r.broker.cfg.Review), r.messages(r.broker.cfg.Results))
	if strings.Contains(left, "PRIVATE") || strings.Contains(left, fmt.Sprintf("%x", "PRIVATE")) || !strings.Contains(left, "202610000003") {
		t.Errorf("what is left: %s", left)
	}
	want(t, "events", r.announced("gone"), "reopened closed")

	r.send(payload("gone", "PRIVATE three"))
	calls := r.provider.Calls()
	r.replay(Selection{Force: true})
	r.process(0)
	want(t, "calls", r.provider.Calls()-calls, 3)
	want(t, "rows", r.count("ticket_id = 'gone'"), 0)
	want(t, "reconciled", r.reconcile(ReconcileOptions{}).Clean(), true)
	if _, err := r.broker.Erase(t.Context(), r.store, "mistyped"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an unknown id: %v", err)
	}
}

func TestReconcileNamesAndMends(t *testing.T) {
	r := newRig(t)
	r.send(payload("empty", ""))
	r.process(5)
	want(t, "clean at first", r.reconcile(ReconcileOptions{}).Clean(), true)

	r.exec(`DELETE FROM ticket_classification WHERE ticket_id = 't1'; UPDATE ticket_classification SET status = 'failed' WHERE ticket_id = 't2';
		DELETE FROM ticketsift.tickets WHERE ticket_id = 't3'`)
	r.check(r.broker.js.DeleteStream(t.Context(), "TICKETS_REVIEW"))
	must(r.broker.js.Publish(t.Context(), "tickets.in.ecomerce", nil))
	r.sendNew(1)
	report := r.reconcile(ReconcileOptions{})
	want(t, "flaws", fmt.Sprint(report.NoRow.IDs, report.Missing.IDs, report.NoEvent.IDs, report.Waiting.IDs, report.Unserved),
		"[t1 t2] [t3] [empty] [t6] map[tickets.in.ecomerce:1]")

	want(t, "mended", r.reconcile(ReconcileOptions{Fix: true}).Mended, 3)
	want(t, "extracted", r.replay(Selection{Missing: true}).Steps[Extract], 2)
	stream := must(r.broker.inputStream(t.Context()))
	r.check(stream.Purge(t.Context(), jetstream.WithPurgeSubject("tickets.in.ecomerce")))
	r.process(0)
	r.wantAllOK()
	want(t, "events", r.announced("empty"), "empty_input")
	want(t, "clean again", r.reconcile(ReconcileOptions{}).Clean(), true)

	r.sendNew(4)
	r.check(stream.Purge(t.Context()))
	r.process(1)
	want(t, "expired", fmt.Sprint(r.reconcile(ReconcileOptions{}).Expired), "[{9 12 4}]")
	want(t, "clean once forgotten", r.reconcile(ReconcileOptions{ForgetExpired: true}).Clean(), true)
}
