package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
)

// Tally is the count under one of the keys that ticketsift.tallies has.
type Tally struct {
	// Step numbers the stretch of time, from 0. It is -1 for field:… and open:…, which are not split by time.
	Step int
	Key  string
	N    int64
}

// BacklogKey is the key under which Tallies gives a step's greatest backlog age, in seconds.
const BacklogKey = "backlog"

// Tallies sums the counts from a whole hour on, in steps of whole hours. It never reads the ledger.
func (s *Store) Tallies(ctx context.Context, from time.Time, step time.Duration) (tallies []Tally, err error) {
	const index = `floor(date_part('epoch', hour - $2::timestamptz) / $3)::integer`
	err = sqlx.SelectContext(ctx, s.db, &tallies, `
		SELECT CASE WHEN starts_with(key, 'field:') THEN -1 ELSE `+index+` END AS step, key, sum(n)::bigint AS n
		FROM ticketsift.tallies WHERE profile = $1 AND hour >= $2 AND hour > 'epoch' GROUP BY 1, 2
		UNION ALL SELECT -1, key, sum(n)::bigint FROM ticketsift.tallies WHERE profile = $1 AND hour = 'epoch' GROUP BY 2
		UNION ALL SELECT `+index+`, '`+BacklogKey+`', max(seconds) FROM ticketsift.backlog_peaks WHERE profile = $1 AND hour >= $2 GROUP BY 1`,
		s.profile.Name, from, step.Seconds())
	if err != nil {
		return nil, fmt.Errorf("reading the counts: %w", err)
	}
	return tallies, nil
}

// OldestReview returns when the oldest ticket that waits for a person was stored, or zero.
func (s *Store) OldestReview(ctx context.Context) (at time.Time, err error) {
	err = s.db.GetContext(ctx, (*zeroTime)(&at), `SELECT min(created_at) FROM ticketsift.queue WHERE profile = $1`, s.profile.Name)
	return at, err
}

// NoteBacklog records the backlog's age, if it is this hour's greatest.
func (s *Store) NoteBacklog(ctx context.Context, age time.Duration) error {
	_, err := s.db.ExecContext(ctx, `
		INSERT INTO ticketsift.backlog_peaks AS p VALUES ($1, ticketsift.hour_of(now()), $2)
		ON CONFLICT (profile, hour) DO UPDATE SET seconds = excluded.seconds WHERE excluded.seconds > p.seconds`,
		s.profile.Name, int64(age.Seconds()))
	return err
}
