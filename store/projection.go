package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"ticketsift/internal/profile"
)

// column says which field fills a column of the profile's table, and the column's type.
type column struct {
	Field string `json:"field"`
	Type  string `json:"type"`
}

// projection is the SQL that copies ledger rows into the profile's table.
type projection struct {
	// source is the profile row's "columns", from which the statement was made.
	source string
	// upsert reads the ledger rows in a relation named "won".
	upsert string
}

// newProjection fills the columns of every version of the profile, so that a row
// never keeps a value that another version took from an earlier text.
func newProjection(p *profile.Profile, source string) (*projection, error) {
	var columns map[string]column
	if err := json.Unmarshal([]byte(source), &columns); err != nil {
		return nil, fmt.Errorf("reading the columns of profile %s: %w", p.Name, err)
	}
	fields := storedFields(p)
	names := []string{"model", "raw_output", "status"}
	values := []string{"model", "raw::jsonb", "ticketsift.status_of(code)"}
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		c := columns[name]
		value := c.value()
		if i := slices.IndexFunc(fields, func(f profile.Field) bool { return f.Column == name }); i >= 0 {
			value = column{Field: fields[i].Name, Type: c.Type}.value()
		} else if slices.ContainsFunc(fields, func(f profile.Field) bool { return f.Name == c.Field }) {
			value = "NULL" // the field has moved to another column, perhaps of another type
		}
		names, values = append(names, pq.QuoteIdentifier(name)), append(values, value)
	}
	list := strings.Join(names, ", ")
	return &projection{source: source, upsert: fmt.Sprintf(`
		INSERT INTO %s (ticket_id, %s)
		SELECT ticket_id, %s FROM (SELECT *, coalesce(decided_data, data) AS final FROM won) w
		ON CONFLICT (ticket_id) DO UPDATE SET (%s) = (excluded.%s)`,
		pq.QuoteIdentifier(p.Table), list, strings.Join(values, ", "), list, strings.Join(names, ", excluded."))}, nil
}

// value is the SQL for the column's value, read from the jsonb named "final".
func (c column) value() string {
	key := pq.QuoteLiteral(c.Field)
	switch {
	case c.Type == "jsonb", c.Type == "json":
		return fmt.Sprintf("nullif(final->%s, 'null')::%s", key, c.Type)
	case strings.HasSuffix(c.Type, "[]"):
		return fmt.Sprintf("CASE jsonb_typeof(final->%s) WHEN 'array' THEN ARRAY(SELECT jsonb_array_elements_text(final->%[1]s)) END", key)
	}
	return fmt.Sprintf("(final->>%s)::%s", key, c.Type)
}

// project rewrites tickets' rows in the profile's table from the ledger.
func (s *Store) project(ctx context.Context, tx *sqlx.Tx, p *projection, ids ...string) error {
	_, err := tx.ExecContext(ctx, `
		WITH won AS (
			SELECT * FROM ticketsift.tickets WHERE profile = $1 AND ticket_id = ANY ($2) AND NOT erased
			ORDER BY ticket_id FOR UPDATE)`+p.upsert, s.profile.Name, pq.Array(ids))
	return err
}
