package ticketfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// headerRows is how many filled rows are searched for the header.
const headerRows = 50

// headerSearch looks for the header among a table's first rows. What is above it is a title.
type headerSearch struct {
	opt *Options
	// best is the header or, until that is found, the row most like one.
	best  *layout
	score int
}

// try reports whether row names an id column and a text column.
func (s *headerSearch) try(row []string) bool {
	l := newLayout(row, s.opt)
	score := len(row) - len(indexes(l.names, ""))
	if len(l.id)+len(l.text) > 0 {
		score += 1 << 20
	}
	if l.problem == "" || score > s.score {
		s.best, s.score = l, score
	}
	return l.problem == ""
}

// failure says what was seen in place of a header.
func (s *headerSearch) failure() error {
	if s.best == nil {
		return errors.New("there is no header row")
	}
	return fmt.Errorf("%s. The columns are %s", s.best.problem, s.best.list(nil))
}

func blank(row []string) bool {
	return !slices.ContainsFunc(row, func(c string) bool { return strings.TrimSpace(c) != "" })
}

// headerAgain returns the layout from here on if row is a header, as where exports were joined,
// and else nil. The later export may spell or order its columns differently.
func (l *layout) headerAgain(row []string, opt *Options) *layout {
	if l.id[0] >= len(row) || !slices.Contains(l.folded, fold(row[l.id[0]])) {
		return nil
	}
	names := slices.Clone(row)
	names[0] = strings.TrimPrefix(names[0], bom)
	if again := newLayout(names, opt); again.problem == "" {
		return again
	}
	return nil
}

// cells gives a table's row one cell for each column.
func (l *layout) cells(row []string) []cell {
	cells := make([]cell, len(l.names))
	for i := range min(len(row), len(cells)) {
		cells[i].text = row[i]
	}
	return cells
}
