package profile

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"ticketsift/internal/ticket"
)

// claim records that an answer gave a field a value that the ticket lacks. Dropping the value
// doesn't mend that: a later answer must give as many values as this one, all grounded.
type claim struct {
	node   *node
	values int
}

// minEchoBytes is the shortest invented value that is looked for in other fields.
const minEchoBytes = 5

// ground checks an answer against the ticket, and nulls what the ticket lacks.
// It reports whether a field failed for the first time.
func (c *Case) ground(k *checker, answer *value) (first bool) {
	var before *value
	var failed []*node
	var visit func(v *value)
	visit = func(v *value) {
		n, key := v.node, v.key
		switch {
		case n == nil || !n.grounds:
		case n.matches != nil && n.typ == typeArray:
			*v = c.matchedList(k, n, v)
		case v.typ == typeObject:
			for i := range v.items {
				m := &v.items[i]
				k.push(m.key)
				if prop := n.props[i]; prop.matches != nil && prop.typ == typeString {
					c.takeOnlyMatch(k, prop, m)
				}
				visit(m)
				k.pop()
				v.spoiled = v.spoiled || m.spoiled
			}
		case v.typ == typeArray:
			items := v.items
			v.items = nil
			for i := range items {
				k.push(strconv.Itoa(i))
				visit(&items[i])
				k.pop()
				v.add(items[i])
			}
		case !c.holds(v):
			if before == nil {
				before = &value{}
			}
			before.items = append(before.items, *v)
			if !slices.Contains(failed, n) {
				failed = append(failed, n)
			}
			*v = k.reject(ticket.LayerGrounding, "is not in the ticket; copy it exactly, or use null if the ticket has none")
		}
		v.key = key
	}
	visit(answer)

	for _, n := range failed {
		if !slices.ContainsFunc(c.claims, func(old claim) bool { return old.node == n }) {
			c.claims = append(c.claims, claim{n, countValues(answer, n) + countValues(before, n)})
			first = true
		}
	}
	if before != nil {
		for _, v := range before.items {
			if v.typ == typeString && len(v.text) >= minEchoBytes && len(c.invented) < maxFindings {
				c.invented = append(c.invented, fold(strings.TrimSpace(v.text)))
			}
		}
	}
	if c.noteStrayIdentifiers(answer) && !c.strayed && len(c.claims) == 0 {
		c.strayed, first = true, true
	}
	if len(c.invented) > 0 {
		c.dropEchoes(k, answer)
	}
	return first
}

// countValues counts the different values that an answer gives for a node.
func countValues(answer *value, n *node) int {
	seen := map[string]bool{}
	answer.walk(func(v *value) {
		if v.node == n {
			seen[fold(v.text)] = true
		}
	})
	return len(seen)
}

// dropEchoes nulls each stored field, such as a summary, that repeats an invented value.
func (c *Case) dropEchoes(k *checker, answer *value) {
	for i := range answer.items {
		m := &answer.items[i]
		echoes := false
		m.walk(func(v *value) {
			if v.isProse() && !echoes {
				text := fold(v.text)
				echoes = slices.ContainsFunc(c.invented, func(s string) bool { return occurs(text, s) })
			}
		})
		if field := &c.profile.Fields[i]; echoes && field.Stored {
			k.push(field.Name)
			*m = k.reject(ticket.LayerGrounding, "repeats a value that is not in the ticket")
			m.key = field.Name
			k.pop()
		}
	}
}

// dodgedClaims names each field whose ungrounded value was withdrawn instead of put right.
func (c *Case) dodgedClaims(k *checker, answer *value) {
	for _, old := range c.claims {
		top, _, _ := strings.Cut(old.node.path, ".")
		if m := answer.member(top); (m == nil || !m.spoiled) && countValues(answer, old.node) < old.values {
			k.errors = append(k.errors, ticket.Finding{
				Layer: ticket.LayerGrounding, Field: old.node.path,
				Message: "had a value that is not in the ticket, and the next answer gave none in its place",
			})
		}
	}
}

// holds reports whether the ticket contains a value.
func (c *Case) holds(v *value) bool {
	switch {
	case v.node.matches != nil:
		return slices.Contains(c.matches(v.node), v.text)
	case v.typ == typeNumber:
		if c.numbers == nil {
			c.numbers = map[string]bool{}
			for digits := range numbers(c.foldedText()) {
				c.numbers[digits] = true
			}
		}
		return c.numbers[bareDigits(v.text)]
	}
	text := strings.TrimSpace(v.text)
	return occursVerbatim(c.ticket.Text, text) || occurs(c.foldedText(), fold(text))
}

