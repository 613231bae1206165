package llm

import "time"

const (
	// A refusal cuts the rate by the gain, which starts high to find the limit and settles low to stay near it.
	firstGain, leastGain = 0.25, 0.05
	// Each spaced request raises the rate by this share of the gain. It is about the share of
	// requests that are refused in the end, however many replicas there are and whatever the limit counts.
	probing = 0.004
	// forgetAfter is how long a rate is kept without a refusal.
	forgetAfter = 5 * time.Minute
	leastRate   = 1.0 / 30
	// catchUp is how late a timer may fire without the lost time being lost to the quota.
	catchUp = 50 * time.Millisecond
	// It takes more than firstBar refusals in about the last memory requests to begin spacing them.
	firstBar, memory = 2.0, 32
)

// throttle spaces requests evenly, at a rate that it learns from refusals, and under any explicit ceilings.
// It tells three kinds of refusal apart: a rate that is too high, a quota that is spent until its
// window ends, and stray ones that no lower rate would prevent.
type throttle struct {
	// rate is in requests a second, or 0 for no spacing.
	rate, gain float64
	next       time.Time
	// round changes at each cut. A refusal of a request sent before it says nothing new.
	round   int
	lastCut time.Time
	// sinceCut counts the requests since then, and calm those of them that others waited behind.
	sinceCut, calm int

	// lately is a fading count of refusals, and bar what it must pass.
	lately, bar float64
	// peak is the highest rate since refusals were last dense.
	peak float64

	// streak counts the cuts in a row that let nothing through, and before is the rate that they began from.
	streak int
	before float64
	// silence is the wait between probes while the quota is spent, and otherwise 0.
	silence time.Duration
	// renewed is when a spent quota last came back, and answers counts them since.
	renewed time.Time
	answers float64

	// sends counts this second's requests and the last one's.
	second time.Time
	sends  [2]float64

	background                 bool
	perRequest, perToken, cost float64 // seconds, seconds, tokens a call
}

func newThrottle(cfg *Config) throttle {
	t := throttle{background: cfg.Background, bar: firstBar}
	if cfg.RequestsPerMinute > 0 {
		t.perRequest = 60 / float64(cfg.RequestsPerMinute)
	}
	if cfg.TokensPerMinute > 0 {
		t.perToken, t.cost = 60/float64(cfg.TokensPerMinute), 1000*float64(cfg.Pack)
	}
	return t
}

// interval is the least time between two requests.
func (t *throttle) interval() time.Duration {
	seconds := max(t.perRequest, t.perToken*t.cost)
	if t.rate > 0 {
		seconds = max(seconds, 1/t.rate)
	}
	return time.Duration(seconds * float64(time.Second))
}

// sent takes in a request. The rate grows only if it had to wait.
func (t *throttle) sent(now time.Time, waited bool) {
	if age := now.Sub(t.second); age >= 2*time.Second {
		t.second, t.sends = now, [2]float64{}
	} else if age >= time.Second {
		t.second, t.sends = t.second.Add(time.Second), [2]float64{0, t.sends[0]}
	}
	t.sends[0]++
	t.sinceCut++
	t.lately *= 1 - 1.0/memory
	if (t.rate > 0 || t.bar > firstBar) && now.Sub(t.lastCut) > forgetAfter {
		t.release(firstBar)
	}
	if t.rate > 0 && waited {
		t.calm++
		t.rate *= 1 + min(probing*t.gain*(1+float64(t.calm)/100), 0.02)
	}
	if earliest := now.Add(-catchUp); t.next.Before(earliest) {
		t.next = earliest
	}
	t.next = t.next.Add(t.interval())
}

// release stops spacing requests, until refusals pass the bar.
func (t *throttle) release(bar float64) {
	t.rate, t.silence, t.lately, t.bar, t.next = 0, 0, 0, bar, time.Time{}
	t.round++
}

// succeeded takes in the answer to a request that was sent at a time, in a round.
func (t *throttle) succeeded(sent time.Time, round, tokens int) {
	if tokens > 0 {
		t.cost += (float64(tokens) - t.cost) / 4
	}
	if t.silence > 0 && round == t.round {
		// From one renewal to the next, all that the quota allows has gone through.
		if span := sent.Sub(t.renewed); span < 150*time.Second && span > 0 {
			t.rate, t.gain = max(t.answers/span.Seconds(), t.rate/8, leastRate), leastGain
		}
		t.silence, t.renewed, t.answers, t.peak = 0, sent, 0, 0
	}
	t.answers++
}

// refused takes in a refusal of a request that was sent in a round.
func (t *throttle) refused(now time.Time, round int, retryAfter time.Duration) {
	if t.lately++; round != t.round || (t.rate == 0 && t.lately <= t.bar) {
		return
	}
	if t.rate == 0 {
		lastSecond := t.sends[0] + t.sends[1]*max(0, 1-now.Sub(t.second).Seconds())
		t.rate, t.gain, t.peak, t.sinceCut, t.calm = max(lastSecond, firstWindow/2), firstGain, 0, memory, 0
	}
	if t.streak++; t.sinceCut > 1 {
		t.streak = 0
	}
	calm := t.calm
	t.round, t.lastCut, t.sinceCut, t.calm = t.round+1, now, 0, 0

	if t.streak >= 3 || (t.streak >= 1 && retryAfter >= 2*time.Second) {
		// Nothing gets through, so the quota is spent for now. A lower rate would only slow the recovery.
		t.rate, t.silence = t.before, min(max(2*t.silence, 250*time.Millisecond), 3*time.Second)
		t.next = now.Add(max(t.silence, retryAfter))
		return
	}
	// With under a quarter refused, a real limit is near the rate. Having cut far below that, this is none.
	if t.peak = max(t.peak, t.rate); t.lately > memory/4 {
		t.peak = t.rate
	} else if t.rate < t.peak/3 && !t.background {
		t.release(min(t.bar*2+2, memory/2))
		return
	}
	if calm < 5 || calm > 400 { // far from the limit
		t.gain = min(t.gain*1.25, firstGain)
	} else {
		t.gain = max(t.gain*0.6, leastGain)
	}
	cut := t.gain
	if t.background {
		cut *= 2
	}
	t.rate = max(t.rate*(1-cut), leastRate)
	if t.streak == 0 {
		t.before = t.rate
	}
	t.next = now.Add(t.interval())
}
