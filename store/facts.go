package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

const (
	factTimeout = "5s"
	factBatch   = 50
	// factLease outlasts a batch of time-outs, and is also the wait before a broken query is tried again.
	factLease = 5 * time.Minute
)

// scheduleFacts is a common table expression, with its leading comma, that queues the profile's
// checks for the rows in "won". A job gets a new id, so that a check of the earlier values is void.
func (s *Store) scheduleFacts() string {
	if len(s.profile.Facts) == 0 {
		return ""
	}
	facts := make([]string, len(s.profile.Facts))
	for i, f := range s.profile.Facts {
		facts[i] = fmt.Sprintf("(%s, %f)", pq.QuoteLiteral(f.Name), f.Delay.Seconds())
	}
	return `, scheduled AS (
		INSERT INTO ticketsift.jobs (profile, ticket_id, kind, fact, due_at)
		SELECT $1, ticket_id, 'fact', f.name, now() + make_interval(secs => f.delay)
		FROM won, (VALUES ` + strings.Join(facts, ", ") + `) f (name, delay) WHERE data IS NOT NULL
		ON CONFLICT (profile, ticket_id, kind, fact) DO UPDATE SET id = excluded.id, due_at = excluded.due_at)`
}

// CheckFacts runs some of the fact checks that are due, and returns how many it took.
// A check whose query fails flags nothing, and is tried again later.
func (s *Store) CheckFacts(ctx context.Context) (int, error) {
	jobs, err := s.TakeJobs(ctx, factJob, factBatch, factLease)
	if err != nil || len(jobs) == 0 {
		return 0, err
	}
	ids := make([]string, len(jobs))
	for i, job := range jobs {
		ids[i] = job.TicketID
	}
	entries, err := s.Summaries(ctx, ids...)
	if err != nil {
		return 0, err
	}
	var passed []int64
	var broken error
	for _, job := range jobs {
		e := entries[job.TicketID]
		i := slices.IndexFunc(s.profile.Facts, func(f profile.Fact) bool { return f.Name == job.Fact })
		switch {
		case e != nil && e.Version > s.profile.Version:
			continue // for a replica that has the newer profile
		case e == nil || i < 0 || e.Decision != "":
			passed = append(passed, job.ID)
			continue
		}
		fact := s.profile.Facts[i]
		holds, err := s.holds(ctx, fact, e.Data)
		if err == nil && !holds {
			err = s.flag(ctx, job, fact)
		} else if err == nil {
			passed = append(passed, job.ID)
		}
		if err != nil {
			broken = fmt.Errorf("fact check %s: %w", fact.Name, err)
		}
	}
	return len(jobs), errors.Join(broken, s.FinishJobs(ctx, passed))
}

// holds reports whether the fact's query finds a row. With a null parameter there is nothing to check.
func (s *Store) holds(ctx context.Context, fact profile.Fact, data []byte) (bool, error) {
	params := make([]any, len(fact.Params))
	for i, field := range fact.Params {
		value := gjson.GetBytes(data, gjson.Escape(field))
		switch value.Type {
		case gjson.Null:
			return true, nil
		case gjson.String:
			params[i] = value.Str
		default:
			params[i] = value.Raw
		}
	}
	tx, err := s.factsDB.BeginTxx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `SET LOCAL statement_timeout = '`+factTimeout+`'`); err != nil {
		return false, err
	}
	var found bool
	err = tx.GetContext(ctx, &found, "SELECT EXISTS (\n"+strings.TrimRight(fact.Query, "; \t\r\n")+"\n)", params...)
	if e := pq.As(err); e != nil && e.Code.Class() == "22" {
		return false, nil // a value that the user's column can't even hold is not in it
	}
	return found, err
}

// flag marks the job's ticket fact_check, unless its values have changed or a person has decided it.
func (s *Store) flag(ctx context.Context, job Job, fact profile.Fact) error {
	finding, err := json.Marshal([]ticket.Finding{{Layer: ticket.LayerFacts, Field: strings.Join(fact.Params, ", "), Message: fact.Message}})
	if err != nil {
		return err
	}
	return s.write(ctx, func(tx *sqlx.Tx, p *projection) error {
		// The ticket before its job, as every writer locks them.
		_, err := tx.ExecContext(ctx, `SELECT FROM ticketsift.tickets WHERE profile = $1 AND ticket_id = $2 FOR UPDATE`,
			s.profile.Name, job.TicketID)
		if err != nil {
			return err
		}
		flagged, err := exec(ctx, tx, `
			WITH job AS (DELETE FROM ticketsift.jobs WHERE id = $3 RETURNING id)
			UPDATE ticketsift.tickets SET fact_errors = coalesce(fact_errors, '[]') || $4::jsonb
			FROM job WHERE profile = $1 AND ticket_id = $2 AND decision IS NULL AND data IS NOT NULL
				AND NOT coalesce(fact_errors, '[]') @> $4::jsonb`, s.profile.Name, job.TicketID, job.ID, string(finding))
		if err != nil || flagged == 0 {
			return err
		}
		return s.project(ctx, tx, p, job.TicketID)
	})
}
