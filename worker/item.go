package worker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/attribute"

	"ticketsift/internal/telemetry"
	"ticketsift/internal/ticket"
	"ticketsift/llm"
	"ticketsift/store"
)

// item is one ticket on its way through the engine.
type item struct {
	ticket ticket.Ticket
	record store.Record
	policy *policy
	known  store.Known
	step   Step
	flight *flight

	// One of these says where the item came from, and is told how it ended.
	msg  jetstream.Msg
	job  int64
	done chan error

	// stoodIn is set once provider_unavailable has been stored for a request that is still under way.
	stoodIn atomic.Bool
	suspect bool
	taken   time.Time
	ctx     context.Context
	span    telemetry.Span
}

func (e *Engine) newItem(t ticket.Ticket, p *policy, traceparent string) *item {
	it := &item{ticket: t, policy: p, taken: time.Now()}
	it.record = newRecord(&it.ticket, e.Store, e.Extractor)
	it.record.Forced = p.force
	it.ctx, it.span = e.Tracer.Start(e.Tracer.Continue(e.work, traceparent), "ticket")
	return it
}

// newRecord returns a record that lacks only its outcome.
func newRecord(t *ticket.Ticket, s *store.Store, x *llm.Extractor) store.Record {
	p := s.Profile()
	return store.Record{Ticket: t, TextHash: t.Hash(), Result: store.Result{
		Version: p.Version, AskHash: x.AskHash(), JudgeHash: p.JudgeHash, CallKey: x.CallKey(t),
	}}
}

// admit looks items up and sets each on its way, or reports false. If ctx ends first, they are handed back.
func (e *Engine) admit(ctx context.Context, items []*item) bool {
	if !e.held.add(items) {
		e.release(items, ErrStopping)
		return false
	}
	e.flights.join(items)
	queries := make([]store.Query, len(items))
	for i, it := range items {
		queries[i] = store.Query{ID: it.ticket.ID, CallKey: it.record.CallKey}
	}
	var known []store.Known
	err := e.persist(ctx, "lookup", func() (err error) {
		known, err = e.Store.Lookup(ctx, queries)
		return err
	})
	if err != nil {
		e.held.giveUp(items...)
		return false
	}
	var skipped, queued []*item
	for i, it := range items {
		it.known, it.step = known[i], it.policy.plan(&it.record, known[i])
		switch {
		case it.step == Skip:
			skipped = append(skipped, it)
		case it.step == Extract && it.done == nil:
			queued = append(queued, it)
		default:
			go e.process(it)
		}
	}
	e.assign(queued...)
	if len(skipped) > 0 {
		e.finished(len(skipped))
		e.settle(skipped)
	}
	return true
}

// process gets an item its outcome, and passes it to the writer.
func (e *Engine) process(it *item) {
	if err := e.resolve(it); err != nil {
		e.held.giveUp(it)
		return
	}
	e.queue(it)
}

func (e *Engine) queue(it *item) {
	if r := &it.record; r.Status() == ticket.Failed || len(r.Attempts) == 0 {
		r.CallKey = ticket.Hash{}
	}
	e.writer.add(it)
	e.finished(1)
}

// settle tells the sources of items that they are stored, or need not be.
func (e *Engine) settle(items []*item) {
	var jobs []int64
	for _, it := range items {
		if it.job != 0 && it.record.Code != ticket.CodeProviderUnavailable { // or it comes back when its lease ends
			jobs = append(jobs, it.job)
		}
	}
	if len(jobs) > 0 { // on failure, the jobs come back when their lease ends
		_ = e.persist(e.work, "jobs", func() error { return e.Store.FinishJobs(e.work, jobs) })
	}
	e.counts.add(items)
	now := time.Now()
	for _, it := range items {
		if it.msg != nil {
			_ = it.msg.Ack() // a lost one means a redelivery, which the ledger answers
		}
		if it.step != Extract && it.step != Reject {
			e.Metrics.Reused.WithLabelValues(string(it.step)).Inc()
		}
		if it.step.makesOutcome() {
			e.Metrics.Tickets[it.record.Code].Inc()
			e.Metrics.TicketSeconds.Observe(now.Sub(it.taken).Seconds())
		}
	}
	e.letGo(items, nil)
}

// handBack returns the items that were given up, for another process to take at once.
func (e *Engine) handBack() {
	items := e.held.takeGivenUp()
	var jobs []int64
	for _, it := range items {
		if it.job != 0 {
			jobs = append(jobs, it.job)
		} else if it.msg != nil && e.held.closed.Load() { // one that was shed may be another replica's by now
			_ = it.msg.Nak() // or it comes back after the ack wait
		}
	}
	if len(jobs) > 0 && !e.pauses.any() {
		_ = e.Store.PostponeJobs(e.work, jobs, 0) // or their lease ends
	}
	e.letGo(items, ErrStopping)
}

// letGo undoes admit, and tells whoever waits how the items ended.
func (e *Engine) letGo(items []*item, err error) {
	e.flights.leave(items)
	e.held.remove(items)
	e.release(items, err)
}

func (e *Engine) release(items []*item, err error) {
	for _, it := range items {
		it.span.End(attribute.String("ticketsift.step", string(it.step)), attribute.String("ticketsift.code", string(it.record.Code)),
			attribute.Int64("messaging.nats.sequence", int64(it.ticket.Sequence)))
		if it.done != nil {
			it.done <- err
		}
	}
}
