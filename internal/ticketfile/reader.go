// Package ticketfile streams tickets out of the files that helpdesks and spreadsheets save,
// and writes results to files that it can read again.
package ticketfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"ticketsift/internal/ticket"
)

// MaxRowBytes is the size of the largest row or JSON record, as UTF-8.
const MaxRowBytes = 4 << 20

// Options says how to read a file. Only Decode is required.
type Options struct {
	// Encoding, Sheet, IDColumn and TextColumns are the flags --encoding, --sheet, --id-column and
	// --text-column. Naming a column sets the input mapping aside.
	Encoding, Sheet, IDColumn string
	TextColumns               []string
	// Decode is the profile's input mapping. It sets Fault if it cannot read the payload, and
	// always understands {"ticket_id", "text", "updated_at"}.
	Decode func(payload []byte) ticket.Ticket
	// Labels names the fields whose columns (name, expected_name or expected.name) hold labels.
	Labels []string
}

// Row is one ticket of a file. It stays valid after the next is read.
type Row struct {
	// Line is where the row starts, from 1. In a workbook it is the row's number.
	Line int
	// Payload is the message to publish.
	Payload []byte
	// Ticket is Decode(Payload), and has no Fault.
	Ticket ticket.Ticket
	// Expected holds the labels, from "expected" or from label columns. A cell is a JSON string,
	// and an empty cell is null.
	Expected map[string]json.RawMessage
}

// RowError is a bad row. Reading goes on after it.
type RowError struct {
	Line   int
	Reason string
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// badLines reports the lines from first to last as one bad row.
func badLines(first, last int, reason string) *RowError {
	if last > first {
		reason += fmt.Sprintf(" (lines %d to %d were not read)", first, last)
	}
	return &RowError{first, reason}
}

// source is one format's side of a Reader.
type source interface {
	next() (Row, error)
	describe() string
	close() error
}

// Reader reads the tickets of one file, in order.
type Reader struct {
	source source
	file   *os.File // nil for standard input
	err    error
}

// Open opens path, or stdin if path is "-". The content decides the format, whatever the name.
func Open(path string, stdin io.Reader, opt Options) (*Reader, error) {
	r := &Reader{}
	in, name := stdin, "standard input"
	var err error
	if path != "-" {
		if r.file, err = os.Open(path); err != nil { //nolint:gosec // The user names the file.
			return nil, err
		}
		in, name = r.file, path
	}
	if r.source, err = openSource(in, &opt); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), r.Close())
	}
	return r, nil
}

func openSource(in io.Reader, opt *Options) (source, error) {
	raw := newWindow(in, sampleBytes)
	head, _ := raw.peek(sampleBytes)
	switch {
	case raw.err != nil:
		return nil, raw.err
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return openWorkbook(raw.in, opt)
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return nil, errors.New("this is an old .xls workbook, or one with a password: save it as .xlsx with no password, or as CSV")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return nil, errors.New("this file is compressed with gzip: unpack it first")
	case opt.Sheet != "":
		return nil, errors.New("--sheet is for xlsx workbooks, and this file is not one")
	}
	text, err := openText(raw.in, head, opt.Encoding)
	if err != nil {
		return nil, err
	}
	head, _ = text.peek(sampleBytes)
	switch {
	case text.err != nil:
		return nil, text.err
	case len(bytes.TrimSpace(head)) == 0:
		return nil, errors.New("the file is empty")
	case bytes.IndexByte(head[:min(len(head), 8)], 0) >= 0:
		return nil, errors.New("this is not text, or it is UTF-16 with no byte order mark: if so, pass --encoding utf-16le")
	case jsonStart.Match(head):
		return openJSON(text, opt), nil
	}
	return openDelimited(text, head, opt)
}

// Next returns the next ticket, or io.EOF after the last. After a *RowError reading goes on;
// any other error is final.
func (r *Reader) Next() (Row, error) {
	if r.err != nil {
		return Row{}, r.err
	}
	row, err := r.source.next()
	if err != nil && !isRowError(err) {
		r.err = err
	}
	return row, err
}

// All ranges over what Next returns, up to the end or a final error.
func (r *Reader) All() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for {
			row, err := r.Next()
			if errors.Is(err, io.EOF) || !yield(row, err) || r.err != nil {
				return
			}
		}
	}
}

func isRowError(err error) bool {
	var bad *RowError
	return errors.As(err, &bad)
}

// Describe names the format, the encoding and the chosen columns. In JSON the keys are chosen
// for each record, so it names those of the last one read.
func (r *Reader) Describe() string { return r.source.describe() }

// Close releases the file and removes any temporary ones. It leaves standard input open.
func (r *Reader) Close() error {
	var err error
	if r.source != nil {
		err = r.source.close()
	}
	if r.file != nil {
		err = errors.Join(err, r.file.Close())
	}
	return err
}
