// Package eval runs labelled tickets through the real extraction path, and reports how often it is right.
package eval

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"ticketsift/internal/display"
	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
	"ticketsift/internal/ticketfile"
)

const (
	// MaxTickets bounds a file, since its tickets and results are held in memory.
	MaxTickets = 200_000
	// maxProblems is how many of a file's problems are listed.
	maxProblems = 10
)

// Set is the labelled tickets of a file, as one profile reads them.
type Set struct {
	profile *profile.Profile
	fields  []*profile.Field
	tickets []labelled
	// notes say what was left out.
	notes []string
}

type labelled struct {
	ticket.Ticket
	line int
	// labels has one for each of the set's fields, which is empty if the ticket has none.
	labels []value
}

// problems gathers what is wrong with a file, so that it can be mended in one go.
type problems struct {
	listed []string
	count  int
}

func (ps *problems) add(format string, args ...any) {
	if ps.count++; ps.count <= maxProblems {
		ps.listed = append(ps.listed, display.Text(fmt.Sprintf(format, args...)))
	}
}

func (ps *problems) err(heading string) error {
	if ps.count == 0 {
		return nil
	}
	if ps.count > maxProblems {
		ps.listed = append(ps.listed, fmt.Sprintf("and %d more", ps.count-maxProblems))
	}
	return errors.New(heading + ":\n  " + strings.Join(ps.listed, "\n  "))
}

// ReadAll refuses a file with a bad row, since a figure for the rest would mislead.
func ReadAll(file iter.Seq2[ticketfile.Row, error]) (rows []ticketfile.Row, err error) {
	var bad problems
	for row, err := range file {
		switch {
		case errors.As(err, new(*ticketfile.RowError)):
			bad.add("%v", err)
		case err != nil:
			return nil, err
		case len(rows) == MaxTickets:
			return nil, fmt.Errorf("the file has over %d tickets. Evaluate a sample: a few thousand give a margin of about one point", MaxTickets)
		default:
			row.Payload, row.Ticket.Message = nil, nil
			rows = append(rows, row)
		}
	}
	return rows, bad.err("the file has rows that can't be read")
}

// Labels names the fields that a file may label.
func Labels(p *profile.Profile) (names []string) {
	for _, f := range p.Fields {
		if f.Stored {
			names = append(names, f.Name)
		}
	}
	return names
}

// NewSet checks the rows' labels against the profile. It scores the fields in only or,
// if that is empty, each labelled field whose values can be compared exactly.
func NewSet(p *profile.Profile, rows []ticketfile.Row, only []string) (*Set, error) {
	s := &Set{profile: p}
	if err := s.chooseFields(rows, only); err != nil {
		return nil, err
	}
	var bad problems
	now := time.Now()
	for _, row := range rows {
		t := labelled{row.Ticket, row.Line, make([]value, len(s.fields))}
		t.PublishedAt = now
		for i, f := range s.fields {
			raw, ok := row.Expected[f.Name]
			if !ok {
				continue
			}
			if label, err := readLabel(p, f, raw); err != nil {
				bad.add("line %d: %s is %s, but %v", row.Line, f.Name, display.Excerpt(string(raw), 40), err)
			} else if label != null || !f.Required { // a required field has no null to expect
				t.labels[i] = label
			}
		}
		// In a table, a row that nobody has labelled yet reads as all null.
		blank := !slices.ContainsFunc(t.labels, func(v value) bool { return v != "" && !v.absent() })
		if !blank || slices.ContainsFunc(t.labels, value.absent) && !s.leavesRequiredBlank(&row, t.labels) {
			s.tickets = append(s.tickets, t)
		}
	}
	if err := bad.err("the profile " + p.Name + " can't take these labels"); err != nil {
		return nil, err
	}
	if len(s.tickets) == 0 {
		return nil, fmt.Errorf(`no ticket has a label. Give each an "expected" object, or add columns named for fields: %s`, strings.Join(Labels(p), ", "))
	}
	if skipped := len(rows) - len(s.tickets); skipped > 0 {
		s.notes = append(s.notes, fmt.Sprintf("Tickets with no label were left out: %d.", skipped))
	}
	return s, nil
}

func (s *Set) leavesRequiredBlank(row *ticketfile.Row, labels []value) bool {
	for i, f := range s.fields {
		if row.Expected[f.Name] != nil && labels[i] == "" {
			return true
		}
	}
	return false
}

func (s *Set) chooseFields(rows []ticketfile.Row, only []string) error {
	p, known := s.profile, Labels(s.profile)
	firstLine := map[string]int{}
	for _, row := range slices.Backward(rows) {
		for name := range row.Expected {
			firstLine[name] = row.Line
		}
	}
	var bad problems
	for _, name := range only {
		if !slices.Contains(known, name) {
			bad.add("--field %s is not among them", name)
		} else if _, ok := firstLine[name]; !ok {
			return fmt.Errorf("no ticket has a label for --field %s", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(firstLine)) {
		if len(only) == 0 && !slices.Contains(known, name) {
			bad.add("line %d labels %q: choose its --profile, or name the fields to score with --field", firstLine[name], name)
		}
	}
	if err := bad.err("the profile " + p.Name + " stores only " + strings.Join(known, ", ")); err != nil {
		return err
	}
	for i := range p.Fields {
		f := &p.Fields[i]
		if _, ok := firstLine[f.Name]; !ok || len(only) > 0 && !slices.Contains(only, f.Name) {
			continue
		}
		prose := f.Kind == profile.KindText && f.Required && f.Enum == nil && !f.Grounded
		if len(only) == 0 && (prose || f.Name == p.Confidence.Field) {
			s.notes = append(s.notes, f.Name+" has no one right value, so it is scored only if --field names it.")
		} else {
			s.fields = append(s.fields, f)
		}
	}
	if len(s.fields) == 0 && len(s.notes) > 0 {
		return errors.New("no labelled field can be scored: " + strings.Join(s.notes, " "))
	}
	return nil
}

// Fields names the fields that are scored.
func (s *Set) Fields() (names []string) {
	for _, f := range s.fields {
		names = append(names, f.Name)
	}
	return names
}
