package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"ticketsift/internal/ticket"
)

// Entry is everything that the ledger holds on a ticket.
type Entry struct {
	ID       string        `json:"ticket_id"`
	Status   ticket.Status `json:"status"`
	Code     ticket.Code   `json:"code"`
	Revision int           `json:"revision"`
	// Open is true while the ticket waits for a person.
	Open   bool `json:"open"`
	Erased bool `json:"erased,omitzero"`
	// Errors says why the model's outcome was not ok. It stays after a decision.
	Errors []ticket.Finding `json:"errors"`
	// Data holds the final values: a person's, if one has accepted or corrected them, else ModelData.
	Data      json.RawMessage `json:"data"`
	ModelData json.RawMessage `json:"model_data"`
	Raw       json.RawMessage `json:"raw"`
	// Decision is the one in force, if any.
	Decision Action `json:"decision,omitempty"`
	// Text, Message and Attempts are empty once the ticket is pruned or erased.
	Text        string           `json:"text"`
	Message     []byte           `json:"-"`
	Model       string           `json:"model"`
	Version     int              `json:"profile_version"`
	Attempts    []ticket.Attempt `json:"attempts"`
	Decisions   []Decision       `json:"decisions"`
	Sequence    uint64           `json:"sequence"`
	UpdatedAt   time.Time        `json:"updated_at,omitzero"`
	PublishedAt time.Time        `json:"published_at"`
	CreatedAt   time.Time        `json:"created_at"`
	ChangedAt   time.Time        `json:"changed_at"`
}

// Position returns the place of the ticket's latest message.
func (e *Entry) Position() ticket.Position {
	return ticket.Position{UpdatedAt: e.UpdatedAt, PublishedAt: e.PublishedAt, Sequence: e.Sequence}
}

// The columns of "t" that scanEntry reads: all of them, or all but the large ones.
const (
	smallColumns = `t.ticket_id, t.code, t.revision, t.open, t.erased, ticketsift.errors_of(t.errors, t.fact_errors),
		coalesce(t.decided_data, t.data), coalesce(t.decision, ''), t.model, t.version,
		t.sequence, t.updated_at, t.published_at, t.created_at, t.changed_at`
	entryColumns   = smallColumns + `, t.data, t.raw, coalesce(t.text, ''), t.message, t.attempts`
	summaryColumns = smallColumns + `, NULL, NULL, '', NULL, NULL`
)

func scanEntry(rows *sqlx.Rows) (*Entry, error) {
	e := new(Entry)
	var errs, attempts []byte
	err := rows.Scan(&e.ID, &e.Code, &e.Revision, &e.Open, &e.Erased, &errs, (*[]byte)(&e.Data), &e.Decision, &e.Model, &e.Version,
		&e.Sequence, (*zeroTime)(&e.UpdatedAt), &e.PublishedAt, &e.CreatedAt, &e.ChangedAt,
		(*[]byte)(&e.ModelData), (*[]byte)(&e.Raw), &e.Text, &e.Message, &attempts)
	if err != nil {
		return nil, err
	}
	e.Status = e.Code.Status()
	if err := json.Unmarshal(errs, &e.Errors); err != nil {
		return nil, err
	}
	e.Attempts, err = decodeAttempts(attempts)
	return e, err
}

// Entries returns those of the tickets that the ledger has, by id and without their Decisions.
func (s *Store) Entries(ctx context.Context, ids ...string) (map[string]*Entry, error) {
	return s.entries(ctx, entryColumns, ids)
}

// Summaries is Entries without ModelData, Raw, Text, Message and Attempts.
func (s *Store) Summaries(ctx context.Context, ids ...string) (map[string]*Entry, error) {
	return s.entries(ctx, summaryColumns, ids)
}

func (s *Store) entries(ctx context.Context, columns string, ids []string) (map[string]*Entry, error) {
	entries := make(map[string]*Entry, len(ids))
	err := each(ctx, s.db, func(rows *sqlx.Rows) error {
		e, err := scanEntry(rows)
		if err == nil {
			entries[e.ID] = e
		}
		return err
	}, `SELECT `+columns+` FROM ticketsift.tickets t WHERE profile = $1 AND ticket_id = ANY ($2)`,
		s.profile.Name, pq.Array(ids))
	if err != nil {
		return nil, fmt.Errorf("reading tickets: %w", err)
	}
	return entries, nil
}

// Entry returns one ticket with its decisions, or ErrNotFound.
func (s *Store) Entry(ctx context.Context, id string) (*Entry, error) {
	entries, err := s.Entries(ctx, id)
	if rejection(err) != "" { // an id that Postgres can't hold
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	e := entries[id]
	if e == nil {
		return nil, ErrNotFound
	}
	err = each(ctx, s.db, func(rows *sqlx.Rows) error {
		d := Decision{TicketID: id}
		err := rows.Scan(&d.Revision, &d.Action, (*[]byte)(&d.Data), &d.Note, &d.By, &d.At)
		e.Decisions = append(e.Decisions, d)
		return err
	}, `SELECT revision, action, data, note, decided_by, decided_at FROM ticketsift.decisions
		WHERE profile = $1 AND ticket_id = $2 ORDER BY id`, s.profile.Name, id)
	return e, err
}
