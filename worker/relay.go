package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"ticketsift/store"
)

// Relay publishes the outbox until it is empty, or until another process is doing so.
// It is the one way that events leave.
func (b *Broker) Relay(ctx context.Context, s *store.Store) error {
	for more := true; more; {
		kinds, err := s.PendingKinds(ctx)
		if err != nil {
			return err
		}
		more = false
		for _, kind := range kinds { // a full results stream must not hold up reviews, which come first
			n, failed := b.relayBatch(ctx, s, kind)
			if more = more || n > 0; failed != nil {
				err = failed
			}
		}
		if err != nil && !more {
			return err
		}
	}
	return nil
}

func (b *Broker) relayBatch(ctx context.Context, s *store.Store, kind store.EventKind) (int, error) {
	channel := b.cfg.Review
	if kind == store.ResultEvent {
		channel = b.cfg.Results
	}
	stream, err := b.ensureStream(ctx, channel)
	if err != nil {
		return 0, err
	}
	return s.Relay(ctx, kind, streamIdentity(stream), func(events []store.Event) error {
		acks := make([]jetstream.PubAckFuture, len(events))
		for i, event := range events {
			if acks[i], err = b.js.PublishAsync(channel.Subject, event.Payload, jetstream.WithMsgID(event.EventID)); err != nil {
				return err
			}
		}
		return awaitAcks(ctx, acks, nil)
	})
}

// awaitAcks returns once the stream has confirmed every publish. It notes the highest sequence, if asked.
func awaitAcks(ctx context.Context, acks []jetstream.PubAckFuture, highest *uint64) error {
	for _, ack := range acks {
		select {
		case ok := <-ack.Ok():
			if highest != nil {
				*highest = max(*highest, ok.Sequence)
			}
		case err := <-ack.Err():
			return fmt.Errorf("publishing to %s: %w", ack.Msg().Subject, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// relay runs the outbox after each commit, and every second for what other processes left.
func (e *Engine) relay(ctx context.Context) {
	for failing := false; pause(ctx, time.Second, e.announce); {
		if !e.Broker.conn.IsConnected() {
			continue
		}
		err := e.Broker.Relay(ctx, e.Store)
		if err != nil && !failing && ctx.Err() == nil {
			e.Log.Warn("events wait in the outbox", zap.Error(err))
		}
		if failing = err != nil; failing {
			pause(ctx, time.Second, nil)
		}
	}
}
