package form

import (
	"bytes"
	"encoding/json"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Read returns the object that a submitted form stands for.
func (f *Form) Read(values url.Values) json.RawMessage { return f.root.read(nil, "f", values) }

func (s *shape) read(out []byte, name string, values url.Values) []byte {
	switch s.kind {
	case Group:
		if s.nullable && !values.Has(name) {
			return append(out, "null"...)
		}
		out = append(out, '{')
		for i, part := range s.parts {
			out = append(gjson.AppendJSONString(out, part.key), ':')
			out = append(part.read(out, name+"."+strconv.Itoa(i), values), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case List:
		if s.nullable && !values.Has(name) && values.Has(name+"-null") {
			return append(out, "null"...)
		}
		out = append(out, '[')
		seen := map[string]bool{} // a repeated slot would multiply at each level of nesting
		for _, slot := range values[name] {
			item := name + "." + slot
			blank := s.parts[0].parts == nil && !s.parts[0].nullable && strings.TrimSpace(values.Get(item)) == ""
			if !seen[slot] && !blank {
				seen[slot], out = true, append(s.parts[0].read(out, item, values), ',')
			}
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	}
	given := strings.TrimSpace(strings.ReplaceAll(values.Get(name), "\r\n", "\n"))
	prose := s.kind == Text || s.kind == Prose
	switch {
	case given == "" && (s.nullable || !prose):
		return append(out, "null"...)
	case !prose && s.kind != Date && json.Valid([]byte(given)):
		return append(out, given...)
	}
	return gjson.AppendJSONString(out, given)
}

// Same reports whether two JSON texts hold the same values.
func Same(a, b []byte) bool {
	var values [2]any
	for i, text := range [][]byte{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}
