package worker

import (
	"context"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"

	"ticketsift/internal/ticket"
	"ticketsift/llm"
	"ticketsift/store"
)

// Previewer shows what a replay would do. It writes nothing.
type Previewer struct {
	Broker    *Broker
	Store     *store.Store
	Extractor *llm.Extractor
}

// visit plans each message of a selection as a replay would.
func (v Previewer) visit(ctx context.Context, sel Selection, planned func(*store.Record, store.Known, Step)) error {
	s, err := v.Broker.locate(ctx, v.Store, sel)
	if err != nil {
		return err
	}
	return v.Broker.walk(ctx, s.stream, v.Broker.cfg.Input.Subject, s.first, s.policy.replay.last, func(page []stored) error {
		records, queries := make([]store.Record, len(page)), make([]store.Query, len(page))
		for i, m := range page {
			records[i] = newRecord(new(decode(v.Store.Profile(), m.payload, m.at, m.sequence)), v.Store, v.Extractor)
			queries[i] = store.Query{ID: records[i].Ticket.ID, CallKey: records[i].CallKey}
		}
		known, err := v.Store.Lookup(ctx, queries)
		for i := range known {
			planned(&records[i], known[i], s.policy.plan(&records[i], known[i]))
		}
		return err
	})
}

// Estimate is what a replay would take.
type Estimate struct {
	Steps         map[Step]int
	Calls, Tokens float64
	// Measured is true if the figures come from stored tickets' calls, and false if from the texts' lengths.
	Measured bool
}

// Estimate counts a selection's tickets by step, and the calls and tokens that they would take.
func (v Previewer) Estimate(ctx context.Context, sel Selection) (Estimate, error) {
	const bytesPerToken = 3 // about right for Chinese, and a little high for English
	p := v.Store.Profile()
	fixed := len(p.System(false, false)) + len(p.WireSchema(false))
	e := Estimate{Steps: map[Step]int{}}
	err := v.visit(ctx, sel, func(r *store.Record, _ store.Known, step Step) {
		if e.Steps[step]++; step == Extract {
			e.Calls++
			e.Tokens += float64((fixed+len(p.Open(r.Ticket).Prompt()))/bytesPerToken + p.MaxTokens/4)
		}
	})
	if err != nil {
		return e, err
	}
	calls, tokens, err := v.Store.MeanSpending(ctx)
	if e.Measured = tokens > 0; e.Measured {
		e.Calls, e.Tokens = e.Calls*calls, e.Calls*tokens
	}
	return e, err
}

// Change is a stored ticket's outcome, and the one that it would get now.
type Change struct {
	TicketID      string
	Before, After ticket.Outcome
}

// Compare gives up to n of a selection's stored tickets, drawn evenly, their outcome under today's profile and model.
func (v Previewer) Compare(ctx context.Context, sel Selection, n int) ([]Change, error) {
	type drawn struct {
		record store.Record
		known  store.Known
		step   Step
	}
	var sample []drawn
	seen, random := 0, rand.New(rand.NewPCG(1, 2)) // the same sample each time, so that two trials can be compared
	err := v.visit(ctx, sel, func(r *store.Record, known store.Known, step Step) {
		if known.Row == nil || known.Row.TextHash != r.TextHash || step == Skip || step == Duplicate {
			return
		}
		if seen++; len(sample) < n {
			sample = append(sample, drawn{*r, known, step})
		} else if i := random.IntN(seen); i < n {
			sample[i] = drawn{*r, known, step}
		}
	})
	if err != nil {
		return nil, err
	}
	changes := make([]Change, len(sample))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(256)
	for i, d := range sample {
		group.Go(func() error {
			before, err := d.known.Row.Result()
			if err != nil {
				return err
			}
			if d.step == Extract {
				d.record.Outcome, err = v.Extractor.Extract(ctx, d.record.Ticket)
			} else {
				err = reuse(&d.record, d.step, d.known, v.Extractor)
			}
			changes[i] = Change{d.record.Ticket.ID, before.Outcome, d.record.Outcome}
			return err
		})
	}
	return changes, group.Wait()
}
