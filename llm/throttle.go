package llm

import "time"

const (
	// A 429 cuts the rate by the gain, which starts high to find the limit and settles low to stay near it.
	firstGain, leastGain = 0.25, 0.05
	// Each spaced request raises the rate by this share of the gain. It is about the share of
	// requests that get a 429 in the end, however many replicas there are and whatever the limit counts.
	probing = 0.006
	// forgetAfter is how long a rate is kept without a 429.
	forgetAfter = 5 * time.Minute
	leastRate   = 1.0 / 30
	// catchUp is how late a timer may fire without the lost time being lost to the quota.
	catchUp = 50 * time.Millisecond
)

// throttle spaces requests evenly, at a rate that it learns from 429s, and under any explicit ceilings.
type throttle struct {
	// rate is in requests a second, and 0 until the first 429.
	rate, gain float64
	next       time.Time
	// calm counts the requests since the last cut.
	calm int
	// round changes at each cut. A 429 for a request sent before it says nothing new.
	round    int
	lastCut  time.Time
	answered bool
	silence  time.Duration

	// sends counts this second's requests and the last one's.
	second time.Time
	sends  [2]float64

	background                 bool
	perRequest, perToken, cost float64 // seconds, seconds, tokens a call
}

func newThrottle(cfg *Config) throttle {
	t := throttle{background: cfg.Background}
	if cfg.RequestsPerMinute > 0 {
		t.perRequest = 60 / float64(cfg.RequestsPerMinute)
	}
	if cfg.TokensPerMinute > 0 {
		t.perToken, t.cost = 60/float64(cfg.TokensPerMinute), 1000*float64(cfg.Pack)
	}
	return t
}

// interval is the least time between two requests, in seconds.
func (t *throttle) interval() float64 {
	interval := max(t.perRequest, t.perToken*t.cost)
	if t.rate > 0 {
		interval = max(interval, 1/t.rate)
	}
	return interval
}

// sent takes in a request. The rate grows only if others are waiting behind it.
func (t *throttle) sent(now time.Time, wanted bool) {
	if age := now.Sub(t.second); age >= 2*time.Second {
		t.second, t.sends = now, [2]float64{}
	} else if age >= time.Second {
		t.second, t.sends = t.second.Add(time.Second), [2]float64{0, t.sends[0]}
	}
	t.sends[0]++
	if t.rate > 0 && now.Sub(t.lastCut) > forgetAfter {
		t.rate = 0
	}
	if t.rate > 0 && wanted {
		t.calm++
		t.rate *= 1 + min(probing*t.gain*(1+float64(t.calm)/100), 0.02)
	}
	if earliest := now.Add(-catchUp); t.next.Before(earliest) {
		t.next = earliest
	}
	t.next = t.next.Add(time.Duration(t.interval() * float64(time.Second)))
}

func (t *throttle) succeeded(tokens int) {
	t.answered, t.silence = true, 0
	if tokens > 0 {
		t.cost += (float64(tokens) - t.cost) / 4
	}
}

// refused takes in a 429. Busy says that other calls are still under way.
func (t *throttle) refused(now time.Time, round int, retryAfter time.Duration, busy bool) {
	if round != t.round {
		return
	}
	t.round++
	switch {
	case t.rate == 0:
		lastSecond := t.sends[0] + t.sends[1]*max(0, 1-now.Sub(t.second).Seconds())
		t.rate, t.gain = max(lastSecond, firstWindow/2), firstGain
	case !t.answered && !busy:
		// Nothing gets through, so the quota is spent for now. A lower rate would only slow the recovery.
		t.silence = min(max(2*t.silence, 250*time.Millisecond), 5*time.Second)
		t.next = now.Add(max(t.silence, retryAfter))
		return
	case t.calm < 5 || t.calm > 400: // far from the limit
		t.gain = min(t.gain*1.25, firstGain)
	default:
		t.gain = max(t.gain*0.6, leastGain)
	}
	cut := t.gain
	if t.background {
		cut *= 2
	}
	t.rate = max(t.rate*(1-cut), leastRate)
	t.calm, t.lastCut, t.answered = 0, now, false
	t.next = now.Add(time.Duration(t.interval() * float64(time.Second)))
}
