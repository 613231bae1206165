package profile

import (
	"slices"
	"strconv"
	"strings"
)

const packList = "tickets"

// PackPrompt returns the user message for several tickets, numbered from 1.
func (p *Profile) PackPrompt(cases []*Case) string {
	parts := make([]string, len(cases))
	for i, c := range cases {
		parts[i] = c.element(" " + p.packKey + `="` + strconv.Itoa(i+1) + `"`)
	}
	return strings.Join(parts, "\n")
}

// Unpack splits the reply to a PackPrompt into each ticket's answer, to be judged as usual.
// An answer is "" if it is missing, repeated, or copied from any of the tickets.
func (p *Profile) Unpack(reply string, cases []*Case) []string {
	copied := func(element *value) bool {
		return slices.ContainsFunc(cases, func(c *Case) bool { return c.quotes(element) })
	}
	s := search{
		known: func(key string) bool { return key == packList },
		quoted: func(pack *value) bool {
			elements := pack.member(packList).items
			return len(elements) > 0 && !slices.ContainsFunc(elements, func(e value) bool { return !copied(&e) })
		},
		bareList: p.packKey,
	}
	answers := make([]string, len(cases))
	pack, err := s.find(reply)
	list := pack.member(packList)
	if err != nil || list == nil || list.typ != typeArray || len(pack.without(packList).items) != len(pack.items)-1 {
		return answers
	}
	seen := make([]bool, len(cases))
	for i := range list.items {
		element := &list.items[i]
		number := element.member(p.packKey)
		if number == nil {
			continue
		}
		n, err := strconv.Atoi(number.text)
		if err != nil || n < 1 || n > len(cases) {
			return make([]string, len(cases)) // with the numbering off, any answer may be a neighbour's
		}
		answer := element.without(p.packKey)
		answers[n-1] = ""
		if !seen[n-1] && len(answer.items) == len(element.items)-1 && answer.storable() && !copied(element) {
			answers[n-1] = string(answer.json())
		}
		seen[n-1] = true
	}
	return answers
}
