package store

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"ticketsift/internal/ticket"
)

// Mark is where the ledger stands on a ticket.
type Mark struct {
	ticket.Position
	Erased bool
}

// Marks returns the marks of those tickets that the ledger has.
func (s *Store) Marks(ctx context.Context, ids []string) (map[string]Mark, error) {
	marks := make(map[string]Mark, len(ids))
	var list array
	list.reset(textOID)
	for _, id := range ids {
		list.text(id)
	}
	err := each(ctx, s.db, func(rows *sqlx.Rows) error {
		var id string
		var m Mark
		err := rows.Scan(&id, (*zeroTime)(&m.UpdatedAt), &m.PublishedAt, &m.Sequence, &m.Erased)
		marks[id] = m
		return err
	}, `SELECT t.* FROM unnest($2::text[]) id, LATERAL (
			SELECT ticket_id, updated_at, published_at, sequence, erased FROM ticketsift.tickets
			WHERE profile = $1 AND ticket_id = id LIMIT 1) t`, s.profile.Name, list.param())
	return marks, err
}

// Flaw is a disagreement between a ledger row and what should follow from it.
type Flaw struct {
	TicketID string `db:"ticket_id"`
	// NoRow: the profile's table lacks the ticket, or gives it another status.
	NoRow bool
	// NoEvent: the ticket waits for a person, and its revision is neither in the review stream nor in the outbox.
	NoEvent bool
}

// Audit walks the ledger in constant memory, and passes each page's flaws to found.
// The stream is the name under which Relay records review events.
func (s *Store) Audit(ctx context.Context, stream string, found func([]Flaw) error) error {
	return s.inPages(ctx, func(after, through string) error {
		var flaws []Flaw
		err := s.db.SelectContext(ctx, &flaws, `
			SELECT * FROM (
				SELECT t.ticket_id,
					ticketsift.status_of(code) IS DISTINCT FROM (
						SELECT status::text FROM `+pq.QuoteIdentifier(s.profile.Table)+` r
						WHERE r.ticket_id = t.ticket_id COLLATE "default") AS norow,
					open AND (SELECT (a.revision, a.stream) = (t.revision, $4) FROM ticketsift.announcements a
							WHERE a.profile = $1 AND a.ticket_id = t.ticket_id) IS NOT TRUE
						AND t.ticket_id NOT IN (SELECT ticket_id FROM ticketsift.outbox WHERE profile = $1 AND kind = 'review') AS noevent
				FROM ticketsift.tickets t WHERE profile = $1 AND ticket_id > $2 AND ticket_id <= $3 AND NOT erased OFFSET 0
			) page WHERE norow OR noevent`, s.profile.Name, after, through, stream)
		if err != nil {
			return fmt.Errorf("auditing the ledger: %w", err)
		}
		return found(flaws)
	})
}

// Mend rewrites missing rows from the ledger, and queues missing review events.
// It returns the flaws that are left because the profile's table rejects the row.
func (s *Store) Mend(ctx context.Context, flaws []Flaw) (left []Flaw, err error) {
	if len(flaws) == 0 {
		return nil, nil
	}
	var rows, events []string
	for _, f := range flaws {
		if f.NoRow {
			rows = append(rows, f.TicketID)
		}
		if f.NoEvent {
			events = append(events, f.TicketID)
		}
	}
	err = s.write(ctx, func(tx *sqlx.Tx, p *projection) error {
		if err := s.project(ctx, tx, p, rows...); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			INSERT INTO ticketsift.outbox (profile, kind, ticket_id, revision, payload)
			SELECT profile, 'review', ticket_id, revision, ticketsift.review_event(t) FROM ticketsift.tickets t
			WHERE profile = $1 AND ticket_id = ANY ($2) AND open ORDER BY ticket_id FOR SHARE`, s.profile.Name, pq.Array(events))
		return err
	})
	if rejection(err) == "" {
		return nil, err
	}
	half := len(flaws) / 2
	if half == 0 {
		return flaws, nil
	}
	if left, err = s.Mend(ctx, flaws[:half]); err != nil {
		return nil, err
	}
	more, err := s.Mend(ctx, flaws[half:])
	return append(left[:len(left):len(left)], more...), err
}

// Checkpoint records that the workers have finished a stream through a sequence. If the stream
// now starts beyond the previous checkpoint, what lay between is noted as a gap.
func (s *Store) Checkpoint(ctx context.Context, stream string, first, finished uint64) error {
	_, err := s.db.ExecContext(ctx, `
		WITH previous AS (SELECT sequence FROM ticketsift.checkpoints WHERE profile = $1 AND stream = $2),
		gap AS (
			INSERT INTO ticketsift.gaps (profile, stream, first, last)
			SELECT $1, $2, sequence + 1, $3::bigint - 1 FROM previous WHERE sequence + 1 < $3::bigint
			ON CONFLICT DO NOTHING)
		INSERT INTO ticketsift.checkpoints AS c VALUES ($1, $2, greatest($3::bigint - 1, $4::bigint))
		ON CONFLICT (profile, stream) DO UPDATE SET sequence = excluded.sequence WHERE excluded.sequence > c.sequence`,
		s.profile.Name, stream, int64(first), int64(finished))
	return err
}

// Gap is a stretch of a stream that left it before the workers were seen to finish it.
type Gap struct {
	First, Last uint64
	// Missing counts its sequences that no ledger row has.
	Missing int64
}

// Gaps returns a stream's gaps that the ledger can't account for, and forgets the others.
func (s *Store) Gaps(ctx context.Context, stream string) (gaps []Gap, err error) {
	err = s.db.SelectContext(ctx, &gaps, `
		WITH mine AS (SELECT first, last FROM ticketsift.gaps WHERE profile = $1 AND stream = $2),
		counted AS (
			SELECT first, last, last - first + 1 - count(DISTINCT t.sequence) AS missing
			FROM mine LEFT JOIN ticketsift.tickets t ON t.sequence BETWEEN first AND last GROUP BY first, last),
		explained AS (
			DELETE FROM ticketsift.gaps WHERE profile = $1 AND stream = $2 AND first IN (SELECT first FROM counted WHERE missing = 0))
		SELECT * FROM counted WHERE missing > 0 ORDER BY first`, s.profile.Name, stream)
	return gaps, err
}

// ForgetGaps drops the profile's gaps, once somebody has dealt with them.
func (s *Store) ForgetGaps(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM ticketsift.gaps WHERE profile = $1`, s.profile.Name)
	return err
}
