package display

import (
	"cmp"
	"encoding/json"
	"io"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticketfile"
	"ticketsift/store"
)

// Labels writes people's decisions in the form that eval reads.
type Labels struct {
	*ticketfile.Writer
	Count int
	// fields have a column each in CSV. JSON Lines has one object for all.
	fields []string
}

// NewLabels starts a file, as ticketfile.Create does.
func NewLabels(path string, stdout io.Writer, format string, p *profile.Profile) (l *Labels, err error) {
	l = new(Labels)
	columns := []string{"ticket_id", "text", "expected"}
	if strings.EqualFold(cmp.Or(format, strings.TrimPrefix(filepath.Ext(path), ".")), "csv") {
		columns = columns[:2]
		for _, f := range p.Fields {
			if f.Stored {
				l.fields, columns = append(l.fields, f.Name), append(columns, "expected_"+f.Name)
			}
		}
	}
	l.Writer, err = ticketfile.Create(path, stdout, format, columns)
	return l, err
}

// Add writes one ticket.
func (l *Labels) Add(label store.Label) error {
	row := []json.RawMessage{gjson.AppendJSONString(nil, label.ID), gjson.AppendJSONString(nil, label.Text)}
	if l.fields == nil {
		row = append(row, label.Data)
	}
	for _, name := range l.fields {
		row = append(row, json.RawMessage(gjson.GetBytes(label.Data, gjson.Escape(name)).Raw))
	}
	l.Count++
	return l.Write(row)
}
