package store

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// EventKind says which subject an event is for.
type EventKind string

// The kinds of event.
const (
	ReviewEvent EventKind = "review"
	ResultEvent EventKind = "result"
)

// Event is a message that waits in the outbox.
type Event struct {
	ID int64
	// EventID lets the broker drop a repeat.
	EventID string `db:"event_id"`
	Payload []byte
}

// PendingKinds returns the kinds of event that wait in the outbox.
func (s *Store) PendingKinds(ctx context.Context) (kinds []EventKind, err error) {
	err = s.db.SelectContext(ctx, &kinds, `
		SELECT k FROM unnest('{review,result}'::text[]) k,
		LATERAL (SELECT FROM ticketsift.outbox WHERE profile = $1 AND kind = k ORDER BY id LIMIT 1) o`, s.profile.Name)
	return kinds, err
}

// Relay hands the oldest events of a kind to publish, and removes them if that succeeds. It returns
// their number, which is 0 while another process relays: one at a time keeps a ticket's events in order.
// The stream names where they went, for reconciliation.
func (s *Store) Relay(ctx context.Context, kind EventKind, stream string, publish func([]Event) error) (n int, err error) {
	err = s.write(ctx, func(tx *sqlx.Tx, _ *projection) error {
		var mine bool
		err := tx.GetContext(ctx, &mine, `SELECT pg_try_advisory_xact_lock(hashtext('ticketsift.relay.' || $2), hashtext($1))`,
			s.profile.Name, string(kind))
		if err != nil || !mine {
			return err
		}
		var events []Event
		// The row locks make an erasure wait until these events are in the stream, where it will find them.
		err = tx.SelectContext(ctx, &events, `
			SELECT id, event_id, payload FROM ticketsift.outbox WHERE profile = $1 AND kind = $2
			ORDER BY id LIMIT 1000 FOR UPDATE`, s.profile.Name, string(kind))
		if err != nil || len(events) == 0 {
			return err
		}
		if err := publish(events); err != nil {
			return err
		}
		ids := make([]int64, len(events))
		for i, e := range events {
			ids[i] = e.ID
		}
		n = len(ids)
		_, err = tx.ExecContext(ctx, `
			WITH sent AS (DELETE FROM ticketsift.outbox WHERE profile = $1 AND kind = $2 AND id = ANY ($3) RETURNING *)
			INSERT INTO ticketsift.announcements
			SELECT $1, ticket_id, max(revision), $4 FROM sent WHERE kind = 'review' GROUP BY ticket_id
			ON CONFLICT (profile, ticket_id) DO UPDATE SET revision = excluded.revision, stream = excluded.stream`,
			s.profile.Name, string(kind), pq.Array(ids), stream)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("relaying %s events: %w", kind, err)
	}
	return n, nil
}
