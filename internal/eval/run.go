package eval

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"ticketsift/internal/ticket"
	"ticketsift/llm"
)

// maxWaiting is how many tickets are offered to the extractor at once. It sets the pace.
const maxWaiting = 4096

// extraction is a ticket's outcome. If shared, another ticket with the same text paid for it.
type extraction struct {
	ticket.Outcome
	shared bool
}

// Run extracts the set's tickets and scores them. Thresholds are recommended for the target accuracy.
// An outage that outlasts the extractor's patience is an error, since it says nothing about accuracy.
// Calls of progress don't overlap.
func (s *Set) Run(ctx context.Context, x *llm.Extractor, target float64, progress func(done, total uint64)) (*Report, error) {
	var groups [][]int
	byKey := map[ticket.Hash]int{}
	for i := range s.tickets {
		key := x.CallKey(&s.tickets[i].Ticket)
		if g, ok := byKey[key]; ok && key != (ticket.Hash{}) {
			groups[g] = append(groups[g], i)
		} else {
			byKey[key], groups = len(groups), append(groups, []int{i})
		}
	}

	var mu sync.Mutex
	done, began := 0, time.Now()
	extractions := make([]extraction, len(s.tickets))
	progress(0, uint64(len(s.tickets)))
	group, calls := errgroup.WithContext(ctx)
	group.SetLimit(maxWaiting)
	for _, twins := range groups {
		if calls.Err() != nil {
			break
		}
		group.Go(func() error {
			err := s.extract(calls, x, twins, extractions)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				done += len(twins)
				progress(uint64(done), uint64(len(s.tickets)))
			}
			return err
		})
	}
	err := group.Wait()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("stopped after %d of %d tickets, with no figures: %w", done, len(s.tickets), err)
	}
	r := s.score(extractions, target)
	r.Model, r.Cost.Seconds = x.Model(), time.Since(began).Seconds()
	return r, nil
}

// extract makes one call for tickets that would make the same request.
func (s *Set) extract(ctx context.Context, x *llm.Extractor, twins []int, into []extraction) error {
	o, err := x.Extract(ctx, &s.tickets[twins[0]].Ticket)
	if err != nil {
		return err
	}
	if o.Code == ticket.CodeProviderUnavailable {
		return fmt.Errorf("%s is unavailable: %s", x.Model(), o.Errors[0].Message)
	}
	for n, i := range twins {
		into[i] = extraction{o, n > 0}
		if n > 0 && o.Status() != ticket.Failed {
			into[i].Outcome = x.Rejudge(&s.tickets[i].Ticket, o.Attempts)
		}
	}
	return nil
}
