package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// Erase removes all that is stored on a ticket but its id, which stays as a mark that no later
// message can overwrite. A ticket that is still in the backlog gets the mark too.
func (s *Store) Erase(ctx context.Context, id string) error {
	err := s.write(ctx, func(tx *sqlx.Tx, _ *projection) error {
		const nothing = `'00000000-0000-0000-0000-000000000000'`
		_, err := tx.ExecContext(ctx, `
			INSERT INTO ticketsift.tickets AS t (profile, ticket_id, published_at, sequence, text_hash, version, ask_hash,
				judge_hash, forced, reasked, model_code, model, erased)
			VALUES ($1, $2, now(), 0, `+nothing+`, 0, `+nothing+`, `+nothing+`, false, false, 'erased', '', true)
			ON CONFLICT (profile, ticket_id) DO UPDATE SET erased = true, text_hash = `+nothing+`, message = NULL, text = NULL,
				call_key = NULL, data = NULL, errors = NULL, raw = NULL, attempts = NULL, facets = NULL, decided_data = NULL`, s.profile.Name, id)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			WITH decisions AS (DELETE FROM ticketsift.decisions WHERE profile = $1 AND ticket_id = $2),
				jobs AS (DELETE FROM ticketsift.jobs WHERE profile = $1 AND ticket_id = $2),
				results AS (DELETE FROM ticketsift.outbox WHERE profile = $1 AND kind = 'result' AND ticket_id = $2)
			DELETE FROM `+pq.QuoteIdentifier(s.profile.Table)+` WHERE ticket_id = $2`, s.profile.Name, id)
		return err
	})
	if err != nil {
		return fmt.Errorf("erasing the ticket: %w", err)
	}
	return nil
}

// Prune removes the messages and traces of tickets that last changed before a time and wait for nobody.
// Their results stay. It works in short transactions, and returns how many tickets it pruned.
func (s *Store) Prune(ctx context.Context, before time.Time) (total int64, err error) {
	err = s.inPages(ctx, func(after, through string) error {
		n, err := exec(ctx, s.db, `
			UPDATE ticketsift.tickets t SET message = NULL, text = NULL, attempts = NULL, call_key = NULL
			WHERE profile = $1 AND ticket_id = ANY (ARRAY(
				SELECT ticket_id FROM ticketsift.tickets WHERE profile = $1 AND ticket_id > $2 AND ticket_id <= $3
					AND changed_at < $4 AND NOT open AND message IS NOT NULL
				ORDER BY ticket_id FOR UPDATE))`, s.profile.Name, after, through, before)
		total += n
		return err
	})
	return total, err
}

// inPages calls f for each stretch of the ledger's ids, so that no statement outlasts the time-out.
func (s *Store) inPages(ctx context.Context, f func(after, through string) error) error {
	for after := ""; ; {
		var through string
		err := s.db.GetContext(ctx, &through, `
			SELECT coalesce(max(ticket_id), '') FROM (
				SELECT ticket_id FROM ticketsift.tickets WHERE profile = $1 AND ticket_id > $2 ORDER BY ticket_id LIMIT 5000) page`,
			s.profile.Name, after)
		if err != nil || through == "" {
			return err
		}
		if err := f(after, through); err != nil {
			return err
		}
		after = through
	}
}
