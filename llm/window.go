package llm

import "time"

const (
	firstWindow = 32
	// A call may take this many times the best latency seen, plus the slack, before it counts as queued.
	tolerance = 3
	slack     = 10 * time.Millisecond
)

// window finds how many calls a provider can work on at once. It grows while latency holds.
// When latency climbs it halves, and then looks whether that helped: if not, the provider has
// only become slower, and the old size comes back.
type window struct {
	size, ceiling float64
	// ramping is true until latency first climbs.
	ramping bool
	// latency is a moving average, and best the lowest that it has been.
	latency, best time.Duration
	samples       int
	// longest is the latency past which the window shrinks whatever the best has been.
	longest time.Duration

	// round changes at each cut. Only calls sent since then say anything about it.
	round int
	trial *trial
}

// trial measures the calls after a cut.
type trial struct {
	size        float64
	before, sum time.Duration
	n           int
}

func newWindow(ceiling int, timeout time.Duration) window {
	return window{size: float64(min(firstWindow, ceiling)), ceiling: float64(ceiling), ramping: true, longest: timeout / 2}
}

// answered takes in a call's latency. The window grows only if calls are waiting for it.
func (w *window) answered(round int, latency time.Duration, wanted bool) {
	w.samples = min(w.samples+1, 8)
	w.latency += (latency - w.latency) / time.Duration(w.samples)
	if w.best == 0 || w.latency < w.best {
		w.best = w.latency
	}
	switch {
	case w.trial != nil:
		if round == w.round {
			w.weigh(latency)
		}
	case w.latency > min(tolerance*w.best+slack, w.longest) && w.size >= 2:
		w.trial = &trial{size: w.size, before: w.latency}
		w.halve()
	case wanted && w.ramping:
		w.size = min(w.size+3, w.ceiling)
	case wanted:
		w.size = min(w.size+0.25, w.ceiling)
	}
}

func (w *window) weigh(latency time.Duration) {
	t := w.trial
	t.sum += latency
	if t.n++; float64(t.n) < w.size {
		return
	}
	w.trial, w.latency = nil, t.sum/time.Duration(t.n)
	// While a queue is still building up, the latency before the cut understates it.
	if !w.ramping && w.latency > t.before*3/4 {
		w.size, w.best, w.longest = t.size, w.latency, max(w.longest, w.latency*3/2)
	}
	w.ramping = false
}

func (w *window) timedOut(round int) {
	if round == w.round {
		w.trial, w.ramping = nil, false
		w.halve()
	}
}

func (w *window) halve() {
	w.size = max(w.size/2, 1)
	w.round++
}

// restart undoes what an outage's time-outs did.
func (w *window) restart() {
	w.size, w.trial, w.ramping = min(firstWindow, w.ceiling), nil, true
	w.round++
}
