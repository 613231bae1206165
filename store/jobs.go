package store

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// JobKind says what a job is for.
type JobKind string

// The kinds of job.
const (
	// HealJob extracts a provider_unavailable ticket. It lasts for as long as the ticket has that code.
	HealJob JobKind = "heal"
	// RetryJob extracts a ticket anew because a person asked.
	RetryJob JobKind = "retry"
	factJob  JobKind = "fact"
)

// Job is work on a ticket that starts from the ledger.
type Job struct {
	ID       int64
	TicketID string `db:"ticket_id"`
	Kind     JobKind
	Fact     string
}

// TakeJobs returns up to n jobs that are due, and hides them from other processes for the lease.
func (s *Store) TakeJobs(ctx context.Context, kind JobKind, n int, lease time.Duration) (jobs []Job, err error) {
	err = s.db.SelectContext(ctx, &jobs, `
		UPDATE ticketsift.jobs SET due_at = now() + make_interval(secs => $4)
		WHERE id = ANY (ARRAY(
			SELECT id FROM ticketsift.jobs WHERE profile = $1 AND kind = $2 AND due_at <= now()
			ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED))
		RETURNING id, ticket_id, kind, fact`, s.profile.Name, string(kind), n, lease.Seconds())
	return jobs, err
}

// PostponeJobs makes jobs due after the given time: a new lease, or with 0 the end of one.
func (s *Store) PostponeJobs(ctx context.Context, ids []int64, by time.Duration) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := s.db.ExecContext(ctx, `
		UPDATE ticketsift.jobs SET due_at = now() + make_interval(secs => $2)
		WHERE id = ANY (ARRAY(SELECT id FROM ticketsift.jobs WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED))`,
		pq.Array(ids), by.Seconds())
	return err
}

// PostponeHealing leases the heal jobs of tickets whose model calls are still under way.
func (s *Store) PostponeHealing(ctx context.Context, ticketIDs []string, by time.Duration) error {
	var ids []int64
	err := s.db.SelectContext(ctx, &ids, `SELECT id FROM ticketsift.jobs WHERE profile = $1 AND ticket_id = ANY ($2) AND kind = 'heal'`,
		s.profile.Name, pq.Array(ticketIDs))
	if err != nil {
		return err
	}
	return s.PostponeJobs(ctx, ids, by)
}

// FinishJobs removes jobs that are done. A heal job is left to go with its ticket's code.
func (s *Store) FinishJobs(ctx context.Context, ids []int64) error {
	return s.inTx(ctx, func(tx *sqlx.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM ticketsift.jobs WHERE id = ANY ($1) AND kind <> 'heal'`, pq.Array(ids))
		return err
	})
}
