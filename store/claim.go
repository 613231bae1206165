package store

import (
	"context"
	"time"

	"github.com/lib/pq"
)

// claimLease is how long a claim lasts unless it is renewed.
const claimLease = 5 * time.Minute

// Claimant is a reviewer's session. It holds one ticket at a time.
type Claimant struct{ Session, Name string }

// Claim takes or renews the claim on an open ticket. It returns the name of another session's
// reviewer who holds it instead, or "". A claim only steers people apart: Decide doesn't ask for it.
func (s *Store) Claim(ctx context.Context, id string, who Claimant) (holder string, err error) {
	_, holder, err = s.claim(ctx, id, who)
	return holder, err
}

func (s *Store) claim(ctx context.Context, id string, who Claimant) (won bool, holder string, err error) {
	if !storable(id) {
		return false, "", ErrNotFound
	}
	n, err := exec(ctx, s.db, `
		INSERT INTO ticketsift.claims AS c
		SELECT profile, ticket_id, $3, $4, now() + make_interval(secs => $5) FROM ticketsift.queue WHERE profile = $1 AND ticket_id = $2
		ON CONFLICT (profile, ticket_id) DO UPDATE SET (session, reviewer, expires_at) = ($3, $4, excluded.expires_at)
		WHERE c.session = $3 OR c.expires_at <= now()`, s.profile.Name, id, who.Session, who.Name, claimLease.Seconds())
	if err != nil && pq.As(err, "23503") == nil { // with that code, the ticket has just left the queue
		return false, "", err
	} else if n > 0 {
		return true, "", s.release(ctx, who, id)
	}
	err = s.db.GetContext(ctx, &holder, `SELECT reviewer FROM ticketsift.claims WHERE profile = $1 AND ticket_id = $2`, s.profile.Name, id)
	return false, holder, noRows(err)
}

// Release gives up a session's claim.
func (s *Store) Release(ctx context.Context, who Claimant) error { return s.release(ctx, who, "") }

// release also clears away the claims that have lapsed.
func (s *Store) release(ctx context.Context, who Claimant, except string) error {
	_, err := s.db.ExecContext(ctx, `
		DELETE FROM ticketsift.claims WHERE profile = $1 AND ticket_id = ANY (ARRAY(
			SELECT ticket_id FROM ticketsift.claims WHERE profile = $1 AND ticket_id <> $3 AND (session = $2 OR expires_at <= now())
			FOR UPDATE SKIP LOCKED))`, s.profile.Name, who.Session, except)
	return err
}

// ClaimNext claims the first ticket after a cursor that the filter picks and nobody else holds,
// and starts again from the top if there is none. It returns "" if there is none at all.
func (s *Store) ClaimNext(ctx context.Context, f Filter, after string, who Claimant) (string, error) {
	for {
		c, err := s.selectQueue(f)
		if err != nil {
			return "", err
		}
		order, err := c.narrow(f, after)
		if err != nil {
			return "", err
		}
		query := `SELECT ticket_id FROM ticketsift.queue q WHERE ` + c.where + ` AND ticket_id NOT IN (
			SELECT ticket_id FROM ticketsift.claims WHERE profile = $1 AND expires_at > now() AND session <> ` + c.arg(who.Session) + `)`
		var id string
		if err := noRows(s.db.GetContext(ctx, &id, query+order+" LIMIT 1", c.args...)); err != nil || id+after == "" {
			return "", err
		} else if id == "" {
			after = ""
		} else if won, _, err := s.claim(ctx, id, who); won || err != nil {
			return id, err
		}
	}
}
