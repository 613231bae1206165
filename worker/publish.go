package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrTooLarge means that a payload is over the broker's limit. The publisher goes on.
var ErrTooLarge = errors.New("the ticket is larger than NATS accepts")

// Publisher puts tickets on the input subject, many at a time. It is not safe for concurrent use.
type Publisher struct {
	broker *Broker
	limit  int
	// acks holds two windows, so that one is being confirmed while the next is sent.
	acks  []jetstream.PubAckFuture
	bytes int
	last  uint64
}

// NewPublisher makes the input stream if it is missing.
func (b *Broker) NewPublisher(ctx context.Context) (*Publisher, error) {
	stream, err := b.ensureStream(ctx, b.cfg.Input)
	if err != nil {
		return nil, err
	}
	p := &Publisher{broker: b, limit: int(b.conn.MaxPayload())}
	if limit := int(stream.CachedInfo().Config.MaxMsgSize); limit > 0 {
		p.limit = min(p.limit, limit)
	}
	return p, nil
}

// Publish sends a payload. It is safely in the stream only once Flush has returned nil.
func (p *Publisher) Publish(ctx context.Context, payload []byte) error {
	const window, windowBytes = 1000, 8 << 20
	if len(payload) > p.limit {
		return fmt.Errorf("%w: %d bytes, where the limit is %d", ErrTooLarge, len(payload), p.limit)
	}
	ack, err := p.broker.js.PublishAsync(p.broker.cfg.Input.Subject, payload)
	if err != nil {
		return fmt.Errorf("publishing to %s: %w", p.broker.cfg.Input.Subject, err)
	}
	p.acks, p.bytes = append(p.acks, ack), p.bytes+len(payload)
	if len(p.acks) < 2*window && p.bytes < windowBytes {
		return nil
	}
	half := (len(p.acks) + 1) / 2
	err = awaitAcks(ctx, p.acks[:half], &p.last)
	p.acks, p.bytes = append(p.acks[:0], p.acks[half:]...), 0
	return err
}

// Flush waits until the stream has confirmed every payload.
func (p *Publisher) Flush(ctx context.Context) error {
	err := awaitAcks(ctx, p.acks, &p.last)
	p.acks, p.bytes = nil, 0
	return err
}

// Await returns once the workers have finished all that was flushed, and reports the backlog until then.
func (p *Publisher) Await(ctx context.Context, report func(Backlog)) error {
	for {
		backlog, err := p.broker.Backlog(ctx)
		if errors.As(err, new(SetupError)) {
			return err
		} else if err == nil && backlog.finished >= p.last {
			return nil
		} else if err == nil {
			report(backlog)
		}
		if !pause(ctx, 200*time.Millisecond, nil) {
			return ctx.Err()
		}
	}
}
