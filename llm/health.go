package llm

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"
)

// streakLimit is how many transport failures in a row make the whole process suspect an outage.
const streakLimit = 8

// Outage describes a provider that is down.
type Outage struct {
	Cause Cause
	Since time.Time
}

// Advice says what the outage's cause means, and what to check.
func (o *Outage) Advice() string { return advice[o.Cause] }

// health decides whose fault a failure is, by sending a canary ticket, and runs the outage if it is the provider's.
type health struct {
	ctx      context.Context // ends the probing
	pacer    *pacer
	patience time.Duration
	log      *zap.Logger
	canary   func(context.Context) *fault

	outage atomic.Pointer[Outage]
	// outages counts them, so that a ticket can tell which of its failures were its own.
	outages atomic.Int64
	// answers counts all answers, and streak the failures since the last.
	answers, streak atomic.Int64
	// throttledSince is when the 429s began, in Unix nanoseconds, if nothing has been answered since.
	throttledSince atomic.Int64

	mu sync.Mutex
	// asked is closed after the next canary. Tickets share it, as none has been sent for them yet.
	asked   chan struct{}
	probing bool
}

func (h *health) answered() {
	h.answers.Add(1)
	h.streak.Store(0)
	h.throttledSince.Store(0)
}

// failed takes in a fault, and reports whether the process as a whole should now doubt the provider.
func (h *health) failed(f *fault) bool {
	if f.cause != RateLimited {
		return h.streak.Add(1) >= streakLimit
	}
	// Longer than any per-minute window, so that the canary doesn't use up a small quota.
	limit := min(max(h.patience, 3*time.Second), 90*time.Second)
	now := time.Now().UnixNano()
	h.throttledSince.CompareAndSwap(0, now)
	since := h.throttledSince.Load()
	return since != 0 && time.Duration(now-since) > limit
}

// check returns once a canary that was sent after the call has come back, or at once in an outage.
// With hold, no ticket calls meanwhile.
func (h *health) check(ctx context.Context, draining <-chan struct{}, hold bool) error {
	h.mu.Lock()
	if h.outage.Load() != nil {
		h.mu.Unlock()
		return nil
	}
	if hold {
		h.pacer.setGate(gateHeld)
	}
	if h.asked == nil {
		h.asked = make(chan struct{})
	}
	asked := h.asked
	if !h.probing {
		h.probing = true
		go h.probe()
	}
	h.mu.Unlock()
	select {
	case <-asked:
		return nil
	case <-draining:
		return ErrDraining
	case <-ctx.Done():
		return ctx.Err()
	}
}

// probe sends canaries, one at a time, while tickets ask for them or the provider is down.
func (h *health) probe() {
	pause := newBackoff(5 * time.Second)
	var patience *time.Timer
	for {
		h.mu.Lock()
		asked := h.asked
		h.asked = nil
		if (asked == nil && h.outage.Load() == nil) || h.ctx.Err() != nil {
			h.probing = false
			h.mu.Unlock()
			closeIfSet(asked)
			return
		}
		h.mu.Unlock()

		f := h.canary(h.ctx)
		h.mu.Lock()
		if f == nil {
			h.recover(patience)
			pause.Reset()
		} else if h.ctx.Err() == nil {
			patience = h.fail(f, patience)
			closeIfSet(h.asked)
			h.asked = nil
		}
		h.mu.Unlock()
		closeIfSet(asked)
		if f != nil {
			_ = sleep(h.ctx, nil, max(pause.NextBackOff(), min(f.retryAfter, time.Minute)))
		}
	}
}

func closeIfSet(c chan struct{}) {
	if c != nil {
		close(c)
	}
}

// fail begins an outage, or notes its new cause. It returns the timer that ends the patience.
func (h *health) fail(f *fault, patience *time.Timer) *time.Timer {
	current := h.outage.Load()
	if current != nil && current.Cause == f.cause {
		return patience
	}
	outage := &Outage{Cause: f.cause, Since: time.Now()}
	if since := h.throttledSince.Load(); since != 0 {
		outage.Since = time.Unix(0, since)
	}
	if current != nil {
		outage.Since = current.Since
	}
	h.outage.Store(outage)
	// The canary holds no customer's words, so the provider's reply is safe to log.
	h.log.Error("outage: "+outage.Advice(), zap.String("cause", string(f.cause)), zap.Int("status", f.status), zap.String("reply", f.detail))
	if current != nil {
		return patience
	}
	n := h.outages.Add(1)
	left := h.patience - time.Since(outage.Since)
	if left <= 0 {
		h.pacer.setGate(gateShut)
		return nil
	}
	h.pacer.setGate(gateHeld)
	return time.AfterFunc(left, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.outage.Load() != nil && h.outages.Load() == n {
			h.log.Error("the outage has outlasted the patience: tickets go to people until it ends", zap.Duration("patience", h.patience))
			h.pacer.setGate(gateShut)
		}
	})
}

func (h *health) recover(patience *time.Timer) {
	if outage := h.outage.Swap(nil); outage != nil {
		h.log.Info("the provider is back", zap.Duration("outage", time.Since(outage.Since).Round(time.Second)))
		if time.Since(outage.Since) > 3*time.Second { // a shorter one may be our own overload, whose lesson holds
			h.pacer.restart()
		}
	}
	if patience != nil {
		patience.Stop()
	}
	h.answered()
	h.pacer.setGate(gateOpen)
}

func newBackoff(longest time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(250*time.Millisecond), backoff.WithMultiplier(2),
		backoff.WithMaxInterval(longest), backoff.WithMaxElapsedTime(0))
}

// sleep waits, and returns ErrDraining if draining closes first.
func sleep(ctx context.Context, draining <-chan struct{}, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-draining:
		return ErrDraining
	case <-ctx.Done():
		return ctx.Err()
	}
}
