package llm

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"ticketsift/internal/telemetry"
	"ticketsift/internal/ticket"
)

// maxQueued is how many time-outs long a call may wait in a server's queue.
const maxQueued = 10

// answer is a completion, and the attempt that records it.
type answer struct {
	completion
	attempt ticket.Attempt
}

// call makes one request. Thousands of goroutines wait in it at once, so it
// and its callers keep their frames small, and leave the reading to others.
func (v *provider) call(ctx context.Context, d *dialect, q *question) (*answer, *fault) {
	ctx, span := v.cfg.Tracer.Start(ctx, "chat")
	began := time.Now()
	sent := v.ollama.fit(q)
	r, err := v.post(ctx, d.encode(sent))
	a, f := v.read(d, r, err, time.Since(began), span)
	if f != nil || !a.ollama {
		return a, f
	}
	v.ollama.seen.Store(true)
	if sent.hint == "" {
		a.attempt.PromptCut = v.ollama.cut(ctx, v, d, sent, a.usage)
		return a, nil
	}
	wasted := a.usage // a strong model's first call: the answer may have been made without the ticket
	a, f = v.call(ctx, d, q)
	a.attempt.Usage.Add(wasted)
	return a, f
}

// read turns what post returned into an attempt, and ends the call's span.
func (v *provider) read(d *dialect, r *response, err error, elapsed time.Duration, span telemetry.Span) (a *answer, f *fault) {
	v.cfg.Metrics.CallSeconds.Observe(elapsed.Seconds())
	a = new(answer)
	ok := false
	if err == nil && r.status/100 == 2 {
		a.completion, ok = readCompletion(r.body)
	}
	a.attempt = ticket.Attempt{
		Model: v.Model, Mode: string(d.mode), Answered: ok, Reply: a.content, Finish: a.finish,
		Usage: a.usage, Millis: elapsed.Milliseconds(),
	}
	switch {
	case ok:
		if !a.blank() {
			d.proven.Store(true)
		}
	case err != nil:
		f = &fault{kind: transient, cause: Unreachable, timedOut: errors.Is(err, errTimedOut), detail: err.Error()}
	default:
		f = classify(r)
	}
	if f != nil {
		if len(v.APIKey) >= 8 {
			f.detail = strings.ReplaceAll(f.detail, v.APIKey, "[key]")
		}
		a.attempt.Reply, a.attempt.Errors = f.detail, []ticket.Finding{f.finding()}
	}
	span.End(attribute.String("gen_ai.request.model", v.Model), attribute.Bool("ticketsift.answered", ok),
		attribute.Int("gen_ai.usage.input_tokens", a.usage.Prompt), attribute.Int("gen_ai.usage.output_tokens", a.usage.Completion))
	return a, f
}

var errTimedOut = errors.New("no reply within TICKETSIFT_CALL_TIMEOUT")

// post gives a call its time-out anew while it waits in a queue that moves.
func (v *provider) post(ctx context.Context, body []byte) (*response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := v.cfg.Timeout
	watch := time.AfterFunc(timeout, func() {
		for n := 1; n < maxQueued && v.pacer.queued(timeout); n++ {
			if sleep(ctx, nil, timeout) != nil {
				return
			}
		}
		cancel(errTimedOut)
	})
	defer watch.Stop()
	r, err := v.client.post(ctx, body)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return r, err
}
