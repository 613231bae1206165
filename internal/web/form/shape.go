// Package form turns a profile's stored fields into HTML controls, and a submitted form back into JSON.
// It checks nothing: what it can't read as a field's type, it passes on as text for the profile to refuse.
package form

import (
	"cmp"
	"strconv"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
)

// Kind is a kind of control.
type Kind string

// The kinds. JSON is for unions, which no simpler control fits.
const (
	Choice Kind = "choice"
	Text   Kind = "text"
	Prose  Kind = "prose"
	Number Kind = "number"
	Date   Kind = "date"
	JSON   Kind = "json"
	Group  Kind = "group"
	List   Kind = "list"
)

// shape is one place in the answer.
type shape struct {
	key, title, hint string
	kind             Kind
	nullable         bool
	// choices are JSON values.
	choices []string
	// parts are a group's members, or a list's one kind of item.
	parts []*shape
}

// Form is the form of one profile. It is safe for concurrent use.
type Form struct {
	root     *shape
	category string
}

// New reads the nesting from the profile's schema, and the rest from its fields.
func New(p *profile.Profile) *Form {
	root := &shape{kind: Group}
	for i, s := range shapeOf("", gjson.ParseBytes(p.WireSchema(false))).parts {
		if f := &p.Fields[i]; f.Stored {
			s.refine(f)
			root.parts = append(root.parts, s)
		}
	}
	return &Form{root, p.Category}
}

func shapeOf(key string, schema gjson.Result) *shape {
	s := &shape{key: key, title: key, kind: JSON}
	if forms := schema.Get("anyOf").Array(); len(forms) > 0 {
		nullable := forms[len(forms)-1].Get("type").Str == "null"
		if nullable && len(forms) == 2 {
			s = shapeOf(key, forms[0])
		}
		s.nullable = nullable
		return s
	}
	types := schema.Get("type").Array()
	s.nullable = len(types) > 1
	switch types[0].Str {
	case "string":
		s.kind = Text
	case "integer", "number":
		s.kind = Number
	case "boolean":
		s.kind, s.choices = Choice, []string{"true", "false"}
	case "array":
		s.kind, s.parts = List, []*shape{shapeOf("", schema.Get("items"))}
	case "object":
		s.kind = Group
		for name, member := range schema.Get("properties").ForEach {
			s.parts = append(s.parts, shapeOf(name.Str, member))
		}
	}
	if enum := schema.Get("enum").Array(); len(enum) > 0 {
		s.kind, s.choices = Choice, nil
		for _, value := range enum {
			if value.Type != gjson.Null {
				s.choices = append(s.choices, value.Raw)
			}
		}
	}
	return s
}

func (s *shape) refine(f *profile.Field) {
	s.title, s.hint = cmp.Or(f.Title, s.key), f.Description
	switch {
	case f.Kind == profile.KindDate && s.kind == Text:
		s.kind = Date
	case f.Kind == profile.KindText && s.kind == Text && !f.Grounded && (f.MaxLength == 0 || f.MaxLength > 40):
		s.kind = Prose
	case f.Kind == profile.KindInteger && s.kind == Number && f.Min != nil && f.Max != nil && *f.Max-*f.Min <= 10:
		s.kind = Choice
		for i := range int64(*f.Max-*f.Min) + 1 {
			s.choices = append(s.choices, strconv.FormatInt(int64(*f.Min)+i, 10))
		}
	}
}
