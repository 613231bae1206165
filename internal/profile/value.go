package profile

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonType is the type of a value or of a schema node. Only nodes are integers or unions.
type jsonType uint8

const (
	typeNull jsonType = iota
	typeBoolean
	typeNumber
	typeString
	typeArray
	typeObject
	typeInteger
	typeUnion
)

// typeNames spells the types as JSON Schema does.
var typeNames = []string{"null", "boolean", "number", "string", "array", "object", "integer"}

// value is JSON that keeps its key order, its repeated keys and its numbers' exact digits.
type value struct {
	typ jsonType
	// spoiled marks a value that failed a check, or that holds one that did.
	spoiled bool
	key     string  // the name, if this is a member of an object
	text    string  // a string's content, or the literal of a number or a boolean
	items   []value // elements or members
	node    *node   // the schema that it conforms to, once that is known
}

func stringValue(s string) value { return value{typ: typeString, text: s} }

func (v *value) member(key string) *value {
	for i := range v.items {
		if v.items[i].key == key {
			return &v.items[i]
		}
	}
	return nil
}

// without returns an object's other members.
func (v *value) without(key string) value {
	return value{typ: typeObject, items: slices.DeleteFunc(slices.Clone(v.items), func(m value) bool { return m.key == key })}
}

// walk visits v and then all that it holds.
func (v *value) walk(visit func(*value)) {
	visit(v)
	for i := range v.items {
		v.items[i].walk(visit)
	}
}

func (v *value) float() float64 {
	f, _ := strconv.ParseFloat(v.text, 64) // the parser has checked the literal
	return f
}

func (v *value) json() []byte { return v.appendJSON(make([]byte, 0, 256)) }

func (v *value) appendJSON(out []byte) []byte {
	switch v.typ {
	case typeNull:
		return append(out, "null"...)
	case typeString:
		return appendQuoted(out, v.text)
	case typeArray, typeObject:
		brackets := "[]"
		if v.typ == typeObject {
			brackets = "{}"
		}
		out = append(out, brackets[0])
		for i := range v.items {
			if i > 0 {
				out = append(out, ',')
			}
			if v.typ == typeObject {
				out = append(appendQuoted(out, v.items[i].key), ':')
			}
			out = v.items[i].appendJSON(out)
		}
		return append(out, brackets[1])
	default:
		return append(out, v.text...)
	}
}

func appendQuoted(out []byte, s string) []byte {
	out, _ = jsontext.AppendQuote(out, s) // broken Unicode becomes U+FFFD, which judging refuses
	return out
}

// identity is the same for values that differ only in key order, or in a decimal's trailing zeros.
func (v *value) identity() string {
	switch v.typ {
	case typeArray, typeObject:
		parts := make([]string, len(v.items))
		for i := range v.items {
			parts[i] = v.items[i].identity()
			if v.typ == typeObject {
				parts[i] = strconv.Quote(v.items[i].key) + parts[i]
			}
		}
		if v.typ == typeArray {
			return "[" + strings.Join(parts, ",") + "]"
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case typeString:
		return strconv.Quote(v.text)
	case typeNull:
		return "null"
	default:
		if strings.Contains(v.text, ".") && !strings.ContainsAny(v.text, "eE") {
			return strings.TrimSuffix(strings.TrimRight(v.text, "0"), ".")
		}
		return v.text
	}
}

// storable reports whether Postgres would take v as jsonb.
func (v *value) storable() bool {
	ok := true
	v.walk(func(v *value) {
		ok = ok && storableText(v.key) && storableText(v.text) && (v.typ != typeNumber || saneNumber(v.text))
	})
	return ok
}

func storableText(s string) bool { return strings.IndexByte(s, 0) < 0 && utf8.ValidString(s) }

// maxDigits limits both a number's length and its exponent, so it fits numeric and float64 alike.
const maxDigits = 100

func saneNumber(literal string) bool {
	if i := strings.IndexAny(literal, "eE"); i >= 0 {
		if exponent, err := strconv.Atoi(literal[i+1:]); err != nil || exponent > maxDigits || exponent < -maxDigits {
			return false
		}
	}
	return len(literal) <= maxDigits
}

// equal compares as identity does, but stops at the first sign of a difference.
func (v *value) equal(w *value) bool {
	if v.typ != w.typ || len(v.items) != len(w.items) {
		return false
	}
	if v.typ == typeString {
		return v.text == w.text
	}
	return v.identity() == w.identity()
}
