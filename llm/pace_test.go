package llm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// These tests run the two controllers against simulated providers, on a simulated clock.

func shareQuota(perSecond float64, span time.Duration, configs ...Config) (shares []float64, refused float64) {
	bucket := rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond), 1))
	return share(func(now time.Time) bool { return bucket.AllowN(now, 1) }, perSecond, span, configs...)
}

// share has replicas with endless backlogs call a provider that allows some requests. It returns
// each one's share of the quota, and the share of all requests that were refused.
func share(allow func(time.Time) bool, perSecond float64, span time.Duration, configs ...Config) (shares []float64, refused float64) {
	began := time.Unix(1e9, 0)
	throttles, shares := make([]throttle, len(configs)), make([]float64, len(configs))
	for i := range configs {
		throttles[i] = newThrottle(&configs[i])
	}
	sent := 0.0
	for now := began; now.Sub(began) < span; now = now.Add(time.Millisecond) {
		for i := range throttles {
			t := &throttles[i]
			for burst := 0; burst < 4 && !now.Before(t.next); burst++ {
				t.sent(now, true)
				if sent++; allow(now) {
					t.succeeded(now, t.round, 400)
					shares[i] += 1 / (perSecond * span.Seconds())
				} else {
					t.refused(now, t.round, 0)
					refused++
				}
			}
		}
	}
	return shares, refused / sent
}

func TestReplicasFillAnUnknownQuota(t *testing.T) {
	for _, c := range []struct {
		perSecond float64
		replicas  int
		span      time.Duration
	}{{100, 3, time.Minute}, {100, 1, time.Minute}, {1000, 8, time.Minute}, {8, 2, 15 * time.Minute}} {
		shares, refused := shareQuota(c.perSecond, c.span, make([]Config, c.replicas)...)
		used := sum(shares)
		t.Logf("%+v: used %.3f, refused %.3f", c, used, refused)
		if used < 0.95 || refused > 0.02 {
			t.Errorf("%+v: used %.3f of the quota, with %.3f refused", c, used, refused)
		}
	}
}

func TestFixedWindowsAreFilled(t *testing.T) {
	for _, c := range []struct{ requests, seconds, replicas int64 }{{200, 10, 1}, {200, 10, 3}, {3000, 60, 3}, {20, 60, 1}} {
		used := map[int64]int64{}
		shares, refused := share(func(now time.Time) bool {
			used[now.Unix()/c.seconds]++
			return used[now.Unix()/c.seconds] <= c.requests
		}, float64(c.requests)/float64(c.seconds), 30*time.Duration(c.seconds)*time.Second, make([]Config, c.replicas)...)
		t.Logf("%+v: used %.3f, refused %.3f", c, sum(shares), refused)
		if sum(shares) < 0.9 || refused > max(0.03, 10/float64(c.requests)) {
			t.Errorf("%+v: used %.3f of the quota, with %.3f refused", c, sum(shares), refused)
		}
	}
}

func TestStrayRefusalsDoNotThrottle(t *testing.T) {
	for _, stray := range []float64{0.002, 0.02, 0.05, 0.15} {
		random := rand.New(rand.NewPCG(3, 4))
		// The simulated replica can send 4,000 requests a second.
		shares, _ := share(func(time.Time) bool { return random.Float64() > stray }, 4000, time.Minute, Config{})
		t.Logf("%.3f stray: %.2f of full speed", stray, shares[0])
		if shares[0] < 0.6 {
			t.Errorf("with %.3f refused at random, the pace is %.2f of full speed", stray, shares[0])
		}
	}
}

func sum(shares []float64) (total float64) {
	for _, share := range shares {
		total += share
	}
	return total
}

func TestBackgroundWorkGivesWay(t *testing.T) {
	if shares, _ := shareQuota(100, 3*time.Minute, Config{}, Config{Background: true}); shares[0] < 0.6 {
		t.Errorf("live and background shares: %.2f", shares)
	}
	if shares, _ := shareQuota(100, 3*time.Minute, Config{Background: true}); shares[0] < 0.9 {
		t.Errorf("alone, background work uses %.2f", shares)
	}
}

func TestExplicitCeilings(t *testing.T) {
	for _, cfg := range []Config{{RequestsPerMinute: 600}, {TokensPerMinute: 600 * 400, Pack: 1}} {
		if shares, _ := shareQuota(1000, time.Minute, cfg); math.Abs(shares[0]-0.01) > 0.0003 {
			t.Errorf("%+v: %.0f requests a minute", cfg, shares[0]*60000)
		}
	}
}

// serve runs n calls through a window, on a server with a number of slots and a queue.
// It returns the time that they took, and the longest latency in the second half.
func serve(w *window, slots, n int, service func(i int) time.Duration) (took, worst time.Duration) {
	type call struct {
		sent, done  time.Duration
		load, round int
	}
	free := make([]time.Duration, slots)
	var flying []call
	for sent, done := 0, 0; done < n; done++ {
		for ; sent < n && len(flying) < int(w.size); sent++ {
			slot := slices.Index(free, slices.Min(free))
			free[slot] = max(free[slot], took) + service(sent)
			c := call{took, free[slot], len(flying) + 1, w.round}
			i, _ := slices.BinarySearchFunc(flying, c, func(a, b call) int { return int(a.done - b.done) })
			flying = slices.Insert(flying, i, c)
		}
		c := flying[0]
		flying, took = flying[1:], c.done
		w.answered(c.round, sample{c.done - c.sent, float64(c.load)}, true)
		if done > n/2 {
			worst = max(worst, c.done-c.sent)
		}
	}
	return took, worst
}

func around(median time.Duration) func(int) time.Duration {
	random := rand.New(rand.NewPCG(1, 2))
	return func(int) time.Duration { return time.Duration(float64(median) * math.Exp(0.35*random.NormFloat64())) }
}

func TestWindowOpensOnAProviderWithRoom(t *testing.T) {
	w := newWindow(512, 2*time.Minute)
	if took, _ := serve(&w, 512, 5000, around(time.Second)); took > 15*time.Second {
		t.Errorf("ten windows of calls took %s", took)
	}
}

func TestWindowKeepsAServersQueueShort(t *testing.T) {
	for _, c := range []struct {
		slots   int
		service time.Duration
	}{{1, 10 * time.Second}, {1, time.Second}, {4, 5 * time.Second}, {64, 2 * time.Second}} {
		w := newWindow(2048, 2*time.Minute)
		const n = 4000
		took, worst := serve(&w, c.slots, n, around(c.service))
		busy := float64(n*c.service/time.Duration(c.slots)) * 1.06 / float64(took)
		t.Logf("%+v: busy %.2f, worst %s, window %.0f", c, busy, worst, w.size)
		if busy < 0.9 || worst > min(20*c.service, 2*time.Minute) {
			t.Errorf("%+v: the server is busy %.2f of the time, and calls take up to %s", c, busy, worst)
		}
	}
}

func TestWindowComesBackWhenTheProviderIsOnlySlower(t *testing.T) {
	w, latency := newWindow(256, 2*time.Minute), around(time.Second)
	serve(&w, 256, 8000, func(i int) time.Duration { return latency(i) * time.Duration(1+5*min(i/2000, 1)) })
	if w.size < 200 {
		t.Errorf("window %.0f", w.size)
	}
}
