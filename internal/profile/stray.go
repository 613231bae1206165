package profile

import (
	"regexp"
	"slices"
	"strings"
)

// minStrayBytes keeps a count or a sum that prose spells in digits from passing for an identifier.
const minStrayBytes = 8

var identifierToken = regexp.MustCompile(`[0-9A-Za-z]+(?:[-_.+@][0-9A-Za-z]+)*`)

// isProse reports whether v is text that the model words itself.
func (v *value) isProse() bool {
	return v.typ == typeString && v.node != nil && v.node.enum == nil && !v.node.grounds
}

// identifies reports whether a token has the form of a grounded value at or below n.
func (n *node) identifies(token string) bool {
	switch {
	case n == nil || !n.grounds:
		return false
	case n.matches != nil:
		return n.matches.whole.MatchString(token)
	case n.pattern != nil:
		return n.pattern.FindString(token) == token
	}
	below := func(part *node) bool { return part.identifies(token) }
	return below(n.item) || slices.ContainsFunc(n.props, below) || slices.ContainsFunc(n.variants, below)
}

// noteStrayIdentifiers counts as invented what looks like a grounded value, stands in stored prose
// such as a summary, and is not in the ticket. It reports whether there was any.
func (c *Case) noteStrayIdentifiers(answer *value) (found bool) {
	var bareText string
	visit := func(v *value) {
		if !v.isProse() || v.node.format != "" || v.node.pattern != nil || !strings.ContainsAny(v.text, "0123456789@") {
			return
		}
		for _, token := range identifierToken.FindAllString(v.text, maxFindings) {
			if len(token) < minStrayBytes || len(c.invented) >= maxFindings || !strings.ContainsAny(token, "0123456789@") ||
				strings.Contains(c.ticket.Text, token) || !c.profile.root.identifies(token) {
				continue
			}
			if bareText == "" { // prose may join the groups of a number
				bareText = alphanumerics(c.foldedText())
			}
			if token = fold(token); !strings.Contains(bareText, alphanumerics(token)) {
				c.invented, found = append(c.invented, token), true
			}
		}
	}
	for i := range answer.items {
		if c.profile.Fields[i].Stored {
			answer.items[i].walk(visit)
		}
	}
	return found
}

func alphanumerics(s string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return r
		}
		return -1
	}, s)
}
