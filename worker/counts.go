package worker

import (
	"maps"
	"sync"

	"ticketsift/internal/ticket"
)

// Counts says what an engine has done with its tickets.
type Counts struct {
	Steps map[Step]int
	// Statuses counts the outcomes that were made anew.
	Statuses map[ticket.Status]int
}

type counts struct {
	mu sync.Mutex
	Counts
}

func (c *counts) add(items []*item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Steps == nil {
		c.Counts = Counts{map[Step]int{}, map[ticket.Status]int{}}
	}
	for _, it := range items {
		if c.Steps[it.step]++; it.step.makesOutcome() {
			c.Statuses[it.record.Status()]++
		}
	}
}

// Counts returns what the engine has done so far.
func (e *Engine) Counts() Counts {
	e.counts.mu.Lock()
	defer e.counts.mu.Unlock()
	return Counts{maps.Clone(e.counts.Steps), maps.Clone(e.counts.Statuses)}
}
