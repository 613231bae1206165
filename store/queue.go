package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

const maxSearchWords = 16

// Filter picks tickets from the review queue. The zero value picks all, oldest first.
type Filter struct {
	// Codes are alternatives.
	Codes []ticket.Code
	// Fields must all hold. Each is name=value, with one of the field's FacetValues.
	Fields []string
	// Search holds words that must all occur in the id, the text or the text values, in any letter case.
	Search string
	// Since and Until bound the time at which a ticket was first stored.
	Since, Until time.Time
	NewestFirst  bool
}

// FilterError says what is wrong with a Filter or a cursor.
type FilterError struct{ error }

func filterErrorf(format string, args ...any) error { return FilterError{fmt.Errorf(format, args...)} }

// FacetValues lists the values by which a stored field is counted and can be filtered.
func FacetValues(f *profile.Field) (values []string) {
	bounded := f.Min != nil && f.Max != nil
	switch {
	case len(f.Enum) > 0:
		values = slices.Clone(f.Enum)
	case f.Kind == profile.KindBoolean:
		values = []string{"true", "false"}
	case f.Kind == profile.KindInteger && bounded && *f.Max-*f.Min <= 20:
		for i := range int64(*f.Max-*f.Min) + 1 {
			values = append(values, strconv.FormatInt(int64(*f.Min)+i, 10))
		}
	case f.Kind == profile.KindNumber && bounded && *f.Min == 0 && *f.Max == 1:
		for tenth := range 11 {
			values = append(values, strconv.FormatFloat(float64(tenth)/10, 'f', 1, 64))
		}
	default:
		values = []string{FacetSet}
	}
	return append(values, FacetNull)
}

// Varies reports whether a field is stored, and its facet can differ from one complete row to another.
func Varies(f *profile.Field) bool {
	return f.Stored && (!f.Required || f.Kind == profile.KindTextList || f.Kind == profile.KindJSON || FacetValues(f)[0] != FacetSet)
}

func (s *Store) checkFacet(facet string) error {
	var names []string
	for _, f := range storedFields(s.profile) {
		if value, ok := strings.CutPrefix(facet, f.Name+"="); !ok {
			names = append(names, f.Name)
		} else if values := FacetValues(&f); slices.Contains(values, value) {
			return nil
		} else {
			return filterErrorf("%s can be filtered by %s. Search for any other value", f.Name, strings.Join(values, ", "))
		}
	}
	return filterErrorf("a field filter is name=value, where the name is one of %s", strings.Join(names, ", "))
}

// selection is a condition on ticketsift.queue q, with its arguments. The first is the profile.
type selection struct {
	where string
	args  []any
}

// arg adds an argument and returns its placeholder.
func (c *selection) arg(value any) string {
	c.args = append(c.args, value)
	return "$" + strconv.Itoa(len(c.args))
}

