package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"ticketsift/internal/ticket"
)

// Strikes returns the number that was last noted against a much-delivered message, or 0.
func (s *Store) Strikes(ctx context.Context, at ticket.Position) (strikes int, err error) {
	err = s.db.GetContext(ctx, &strikes, `SELECT strikes FROM ticketsift.suspects WHERE (profile, published_at, sequence) = ($1, $2, $3)`,
		s.profile.Name, at.PublishedAt, int64(at.Sequence))
	return strikes, noRows(err)
}

// NoteStrikes notes a number against a message. With 0 it removes the note.
func (s *Store) NoteStrikes(ctx context.Context, at ticket.Position, strikes int) error {
	return s.inTx(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `
			WITH cleared AS (
				DELETE FROM ticketsift.suspects WHERE (profile, published_at, sequence) = ($1, $2, $3) AND $4::integer = 0)
			INSERT INTO ticketsift.suspects SELECT $1, $2, $3, $4 WHERE $4 > 0
			ON CONFLICT (profile, published_at, sequence) DO UPDATE SET strikes = excluded.strikes`,
			s.profile.Name, at.PublishedAt, int64(at.Sequence), strikes)
		return err
	})
}
