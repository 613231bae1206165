package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

// Extractor is the one path from a ticket's text to its outcome. It is safe for concurrent use.
type Extractor struct {
	cfg          Config
	profile      *profile.Profile
	main, strong *provider
	packer       packer
	scored       []string
	askHash      ticket.Hash
	stop         context.CancelFunc
	drain        func()
}

// New checks the configuration. It makes no request.
func New(cfg Config, p *profile.Profile) (*Extractor, error) {
	if err := cfg.fill(p.Name); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	draining := make(chan struct{})
	x := &Extractor{
		cfg: cfg, profile: p, scored: scoredFields(p), askHash: ticket.HashOf(cfg.Model, string(p.AskHash[:])),
		stop: stop, drain: sync.OnceFunc(func() { close(draining) }),
	}
	var err error
	if x.main, err = newProvider(ctx, cfg.Endpoint, cfg.Patience, &x.cfg, p, draining); err != nil {
		stop()
		return nil, fmt.Errorf("LLM_BASE_URL %w", err)
	}
	if strong := cfg.Strong; strong.Model != "" {
		if strong.BaseURL == "" { // a key goes only to the host that it was given for
			strong.BaseURL, strong.APIKey = cfg.BaseURL, cmp.Or(strong.APIKey, cfg.APIKey)
		}
		// No patience: a ticket doesn't wait for a second opinion.
		if x.strong, err = newProvider(ctx, strong, 0, &x.cfg, p, draining); err != nil {
			stop()
			return nil, fmt.Errorf("TICKETSIFT_STRONG_BASE_URL %w", err)
		}
	}
	return x, nil
}

// Drain makes Extract return ErrDraining for tickets that have no answer and no call under way.
func (x *Extractor) Drain() {
	x.drain()
	x.main.pacer.drain()
}

// Shed does the same for the tickets that are waiting now, and for no later one.
func (x *Extractor) Shed() { x.main.pacer.shed() }

// Pause holds back new calls, for a caller that could not store their results.
func (x *Extractor) Pause(on bool) { x.main.pacer.pause(on) }

// Close stops probing and closes idle connections.
func (x *Extractor) Close() {
	x.stop()
	x.main.client.transport.CloseIdleConnections()
	if x.strong != nil {
		x.strong.client.transport.CloseIdleConnections()
	}
}

// Model returns the main model's name.
func (x *Extractor) Model() string { return x.cfg.Model }

// Pace returns how fast the main model may be called now.
func (x *Extractor) Pace() Pace { return x.main.pacer.pace(x.cfg.Pack) }

// Outage returns the main provider's outage, or nil while it is up.
func (x *Extractor) Outage() *Outage { return x.main.health.outage.Load() }

// AskHash stands for the prompt, the schema and the model. Text that has been
// extracted under the same hash need not be sent again.
func (x *Extractor) AskHash() ticket.Hash { return x.askHash }

// CallKey is equal for tickets that would make the same request, and zero for one that makes none.
func (x *Extractor) CallKey(t *ticket.Ticket) ticket.Hash {
	if _, unfit := Unfit(t); unfit {
		return ticket.Hash{}
	}
	return ticket.HashOf(string(x.askHash[:]), x.profile.Open(t).Prompt())
}

// Unfit returns the outcome of a ticket that is not worth a call, if it is one.
func Unfit(t *ticket.Ticket) (ticket.Outcome, bool) {
	switch {
	case t.Fault != "":
		return ticket.Failure(ticket.CodeBadMessage, ticket.LayerInput, t.Fault), true
	case !strings.ContainsFunc(t.Text, func(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) }):
		return ticket.Failure(ticket.CodeEmptyInput, ticket.LayerInput, "the ticket has no text"), true
	}
	return ticket.Outcome{}, false
}

