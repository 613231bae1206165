package worker

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"ticketsift/internal/telemetry"
	"ticketsift/store"
)

const (
	// A batch is written when it is full, when nothing else is under way, or after batchLinger.
	batchRows   = 500
	batchBytes  = 8 << 20
	batchLinger = 50 * time.Millisecond
)

// writer queues the items that have their outcome.
type writer struct {
	mu    sync.Mutex
	queue []*item
	since time.Time
	wake  chan struct{}
}

func (w *writer) add(it *item) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, it)
	if n := len(w.queue); it.done != nil { // somebody is waiting, so the batch is due
		w.since = time.Time{}
		nudge(w.wake)
	} else if n == 1 {
		w.since = time.Now()
		nudge(w.wake)
	} else if n == batchRows {
		nudge(w.wake)
	}
}

// take returns a batch if one is due, or else how long to wait.
func (w *writer) take(idle bool) ([]*item, time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 {
		return nil, time.Second
	}
	if wait := batchLinger - time.Since(w.since); wait > 0 && !idle && len(w.queue) < batchRows {
		return nil, wait
	}
	n := 0
	for bytes := 0; n < min(len(w.queue), 2*batchRows) && bytes < batchBytes; n++ {
		bytes += len(w.queue[n].ticket.Message)
	}
	batch := w.queue[:n]
	w.queue = append(make([]*item, 0, len(w.queue)), w.queue[n:]...)
	return batch, 0
}

// write stores batches, and acknowledges each only after its commit.
func (e *Engine) write(ctx context.Context) {
	for {
		e.watch.beat(writeLoop)
		if batch, wait := e.writer.take(e.held.active.Load() == 0); batch != nil {
			e.commit(batch)
		} else if !pause(ctx, wait, e.writer.wake) {
			return
		}
	}
}

func (e *Engine) commit(batch []*item) {
	records := make([]*store.Record, len(batch))
	spans := make([]telemetry.Span, len(batch))
	for i, it := range batch {
		records[i] = &it.record
		_, spans[i] = e.Tracer.Start(it.ctx, "commit")
	}
	began := time.Now()
	// Results that are paid for get one try even after the drain has run out.
	err := e.persist(e.work, "save", func() error { return e.Store.Save(context.WithoutCancel(e.work), records) })
	for _, span := range spans {
		span.End(attribute.Int("db.operation.batch.size", len(batch)))
	}
	if err != nil {
		e.held.setAside(batch)
		return
	}
	e.Metrics.CommitSeconds.Observe(time.Since(began).Seconds())
	e.settle(batch)
	if e.OnStored != nil {
		ids := make([]string, len(batch))
		for i, it := range batch {
			ids[i] = it.ticket.ID
		}
		e.OnStored(ids)
	}
	e.Announce()
}
