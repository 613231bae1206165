package llm

import (
	"strings"
	"sync"
)

const (
	// maxBudget caps the doubling of a token limit.
	maxBudget = 32768
	// thinkingBudget is where the limit jumps to when thinking has used it up.
	thinkingBudget = 4096
)

// budget chooses token limits. They are kept tight, since providers count them against a quota,
// unless the model thinks: then every ticket would pay once to find that out.
type budget struct {
	mu             sync.Mutex
	base, thinking int
	// evidence of thinking rises with replies that it cuts off, and falls with those that fit the base.
	evidence int
}

func (b *budget) init(base int) { b.base, b.thinking = base, max(base, thinkingBudget) }

// first is the limit for a ticket's first request.
func (b *budget) first() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.evidence > 10 {
		return b.thinking
	}
	return b.base
}

// limit notes that the model refuses anything much above n.
func (b *budget) limit(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.thinking = max(min(b.thinking, n), b.base)
}

// next takes in a completion that had a limit, and returns the limit for the request after it.
func (b *budget) next(limit int, c *completion) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !c.cutOff() {
		if c.usage.Completion <= b.base && !c.reasoned {
			b.evidence = max(b.evidence-1, 0)
		}
		return limit
	}
	limit = max(limit, min(2*limit, maxBudget))
	if c.reasoned || strings.Contains(c.content, "<think>") || strings.TrimSpace(c.content) == "" {
		b.evidence = min(b.evidence+10, 50)
		limit = max(limit, b.thinking)
	}
	return limit
}
