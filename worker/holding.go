package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// maxHeldBytes bounds the messages in memory, and maxUnsaved the results that wait for the database.
	maxHeldBytes = 64 << 20
	maxUnsaved   = 4 * batchRows
	// An engine fetches ahead what it has finished in the last lookAhead, up to maxAhead.
	lookAhead = 100 * time.Millisecond
	maxAhead  = 1000
)

// holding is the set of items that an engine has taken and not yet settled or handed back.
type holding struct {
	mu          sync.Mutex
	items       map[*item]struct{}
	givenUp     []*item
	bytes, jobs int
	closed      atomic.Bool

	// active counts the items that have no outcome yet, and finished those that ever had one.
	active, finished atomic.Int64
	// room is nudged when active falls to wakeAt.
	wakeAt atomic.Int64
	room   chan struct{}
}

func (h *holding) init() {
	h.items, h.room = map[*item]struct{}{}, make(chan struct{}, 1)
}

// add reports false once the engine has stopped taking items.
func (h *holding) add(items []*item) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed.Load() {
		return false
	}
	for _, it := range items {
		h.items[it] = struct{}{}
		h.weigh(it, 1)
	}
	h.active.Add(int64(len(items)))
	return true
}

func (h *holding) remove(items []*item) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, it := range items {
		delete(h.items, it)
		h.weigh(it, -1)
	}
}

func (h *holding) weigh(it *item, sign int) {
	h.bytes += sign * len(it.ticket.Message)
	if it.job != 0 {
		h.jobs += sign
	}
}

func (h *holding) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed.Store(true)
}

// giveUp sets aside items that will get no outcome here.
func (h *holding) giveUp(items ...*item) {
	h.active.Add(-int64(len(items)))
	h.setAside(items)
}

func (h *holding) setAside(items []*item) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.givenUp = append(h.givenUp, items...)
}

func (h *holding) takeGivenUp() []*item {
	h.mu.Lock()
	defer h.mu.Unlock()
	items := h.givenUp
	h.givenUp = nil
	return items
}

func (h *holding) count() int {
	count, _, _ := h.load()
	return count
}

func (h *holding) load() (count, bytes, jobs int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.items), h.bytes, h.jobs
}

func (h *holding) takenBefore(moment time.Time) (items []*item) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for it := range h.items {
		if it.taken.Before(moment) {
			items = append(items, it)
		}
	}
	return items
}

// finished notes that n items have their outcome.
func (e *Engine) finished(n int) {
	e.held.finished.Add(int64(n))
	active := e.held.active.Add(-int64(n))
	if active <= e.held.wakeAt.Load() {
		nudge(e.held.room)
	}
	if active == 0 {
		nudge(e.writer.wake)
	}
}

// appetite works out how many messages to pull: what can start soon, in batches worth a look-up.
type appetite struct {
	since           time.Time
	counted, recent int64
}

// await blocks until there is room, and returns 0 if ctx ends first.
func (a *appetite) await(ctx context.Context, e *Engine) int {
	defer e.held.wakeAt.Store(0)
	for ctx.Err() == nil {
		e.watch.beat(pullLoop)
		fresh := e.held.finished.Load() - a.counted
		if age := time.Since(a.since); age >= lookAhead {
			a.since, a.counted, a.recent, fresh = time.Now(), a.counted+fresh, fresh*int64(lookAhead)/int64(age), 0
		}
		startable := e.Extractor.Pace().Tickets
		ahead := startable/4 + int(min(max(a.recent, fresh), maxAhead))
		least := max(ahead/2, 1)
		active := int(e.held.active.Load())
		count, bytes, _ := e.held.load()
		open := startable > 0 && !e.pauses.any() && bytes < maxHeldBytes && count-active < maxUnsaved
		if room := startable + ahead - active; open && room >= least {
			return min(room, batchRows, 1+(maxHeldBytes-bytes)/(1+bytes/max(count, 1)))
		}
		if e.held.wakeAt.Store(-1); open {
			e.held.wakeAt.Store(int64(startable + ahead - least))
		}
		pause(ctx, 10*time.Millisecond, e.held.room)
	}
	return 0
}

// keepAlive tells the broker and the database that held items are still being worked on.
func (e *Engine) keepAlive(ctx context.Context) {
	var renewing sync.Mutex
	for pause(ctx, heartbeat, nil) {
		e.watch.beat(heartbeatLoop)
		if e.ready.Load() {
			e.handBack() // what was shed, and requests whose callers left during a look-up
		}
		var jobs []int64
		var stoodIn []string
		for _, it := range e.held.takenBefore(time.Now().Add(-time.Second)) {
			if it.stoodIn.Load() {
				stoodIn = append(stoodIn, it.ticket.ID)
			} else if it.job != 0 {
				jobs = append(jobs, it.job)
			} else if it.msg != nil && e.Broker.conn.IsConnected() {
				_ = it.msg.InProgress() // a lost one means a redelivery, which shares this one's call
			}
		}
		// Apart, so that a silent database doesn't hold up the messages' heartbeat.
		if len(jobs)+len(stoodIn) > 0 && renewing.TryLock() {
			go func() {
				defer renewing.Unlock()
				err := errors.Join(e.Store.PostponeJobs(ctx, jobs, jobLease), e.Store.PostponeHealing(ctx, stoodIn, jobLease))
				if err != nil {
					e.Log.Debug("job leases were not renewed", zap.Error(err))
				}
			}()
		}
	}
}
