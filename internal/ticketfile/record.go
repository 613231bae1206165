package ticketfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// cell is a table's cell or the value of a JSON record's key.
type cell struct {
	text string
	// raw is the value's JSON. It is empty in a table.
	raw string
}

func (c cell) appendJSON(to []byte) []byte {
	switch {
	case c.nested():
		return append(to, gjson.Get(c.raw, "@ugly").Raw...)
	case c.raw != "":
		return append(to, c.raw...)
	}
	return appendString(to, c.text)
}

func (c cell) nested() bool { return c.raw != "" && (c.raw[0] == '{' || c.raw[0] == '[') }

// appendString quotes s, which has been checked to be UTF-8.
func appendString(to []byte, s string) []byte {
	to, _ = jsontext.AppendQuote(to, s)
	return to
}

// exponent matches a long number as a spreadsheet shows it.
var exponent = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)

// row makes a ticket of cells, which has one for each column.
func (l *layout) row(line int, cells []cell, opt *Options) (Row, error) {
	id, reason := l.readID(cells)
	if reason != "" {
		return Row{}, &RowError{line, reason}
	}
	var parts []string
	for _, i := range l.text {
		switch c := cells[i]; {
		case c.raw != "" && c.raw[0] != '"' && c.raw != "null":
			return Row{}, &RowError{line, fmt.Sprintf("%s is not a string: %s", l.list([]int{i}), needsMapping)}
		case len(l.text) == 1 || strings.TrimSpace(c.text) != "":
			parts = append(parts, c.text)
		}
	}
	// Joined as the input mapping does, so that a ticket has the same text by file and by webhook.
	text := strings.Join(parts, "\n")
	if strings.TrimSpace(text) == "" && slices.Contains(totalNames, fold(id)) {
		return Row{}, &RowError{line, "this is a row of totals, not a ticket"}
	}
	expected, ok := l.readLabels(cells)
	if !ok {
		return Row{}, &RowError{line, `"expected" is not a JSON object`}
	}
	payload := l.payload(id, text, cells)
	t := opt.Decode(payload)
	if t.Fault != "" {
		return Row{}, &RowError{line, t.Fault}
	}
	return Row{line, payload, t, expected}, nil
}

func (l *layout) readID(cells []cell) (id, reason string) {
	first := cells[l.id[0]]
	id = strings.TrimSpace(first.text)
	switch {
	case first.nested():
		return "", fmt.Sprintf("%s is not an id: %s", l.list(l.id[:1]), needsMapping)
	case first.raw == "true" || first.raw == "false":
		return "", fmt.Sprintf("the id in %s is neither a string nor a number", l.list(l.id[:1]))
	case id == "":
		return "", fmt.Sprintf("the id in %s is empty", l.list(l.id[:1]))
	case exponent.MatchString(id):
		return "", damagedID(id)
	}
	for _, i := range l.id[1:] {
		if strings.TrimSpace(cells[i].text) != id {
			return "", fmt.Sprintf("%s hold different ids: rename one", l.list(l.id))
		}
	}
	if first.raw == id {
		id = wholeNumber(id)
	}
	return id, ""
}

// wholeNumber drops the ".0" that data frames put after the whole numbers of a column with gaps.
func wholeNumber(id string) string {
	if whole, ok := strings.CutSuffix(id, ".0"); ok && whole != "" && strings.Trim(whole, "0123456789") == "" {
		return whole
	}
	return id
}

func damagedID(id string) string {
	return fmt.Sprintf("the id %.40s was rounded by a spreadsheet: export it again, with that column as text", id)
}

// payload keeps the other columns under one key, where they cannot clash with the message's own.
func (l *layout) payload(id, text string, cells []cell) []byte {
	p := append(make([]byte, 0, len(text)+128), `{"ticket_id":`...)
	p = appendString(append(appendString(p, id), `,"text":`...), text)
	if len(l.updated) == 1 {
		if at, ok := instant(cells[l.updated[0]].text); ok {
			p = appendString(append(p, `,"updated_at":`...), at.Format(time.RFC3339Nano))
		}
	}
	const opening = `,"columns":{`
	before := opening
	for _, g := range l.others {
		var filled []cell
		for _, i := range g.columns {
			if cells[i] != (cell{}) {
				filled = append(filled, cells[i])
			}
		}
		if filled == nil {
			continue
		}
		p = append(appendString(append(p, before...), g.name), ':')
		before = ","
		if len(g.columns) == 1 {
			p = filled[0].appendJSON(p)
			continue
		}
		p = append(p, '[')
		for _, c := range filled {
			p = append(c.appendJSON(p), ',')
		}
		p[len(p)-1] = ']'
	}
	if before != opening {
		p = append(p, '}')
	}
	return append(p, '}')
}

var isoSpelling = strings.NewReplacer("UTC", "Z", "GMT", "Z", "T", " ", "/", "-")

// instant reads a time that has the year first and a zone. Any other would need a guess, and
// a wrong one would let older text beat newer.
func instant(s string) (time.Time, bool) {
	s = isoSpelling.Replace(strings.TrimSpace(s))
	for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
		if at, err := time.Parse(time.DateTime+zone, s); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// readLabels returns nil for a row with no labels, and false if "expected" is there but unreadable.
func (l *layout) readLabels(cells []cell) (map[string]json.RawMessage, bool) {
	var labels map[string]json.RawMessage
	if l.expected != nil {
		if object := strings.TrimSpace(cells[l.expected[0]].text); strings.HasPrefix(object, "{") {
			err := json.Unmarshal([]byte(object), &labels)
			return labels, err == nil
		}
	}
	if len(l.labels) > 0 {
		labels = make(map[string]json.RawMessage, len(l.labels))
	}
	for field, i := range l.labels {
		c := cells[i]
		if c.text = strings.TrimSpace(c.text); c == (cell{}) {
			c.raw = "null"
		}
		labels[field] = c.appendJSON(nil)
	}
	return labels, true
}

// cellOf keeps a number's digits as they were written.
func cellOf(value gjson.Result) cell {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return cell{value.Str, value.Raw}
	}
	return cell{value.Raw, value.Raw}
}
