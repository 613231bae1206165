package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"ticketsift/internal/telemetry"
)

// reason is why an engine takes no new tickets and starts no new calls.
type reason int

const (
	databaseDown reason = iota
	brokerDown
	budgetSpent
)

var reasonNames = [...]string{"database", "broker", "budget"}

// pauses counts, for each reason, those who have asked for a pause.
type pauses struct {
	mu    sync.Mutex
	count [len(reasonNames)]int
	total atomic.Int64
}

func (p *pauses) any() bool { return p.total.Load() > 0 }

// brake is one party's hold on the engine.
type brake struct {
	reason reason
	on     bool
}

// set applies or releases the brake, and reports whether that was a change.
func (b *brake) set(e *Engine, on bool) bool {
	p := &e.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.on == on {
		return false
	}
	b.on = on
	step := -1
	if on {
		step = 1
	}
	p.count[b.reason] += step
	e.Extractor.Pause(p.total.Add(int64(step)) > 0)
	telemetry.Flag(e.Metrics.Paused.WithLabelValues(reasonNames[b.reason]), p.count[b.reason] > 0)
	return true
}

// stall is how long a statement may run before the database counts as down.
const stall = 3 * time.Second

// persist repeats a database operation until it succeeds or ctx ends. Nothing new is paid for meanwhile.
func (e *Engine) persist(ctx context.Context, what string, op func() error) error {
	b := &brake{reason: databaseDown}
	stalled := make(chan struct{})
	timer := time.AfterFunc(stall, func() {
		b.set(e, true)
		close(stalled)
	})
	defer func() {
		if !timer.Stop() {
			<-stalled
		}
		b.set(e, false)
	}()
	err := op()
	if err == nil || ctx.Err() != nil {
		return err
	}
	b.set(e, true)
	e.Log.Warn("Postgres failed, so work is paused", zap.String("during", what), zap.Error(err))
	if err = backoff.Retry(func() error { e.watch.excuse(); return op() }, patiently(ctx)); err == nil {
		e.Log.Info("Postgres is back", zap.String("during", what))
	}
	return err
}

// patiently backs off, with jitter, for as long as ctx lasts.
func patiently(ctx context.Context) backoff.BackOff {
	return backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0)), ctx)
}
