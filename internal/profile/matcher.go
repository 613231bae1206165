package profile

import (
	"iter"
	"regexp"
	"strings"
)

// matcher holds a pattern whose matches in the ticket are a field's values.
type matcher struct {
	anyCase, whole *regexp.Regexp
	// prefix is ASCII text that begins every match, in some letter case. It may be empty.
	prefix string
}

var asciiStart = regexp.MustCompile(`^[[:ascii:]]*`)

func newMatcher(anyCase, whole *regexp.Regexp, source string) *matcher {
	m := &matcher{anyCase: anyCase, whole: whole}
	if exact, err := regexp.Compile(source); err == nil {
		prefix, _ := exact.LiteralPrefix()
		m.prefix = asciiStart.FindString(prefix)
	}
	return m
}

// all yields the start and end of each match. It skips from prefix to prefix,
// which the regexp package doesn't do for a pattern that ignores case.
func (m *matcher) all(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if m.prefix == "" {
			for _, at := range m.anyCase.FindAllStringIndex(text, -1) {
				if !yield(at[0], at[1]) {
					return
				}
			}
			return
		}
		for pos := 0; pos+len(m.prefix) <= len(text); pos++ {
			if text[pos]|0x20 != m.prefix[0]|0x20 || !strings.EqualFold(text[pos:pos+len(m.prefix)], m.prefix) {
				continue
			}
			at := m.anyCase.FindStringIndex(text[pos:])
			if at == nil || !yield(pos+at[0], pos+at[1]) {
				return
			}
			pos += at[1] - 1
		}
	}
}
