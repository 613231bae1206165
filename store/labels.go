package store

import (
	"context"
	"fmt"
	"time"
)

// Label is a ticket's text, with the values that a person accepted or corrected.
type Label struct {
	ID   string `db:"ticket_id"`
	Text string
	Data []byte
}

// Labels passes each ticket that was decided since a time to visit, by id and in constant memory.
// It leaves out those that were dismissed or have no text, and with corrected those that were only accepted.
func (s *Store) Labels(ctx context.Context, since time.Time, corrected bool, visit func(Label) error) error {
	for after := ""; ; {
		var page []Label
		err := s.db.SelectContext(ctx, &page, `
			SELECT ticket_id, coalesce(t.text, '') AS text, t.decided_data AS data
			FROM (SELECT DISTINCT ticket_id FROM ticketsift.decisions
				WHERE profile = $1 AND ticket_id > $2 AND decided_at >= $3 ORDER BY ticket_id LIMIT 200) d
			LEFT JOIN LATERAL (SELECT text, decided_data FROM ticketsift.tickets WHERE profile = $1 AND ticket_id = d.ticket_id
				AND decided_data IS NOT NULL AND (NOT $4 OR decided_data IS DISTINCT FROM data)) t ON true
			ORDER BY ticket_id`, s.profile.Name, after, since, corrected)
		if err != nil {
			return fmt.Errorf("reading decisions: %w", err)
		} else if len(page) == 0 {
			return nil
		}
		for _, label := range page {
			if after = label.ID; label.Text == "" {
				continue
			}
			if err := visit(label); err != nil {
				return err
			}
		}
	}
}
