package worker

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
)

const (
	// pullWait is how long a pull stays open. A stop waits for it, so that no message is left in transit.
	pullWait = time.Second
	// gatherWait is how long to wait for the rest of a pull that the server says is coming.
	gatherWait = 20 * time.Millisecond
)

// consume pulls messages until ctx ends. After any error it gets the consumer
// anew, which is how a deleted consumer or stream comes to be made again.
func (e *Engine) consume(ctx context.Context, open func(context.Context) (jetstream.Consumer, error), p *policy) {
	defer e.watch[pullLoop].Store(0)
	var consumer jetstream.Consumer
	var hunger appetite
	retry, failing := patiently(ctx), false
	for n := hunger.await(ctx, e); n > 0; n = hunger.await(ctx, e) {
		var err error
		if consumer == nil {
			consumer, err = open(ctx)
		}
		if err == nil {
			err = e.pull(ctx, consumer, n, p)
		}
		if err == nil || ctx.Err() != nil {
			retry.Reset()
			failing = false
			continue
		}
		if !failing {
			e.Log.Warn("can't pull tickets, and will keep trying", zap.Error(err))
		}
		consumer, failing = nil, true
		pause(ctx, retry.NextBackOff(), nil)
	}
}

// pull fetches up to n messages, and admits them as they come, in as few batches as it can without waiting.
func (e *Engine) pull(ctx context.Context, consumer jetstream.Consumer, n int, p *policy) error {
	if most := consumer.CachedInfo().Config.MaxRequestBatch; most > 0 {
		n = min(n, most)
	}
	// No byte limit: a replicated consumer reports such a pull complete before it has sent the messages.
	batch, err := consumer.Fetch(n, jetstream.FetchMaxWait(pullWait))
	if err != nil {
		return err
	}
	messages := batch.Messages()
	for msg := range messages {
		var items []*item
		for patience := time.After(gatherWait); msg != nil; {
			meta, err := msg.Metadata()
			if err != nil {
				break // not a JetStream message
			}
			it := e.newItem(decode(e.profile, msg.Data(), meta.Timestamp, meta.Sequence.Stream), p, traceparent(msg))
			it.msg, it.suspect = msg, meta.NumDelivered >= suspectDeliveries
			items, msg = append(items, it), nil
			if meta.NumPending > 0 || len(messages) > 0 {
				select {
				case msg = <-messages:
				case <-patience:
				}
			}
		}
		e.admit(ctx, items)
	}
	return batch.Error()
}

// traceparent reads the header in either spelling, since NATS headers are case-sensitive and Go's HTTP carrier capitalises.
func traceparent(msg jetstream.Msg) string {
	if value := msg.Headers().Get("traceparent"); value != "" {
		return value
	}
	return msg.Headers().Get("Traceparent")
}
