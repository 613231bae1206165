package store

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ticketsift/internal/ticket"
)

// A batch is sent as one array for each column. The position's columns come first, to be used alone.
const (
	positionArrays  = 5
	positionColumns = `ticket_id, updated_at, published_at, sequence, text_hash`
	positionParams  = `$2::text[], $3::timestamptz[], $4::timestamptz[], $5::bigint[], $6::uuid[]`
	positionRows    = `unnest(` + positionParams + `)`

	batchColumns = positionColumns + `, message, text, version, ask_hash, judge_hash, call_key, forced, reasked,
		model_code, model, data, errors, raw, attempts, facets`
	batchRows = `unnest(` + positionParams + `, $7::bytea[], $8::text[], $9::bigint[], $10::uuid[], $11::uuid[],
		$12::uuid[], $13::boolean[], $14::boolean[], $15::text[], $16::text[], $17::text[]::jsonb[], $18::text[],
		$19::text[], $20::text[], $21::text[])`
)

var batchTypes = [...]uint32{
	textOID, timeOID, timeOID, int8OID, uuidOID, byteaOID, textOID, int8OID, uuidOID, uuidOID,
	uuidOID, boolOID, boolOID, textOID, textOID, textOID, textOID, textOID, textOID, textOID,
}

// maxErrors keeps a review event far below the broker's size limit. The trace has them all.
const maxErrors = 50

type batch struct {
	arrays   [len(batchTypes)]array
	spending spending
	scratch  bytes.Buffer
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func newBatch() *batch {
	b := batches.Get().(*batch)
	for i, oid := range batchTypes {
		b.arrays[i].reset(oid)
	}
	b.spending = spending{}
	return b
}

func (b *batch) release() { batches.Put(b) }

func (b *batch) add(r *Record, facets func(dst, data []byte) []byte) error {
	t, a := r.Ticket, &b.arrays
	a[0].text(t.ID)
	a[1].time(t.UpdatedAt)
	a[2].time(t.PublishedAt)
	a[3].int(int64(t.Sequence))
	a[4].bytes(r.TextHash[:])
	a[5].text(string(t.Message))
	a[6].text(t.Text)
	a[7].int(int64(r.Version))
	a[8].bytes(r.AskHash[:])
	a[9].bytes(r.JudgeHash[:])
	a[10].hash(r.CallKey)
	a[11].bool(r.Forced)
	a[12].bool(r.Answers() > 1)
	a[13].text(string(r.Code))
	a[14].text(r.Model)
	a[15].bytes(r.Data)
	if err := addJSON(&a[16], &b.scratch, r.Errors[:min(len(r.Errors), maxErrors)]); err != nil {
		return err
	}
	a[17].bytes(r.Raw)
	if err := addJSON(&a[18], &b.scratch, encodeAttempts(r.Attempts)); err != nil {
		return err
	}
	b.scratch.Reset()
	a[19].text(string(facets(b.scratch.AvailableBuffer(), r.Data)))
	if r.Paid {
		b.spending.add(r.Attempts)
	}
	return nil
}

// addJSON adds a list as JSON text, or NULL if it is empty.
func addJSON[T any](a *array, scratch *bytes.Buffer, list []T) error {
	if len(list) == 0 {
		a.null()
		return nil
	}
	scratch.Reset()
	if err := json.MarshalWrite(scratch, &list, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return fmt.Errorf("encoding a trace: %w", err)
	}
	a.bytes(scratch.Bytes())
	return nil
}

func (b *batch) params(profile string) []any {
	params := []any{profile}
	for i := range b.arrays {
		params = append(params, b.arrays[i].param())
	}
	return params
}

// storedAttempt keeps, in base64, a reply that a JSON string can't hold exactly.
type storedAttempt struct {
	ticket.Attempt
	Exact []byte `json:"reply_base64,omitempty"`
}

func encodeAttempts(attempts []ticket.Attempt) []storedAttempt {
	stored := make([]storedAttempt, len(attempts))
	for i, a := range attempts {
		stored[i].Attempt = a
		if !utf8.ValidString(a.Reply) {
			stored[i].Exact = []byte(a.Reply)
		}
	}
	return stored
}

func decodeAttempts(text []byte) ([]ticket.Attempt, error) {
	if text == nil {
		return nil, nil
	}
	var stored []storedAttempt
	if err := json.Unmarshal(text, &stored); err != nil {
		return nil, fmt.Errorf("reading a trace: %w", err)
	}
	attempts := slices.Grow([]ticket.Attempt(nil), len(stored))
	for _, a := range stored {
		if a.Exact != nil {
			a.Reply = string(a.Exact)
		}
		attempts = append(attempts, a.Attempt)
	}
	return attempts, nil
}
