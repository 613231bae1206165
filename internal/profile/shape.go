package profile

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"ticketsift/internal/ticket"
)

// maxFindings caps the errors, and the repairs, that are listed for one answer.
const maxFindings = 50

// checker gathers the findings about one answer.
type checker struct {
	text            string // the ticket, which may itself hold odd characters
	path            []string
	repairs, errors []ticket.Finding
	misshapen       bool // the answer cannot be kept
	fellBack        bool // an unknown enum value gave way to its fallback
}

func (k *checker) push(step string) { k.path = append(k.path, step) }
func (k *checker) pop()             { k.path = k.path[:len(k.path)-1] }

func (k *checker) note(list *[]ticket.Finding, layer ticket.Layer, message string) {
	if len(*list) < maxFindings {
		*list = append(*list, ticket.Finding{Layer: layer, Field: strings.Join(k.path, "."), Message: message})
	}
}

func (k *checker) repair(message string) { k.note(&k.repairs, ticket.LayerShape, message) }

// reject notes an error, and returns the null that takes the value's place.
func (k *checker) reject(layer ticket.Layer, message string) value {
	k.misshapen = k.misshapen || layer == ticket.LayerShape
	k.note(&k.errors, layer, message)
	return value{spoiled: true}
}

func (k *checker) expected(n *node) value {
	return k.reject(ticket.LayerShape, "must be "+n.expectation())
}

// conform checks v's shape and bounds. It returns a repaired copy, with null for each part that fails.
func (k *checker) conform(n *node, v *value) value {
	if v.typ == typeString && len(n.nullIf) > 0 && n.isSentinel(v.text) {
		k.repair("read " + strconv.Quote(v.text) + " as null")
		return value{}
	}
	var out value
	switch {
	case v.typ == typeNull && n.nullable:
		return value{}
	case v.typ == typeNull && n.matches != nil && n.typ == typeArray:
		return value{typ: typeArray, node: n} // the ticket will fill it
	case v.typ == typeNull:
		return k.expected(n)
	case n.typ == typeUnion:
		return k.union(n, v)
	case n.typ == typeObject:
		out = k.object(n, v)
	case n.typ == typeArray:
		out = k.list(n, v)
	default:
		out = k.scalar(n, v)
	}
	if out.typ == typeNull {
		return out
	}
	out.node = n
	if n.matches != nil {
		return out // its bounds apply to what the ticket says
	}
	return k.bound(n, out)
}

func (n *node) isSentinel(text string) bool {
	text = strings.TrimSpace(text)
	return slices.ContainsFunc(n.nullIf, func(s string) bool { return strings.EqualFold(s, text) })
}

func (k *checker) object(n *node, v *value) value {
	if v.typ != typeObject {
		return k.expected(n)
	}
	given := make([]*value, len(n.props))
	var extras []string
	for i := range v.items {
		m := &v.items[i]
		at := n.find(m.key, i)
		switch {
		case at < 0:
			extras = append(extras, m.key)
			// A key in another case is a second answer for its field, unless it agrees.
			if at = slices.IndexFunc(n.props, func(p *node) bool { return strings.EqualFold(p.name, m.key) }); at >= 0 {
				if twin := v.member(n.props[at].name); twin != nil {
					k.repeated(n.props[at].name, twin, m)
				}
			}
		case given[at] == nil:
			given[at] = m
		default:
			k.repeated(m.key, given[at], m)
		}
		if k.misshapen && len(k.errors) == maxFindings {
			break
		}
	}
	out := value{typ: typeObject, items: make([]value, len(n.props))}
	for i, prop := range n.props {
		k.push(prop.name)
		switch {
		case given[i] != nil:
			out.items[i] = k.conform(prop, given[i])
		case prop.nullable && len(extras) == 0 && (len(v.items) > 0 || len(k.path) > 1):
			k.repair("read a missing key as null")
		default:
			out.items[i] = k.reject(ticket.LayerShape, "is missing; use exactly this key")
		}
		k.pop()
		out.items[i].key = prop.name
		out.spoiled = out.spoiled || out.items[i].spoiled
	}
	if !k.misshapen {
		for _, key := range extras {
			k.repair("dropped the extra key " + strconv.Quote(head(key, 40)))
		}
	}
	return out
}

func (k *checker) repeated(name string, first, second *value) {
	k.push(name)
	defer k.pop()
	if !first.equal(second) {
		k.reject(ticket.LayerShape, "is given twice, with different values")
		return
	}
	k.repair("took a repeated key with equal values as one")
}

