package eval

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"ticketsift/internal/display"
)

// A terminal gets fewer mistakes than the page, and no matrix too wide for it.
const (
	textMistakes = 5
	textAnswers  = 24
)

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var t terminal
	t.lines(fmt.Sprintf("%s with %s: %d of %d tickets right, %s", r.Profile, r.Model, r.Right, r.Of, r.Rate))
	t.lines(r.Notes...)
	t.table("Fields", r.fieldTable())
	t.lines("", r.outcomes())
	t.lines(r.Cost.lines()...)
	for _, f := range r.Fields {
		if c := f.Confusion; c != nil && len(c.Answers) <= textAnswers {
			t.table(f.Name+": labels down, answers across", c.numbered())
		}
	}
	if len(r.Confidence) > 0 {
		t.table("Confidence", r.thresholdTable())
	}
	t.lines("")
	t.lines(r.advice()...)
	if len(r.Mistakes) > 0 {
		t.lines("", "Worst mistakes")
	}
	for _, m := range r.Mistakes[:min(len(r.Mistakes), textMistakes)] {
		t.lines("  "+m.Heading(), "    "+m.Text)
		for _, wrong := range m.Wrong {
			t.lines(fmt.Sprintf("    %s: expected %s, got %s", wrong.Field, excerpt(wrong.Expected, 80), excerpt(wrong.Got, 80)))
		}
		if m.Errors != "" {
			t.lines("    " + m.Errors)
		}
	}
	if c := r.Comparison; c != nil {
		t.table("Against "+c.Name, c.table())
		t.lines("")
		t.lines(r.comparisonLines()...)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

// numbered heads the columns with the rows' numbers, since names would make it too wide.
func (c *Confusion) numbered() table {
	t := table{{""}}
	for j, answer := range c.Answers {
		if j < len(c.Labels) {
			answer = "#" + strconv.Itoa(j+1)
		}
		t[0] = append(t[0], answer)
	}
	t[0] = append(t[0], "recall")
	for i, label := range c.Labels {
		row := []string{fmt.Sprintf("#%d %s", i+1, label)}
		for _, n := range c.Counts[i] {
			if n == 0 {
				row = append(row, ".")
			} else {
				row = append(row, strconv.Itoa(n))
			}
		}
		t = append(t, append(row, percent(c.Recall(i))))
	}
	return t
}

// terminal escapes all that is written to it.
type terminal struct{ strings.Builder }

func (t *terminal) lines(lines ...string) {
	for _, line := range lines {
		t.WriteString(display.Text(line) + "\n")
	}
}

// table aligns by columns on screen, which text/tabwriter gets wrong for Chinese.
func (t *terminal) table(title string, rows table) {
	t.lines("", title)
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell))
		}
	}
	for _, row := range rows {
		line := "  " + row[0] + strings.Repeat(" ", widths[0]-columns(row[0]))
		for i, cell := range row[1:] {
			line += strings.Repeat(" ", 2+widths[i+1]-columns(cell)) + cell
		}
		t.lines(strings.TrimRight(line, " "))
	}
}

func columns(s string) (n int) {
	for _, r := range s {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
		n++
	}
	return n
}
