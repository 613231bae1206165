package worker

import (
	"context"
	"errors"
	"time"

	"ticketsift/llm"
	"ticketsift/store"
)

// Errors of Classify. The caller may try again.
var (
	ErrStopping = errors.New("the service is stopping")
	ErrBusy     = errors.New("too many tickets are under way")
	ErrNoStore  = errors.New("the database is not answering")
)

const (
	// maxClassifying bounds the requests that are held, with those whose callers have had provider_unavailable.
	maxClassifying = 4096
	storeWait      = 5 * time.Second
)

// Classify takes a payload down the worker's own path, and returns the ticket as it is then stored, without its Decisions.
//
// It doesn't wait out an outage, or a model that takes longer than ClassifyWait: the ticket is
// stored as provider_unavailable, and gets its real result in the background when there is one.
func (e *Engine) Classify(ctx context.Context, payload []byte, traceparent string) (*store.Entry, error) {
	if count, bytes, _ := e.held.load(); count >= maxClassifying || bytes >= maxHeldBytes {
		return nil, ErrBusy
	}
	t := decode(e.profile, payload, time.Now(), 0)
	if t.Ignored {
		o, _ := llm.Unfit(&t)
		return &store.Entry{ID: t.ID, Status: o.Status(), Code: o.Code, Errors: o.Errors}, nil
	}
	it := e.newItem(t, &policy{impatient: true}, traceparent)
	it.done = make(chan error, 1)
	lookup, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	if !e.admit(lookup, []*item{it}) && lookup.Err() != nil {
		return nil, ErrNoStore
	}

	var standIn chan error
	began, tick := time.Now(), time.NewTicker(100*time.Millisecond)
	defer tick.Stop()
	for {
		var err error
		select {
		case err = <-it.done:
		case err = <-standIn:
		case <-ctx.Done():
			err = ctx.Err()
		case <-tick.C:
			waited := time.Since(began)
			if waited > e.ClassifyWait+storeWait {
				return nil, ErrNoStore
			}
			if standIn == nil && (waited > e.ClassifyWait || e.Extractor.Outage() != nil) {
				standIn = e.storeUnavailable(it)
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		entries, err := e.Store.Entries(ctx, t.ID)
		if err == nil && entries[t.ID] == nil {
			err = store.ErrNotFound
		}
		return entries[t.ID], err
	}
}

// storeUnavailable queues a failure for an item that is still under way. Whichever is stored first, its result wins.
func (e *Engine) storeUnavailable(slow *item) chan error {
	slow.stoodIn.Store(true)
	it := e.newItem(slow.ticket, slow.policy, "")
	it.step, it.done, it.record.Outcome = Extract, make(chan error, 1), e.Extractor.Unavailable()
	if e.held.add([]*item{it}) {
		e.queue(it)
	} else {
		e.release([]*item{it}, ErrStopping)
	}
	return it.done
}