func storable(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

// selectQueue applies all of a filter but its codes, and leaves out the tickets that wait for a retry.
func (s *Store) selectQueue(f Filter) (*selection, error) {
	c := &selection{"q.profile = $1", []any{s.profile.Name}}
	if !f.Since.IsZero() {
		c.where += " AND q.created_at >= " + c.arg(f.Since)
	}
	if !f.Until.IsZero() {
		c.where += " AND q.created_at < " + c.arg(f.Until)
	}
	for _, facet := range slices.Compact(slices.Sorted(slices.Values(f.Fields))) {
		if err := s.checkFacet(facet); err != nil {
			return nil, err
		}
		c.where += fmt.Sprintf(" AND strpos(q.facets, %s) > 0", c.arg(fmt.Sprintf("%c%s%[1]c", facetSeparator, facet)))
	}
	words := strings.Fields(f.Search)
	if len(words) > maxSearchWords || !storable(f.Search) {
		return nil, filterErrorf("search for at most %d words of plain text", maxSearchWords)
	}
	for _, word := range words {
		c.where += " AND strpos(q.words, lower(" + c.arg(word) + "::text)) > 0"
	}
	c.where += " AND q.ticket_id NOT IN (SELECT ticket_id FROM ticketsift.jobs WHERE profile = $1 AND kind = 'retry')"
	return c, nil
}

// narrow keeps the filter's codes and what follows a cursor, if there is one, and returns the ORDER BY.
func (c *selection) narrow(f Filter, after string) (string, error) {
	for _, code := range f.Codes {
		if !slices.Contains(ticket.Codes, code) {
			return "", filterErrorf("%q is not a code. The codes are %s", code, strings.Trim(fmt.Sprint(ticket.Codes), "[]"))
		}
	}
	if len(f.Codes) > 0 {
		c.where += " AND q.code = ANY (" + c.arg(pq.Array(f.Codes)) + ")"
	}
	beyond, order := ">", " ORDER BY q.created_at, q.ticket_id"
	if f.NewestFirst {
		beyond, order = "<", " ORDER BY q.created_at DESC, q.ticket_id DESC"
	}
	if after == "" {
		return order, nil
	}
	micros, id, found := strings.Cut(after, "_")
	at, err := strconv.ParseUint(micros, 10, 56)
	if !found || err != nil || !storable(id) {
		return "", filterErrorf("the cursor is not one that the queue gave")
	}
	c.where += fmt.Sprintf(" AND (q.created_at, q.ticket_id) %s (%s, %s)", beyond, c.arg(time.UnixMicro(int64(at))), c.arg(id))
	return order, nil
}

// Cursor names a ticket's place in the queue, and stays good after the ticket has left.
func Cursor(createdAt time.Time, id string) string {
	return strconv.FormatInt(createdAt.UnixMicro(), 10) + "_" + id
}

// Review is a ticket that waits for a person.
type Review struct {
	ID       string           `json:"ticket_id"`
	Status   ticket.Status    `json:"status"`
	Code     ticket.Code      `json:"code"`
	Revision int              `json:"revision"`
	Errors   []ticket.Finding `json:"errors"`
	Data     json.RawMessage  `json:"data"`
	// Excerpt is the first 200 characters of the text.
	Excerpt   string    `json:"excerpt"`
	CreatedAt time.Time `json:"created_at"`
	// ClaimedBy is the reviewer who has it open at the desk, and Session that one's session.
	ClaimedBy string `json:"claimed_by,omitempty"`
	Session   string `json:"-"`
}

// Queue returns up to limit open tickets after a cursor, and the cursor of the next page, or "" at the end.
func (s *Store) Queue(ctx context.Context, f Filter, after string, limit int) (page []Review, next string, err error) {
	c, err := s.selectQueue(f)
	if err != nil {
		return nil, "", err
	}
	order, err := c.narrow(f, after)
	if err != nil {
		return nil, "", err
	}
	return s.reviews(ctx, c, order, limit)
}

func (s *Store) reviews(ctx context.Context, c *selection, order string, limit int) (page []Review, next string, err error) {
	page = []Review{}
	query := `
		SELECT q.ticket_id, t.code, t.revision, ticketsift.errors_of(t.errors, t.fact_errors), t.data,
			coalesce(left(t.text, 200), ''), q.created_at, coalesce(c.reviewer, ''), coalesce(c.session, '')
		FROM (SELECT profile, ticket_id, created_at FROM ticketsift.queue q WHERE ` + c.where + order + ` LIMIT ` + c.arg(limit+1) + `) q
		JOIN ticketsift.tickets t USING (profile, ticket_id)
		LEFT JOIN ticketsift.claims c ON (c.profile, c.ticket_id) = (q.profile, q.ticket_id) AND c.expires_at > now()` + order
	err = each(ctx, s.db, func(rows *sqlx.Rows) error {
		var r Review
		var findings []byte
		err := rows.Scan(&r.ID, &r.Code, &r.Revision, &findings, (*[]byte)(&r.Data), &r.Excerpt, &r.CreatedAt, &r.ClaimedBy, &r.Session)
		err = errors.Join(err, json.Unmarshal(findings, &r.Errors))
		r.Status = r.Code.Status()
		page = append(page, r)
		return err
	}, query, c.args...)
	if err != nil {
		return nil, "", fmt.Errorf("reading the queue: %w", err)
	}
	if len(page) > limit {
		page = page[:limit]
		next = Cursor(page[limit-1].CreatedAt, page[limit-1].ID)
	}
	return page, next, nil
}

// CountedQueue is Queue that also counts, by code, what the filter would pick if it named no codes.
func (s *Store) CountedQueue(ctx context.Context, f Filter, after string, limit int) (page []Review, next string, counts map[ticket.Code]int, err error) {
	c, err := s.selectQueue(f)
	if err != nil {
		return nil, "", nil, err
	}
	hits := `MATERIALIZED (SELECT ticket_id, created_at, code FROM ticketsift.queue q WHERE ` + c.where + `)`
	if f.Search == "" && len(f.Fields) == 0 { // nothing is costly to test twice, and the page can come from the index
		hits = "NOT " + hits
	}
	c.where = "true"
	order, err := c.narrow(f, after)
	if err != nil {
		return nil, "", nil, err
	}
	query := `WITH hits AS ` + hits + `
		SELECT (SELECT coalesce(json_object_agg(code, n), '{}') FROM (SELECT code, count(*) AS n FROM hits GROUP BY code) codes),
			ARRAY(SELECT ticket_id FROM hits q WHERE ` + c.where + order + ` LIMIT ` + c.arg(limit+1) + `)`
	var byCode []byte
	var ids pq.StringArray
	if err := s.db.QueryRowContext(ctx, query, c.args...).Scan(&byCode, &ids); err != nil {
		return nil, "", nil, fmt.Errorf("counting the queue: %w", err)
	}
	page, next, err = s.reviews(ctx, &selection{"q.profile = $1 AND q.ticket_id = ANY ($2)", []any{s.profile.Name, ids}}, order, limit)
	err = errors.Join(err, json.Unmarshal(byCode, &counts))
	return page, next, counts, err
}
