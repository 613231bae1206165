package llm

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

const (
	// A ticket asks for a canary after each checkEvery transport failures. With a healthy
	// canary, it is given up at maxFailures of those or at maxRefusals 4xx replies.
	checkEvery, maxFailures, maxRefusals = 3, 6, 2
	// maxTraced bounds the unanswered attempts in one trace.
	maxTraced = 20
)

// provider is one model, with all that has been learnt about it.
type provider struct {
	Endpoint
	cfg      *Config
	profile  *profile.Profile
	log      *zap.Logger
	client   *client
	dialect  atomic.Pointer[dialect]
	pacer    *pacer
	health   *health
	draining <-chan struct{}
	// budget is the first token limit. It rises for a model that turns out to think.
	budget atomic.Int64
	ollama ollama
}

func newProvider(ctx context.Context, e Endpoint, patience time.Duration, cfg *Config, p *profile.Profile, draining <-chan struct{}) (*provider, error) {
	c, err := newClient(e, cfg.MaxInFlight)
	if err != nil {
		return nil, err
	}
	v := &provider{
		Endpoint: e, cfg: cfg, profile: p, log: cfg.Log.With(zap.String("model", e.Model)),
		client: c, pacer: newPacer(cfg), draining: draining,
	}
	v.health = &health{ctx: ctx, pacer: v.pacer, patience: patience, log: v.log, canary: v.canary}
	v.dialect.Store(newDialect(firstHabits(cfg, c.base.Hostname(), p), e.Model, p))
	v.budget.Store(int64(p.MaxTokens))
	if e.APIKey != "" && c.exposesKey() {
		v.log.Warn("the key and the tickets cross the network unencrypted: use https", zap.String("host", c.base.Host))
	}
	return v, nil
}

// ask repeats a question until it is answered, and adds the attempts that were not to the trace.
// The first call uses the given turn. The error is a *fault that is the question's own,
// errUnavailable, ErrDraining or the context's. A fault that is final at once comes with its attempt.
func (v *provider) ask(ctx context.Context, t turn, q *question, trace *[]ticket.Attempt) (*answer, error) {
	var r retrier
	for {
		d := v.dialect.Load()
		outages := v.health.outages.Load()
		a, f := v.call(ctx, d, q)
		v.pacer.finish(t, a.usage.Total(), f)
		if f == nil {
			v.health.answered()
			return a, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		change := v.adapt(d, q, f)
		if change == "" && f.kind >= filtered {
			return a, f
		} else if change != "" {
			a.attempt.Errors = []ticket.Finding{{Layer: ticket.LayerDialect, Message: "the provider refused the request's form; now " + change}}
		}
		v.cfg.Metrics.CountAttempt(&a.attempt)
		if len(*trace) < maxTraced {
			*trace = append(*trace, a.attempt)
		}
		var err error
		if change == "" {
			err = r.await(ctx, v, f, d, outages, q.paid)
		}
		if err == nil {
			t, err = v.pacer.wait(ctx, q.paid)
		}
		if err != nil {
			return nil, err
		}
	}
}

// retrier keeps count of one question's faults.
type retrier struct {
	failures, refusals int
	pause              *backoff.ExponentialBackOff
}

// await returns nil when it is time to try again, and the fault if it is the question's own.
func (r *retrier) await(ctx context.Context, v *provider, f *fault, d *dialect, outages int64, paid bool) error {
	if r.pause == nil {
		r.pause = newBackoff(30 * time.Second)
	}
	switch f.kind {
	case transient:
		r.failures++
	case refusal:
		r.refusals++
	default:
		r.pause.Reset() // the throttle does the slowing down
	}
	resume := time.Now().Add(max(r.pause.NextBackOff(), f.retryAfter))
	doubt := v.health.failed(f)
	if doubt || f.kind == refusal || (f.kind == transient && r.failures%checkEvery == 0) {
		if err := v.health.check(ctx, doubt); err != nil {
			return err
		}
	}
	switch {
	case v.health.outage.Load() != nil || v.health.outages.Load() != outages || v.dialect.Load() != d:
		*r = retrier{} // none of it was this question's fault
		resume = time.Now().Add(f.retryAfter)
		if v.health.outage.Load() != nil {
			return nil // the gate holds it, and the probe obeys Retry-After
		}
	case r.failures >= maxFailures, r.refusals >= maxRefusals:
		return f
	}
	draining := v.draining
	if paid {
		draining = nil
	}
	return sleep(ctx, draining, time.Until(resume))
}

// adapt changes the question or the dialect to meet a fault, and says what it changed.
func (v *provider) adapt(d *dialect, q *question, f *fault) string {
	if f.kind != refusal && f.kind != tooLong {
		return ""
	}
	if q.budget > q.leastBudget && (f.kind == tooLong || (d.proven.Load() && containsAny(f.complaint, "max_tokens", "max_completion_tokens"))) {
		v.budget.CompareAndSwap(int64(q.budget), int64(max(q.budget/2, q.leastBudget)))
		q.budget = max(q.budget/2, q.leastBudget)
		return fmt.Sprint("the token limit is ", q.budget)
	}
	h, change := d.amend(f.complaint)
	// An error can quote a ticket, and no ticket may change how all the others are sent. So once
	// a dialect has worked, only the canary can give it up. Roles are the exception: it has no feedback.
	if f.kind == tooLong || change == "" || (d.proven.Load() && h.alternate == d.alternate) {
		return ""
	}
	v.adopt(d, h, change)
	return change
}

func (v *provider) adopt(old *dialect, h habits, change string) {
	if v.dialect.Load() == old && v.dialect.CompareAndSwap(old, newDialect(h, v.Model, v.profile)) {
		v.log.Info("adapted to the provider: " + change)
	}
}
