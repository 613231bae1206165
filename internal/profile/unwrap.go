package profile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	errNoJSON    = errors.New("the answer holds no JSON object")
	errSeveral   = errors.New("the answer holds several different objects; give exactly one")
	errQuoted    = errors.New("the answer's JSON is copied from the ticket; give your own reading of the ticket")
	errReasoning = errors.New("the answer ends inside its reasoning")
)

var (
	// Models mark their reasoning in several ways. The last of each is gpt-oss's.
	reasoningStart = regexp.MustCompile(`^(?i:<(?:\w+:)?(?:think|thinking|thought|reasoning)(?: [^<>]*)?>|\[think\]|◁think▷|<\|channel\|>analysis)`)
	reasoningEnd   = regexp.MustCompile(`^(?i:</(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[/think\]|◁/think▷|<\|channel\|>final)`)
	// jsonStart matches a list of objects, and an object that is encoded as a string.
	jsonStart = regexp.MustCompile(`^(?:\[[\s\[]*|\[?\s*"(?:\\[nrt]|[ \[]|\x60{3}\w*)*)\{`)
	codeFence = regexp.MustCompile(`^\s*\x60{3}\w*|\x60{3}\s*$`)
)

// lookAhead is how many bytes are read to tell what a bracket or a quote begins.
const lookAhead = 96

// search finds the one object in a reply that answers the question.
type search struct {
	// known reports whether a key is one that the answer should have.
	known func(key string) bool
	// quoted reports whether an object is copied from a ticket.
	quoted func(*value) bool
	// bareList, if set, is the key that marks a list's objects as a pack that lacks its wrapper.
	bareList string

	found, stranger value // the answer; an object that has no known key
	repairs         []string
	err             error
	copied          bool // whether an object was passed over as a copy
}

// find returns the reply's answer. If there is none, an object with other keys will do,
// so that the model can be told which keys it missed.
func (s *search) find(reply string) (value, error) {
	if len(reply) > maxReplyBytes {
		return value{}, errLong
	}
	reply = strings.TrimSpace(reply)
	thinking, rewound := false, false
	for pos := 0; pos < len(reply); {
		ahead := reply[pos:min(len(reply), pos+lookAhead)]
		c := ahead[0]
		switch tag := c == '<' || c == '[' || strings.HasPrefix(ahead, "◁"); {
		case tag && reasoningStart.MatchString(ahead):
			thinking = true
			pos++
		case tag && reasoningEnd.MatchString(ahead):
			*s = search{known: s.known, quoted: s.quoted, bareList: s.bareList, repairs: []string{"dropped the reasoning"}}
			thinking = false
			pos++
		case c == '{' || (c == '[' || c == '"') && jsonStart.MatchString(ahead):
			end, err := s.read(reply, pos)
			if errors.Is(err, errDeep) {
				return value{}, err
			}
			// An unfinished draft can swallow the tag that ends the reasoning. Going back
			// only once keeps the search linear.
			if tag := strings.Index(reply[pos:end], "</think"); err != nil && thinking && !rewound && tag > 0 {
				end, rewound = pos+tag, true
			}
			pos = end
		default:
			pos++
		}
	}
	switch {
	case thinking:
		return value{}, errReasoning
	case s.err != nil:
		return value{}, s.err
	case s.found.typ == typeObject:
		return s.found, nil
	case s.copied:
		return value{}, errQuoted
	case s.stranger.typ == typeObject:
		return s.stranger, nil
	}
	return value{}, errNoJSON
}

// read takes in the JSON at a position, and returns where the search goes on.
func (s *search) read(reply string, start int) (end int, err error) {
	p := parser{src: reply, pos: start}
	v, err := p.value(0)
	if reply[start] == '"' && !strings.Contains(reply[start:p.pos], `\"`) {
		return start + 1, nil // a quotation mark in prose, and no string
	}
	if err != nil {
		if _, size := utf8.DecodeRuneInString(reply[p.pos:]); s.attempted(reply[start : p.pos+size]) {
			s.err = err
		}
		return max(p.pos, start+1), err
	}
	if p.loose {
		s.repaired("read loose JSON")
	}
	if p.pos-start < len(reply) {
		s.repaired("dropped the text around the JSON")
	}
	s.unwrap(&v, 0)
	return p.pos, nil
}

