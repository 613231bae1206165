package worker

import (
	"fmt"
	"sync/atomic"
	"time"
)

// The loops that must keep turning.
const (
	pullLoop = iota
	writeLoop
	heartbeatLoop
)

var loopNames = [...]string{"pull", "write", "heartbeat"}

// wedgedAfter is far above the time-out of anything that those loops wait for.
const wedgedAfter = 5 * time.Minute

// watchdog holds when each loop last turned, in Unix seconds, or 0 for one that isn't running.
type watchdog [len(loopNames)]atomic.Int64

func (w *watchdog) beat(loop int) { w[loop].Store(time.Now().Unix()) }

// excuse counts waiting for the database as progress, for the loops that do.
func (w *watchdog) excuse() {
	for _, loop := range []int{pullLoop, writeLoop} {
		if w[loop].Load() != 0 {
			w.beat(loop)
		}
	}
}

func (w *watchdog) check(now time.Time) error {
	for loop := range w {
		if last := w[loop].Load(); last != 0 && now.Sub(time.Unix(last, 0)) > wedgedAfter {
			return fmt.Errorf("the %s loop has not turned for %s", loopNames[loop], wedgedAfter)
		}
	}
	return nil
}

// Live returns an error if the engine is wedged. No outage of the provider, Postgres or NATS makes it do so.
func (e *Engine) Live() error { return e.watch.check(time.Now()) }
