package llm

import "time"

const (
	firstWindow = 32
	// A call may take this many times the best latency seen, plus the slack, before it counts as queued.
	tolerance = 3
	slack     = 2 * time.Millisecond
	// A provider that answers within brisk needs no wider window: the limit is then our own CPU.
	brisk = 10 * time.Millisecond
	// smoothing is about how many calls a moving average spans, at the least.
	smoothing = 8
)

// window finds how many calls a provider can work on at once. It grows while latency holds.
// When latency climbs it halves, and then looks whether that helped: if not, the provider has
// only become slower, and the old size comes back.
type window struct {
	size, ceiling float64
	// creep is the slow growth, for each answer.
	creep float64
	// first is the latency of the first answers, which waited in no queue.
	// The window grows fast on calls that are nearly as quick, until it is cut.
	first time.Duration
	// recent is a moving average, and best the lowest latency that it has had.
	recent  sample
	best    time.Duration
	samples int
	// longest is the latency past which the window shrinks whatever the best has been.
	longest time.Duration

	// round changes at each cut. Only calls sent since then say anything about it.
	round int
	trial *trial
}

// sample is a call's latency, and how many calls were in flight when it was sent.
type sample struct {
	latency time.Duration
	load    float64
}

// approach moves an average 1/n of the way to a sample.
func (s *sample) approach(next sample, n int) {
	s.latency += (next.latency - s.latency) / time.Duration(n)
	s.load += (next.load - s.load) / float64(n)
}

// trial measures the calls after a cut.
type trial struct {
	size          float64
	before, after sample
	n             int
}

func newWindow(ceiling int, timeout time.Duration) window {
	return window{size: float64(min(firstWindow, ceiling)), ceiling: float64(ceiling), creep: 1.0 / smoothing, longest: timeout / 4}
}

// answered takes in a call that was answered. The window grows only if it is in use.
func (w *window) answered(round int, s sample, inUse bool) {
	w.samples++
	w.recent.approach(s, min(w.samples, max(smoothing, int(w.size)/16)))
	if w.samples <= 2 {
		w.first = w.recent.latency
	}
	if w.samples < smoothing || w.recent.latency < w.best {
		w.best = w.recent.latency
	}
	bearable := func(latency, base time.Duration) bool { return latency <= min(tolerance*base+slack, w.longest) }
	switch {
	case w.trial != nil:
		if round == w.round {
			w.weigh(s)
		}
	case !bearable(w.recent.latency, w.best) && w.size >= 2:
		w.trial = &trial{size: w.size, before: w.recent}
		w.halve()
	case w.best < brisk && w.size >= 4*firstWindow:
	case inUse && w.first > 0 && bearable(s.latency, w.first):
		w.size = min(w.size+4, w.ceiling)
	case inUse:
		w.size = min(w.size+w.creep, w.ceiling)
	}
}

func (w *window) weigh(s sample) {
	t := w.trial
	t.n++
	if t.after.approach(s, t.n); float64(t.n) < max(w.size, 2*smoothing) {
		return
	}
	w.trial, w.recent = nil, t.after
	// In a queue, latency follows the load. Elsewhere it stays as it was.
	load, latency := t.after.load/t.before.load, float64(t.after.latency)/float64(t.before.latency)
	idle := t.after.load < w.size/2 // then the cut has changed nothing, and neither will the next
	if idle || (load < 0.7 && latency > 0.85) {
		w.size, w.best, w.first = t.size, t.after.latency, t.after.latency/2
		w.longest = max(w.longest, t.after.latency*3/2)
	}
}

func (w *window) timedOut(round int) {
	if round == w.round {
		w.trial = nil
		w.halve()
	}
}

// capped takes in a refusal for too many calls at once, with the number that are still in flight.
func (w *window) capped(inFlight int) {
	w.size, w.first, w.creep = max(min(w.size, float64(inFlight)), 1), 0, 0.015
	w.samples = max(w.samples, 2) // or the first answers would start the fast growth
}

func (w *window) halve() {
	w.size, w.first = max(w.size/2, 1), 0
	w.round++
}

// restart forgets what an outage's time-outs have taught.
func (w *window) restart() {
	fresh := newWindow(int(w.ceiling), 0)
	fresh.longest, fresh.round = w.longest, w.round+1
	*w = fresh
}