func (c *Case) normalText() string {
	if c.normal == "" {
		c.normal = normalize(c.ticket.Text)
	}
	return c.normal
}

func (c *Case) foldedText() string {
	if c.folded == "" {
		c.folded = caseFolder.String(c.normalText())
	}
	return c.folded
}

// matches returns the ticket's matches of a node's pattern, sorted and unique,
// each in the letter case that the pattern has.
func (c *Case) matches(n *node) (found []string) {
	text := c.normalText()
	for start, end := range n.matches.all(text) {
		if match := text[start:end]; match != "" && standsAlone(text, start, end) {
			spellings := []string{match, strings.ToUpper(match), strings.ToLower(match)}
			found = append(found, spellings[max(0, slices.IndexFunc(spellings, n.matches.whole.MatchString))])
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// matchedList replaces the model's list by the ticket's matches.
func (c *Case) matchedList(k *checker, n *node, given *value) value {
	truth := c.matches(n)
	listed := map[string]bool{}
	for _, item := range given.items {
		listed[item.text] = true
		if _, found := slices.BinarySearch(truth, item.text); !found {
			k.note(&k.repairs, ticket.LayerGrounding, "dropped "+strconv.Quote(head(item.text, 40))+", which the ticket does not have")
		}
	}
	out := value{typ: typeArray, node: n}
	for _, match := range truth {
		if !listed[match] {
			k.note(&k.repairs, ticket.LayerGrounding, "added "+strconv.Quote(head(match, 40))+" from the ticket")
		}
		out.add(k.bound(n.item, stringValue(match)))
	}
	return k.bound(n, out)
}

// takeOnlyMatch sets a text field to the ticket's match, where the ticket leaves no choice.
func (c *Case) takeOnlyMatch(k *checker, n *node, v *value) {
	truth, key := c.matches(n), v.key
	switch {
	case v.spoiled:
		return
	case len(truth) == 1 && v.text != truth[0]:
		k.note(&k.repairs, ticket.LayerGrounding, "took "+strconv.Quote(head(truth[0], 40))+" from the ticket")
		*v = value{typ: typeString, text: truth[0], node: n}
	case len(truth) == 0 && v.typ != typeNull && n.nullable:
		k.note(&k.repairs, ticket.LayerGrounding, "dropped "+strconv.Quote(head(v.text, 40))+", which the ticket does not have")
		*v = value{}
	}
	if v.typ == typeString {
		*v = k.bound(n, *v)
	}
	v.key = key
}

// Span is a place in a ticket's text, in bytes, where a field's value occurs.
type Span struct {
	Start, End int
	Field      string
}

// Spans finds where the grounded values of an outcome's Data occur. They are sorted and don't overlap.
func (p *Profile) Spans(text string, data json.RawMessage) []Span {
	given, _, err := parseWhole(string(data))
	if err != nil || !p.grounds {
		return nil
	}
	var builder strings.Builder
	var starts, ends []int // for each folded byte, the place in text of its character
	for pos, segment := range segments(text) {
		for len(ends) < len(starts) {
			ends = append(ends, pos)
		}
		builder.WriteString(caseFolder.String(segment))
		for len(starts) < builder.Len() {
			starts = append(starts, pos)
		}
	}
	for len(ends) < len(starts) {
		ends = append(ends, len(text))
	}
	folded := builder.String()

	var spans []Span
	for _, field := range given.items {
		at := p.stored.find(field.key, 0)
		if at < 0 {
			continue
		}
		mark := func(start, end int) { spans = append(spans, Span{starts[start], ends[end-1], field.key}) }
		conformed := new(checker{text: text}).conform(p.stored.props[at], &field)
		conformed.walk(func(v *value) {
			switch {
			case v.node != nil && !v.node.grounds:
			case v.typ == typeString:
				for start, end := range occurrences(folded, fold(strings.TrimSpace(v.text))) {
					mark(start, end)
				}
			case v.typ == typeNumber:
				for digits, place := range numbers(folded) {
					if digits == bareDigits(v.text) {
						mark(place[0], place[1])
					}
				}
			}
		})
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	end := 0
	return slices.DeleteFunc(spans, func(s Span) bool {
		if s.Start < end {
			return true
		}
		end = s.End
		return false
	})
}
