package llm

import (
	"context"
	"sync"
	"time"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

const (
	// packBytes bounds a pack's ticket text: about 4,000 tokens of Chinese, or 3,000 of English.
	packBytes = 12000
	// packTokens bounds the token limit of a pack's reply.
	packTokens = 8192
	// packLinger is the longest that a ticket waits for company when it could be sent.
	packLinger = 50 * time.Millisecond
)

// packer gathers tickets into packs. A pack's first ticket makes its call.
type packer struct {
	mu   sync.Mutex
	open *pack
}

type pack struct {
	cases []*profile.Case
	bytes int
	// full is closed when no more tickets fit, and done when shares is set.
	full, done chan struct{}
	// shares holds each ticket's attempts. A ticket with no answer among them goes alone.
	shares [][]ticket.Attempt
}

// join returns the pack that the case is now in, and its place there.
func (k *packer) join(c *profile.Case, bytes, most int) (*pack, int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.open != nil && k.open.bytes+bytes > packBytes {
		k.seal(k.open)
	}
	if k.open == nil {
		k.open = &pack{full: make(chan struct{}), done: make(chan struct{})}
	}
	p := k.open
	p.cases, p.bytes = append(p.cases, c), p.bytes+bytes
	if len(p.cases) >= most {
		k.seal(p)
	}
	return p, len(p.cases) - 1
}

func (k *packer) seal(p *pack) {
	if k.open == p {
		k.open = nil
		close(p.full)
	}
}

// askInPack gets the conversation its first answer from a shared call, if it can.
// Whatever goes wrong with a pack, its tickets go on in ordinary calls.
// A ticket that found no company gets back the turn that it waited for.
func (x *Extractor) askInPack(ctx context.Context, c *conversation) (unused *turn) {
	bytes := len(c.Prompt())
	if bytes > packBytes/2 {
		return nil
	}
	p, place := x.packer.join(c.Case, bytes, min(x.cfg.Pack, packTokens/x.profile.MaxTokens))
	if place == 0 {
		unused = x.send(ctx, p)
	}
	<-p.done // the sender reads the case until then
	if p.shares != nil {
		for _, a := range p.shares[place] {
			if c.take(a); a.Answered {
				x.cfg.Metrics.CountAttempt(&c.attempts[len(c.attempts)-1])
			}
		}
	}
	return unused
}

func (x *Extractor) send(ctx context.Context, p *pack) (unused *turn) {
	defer close(p.done)
	select {
	case <-p.full:
	case <-time.After(packLinger):
	}
	// The pack stays open while it waits its turn, so that under a quota every request is full.
	t, err := x.main.pacer.wait(ctx, false)
	x.packer.mu.Lock()
	x.packer.seal(p)
	x.packer.mu.Unlock()
	if err != nil {
		return nil
	}
	n := len(p.cases)
	if n == 1 {
		return &t
	}
	least := n * x.profile.MaxTokens
	q := &question{
		prompt: x.profile.PackPrompt(p.cases), packed: true,
		budget: least + x.main.budget.first() - x.profile.MaxTokens, leastBudget: least,
	}
	var unanswered []ticket.Attempt
	a, err := x.main.ask(ctx, t, q, &unanswered)
	if err != nil {
		return nil
	}
	x.main.budget.next(q.budget, &a.completion)
	p.shares = x.share(p, a)
	for i := range unanswered {
		unanswered[i].Reply, unanswered[i].Pack = "", n // an error may quote another customer
	}
	for i := range p.shares {
		p.shares[i] = append(unanswered[:len(unanswered):len(unanswered)], p.shares[i]...)
	}
	return nil
}

// share splits a pack's answer, so that no ticket's trace holds another's values.
func (x *Extractor) share(p *pack, a *answer) [][]ticket.Attempt {
	n := len(p.cases)
	elements := make([]string, n)
	if a.screen(); !a.attempt.Unusable && !a.attempt.PromptCut {
		elements = x.profile.Unpack(a.content, p.cases)
	}
	written := readTokens(a.logprobs)
	shares := make([][]ticket.Attempt, n)
	for i, element := range elements {
		part := func(total int) int { return (total + n - 1 - i) / n }
		own := a.attempt
		own.Pack, own.Reply, own.PromptCut = n, element, false
		own.Usage = ticket.Usage{Prompt: part(a.usage.Prompt), Cached: part(a.usage.Cached), Completion: part(a.usage.Completion)}
		if element != "" {
			own.TokenConfidence = written.confidence(x.scored, i+1)
		} else if !own.Unusable {
			own.Unusable = true
			own.Errors = []ticket.Finding{{Layer: ticket.LayerShape, Message: "the packed reply has no single answer for this ticket"}}
		}
		shares[i] = []ticket.Attempt{own}
	}
	return shares
}
