package store

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jmoiron/sqlx"

	"ticketsift/internal/ticket"
)

// Query asks what the ledger already has for a message.
type Query struct {
	ID string
	// CallKey finds the answers to the same request, under any ticket. Zero asks for none.
	CallKey ticket.Hash
}

// Known is the ledger's answer to a Query.
type Known struct {
	// Row is the ticket's own, or nil.
	Row *Row
	// twin is the trace of a ticket that made the same request.
	twin []byte
}

// HasTwin reports whether some ticket has made the same request.
func (k Known) HasTwin() bool { return k.twin != nil }

// Twin returns the attempts of a ticket that made the same request, or nil.
func (k Known) Twin() ([]ticket.Attempt, error) { return decodeAttempts(k.twin) }

// Row is what the engine needs of a ledger row to decide whether a message costs a call.
type Row struct {
	ticket.Position
	TextHash ticket.Hash
	// Code is the ticket's code now; ModelCode is what it was before facts and people had their say.
	Code, ModelCode    ticket.Code
	Version            int
	AskHash, JudgeHash ticket.Hash
	Decided, Erased    bool

	callKey                     ticket.Hash
	model                       string
	data, errors, raw, attempts []byte
}

// Result decodes the model's stored result. A pruned one has no attempts.
func (r *Row) Result() (Result, error) {
	result := Result{
		Outcome: ticket.Outcome{Code: r.ModelCode, Model: r.model, Data: r.data, Raw: r.raw},
		Version: r.Version, AskHash: r.AskHash, JudgeHash: r.JudgeHash, CallKey: r.callKey,
	}
	if r.errors != nil {
		if err := json.Unmarshal(r.errors, &result.Errors); err != nil {
			return result, fmt.Errorf("reading stored errors: %w", err)
		}
	}
	var err error
	result.Attempts, err = decodeAttempts(r.attempts)
	return result, err
}

// rowColumns are the columns of "t" that Row.targets scans.
const rowColumns = `t.updated_at, t.published_at, t.sequence, uuid_send(t.text_hash), t.code, t.model_code, t.version,
	uuid_send(t.ask_hash), uuid_send(t.judge_hash), uuid_send(t.call_key), t.decision IS NOT NULL, t.erased,
	t.model, t.data, t.errors, t.raw, t.attempts`

func (r *Row) targets() []any {
	return []any{
		(*zeroTime)(&r.UpdatedAt), &r.PublishedAt, &r.Sequence, (*zeroHash)(&r.TextHash), &r.Code, &r.ModelCode, &r.Version,
		(*zeroHash)(&r.AskHash), (*zeroHash)(&r.JudgeHash), (*zeroHash)(&r.callKey), &r.Decided, &r.Erased,
		&r.model, &r.data, &r.errors, &r.raw, &r.attempts,
	}
}

// Lookup answers each query, in order.
func (s *Store) Lookup(ctx context.Context, queries []Query) ([]Known, error) {
	known := make([]Known, len(queries))
	var ids, keys array
	ids.reset(textOID)
	keys.reset(uuidOID)
	for _, q := range queries {
		ids.text(q.ID)
	}
	// LATERAL with LIMIT holds the planner to the indexes, however stale a fast-growing table's statistics are.
	err := each(ctx, s.db, func(rows *sqlx.Rows) error {
		var n int
		row := new(Row)
		err := rows.Scan(append(row.targets(), &n)...)
		if err == nil {
			known[n-1].Row = row
		}
		return err
	}, `SELECT `+rowColumns+`, q.n FROM unnest($2::text[]) WITH ORDINALITY q (id, n),
		LATERAL (SELECT * FROM ticketsift.tickets WHERE profile = $1 AND ticket_id = q.id LIMIT 1) t`,
		s.profile.Name, ids.param())
	if err != nil {
		return nil, fmt.Errorf("looking tickets up: %w", err)
	}

	for i, q := range queries {
		if row := known[i].Row; row != nil && row.callKey == q.CallKey {
			q.CallKey = ticket.Hash{} // its own row has the answers
		}
		keys.hash(q.CallKey)
	}
	err = each(ctx, s.db, func(rows *sqlx.Rows) error {
		var n int
		var attempts []byte
		err := rows.Scan(&n, &attempts)
		if err == nil {
			known[n-1].twin = attempts
		}
		return err
	}, `SELECT q.n, t.attempts FROM unnest($1::uuid[]) WITH ORDINALITY q (key, n),
		LATERAL (SELECT attempts FROM ticketsift.tickets WHERE call_key = q.key LIMIT 1) t`, keys.param())
	if err != nil {
		return nil, fmt.Errorf("looking answers up: %w", err)
	}
	return known, nil
}

// zeroHash scans NULL as the zero hash.
type zeroHash ticket.Hash

func (h *zeroHash) Scan(value any) error {
	b, _ := value.([]byte)
	copy(h[:], b)
	return nil
}

// zeroTime scans NULL as the zero time.
type zeroTime time.Time

func (t *zeroTime) Scan(value any) error {
	moment, _ := value.(time.Time)
	*t = zeroTime(moment)
	return nil
}