func (k *checker) list(n *node, v *value) value {
	items := v.items
	if v.typ != typeArray {
		text := spelling(v.text)
		if v.typ == typeString && n.matches == nil && (text == "" || text == "null" || text[0] == '[') {
			return k.expected(n) // nothing, or a list spelled as text: neither is one item
		}
		k.repair("read one item as a list")
		items = []value{*v}
	}
	if len(items) > maxListItems {
		return k.reject(ticket.LayerBounds, "must have at most "+strconv.Itoa(maxListItems)+" items")
	}
	if n.matches != nil {
		return value{typ: typeArray, items: items}
	}
	out := value{typ: typeArray, items: make([]value, 0, len(items))}
	for i := range items {
		k.push(strconv.Itoa(i))
		out.add(k.conform(n.item, &items[i]))
		k.pop()
	}
	return out
}

// add appends an item to a list, unless it is the null left by a failed check.
func (v *value) add(item value) {
	v.spoiled = v.spoiled || item.spoiled
	if item.typ != typeNull || !item.spoiled {
		v.items = append(v.items, item)
	}
}

// union takes the variant that fits best, unless two would repair the value in different ways.
func (k *checker) union(n *node, v *value) value {
	var best checker
	var out value
	bestRank, ambiguous := -1, false
	for _, variant := range n.variants {
		trial := checker{text: k.text, path: k.path}
		got := trial.conform(variant, v)
		if trial.misshapen {
			continue
		}
		rank := 0
		if len(trial.errors) == 0 {
			rank++
		}
		if len(trial.repairs) == 0 {
			rank += 2
		}
		if !trial.fellBack {
			rank += 4
		}
		if rank > bestRank {
			best, out, bestRank, ambiguous = trial, got, rank, false
		} else if rank == bestRank && len(trial.repairs) > 0 && !got.equal(&out) {
			ambiguous = true
		}
	}
	if bestRank < 0 || ambiguous {
		return k.expected(n)
	}
	k.repairs = append(k.repairs, best.repairs[:min(len(best.repairs), maxFindings-len(k.repairs))]...)
	k.errors = append(k.errors, best.errors[:min(len(best.errors), maxFindings-len(k.errors))]...)
	k.fellBack = k.fellBack || best.fellBack
	return out
}

func (k *checker) scalar(n *node, v *value) value {
	out := value{typ: v.typ, text: v.text}
	numeric := n.typ == typeNumber || n.typ == typeInteger
	switch {
	case v.typ == typeString && n.typ == typeString:
		if !k.cleanText(v.text) {
			return k.reject(ticket.LayerShape, "holds a NUL, a control character or broken Unicode")
		}
	case v.typ == typeNumber && numeric, v.typ == typeBoolean && n.typ == typeBoolean:
	case v.typ == typeNumber && n.typ == typeString && !strings.ContainsAny(v.text, "eE"):
		k.repair("read a number as a string")
		out.typ = typeString
	case v.typ == typeString && numeric && isNumber(plain(v.text)):
		k.repair("read a string as a number")
		out = value{typ: typeNumber, text: plain(v.text)}
	case v.typ == typeString && n.typ == typeBoolean && slices.Contains([]string{"true", "false"}, spelling(v.text)):
		k.repair("read a string as a boolean")
		out = value{typ: typeBoolean, text: spelling(v.text)}
	default:
		return k.expected(n)
	}
	if numeric && !saneNumber(out.text) {
		return k.reject(ticket.LayerBounds, "is too large, too small or too long to store")
	}
	if n.typ == typeInteger {
		if out = k.integer(n, out); out.spoiled {
			return out
		}
	}
	if n.enum != nil {
		return k.choice(n, out)
	}
	return out
}

// integer writes a whole number such as 3.0 or 1e3 in plain digits.
func (k *checker) integer(n *node, v value) value {
	if _, err := strconv.ParseInt(v.text, 10, 64); err == nil {
		return v
	}
	exact, _ := new(big.Rat).SetString(v.text)
	if !exact.IsInt() {
		return k.expected(n)
	}
	if !exact.Num().IsInt64() {
		return k.reject(ticket.LayerBounds, "is too large to store")
	}
	k.repair("wrote a whole number in plain digits")
	v.text = exact.Num().String()
	return v
}

func (k *checker) choice(n *node, v value) value {
	for i := range n.enum {
		if n.enum[i].equal(&v) {
			return v
		}
	}
	if meant := n.spellings[spelling(v.text)]; meant != "" {
		k.repair("read " + strconv.Quote(head(v.text, 40)) + " as " + strconv.Quote(meant))
		return stringValue(meant)
	}
	if n.fallback == "" {
		return k.expected(n)
	}
	k.fellBack = true
	k.note(&k.errors, ticket.LayerShape, "must be "+n.expectation())
	return value{typ: typeString, text: n.fallback, spoiled: true}
}

// cleanText refuses the marks of a garbled character, unless the ticket has them too.
func (k *checker) cleanText(s string) bool {
	var excused []rune
	for _, r := range s {
		if odd := r == utf8.RuneError || r < ' ' && r != '\n' && r != '\t' && r != '\r'; odd && !slices.Contains(excused, r) {
			if !strings.Contains(k.text, string(r)) {
				return false
			}
			excused = append(excused, r)
		}
	}
	return excused == nil || storableText(s)
}