// Unavailable is the outcome of a ticket that the provider has not answered.
func (x *Extractor) Unavailable() ticket.Outcome {
	why := "the provider has not answered in time"
	if outage := x.Outage(); outage != nil {
		why = outage.Advice()
	}
	o := ticket.Failure(ticket.CodeProviderUnavailable, ticket.LayerProvider, why)
	o.Model = x.cfg.Model
	return o
}

// Rejudge gives a ticket the outcome that earlier answers earn under today's rules. It makes no call.
func (x *Extractor) Rejudge(t *ticket.Ticket, attempts []ticket.Attempt) ticket.Outcome {
	c := x.open(t)
	for _, a := range attempts {
		if c.again || (a.Strong && c.needsPerson()) {
			c.take(a)
		} else { // no longer needed, but paid for, and other rules may want it again
			c.attempts = append(c.attempts, a)
		}
	}
	return c.outcome()
}

func (x *Extractor) open(t *ticket.Ticket) *conversation {
	return &conversation{Case: x.profile.Open(t), again: true, model: x.cfg.Model}
}

// Extract returns the ticket's outcome, whatever the model and the provider do.
// Its only errors are ErrDraining and the context's.
func (x *Extractor) Extract(ctx context.Context, t *ticket.Ticket) (ticket.Outcome, error) {
	if o, unfit := Unfit(t); unfit {
		return o, nil
	}
	c := x.open(t)
	if x.cfg.Pack > 1 {
		c.turn = x.askInPack(ctx, c)
	}
	budget := x.main.budget.first()
	for strong := x.strong; c.answers < ticket.MaxAnswers; {
		last := c.answers == ticket.MaxAnswers-1 || !c.again
		if strong != nil && last && (c.again || c.needsPerson()) {
			// If the strong model is down, the main one keeps the last answer.
			if err := x.step(ctx, strong, c, new(max(budget, strong.budget.first()))); !errors.Is(err, errUnavailable) {
				return c.outcome(), err
			}
			strong = nil
		}
		if !c.again {
			break
		}
		if err := x.step(ctx, x.main, c, &budget); errors.Is(err, errUnavailable) {
			o := x.Unavailable()
			o.Attempts = c.attempts
			return o, nil
		} else if err != nil {
			return ticket.Outcome{}, err
		}
	}
	return c.outcome(), nil
}

// step gets the conversation one answer, or ends it. It raises a budget that was too small.
func (x *Extractor) step(ctx context.Context, v *provider, c *conversation, budget *int) error {
	t, err := c.awaitTurn(ctx, v)
	if err != nil {
		return err
	}
	q := &question{prompt: c.Prompt(), budget: *budget, leastBudget: x.profile.MaxTokens, paid: c.answers > 0}
	if c.again {
		q.hint = c.Hint()
	}
	a, err := v.ask(ctx, t, q, &c.attempts)
	f, own := errors.AsType[*fault](err)
	switch {
	case a != nil:
		a.attempt.Strong = v == x.strong
		*budget = v.budget.next(q.budget, &a.completion)
		x.hear(c, a, f)
	case own:
		c.end(ticket.CodeExtractFailed, f.finding())
	default:
		return err
	}
	return nil
}

// hear adds an answer, or a fault that takes the place of one, to the conversation.
func (x *Extractor) hear(c *conversation, a *answer, f *fault) {
	var final ticket.Code
	switch {
	case f == nil:
		final = a.screen()
		if a.logprobs != "" {
			a.attempt.TokenConfidence = readTokens(a.logprobs).confidence(x.scored, 0)
		}
	case f.kind == unparsable:
		a.attempt.Answered, a.attempt.Unusable = true, true
	case f.kind == filtered:
		final = ticket.CodeContentFilter
	default:
		final = ticket.CodeExtractFailed
	}
	c.take(a.attempt)
	x.cfg.Metrics.CountAttempt(&c.attempts[len(c.attempts)-1])
	if final != "" {
		c.end(final, a.attempt.Errors[0])
	}
}
