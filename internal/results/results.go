// Package results reads the results of submitted tickets back, in the order of their file.
package results

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
	"ticketsift/internal/ticketfile"
	"ticketsift/store"
)

// Collector remembers ids in a temporary file, so that its memory doesn't grow with their number.
type Collector struct {
	store  *store.Store
	fields []string
	out    *ticketfile.Writer
	file   *os.File
	ids    *bufio.Writer
}

// NewCollector creates the results file at once, so that a bad path is found before any ticket is sent.
// With an empty path, results are only counted.
func NewCollector(s *store.Store, path string, stdout io.Writer, format string) (c *Collector, err error) {
	c = &Collector{store: s}
	columns := []string{"ticket_id", "status", "code"}
	for _, f := range s.Profile().Fields {
		if f.Stored {
			c.fields, columns = append(c.fields, gjson.Escape(f.Name)), append(columns, f.Column)
		}
	}
	if path != "" {
		if c.out, err = ticketfile.Create(path, stdout, format, append(columns, "errors")); err != nil {
			return nil, err
		}
	}
	if c.file, err = os.CreateTemp("", "ticketsift-ids-"); err != nil {
		return nil, err
	}
	c.ids = bufio.NewWriter(c.file)
	return c, os.Remove(c.file.Name()) // it lasts for as long as it is open
}

// Close frees the temporary file.
func (c *Collector) Close() { _ = c.file.Close() }

// Expect notes a ticket that has been submitted.
func (c *Collector) Expect(id string) error {
	_, err := c.ids.WriteString(id + "\x00")
	return err
}

// Collect writes each expected ticket's result, and counts them by status.
func (c *Collector) Collect(ctx context.Context) (map[ticket.Status]int, error) {
	if err := c.ids.Flush(); err != nil {
		return nil, err
	}
	if _, err := c.file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	statuses := map[ticket.Status]int{}
	var page []string
	for ids, more := bufio.NewReader(c.file), true; more; {
		id, err := ids.ReadString(0)
		if more = err == nil; more {
			page = append(page, id[:len(id)-1])
		} else if !errors.Is(err, io.EOF) {
			return nil, err
		}
		if len(page) == 1000 || !more {
			if err := c.collectPage(ctx, page, statuses); err != nil {
				return nil, err
			}
			page = page[:0]
		}
	}
	if c.out == nil {
		return statuses, nil
	}
	return statuses, c.out.Close()
}

func (c *Collector) collectPage(ctx context.Context, ids []string, statuses map[ticket.Status]int) error {
	entries, err := c.store.Summaries(ctx, ids...)
	if err != nil {
		return err
	}
	for _, id := range ids {
		e := entries[id]
		if e == nil {
			return fmt.Errorf("ticket %q is not in the database. Do DATABASE_URL and the profile match the workers'?", id)
		} else if e.Erased {
			e.Status, e.Code = ticket.Failed, "erased"
		}
		if statuses[e.Status]++; c.out == nil {
			continue
		}
		values := []json.RawMessage{quote(id), quote(string(e.Status)), quote(string(e.Code))}
		for _, value := range gjson.GetManyBytes(e.Data, c.fields...) {
			if value.Raw == "" {
				value.Raw = "null"
			}
			values = append(values, json.RawMessage(value.Raw))
		}
		var errs []string
		for _, f := range e.Errors {
			errs = append(errs, f.String())
		}
		if err := c.out.Write(append(values, quote(strings.Join(errs, "; ")))); err != nil {
			return err
		}
	}
	return nil
}

func quote(s string) json.RawMessage { return gjson.AppendJSONString(nil, s) }
