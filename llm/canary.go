package llm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"ticketsift/internal/ticket"
)

// canaryTicket is harmless to any content filter, and short.
var canaryTicket = ticket.Ticket{ID: "canary", Text: "Hello, what are your opening hours?", Date: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)}

// canary sends a fixed ticket with the parameters that real ones get, and returns nil if the
// provider works. Where it is the dialect that doesn't, it finds one that does.
func (v *provider) canary(ctx context.Context) *fault {
	for {
		d := v.dialect.Load()
		f := v.tryCanary(ctx, d)
		if f == nil || ctx.Err() != nil {
			return f
		}
		// Some servers answer 500 to a schema that they can't compile.
		if f.cause != Rejected && !slices.Contains([]int{200, 403, 404, 500, 501}, f.status) {
			return f
		}
		if h, change := d.amend(f.complaint); change != "" && (f.kind == refusal || (f.status == 200 && !d.proven.Load())) {
			v.adopt(d, h, change)
		} else if d.proven.Load() || !v.simplify(ctx, d) {
			return f
		}
	}
}

// simplify looks for a plainer dialect that works, and reports whether the canary is worth sending again.
func (v *provider) simplify(ctx context.Context, d *dialect) bool {
	for _, h := range d.plainer() {
		if v.tryCanary(ctx, newDialect(h, v.Model, v.profile)) != nil {
			continue
		}
		// An outage that ended just now would look the same.
		if v.tryCanary(ctx, d) != nil && !d.proven.Load() {
			v.adopt(d, h, fmt.Sprintf("it refuses the fuller request without saying why, so requests have %+v", h))
		}
		return true
	}
	return false
}

// tryCanary waits out a rate limit that other calls are getting through.
func (v *provider) tryCanary(ctx context.Context, d *dialect) *fault {
	q := &question{prompt: v.profile.Open(&canaryTicket).Prompt(), budget: v.profile.MaxTokens}
	pause := newBackoff(5 * time.Second)
	for {
		a, f := v.call(ctx, d, q)
		v.cfg.Metrics.CountAttempt(&a.attempt)
		switch {
		case f == nil && a.blank():
			return emptyReply
		case f == nil, f.kind == filtered, f.kind == unparsable:
			d.proven.Store(true)
			return nil
		case f.cause != RateLimited, v.health.outage.Load() != nil, v.health.failed(f),
			sleep(ctx, nil, max(pause.NextBackOff(), min(f.retryAfter, time.Minute))) != nil:
			return f
		}
	}
}
