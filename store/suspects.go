package store

import (
	"context"

	"ticketsift/internal/ticket"
)

// Suspect notes that a much-delivered message is about to run alone. It reports whether
// such a note was already there, which means that the last replica to try it died.
func (s *Store) Suspect(ctx context.Context, at ticket.Position) (again bool, err error) {
	noted, err := exec(ctx, s.db, `INSERT INTO ticketsift.suspects VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		s.profile.Name, at.PublishedAt, int64(at.Sequence))
	return noted == 0, err
}

// Acquit removes the note on a message.
func (s *Store) Acquit(ctx context.Context, at ticket.Position) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM ticketsift.suspects WHERE (profile, published_at, sequence) = ($1, $2, $3)`,
		s.profile.Name, at.PublishedAt, int64(at.Sequence))
	return err
}
