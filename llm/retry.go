package llm

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// A question asks for a canary after each checkEvery transport failures. With a healthy
// canary, it is given up at maxFailures of those or at maxRefusals 4xx replies.
const checkEvery, maxFailures, maxRefusals = 3, 6, 2

// retrier decides whose fault one question's faults are, and when to try again.
type retrier struct {
	provider *provider
	question *question
	// dialect and outages are as they were when the latest request was sent.
	dialect *dialect
	outages int64

	failures, refusals int
	pause              *backoff.ExponentialBackOff
	// passedOver counts the rate limits between which other questions were answered, from the first at since.
	passedOver int
	answers    int64
	since      time.Time
}

// draining ends the waits of a question that has cost nothing yet.
func (r *retrier) draining() <-chan struct{} {
	if r.question.paid {
		return nil
	}
	return r.provider.draining
}

// excused reports whether the provider was down, or spoke another dialect, when the request was sent.
func (r *retrier) excused() bool {
	v := r.provider
	return v.health.outage.Load() != nil || v.health.outages.Load() != r.outages || v.dialect.Load() != r.dialect
}

// ownsBlank reports whether an empty reply counts as an answer, which it doesn't if every request gets one.
func (r *retrier) ownsBlank(ctx context.Context) (bool, error) {
	health := r.provider.health
	if doubt := health.failed(emptyReply); doubt || r.question.paid {
		if err := health.check(ctx, r.draining(), doubt); err != nil {
			return false, err
		}
	}
	return !r.excused(), nil
}

// await returns nil when it is time to try again, and the fault if it is the question's own.
func (r *retrier) await(ctx context.Context, f *fault) error {
	health := r.provider.health
	if r.pause == nil {
		r.pause, r.since = newBackoff(30*time.Second), time.Now()
	}
	suspect := true
	switch f.kind {
	case transient:
		r.failures++
		suspect = r.failures%checkEvery == 0
	case throttled:
		if answers := health.answers.Load(); answers != r.answers {
			r.passedOver, r.answers = r.passedOver+1, answers
		}
		suspect = f.cause != RateLimited
	default:
		r.refusals++
	}
	resume := time.Now().Add(max(r.pause.NextBackOff(), f.retryAfter))
	if doubt := health.failed(f); doubt || suspect {
		if err := health.check(ctx, r.draining(), doubt); err != nil {
			return err
		}
	}
	switch {
	case r.excused():
		*r = retrier{provider: r.provider, question: r.question}
		if resume = time.Now().Add(f.retryAfter); health.outage.Load() != nil {
			return nil // the gate holds it, and the probe obeys Retry-After
		}
	case r.failures >= maxFailures, r.refusals >= maxRefusals, f.kind == tooLong:
		return f
	case r.passedOver >= maxFailures && time.Since(r.since) > health.patience:
		return errUnavailable // it is never the ticket's failure, but somebody must see it
	}
	return sleep(ctx, r.draining(), time.Until(resume))
}
