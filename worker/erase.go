package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"ticketsift/store"
)

// Erase removes a ticket's personal data from the database, and overwrites its messages in the
// input and results streams. Review events hold only its id. It is safe to run again.
// A ticket that is in neither the ledger nor the stream is store.ErrNotFound.
func (b *Broker) Erase(ctx context.Context, s *store.Store, id string) (messages int, err error) {
	marks, err := s.Marks(ctx, []string{id})
	if err != nil {
		return messages, err
	}
	// The mark goes first, so that no replica can store the ticket again while the streams are read.
	// An id that is nowhere gets none: a typing mistake must not bar some future ticket.
	marked := false
	mark := func() error {
		if marked {
			return nil
		}
		marked = true
		return s.Erase(ctx, id)
	}
	if _, stored := marks[id]; stored {
		if err := mark(); err != nil {
			return messages, err
		}
	}
	for _, place := range []struct {
		Channel
		idOf func(stored) string
	}{
		{b.cfg.Input, func(m stored) string { return decode(s.Profile(), m.payload, m.at, m.sequence).ID }},
		{b.cfg.Results, func(m stored) string { return gjson.GetBytes(m.payload, "ticket_id").Str }},
	} {
		stream, err := b.js.Stream(ctx, place.Stream)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return messages, err
		}
		if stream.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy {
			continue // it drops each message when that is acknowledged
		}
		err = b.walk(ctx, stream, place.Subject, 1, stream.CachedInfo().State.LastSeq, func(page []stored) error {
			for _, m := range page {
				if place.idOf(m) != id {
					continue
				}
				if err := mark(); err != nil {
					return err
				}
				if err := stream.SecureDeleteMsg(ctx, m.sequence); err != nil {
					return fmt.Errorf("the database is erased, but stream %s still has message %d: %w", place.Stream, m.sequence, err)
				}
				messages++
			}
			return nil
		})
		if err != nil {
			return messages, err
		}
	}
	if !marked {
		return messages, store.ErrNotFound
	}
	return messages, b.Relay(ctx, s)
}
