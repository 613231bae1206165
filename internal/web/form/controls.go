package form

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
)

// Control is what a template needs to draw one value.
type Control struct {
	Kind Kind
	// Name is made of positions, so that it is safe whatever the profile's keys are.
	Name string
	// Path is as in a finding.
	Path, Label, Hint, Value string
	Nullable, Null           bool
	// Category marks the field that number keys set.
	Category bool
	Options  []Option
	// Parts are a group's members or a list's items. Blank is a list's new item, whose Slot a script replaces.
	Parts []*Control
	Blank *Control
	// Slot tells an item from the others of its list.
	Slot   string
	Errors []string
	// Said is what the model gave for a value that was then dropped or changed.
	Said string
}

// Option is one choice. Its Value is JSON.
type Option struct {
	Value, Label string
	Chosen       bool
}

// Controls fills the form with data, which may be nil. raw is the model's own answer.
func (f *Form) Controls(data, raw []byte, findings []ticket.Finding) []*Control {
	controls := f.root.control("f", "", gjson.ParseBytes(data), gjson.ParseBytes(raw), findings).Parts
	for _, c := range controls {
		c.Category = c.Path == f.category
	}
	return controls
}

func (s *shape) control(name, path string, value, said gjson.Result, findings []ticket.Finding) *Control {
	c := &Control{Kind: s.kind, Name: name, Path: path, Label: s.title, Hint: s.hint, Nullable: s.nullable, Null: value.Type == gjson.Null}
	for _, finding := range findings {
		if path != "" && slices.Contains(strings.Split(finding.Field, ", "), path) {
			c.Errors = append(c.Errors, finding.Message)
		}
	}
	if len(c.Errors) > 0 && said.Type != gjson.JSON && text(said) != text(value) {
		c.Said = text(said)
	}
	below := func(key string) string { return strings.TrimPrefix(path+"."+key, ".") }
	switch s.kind {
	case Group:
		for i, part := range s.parts {
			key := gjson.Escape(part.key)
			c.Parts = append(c.Parts, part.control(name+"."+strconv.Itoa(i), below(part.key), value.Get(key), said.Get(key), findings))
		}
	case List:
		item := func(slot string, value gjson.Result) *Control {
			part := s.parts[0].control(name+"."+slot, below(slot), value, gjson.Result{}, findings)
			part.Slot = slot
			return part
		}
		for i, value := range value.Array() {
			c.Parts = append(c.Parts, item(strconv.Itoa(i), value))
		}
		c.Blank = item("new"+strconv.Itoa(strings.Count(name, "."))+"_", gjson.Result{})
	case Choice:
		for _, choice := range s.choices {
			label := text(gjson.Parse(choice))
			c.Options = append(c.Options, Option{choice, label, !c.Null && label == text(value)})
		}
	case JSON:
		if !c.Null {
			c.Value = strings.TrimSpace(value.Get("@pretty").Raw)
		}
	default:
		if c.Value = text(value); strings.Contains(c.Value, "\n") {
			c.Kind = Prose // an input would drop the line breaks
		}
	}
	return c
}

// text keeps a number's own digits.
func text(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.String()
}
