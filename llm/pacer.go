package llm

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// ErrDraining means that a ticket was given up, unanswered, by Drain or Shed.
var ErrDraining = errors.New("the extractor is draining")

// errUnavailable means that an outage has outlasted the patience.
var errUnavailable = errors.New("the provider is unavailable")

// gate is whether tickets may call at all.
type gate int

const (
	gateOpen gate = iota
	gateHeld      // they wait
	gateShut      // they fail with errUnavailable
)

// pacer admits calls in order, within the window and the throttle.
type pacer struct {
	mu       sync.Mutex
	window   window
	throttle throttle
	inFlight int
	waiting  []*waiter
	timer    *time.Timer
	gate     gate
	// paused holds all calls for a reason that is not the provider's.
	paused, draining bool
	// lastAnswer and lastLatency are those of the latest call that was answered.
	lastAnswer  time.Time
	lastLatency time.Duration
}

// turn is the right to make one call. It must be passed to finish.
type turn struct {
	began                            time.Time
	load, windowRound, throttleRound int
	// singledOut marks a request that keeps being refused while others are answered, which says nothing of the pace.
	singledOut bool
}

type waiter struct {
	paid  bool
	ready chan struct{}
	turn  turn
	err   error
}

func newPacer(cfg *Config) *pacer {
	p := &pacer{window: newWindow(cfg.MaxInFlight, cfg.Timeout), throttle: newThrottle(cfg)}
	p.timer = time.AfterFunc(Forever, func() { p.update(func() {}) })
	return p
}

// wait blocks until it is the caller's turn. A ticket that has paid for an answer goes first.
func (p *pacer) wait(ctx context.Context, paid bool) (turn, error) {
	p.mu.Lock()
	if err := p.refusal(paid); err != nil {
		p.mu.Unlock()
		return turn{}, err
	}
	now := time.Now()
	if len(p.waiting) == 0 && p.hasRoom() && !now.Before(p.throttle.next) {
		defer p.mu.Unlock()
		return p.admit(now, false), nil
	}
	w := &waiter{paid: paid, ready: make(chan struct{})}
	if paid {
		p.waiting = slices.Insert(p.waiting, 0, w)
	} else {
		p.waiting = append(p.waiting, w)
	}
	p.dispatch(now)
	p.mu.Unlock()

	select {
	case <-w.ready:
		return w.turn, w.err
	case <-ctx.Done():
		p.update(func() {
			if i := slices.Index(p.waiting, w); i >= 0 {
				p.waiting = slices.Delete(p.waiting, i, i+1)
			} else if w.err == nil {
				p.inFlight--
			}
		})
		return turn{}, ctx.Err()
	}
}

func (p *pacer) refusal(paid bool) error {
	switch {
	case p.draining && (!paid || p.paused || p.gate != gateOpen):
		return ErrDraining
	case p.gate == gateShut:
		return errUnavailable
	}
	return nil
}

func (p *pacer) hasRoom() bool {
	return p.gate == gateOpen && !p.paused && p.inFlight < int(p.window.size)
}

func (p *pacer) admit(now time.Time, waited bool) turn {
	p.inFlight++
	p.throttle.sent(now, waited && p.hasRoom())
	return turn{began: now, load: p.inFlight, windowRound: p.window.round, throttleRound: p.throttle.round}
}

func (p *pacer) dispatch(now time.Time) {
	for len(p.waiting) > 0 && p.hasRoom() {
		if early := p.throttle.next.Sub(now); early > 0 {
			p.timer.Reset(early)
			return
		}
		w := p.waiting[0]
		p.waiting[0], p.waiting = nil, p.waiting[1:]
		w.turn = p.admit(now, true)
		close(w.ready)
	}
}

// update makes a change under the lock, and admits whoever can now go.
func (p *pacer) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.dispatch(time.Now())
}

// finish ends a turn, and learns from how it went: f is nil for a call that was answered.
func (p *pacer) finish(t turn, tokens int, f *fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	full := p.inFlight >= int(p.window.size)/2 && (p.throttle.interval() == 0 || p.inFlight >= int(p.window.size))
	p.inFlight--
	switch {
	case f == nil:
		p.lastAnswer, p.lastLatency = now, now.Sub(t.began)
		p.window.answered(t.windowRound, sample{p.lastLatency, float64(t.load)}, full)
		p.throttle.succeeded(t.began, t.throttleRound, tokens)
	case f.timedOut:
		p.window.timedOut(t.windowRound)
	case f.overload() && strings.Contains(f.complaint, "concurren"):
		p.window.capped(p.inFlight)
	case f.overload() && !t.singledOut:
		p.throttle.refused(now, t.throttleRound, f.retryAfter)
	}
	p.dispatch(now)
}

// queued reports whether a call that has reached its time-out is only waiting in the server's
// queue: others are still being answered, and they have waited long too.
func (p *pacer) queued(timeout time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.lastAnswer) < timeout && p.lastLatency > timeout/2
}

func (p *pacer) setGate(g gate) {
	p.update(func() {
		p.gate = g
		p.turnAway(p.refusal)
	})
}

// restart forgets what an outage has taught.
func (p *pacer) restart() {
	p.update(func() {
		p.throttle.release(firstBar)
		if p.window.size < firstWindow {
			p.window.restart()
		}
	})
}

// shed turns away the tickets that are waiting for their first answer.
func (p *pacer) shed() {
	p.update(func() {
		p.turnAway(func(paid bool) error {
			if paid {
				return nil
			}
			return ErrDraining
		})
	})
}

func (p *pacer) pause(on bool) {
	p.update(func() {
		p.paused = on
		p.turnAway(p.refusal)
	})
}

func (p *pacer) drain() {
	p.update(func() {
		p.draining = true
		p.turnAway(p.refusal)
	})
}

func (p *pacer) turnAway(refusal func(paid bool) error) {
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		if w.err = refusal(w.paid); w.err != nil {
			close(w.ready)
		}
		return w.err != nil
	})
}

// Pace is how fast calls may go now.
type Pace struct {
	InFlight, Window int
	// Rate is in calls a second, or 0 for no limit.
	Rate float64
	// Tickets is how many could be in a call now or very soon. It is 0 while an outage is waited out.
	Tickets int
}

func (p *pacer) pace(pack int) Pace {
	p.mu.Lock()
	defer p.mu.Unlock()
	pace := Pace{InFlight: p.inFlight, Window: int(p.window.size)}
	calls := pace.Window
	if interval := p.throttle.interval(); interval > 0 {
		pace.Rate = 1 / interval.Seconds()
		calls = min(calls, p.inFlight+int(math.Ceil(min(pace.Rate/4, 1e6))))
	}
	switch p.gate {
	case gateOpen:
		pace.Tickets = calls * pack
	case gateShut:
		pace.Tickets = 256
	case gateHeld:
	}
	return pace
}
