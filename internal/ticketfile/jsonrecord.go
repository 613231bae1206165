package ticketfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const needsMapping = "nested JSON needs the profile's input mapping"

var (
	// listNames are the keys under which APIs and exports put their tickets, the best first.
	listNames = strings.Fields(`tickets issues 工单 工单列表 conversations cases requests
		results result records rows items values value entries list data payload response`)
	// envelopeNames are the keys of a record that is about a ticket without being one.
	envelopeNames = strings.Fields(`event eventtype eventname eventid webhookevent specversion`)
	// innerNames are the keys under which an envelope holds the ticket.
	innerNames = strings.Fields(`ticket issue conversation case request detail data payload item object`)
)

// records makes tickets of JSON objects.
type records struct {
	opt *Options
	// layout is that of keys, the last record's, which the next is likely to share.
	keys   []string
	layout *layout
	// chosen is the layout of the last record that Decode did not read by itself.
	chosen *layout
}

// members lists an object's keys and values. It reads as far as it can in one that is cut off.
func members(object string) (keys []string, cells []cell) {
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		keys, cells = append(keys, key.Str), append(cells, cellOf(value))
		return true
	})
	return keys, cells
}

func (r *records) row(line int, raw []byte) (Row, error) {
	if raw[0] != '{' {
		return Row{}, &RowError{line, "this is not a JSON object"}
	}
	keys, cells := members(string(raw))
	if r.layout == nil || !slices.Equal(keys, r.keys) {
		r.keys, r.layout = keys, newLayout(keys, r.opt)
	}
	l := r.layout
	if r.opt.IDColumn == "" && len(r.opt.TextColumns) == 0 {
		t := r.opt.Decode(raw)
		if t.Fault == "" {
			expected, _ := l.readLabels(cells)
			return Row{line, raw, t, expected}, nil
		}
		// The mapping knows where the id is, so no other may stand in for it.
		otherID := t.ID != "" && (l.id == nil || strings.TrimSpace(cells[l.id[0]].text) != t.ID)
		if otherID || t.Ignored {
			return Row{}, &RowError{line, t.Fault}
		}
	}
	if r.opt.IDColumn == "" && l.isEnvelope(cells) {
		return Row{}, &RowError{line, fmt.Sprintf("this looks like a webhook event, whose %s is not the ticket's: "+
			"%s (if it is the ticket's, pass --id-column)", l.list(l.id), needsMapping)}
	}
	if l.problem != "" {
		reason := fmt.Sprintf("%s. The keys are %s", l.problem, l.list(nil))
		if slices.ContainsFunc(l.others, func(g group) bool {
			return cells[g.columns[0]].nested() && !slices.Contains(l.expected, g.columns[0])
		}) {
			reason += "; " + needsMapping
		}
		return Row{}, &RowError{line, reason}
	}
	r.chosen = l
	return l.row(line, cells, r.opt)
}

// isEnvelope reports whether the id that was found may be an event's or a message's.
func (l *layout) isEnvelope(cells []cell) bool {
	if l.id == nil || !slices.Contains([]string{"id", "key", "requestid"}, l.folded[l.id[0]]) {
		return false
	}
	for i, name := range l.folded {
		if slices.Contains(envelopeNames, name) {
			return true
		}
		if slices.Contains(innerNames, name) && strings.HasPrefix(cells[i].raw, "{") {
			keys, _ := members(cells[i].raw)
			if newHeader(keys).find(slices.Concat(idNames, innerNames, []string{"displayid", "number"})...) != nil {
				return true
			}
		}
	}
	return false
}

// listPath returns the keys that lead to the list of tickets in an object that wraps one.
func (r *records) listPath(object []byte) ([]string, bool) {
	if object[0] != '{' {
		return nil, false
	}
	path := r.findList(string(object), 3)
	return path, path != nil
}

func (r *records) findList(object string, depth int) []string {
	keys, cells := members(object)
	h := newHeader(keys)
	// An object with an id of its own is a ticket or an event, and its "items" are not tickets.
	names, anonymous := listNames, h.find(idNames...) == nil
	if !anonymous {
		names = listNames[:2]
	}
	for _, name := range names {
		for _, i := range h.find(name) {
			if listStart.MatchString(cells[i].raw) {
				return keys[i : i+1]
			}
			if depth > 1 && strings.HasPrefix(cells[i].raw, "{") {
				if rest := r.findList(cells[i].raw, depth-1); rest != nil {
					return append([]string{keys[i]}, rest...)
				}
			}
		}
	}
	// Under another name, only records that the profile reads as they are count as tickets.
	for i, c := range cells {
		if anonymous && listStart.MatchString(c.raw) && r.opt.Decode([]byte(gjson.Get(c.raw, "0").Raw)).Fault == "" {
			return keys[i : i+1]
		}
	}
	return nil
}
