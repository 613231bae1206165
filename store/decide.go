package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jmoiron/sqlx"
	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
)

// Action is what a person does with a ticket.
type Action string

// The actions.
const (
	// Accept makes the ticket's values final.
	Accept Action = "accept"
	// Correct makes the person's values final.
	Correct Action = "correct"
	// Dismiss closes the review and leaves the model's row as it is.
	Dismiss Action = "dismiss"
	// Retry has the model extract the ticket again.
	Retry Action = "retry"
)

// Decision is a person's action on one revision of a ticket.
type Decision struct {
	TicketID string `json:"-"`
	Revision int    `json:"revision"`
	Action   Action `json:"action"`
	// Data holds values for Correct. A field that it leaves out keeps its value.
	Data json.RawMessage `json:"data,omitempty"`
	Note string          `json:"note,omitempty"`
	By   string          `json:"by"`
	At   time.Time       `json:"at"`
}

// MaxNote is the length of the longest note, in characters.
const MaxNote = 2000

// ErrStale means that the ticket has changed since the revision that a decision names.
var ErrStale = errors.New("the ticket has changed since that revision")

// InvalidDecision says why a decision can't be taken as it is.
type InvalidDecision []ticket.Finding

func (findings InvalidDecision) Error() string {
	parts := make([]string, len(findings))
	for i, f := range findings {
		parts[i] = f.String()
	}
	return strings.Join(parts, "; ")
}

func invalid(message string) error {
	return InvalidDecision{{Layer: ticket.LayerInput, Message: message}}
}

// Decide records a decision and applies it. Its errors include ErrNotFound, ErrStale and InvalidDecision.
func (s *Store) Decide(ctx context.Context, d Decision) error {
	switch {
	case !storable(d.TicketID):
		return ErrNotFound
	case utf8.RuneCountInString(d.Note) > MaxNote || !storable(d.Note):
		return invalid(fmt.Sprintf("a note is plain text of at most %d characters", MaxNote))
	case d.Action != Correct && gjson.ParseBytes(d.Data).Type != gjson.Null:
		return invalid("only a correction takes values")
	}
	err := s.write(ctx, func(tx *sqlx.Tx, p *projection) error {
		var t struct {
			Revision             int
			Data, Final, Earlier []byte
			ChangedAt            time.Time `db:"changed_at"`
			Decided, HasText     bool
		}
		err := tx.GetContext(ctx, &t, `
			SELECT revision, data, coalesce(decided_data, data) AS final, decided_data AS earlier, changed_at,
				decision IS NOT NULL AS decided, coalesce(text <> '', false) AS hastext
			FROM ticketsift.tickets WHERE profile = $1 AND ticket_id = $2 AND NOT erased FOR UPDATE`, s.profile.Name, d.TicketID)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return ErrNotFound
		case err != nil:
			return err
		case t.Revision != d.Revision:
			return ErrStale
		case d.Action == Retry && t.Decided:
			return invalid("a person has decided this ticket, and the model can't overrule that; correct it instead")
		case d.Action == Retry && !t.HasText:
			return invalid("there is no text to extract from")
		case d.Action == Accept && t.Final == nil:
			return invalid("there are no values to accept; correct, retry or dismiss the ticket")
		}
		if d.Data, err = s.decidedData(d, t.Final); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO ticketsift.decisions (profile, ticket_id, revision, action, data, note, decided_by)
			VALUES ($1, $2, $3, $4, nullif($5, '')::jsonb, $6, $7)`,
			s.profile.Name, d.TicketID, d.Revision, d.Action, string(d.Data), d.Note, d.By)
		if err != nil {
			return err
		}
		if d.Action == Retry {
			_, err = tx.ExecContext(ctx, `
				INSERT INTO ticketsift.jobs (profile, ticket_id, kind) VALUES ($1, $2, 'retry')
				ON CONFLICT (profile, ticket_id, kind, fact) DO NOTHING`, s.profile.Name, d.TicketID)
			return err
		}
		// A second decision replaces the first in the counts, so that a slip can be mended.
		if err := s.tallyOverturn(ctx, tx, t.Data, t.Earlier, &t.ChangedAt); err != nil {
			return err
		}
		if err := s.tallyOverturn(ctx, tx, t.Data, d.Data, nil); err != nil {
			return err
		}
		final := []byte(d.Data)
		if d.Action == Dismiss {
			final = t.Data
		}
		_, err = tx.ExecContext(ctx, `
			UPDATE ticketsift.tickets SET decision = $3, decided_data = nullif($4, '')::jsonb, facets = $5,
				reopened = reopened AND $3 = 'dismiss'
			WHERE profile = $1 AND ticket_id = $2`,
			s.profile.Name, d.TicketID, string(d.Action), string(d.Data), string(s.facets(nil, final)))
		if err != nil {
			return err
		}
		return s.project(ctx, tx, p, d.TicketID)
	})
	if reason := rejection(err); reason != "" {
		return invalid(reason)
	}
	return err
}

// decidedData returns the checked values that a decision makes final, if it makes any.
func (s *Store) decidedData(d Decision, current []byte) (json.RawMessage, error) {
	switch d.Action {
	case Dismiss, Retry:
		return nil, nil
	case Accept:
		d.Data = current
	case Correct:
		d.Data = s.overlay(current, d.Data)
	default:
		return nil, invalid(fmt.Sprintf("the action must be %s, %s, %s or %s", Accept, Correct, Retry, Dismiss))
	}
	data, findings := s.profile.CheckDecision(d.Data)
	if len(findings) > 0 {
		return nil, InvalidDecision(findings)
	}
	return data, nil
}

// overlay adds the current values of the fields that a correction leaves out. It returns
// one that is no sound object as it is, for CheckDecision to refuse.
func (s *Store) overlay(current, given []byte) []byte {
	var fields map[string]jsontext.Value
	if jsonv2.Unmarshal(given, &fields) != nil || fields == nil {
		return given
	}
	for _, f := range storedFields(s.profile) {
		if value := gjson.GetBytes(current, gjson.Escape(f.Name)); fields[f.Name] == nil && value.Exists() {
			fields[f.Name] = jsontext.Value(value.Raw)
		}
	}
	if whole, err := jsonv2.Marshal(fields); err == nil {
		return whole
	}
	return given
}

// tallyOverturn counts a review under the model's category, and whether the person changed that.
// With undoAt, it takes back the one that was counted at that time.
func (s *Store) tallyOverturn(ctx context.Context, tx *sqlx.Tx, model, person []byte, undoAt *time.Time) error {
	path := gjson.Escape(s.profile.Category)
	before := gjson.GetBytes(model, path)
	if s.profile.Category == "" || person == nil || before.Type == gjson.Null {
		return nil
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO ticketsift.tally_deltas
		SELECT $1, ticketsift.hour_of(coalesce($4::timestamptz, now())), key || $2, CASE WHEN $4 IS NULL THEN 1 ELSE -1 END
		FROM (VALUES ('reviewed:', true), ('overturned:', $3::boolean)) v (key, counts) WHERE counts`,
		s.profile.Name, before.String(), before.String() != gjson.GetBytes(person, path).String(), undoAt)
	return err
}
