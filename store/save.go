package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"ticketsift/internal/ticket"
)

// Result is an outcome, and what it was made under.
type Result struct {
	ticket.Outcome
	// Version is the profile's.
	Version int
	// AskHash stands for the prompt, the schema and the model; JudgeHash for the rules.
	AskHash, JudgeHash ticket.Hash
	// CallKey stands for the whole request. It is zero if the attempts can't serve another ticket.
	CallKey ticket.Hash
}

// Record is a message's result, ready to be saved.
type Record struct {
	Ticket   *ticket.Ticket
	TextHash ticket.Hash
	Result
	// Forced lets the result replace one for the same text, whatever its profile version.
	Forced bool
	// Paid says that the attempts are new, so that they count as spending.
	Paid bool
}

// later is true if the message "excluded" comes after the ledger row "t".
const later = `(CASE WHEN excluded.updated_at <> t.updated_at THEN excluded.updated_at > t.updated_at
	ELSE (excluded.published_at, excluded.sequence) > (t.published_at, t.sequence) END)`

// sameMessage is true if they are one message, which a changed input mapping may read as another text.
const sameMessage = `(excluded.published_at, excluded.sequence) = (t.published_at, t.sequence)`

// worth ranks outcomes for one text: a result, then a failure, then no answer at all.
func worth(row string) string {
	return fmt.Sprintf(`(CASE WHEN %s.data IS NOT NULL THEN 2 WHEN %[1]s.model_code <> 'provider_unavailable' THEN 1 ELSE 0 END)`, row)
}

// upsertLedger holds the who-wins rules, so that they apply whatever order replicas finish in.
var upsertLedger = `
	INSERT INTO ticketsift.tickets AS t (profile, ` + batchColumns + `)
	SELECT $1, * FROM ` + batchRows + `
	ON CONFLICT (profile, ticket_id) DO UPDATE SET
		updated_at = CASE WHEN ` + later + ` THEN excluded.updated_at ELSE t.updated_at END,
		published_at = CASE WHEN ` + later + ` THEN excluded.published_at ELSE t.published_at END,
		sequence = CASE WHEN ` + later + ` THEN excluded.sequence ELSE t.sequence END,
		text_hash = excluded.text_hash, message = excluded.message, text = excluded.text,
		version = excluded.version, ask_hash = excluded.ask_hash, judge_hash = excluded.judge_hash,
		call_key = excluded.call_key, forced = excluded.forced, reasked = excluded.reasked,
		model_code = excluded.model_code, model = excluded.model, data = excluded.data, errors = excluded.errors,
		raw = excluded.raw, attempts = excluded.attempts, facets = excluded.facets,
		fact_errors = CASE WHEN excluded.data = t.data THEN t.fact_errors END,
		reopened = t.reopened OR t.decision IS NOT NULL, decision = NULL, decided_data = NULL
	WHERE NOT t.erased AND CASE
		WHEN excluded.text_hash <> t.text_hash THEN ` + later + ` OR (` + sameMessage + ` AND (excluded.forced OR excluded.version >= t.version))
		WHEN t.decision IS NOT NULL THEN false
		WHEN ` + worth("excluded") + ` <> ` + worth("t") + ` THEN ` + worth("excluded") + ` > ` + worth("t") + `
		WHEN excluded.forced THEN true
		WHEN excluded.version <> t.version THEN excluded.version > t.version
		ELSE t.data IS NULL OR (excluded.ask_hash, excluded.judge_hash) <> (t.ask_hash, t.judge_hash) END`

// advanceDuplicates moves a ticket's position on for a message whose result lost to the stored one.
const advanceDuplicates = `
	UPDATE ticketsift.tickets t
	SET (updated_at, published_at, sequence) = (excluded.updated_at, excluded.published_at, excluded.sequence)
	FROM ` + positionRows + ` AS excluded (` + positionColumns + `)
	WHERE t.profile = $1 AND t.ticket_id = ANY ($2) AND t.ticket_id = excluded.ticket_id
		AND t.text_hash = excluded.text_hash AND NOT t.erased AND ` + later

// Save writes records to the ledger and the profile's table, with their events, and may be
// repeated safely. A record whose values the database rejects is changed in place to
// store_rejected, and the others go on. After any other error, call it again later.
func (s *Store) Save(ctx context.Context, records []*Record) error {
	// Sorted, so that replicas lock rows in one order; in rounds, because a statement can write a row only once.
	rest := slices.SortedStableFunc(slices.Values(records), func(a, b *Record) int {
		return strings.Compare(a.Ticket.ID, b.Ticket.ID)
	})
	for len(rest) > 0 {
		round, repeats := rest[:0], []*Record(nil)
		for _, r := range rest {
			if n := len(round); n > 0 && round[n-1].Ticket.ID == r.Ticket.ID {
				repeats = append(repeats, r)
			} else {
				round = append(round, r)
			}
		}
		if err := s.saveIsolating(ctx, round); err != nil {
			return fmt.Errorf("saving tickets: %w", err)
		}
		rest = repeats
	}
	return nil
}

// saveIsolating halves a rejected batch until it has found the records at fault.
func (s *Store) saveIsolating(ctx context.Context, records []*Record) error {
	err := s.save(ctx, records, true)
	reason := rejection(err)
	if reason == "" {
		return err
	}
	if half := len(records) / 2; half > 0 {
		if err := s.saveIsolating(ctx, records[:half]); err != nil {
			return err
		}
		return s.saveIsolating(ctx, records[half:])
	}
	r := records[0]
	failure := ticket.Failure(ticket.CodeStoreRejected, ticket.LayerStore, reason)
	failure.Model, failure.Attempts = r.Model, r.Attempts
	r.Outcome, r.CallKey = failure, ticket.Hash{}
	if err = s.save(ctx, records, true); rejection(err) != "" {
		return s.save(ctx, records, false) // the profile's table refuses even the id
	}
	return err
}

// rejection describes an error that a row's own data caused, and is empty for any other.
// It leaves out the server's message, which may quote the data.
func rejection(err error) string {
	e := pq.As(err)
	if e == nil || !slices.Contains([]string{"22", "23", "54", "P0"}, string(e.Code.Class())) {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("the database rejected the row: %s %s%s", e.Code.Name(), e.Constraint, e.Column))
}

func (s *Store) save(ctx context.Context, records []*Record, project bool) error {
	b := newBatch()
	defer b.release()
	for _, r := range records {
		if err := b.add(r, s.facets); err != nil {
			return err
		}
	}
	err := s.write(ctx, func(tx *sqlx.Tx, p *projection) error {
		query := `WITH won AS (` + upsertLedger + ` RETURNING ticket_id, code, model, raw, data, decided_data)`
		if project {
			query += `, projected AS (` + p.upsert + `)`
		} else { // an earlier text's row must not stand for this one
			query += `, withdrawn AS (DELETE FROM ` + pq.QuoteIdentifier(s.profile.Table) + `
				WHERE ticket_id::text IN (SELECT ticket_id COLLATE "default" FROM won))`
		}
		query += s.scheduleFacts() + b.spending.cte() + ` SELECT count(*) FROM won`
		params := b.params(s.profile.Name)
		var won int
		if err := tx.GetContext(ctx, &won, query, params...); err != nil || won == len(records) {
			return err
		}
		_, err := tx.ExecContext(ctx, advanceDuplicates, params[:1+positionArrays]...)
		return err
	})
	if err == nil {
		for _, r := range records {
			r.Paid = false // counted now, should a later round make the caller repeat this one
		}
	}
	return err
}
