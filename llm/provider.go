package llm

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

// maxTraced bounds the unanswered attempts in one trace.
const maxTraced = 20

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
	budget   budget
	ollama   ollama
}

func newProvider(ctx context.Context, e Endpoint, patience time.Duration, cfg *Config, p *profile.Profile, draining <-chan struct{}) (*provider, error) {
	e.APIKey = strings.TrimSpace(e.APIKey) // a Secret made from a file ends in a newline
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
	v.budget.init(p.MaxTokens)
	if e.APIKey != "" && c.exposesKey() {
		v.log.Warn("the key and the tickets cross the network unencrypted: use https", zap.String("host", c.base.Host))
	}
	return v, nil
}

// ask repeats a question until it is answered, and adds the attempts that were not to the trace.
// The first call uses the given turn. The error is a *fault that is the question's own,
// errUnavailable, ErrDraining or the context's. A fault that is final at once comes with its attempt.
func (v *provider) ask(ctx context.Context, t turn, q *question, trace *[]ticket.Attempt) (*answer, error) {
	r := retrier{provider: v, question: q}
	for {
		r.dialect, r.outages, t.singledOut = v.dialect.Load(), v.health.outages.Load(), r.passedOver >= 2
		a, f := v.call(ctx, r.dialect, q)
		v.pacer.finish(t, a.usage.Total(), f)
		if f == nil && !a.blank() {
			v.health.answered()
			return a, nil
		} else if f == nil {
			if ours, err := r.ownsBlank(ctx); err != nil {
				return nil, err
			} else if ours {
				return a, nil
			}
			f, a.attempt.Answered, a.attempt.Errors = emptyReply, false, []ticket.Finding{emptyReply.finding()}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		change := v.adapt(r.dialect, q, f)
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
			err = r.await(ctx, f)
		}
		if err == nil {
			t, err = v.pacer.wait(ctx, q.paid)
		}
		if err != nil {
			return nil, err
		}
	}
}

// adapt changes the question or the dialect to meet a fault, and says what it changed.
func (v *provider) adapt(d *dialect, q *question, f *fault) string {
	if f.kind != refusal && f.kind != tooLong {
		return ""
	}
	if q.budget > q.leastBudget && (f.kind == tooLong || (d.proven.Load() && containsAny(f.complaint, "max_tokens", "max_completion_tokens"))) {
		q.budget = max(q.budget/2, q.leastBudget)
		v.budget.limit(q.budget)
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
