package worker

import (
	"fmt"
	"runtime/debug"
	"slices"

	"go.uber.org/zap"

	"ticketsift/internal/ticket"
	"ticketsift/llm"
	"ticketsift/store"
)

// resolve fills the item's record by its step. An error means that the engine is stopping.
func (e *Engine) resolve(it *item) (err error) {
	r := &it.record
	defer e.survive(it, &r.Outcome)
	if it.step != Extract {
		if err = reuse(r, it.step, it.known, e.Extractor); err == nil {
			return nil
		}
		e.Log.Warn("a stored trace is unreadable, so the ticket is extracted again", zap.String("ticket_id", it.ticket.ID), zap.Error(err))
		it.step = Extract
	}
	if it.policy.impatient && e.Extractor.Outage() != nil {
		r.Outcome = e.Extractor.Unavailable()
		return nil
	}
	f := it.flight
	f.once.Do(func() {
		f.outcome, f.err = e.extract(it)
		r.Outcome, r.Paid = f.outcome, true
		if f.outcome.Status() == ticket.Failed {
			e.flights.forget(f)
		}
	})
	if f.err == nil && !r.Paid {
		it.step, r.Outcome = Share, f.outcome
		if r.Attempts = shared(f.outcome.Attempts); r.Status() != ticket.Failed {
			r.Outcome = e.Extractor.Rejudge(&it.ticket, r.Attempts)
		}
	}
	return f.err
}

// reuse fills a record by any step that makes no call.
func reuse(r *store.Record, step Step, known store.Known, x *llm.Extractor) error {
	switch step {
	case Reject:
		r.Outcome, _ = llm.Unfit(r.Ticket)
		return nil
	case Share:
		attempts, err := known.Twin()
		r.Outcome = x.Rejudge(r.Ticket, shared(attempts))
		return err
	default:
	}
	stored, err := known.Row.Result()
	switch {
	case err != nil:
		return err
	case step == Duplicate:
		// The whole result goes along, as another text may be stored between the look-up and the write.
		r.Result = stored
	case len(stored.Attempts) > 0:
		r.Outcome, r.CallKey = x.Rejudge(r.Ticket, stored.Attempts), stored.CallKey
	default: // pruned, so the answer that was kept stands in for the trace
		reply := stored.Raw
		if reply == nil {
			reply = stored.Data
		}
		r.Outcome = x.Rejudge(r.Ticket, []ticket.Attempt{{Model: stored.Model, Answered: true, Reply: string(reply)}})
		r.CallKey = ticket.Hash{}
	}
	return nil
}

func shared(attempts []ticket.Attempt) []ticket.Attempt {
	attempts = slices.Clone(attempts)
	for i := range attempts {
		attempts[i].Shared = true
	}
	return attempts
}

// extract calls the model.
func (e *Engine) extract(it *item) (o ticket.Outcome, err error) {
	defer e.survive(it, &o)
	if it.suspect {
		return e.extractSuspect(it)
	}
	e.alone.RLock()
	defer e.alone.RUnlock()
	return e.Extractor.Extract(it.ctx, &it.ticket)
}

// survive, when deferred, turns a panic into the ticket's own failure.
func (e *Engine) survive(it *item, o *ticket.Outcome) {
	if cause := recover(); cause != nil {
		e.Log.Error("a ticket caused a panic", zap.String("ticket_id", it.ticket.ID),
			zap.String("type", fmt.Sprintf("%T", cause)), zap.ByteString("stack", debug.Stack()))
		*o = ticket.Failure(ticket.CodePoison, ticket.LayerInput, "the ticket crashed the code that handles it")
	}
}