// attempted tells broken JSON, read through its first wrong character, from braces in prose.
func (s *search) attempted(broken string) bool {
	p := parser{src: strings.TrimLeft(broken, "[{ \t\r\n")}
	if closer := p.openQuote(); closer != "" {
		if _, err := p.quoted(closer); err != nil {
			return true
		}
	} else if !s.known(p.word()) {
		return false
	}
	// {category} and {"a", "b"} give no key a value.
	p.space()
	return !p.take("}") && !p.take(",") && !p.take("，")
}

func (s *search) repaired(how string) {
	if !slices.Contains(s.repairs, how) {
		s.repairs = append(s.repairs, how)
	}
}

func (s *search) unwrap(v *value, depth int) {
	const maxWrappers = 4
	switch {
	case v.typ == typeObject && s.answers(v):
		s.offer(v)
	case depth == maxWrappers:
	case v.typ == typeObject:
		if depth == 0 {
			s.stranger = *v
		}
		if len(v.items) == 1 {
			s.repaired("took the object out of a wrapper key")
			s.unwrap(&v.items[0], depth+1)
		}
	case v.typ == typeArray && s.bareList != "" && len(v.items) > 0 && v.items[0].member(s.bareList) != nil:
		s.offer(&value{typ: typeObject, items: []value{{typ: typeArray, key: packList, items: v.items}}})
	case v.typ == typeArray:
		s.repaired("took the object out of a list")
		for i := range v.items {
			s.unwrap(&v.items[i], depth+1)
		}
	case v.typ == typeString:
		if inner, _, err := parseWhole(codeFence.ReplaceAllString(v.text, "")); err == nil {
			s.repaired("decoded JSON that was encoded as a string")
			s.unwrap(&inner, depth+1)
		}
	}
}

func (s *search) answers(object *value) bool {
	for i := range object.items {
		if s.known(object.items[i].key) {
			return true
		}
	}
	return false
}

func (s *search) offer(answer *value) {
	switch {
	case s.err != nil:
	case s.quoted(answer):
		s.copied = true
		s.repaired("passed over JSON that is copied from the ticket")
	case s.found.typ != typeObject:
		s.found = *answer
	case s.found.equal(answer):
		s.repaired("took equal answers as one")
	default:
		s.err = errSeveral
	}
}

// quotes reports whether the ticket's text holds the object, however it is spaced, ordered or escaped.
func (c *Case) quotes(object *value) bool {
	if c.planted == nil {
		if !strings.Contains(c.ticket.Text, "{") {
			return false
		}
		c.planted = map[string]bool{}
		c.collectPlanted(c.ticket.Text)
		if unescaped := strings.ReplaceAll(c.ticket.Text, `\"`, `"`); len(unescaped) < len(c.ticket.Text) {
			c.collectPlanted(unescaped)
		}
	}
	return len(c.planted) > 0 && c.planted[c.profile.plantedIdentity(object)]
}

// collectPlanted notes each object in the text that could pass for an answer. It starts afresh
// at every brace, so that broken JSON hides nothing, and reads at most a multiple of the text.
func (c *Case) collectPlanted(text string) {
	answers := search{known: c.profile.root.has}
	budget := 2 * maxReplyDepth * len(text)
	for pos := 0; budget > 0; pos++ {
		next := strings.IndexByte(text[pos:], '{')
		if next < 0 {
			return
		}
		pos += next
		p := parser{src: text, pos: pos}
		if v, err := p.value(1); err == nil && answers.answers(&v) {
			c.planted[c.profile.plantedIdentity(&v)] = true
		}
		budget -= p.pos - pos
	}
}

func (p *Profile) plantedIdentity(object *value) string {
	bare := object.without(p.packKey)
	return bare.identity()
}
