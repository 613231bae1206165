package worker

import (
	"math"
	"sync"
)

// crew runs the extractions of fetched tickets on about as many goroutines as can be in a call.
// A goroutine for each would hold a stack while it waited, and spend a tenth of its time growing it.
type crew struct {
	mu    sync.Mutex
	queue []*item
	size  int
}

// assign queues items for extraction, and adds the goroutines that the pace now allows.
func (e *Engine) assign(items ...*item) {
	c, wanted := &e.crew, e.crewSize()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, items...)
	e.hire(wanted)
}

func (e *Engine) crewSize() int {
	if e.held.closed.Load() {
		return math.MaxInt // whatever is queued is to be handed back now
	}
	return e.Extractor.Pace().Tickets*9/8 + 8 // with some to spare for those that are backing off
}

// hire needs the crew's lock.
func (e *Engine) hire(wanted int) {
	for c := &e.crew; c.size < wanted && len(c.queue) > 0; c.size++ {
		go func(it *item) {
			for ; it != nil; it = e.nextAssignment() {
				e.process(it)
			}
		}(c.pop())
	}
}

// nextAssignment returns nil when the calling goroutine should end.
func (e *Engine) nextAssignment() *item {
	c, wanted := &e.crew, e.crewSize()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size > wanted || len(c.queue) == 0 {
		c.size--
		return nil
	}
	it := c.pop()
	e.hire(wanted)
	return it
}

func (c *crew) pop() *item {
	it := c.queue[0]
	c.queue[0], c.queue = nil, c.queue[1:]
	return it
}
