package profile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Limits of a reply.
const (
	maxReplyBytes = 1 << 20
	maxReplyDepth = 32
	maxListItems  = 1000
)

var (
	errInvalid = errors.New("the answer is not valid JSON; escape any quote inside a string")
	errCutOff  = errors.New("the answer's JSON is not closed")
	errDeep    = fmt.Errorf("the answer is nested more than %d levels deep", maxReplyDepth)
	errLong    = fmt.Errorf("the answer is longer than %d bytes", maxReplyBytes)
)

// parser reads JSON, and those looser spellings of it that have exactly one reading: trailing
// commas, other quotes, bare keys, full-width separators, comments and Python's literals.
// Unlike a repair library, it never completes or guesses anything.
type parser struct {
	src   string
	pos   int
	loose bool // whether it met anything that strict JSON forbids
}

// parseWhole reads a text that holds one value and nothing else.
func parseWhole(src string) (v value, loose bool, err error) {
	p := parser{src: src}
	v, err = p.value(0)
	if p.space(); err == nil && p.pos < len(src) {
		err = errInvalid
	}
	return v, p.loose, err
}

func (p *parser) fault() error {
	if p.pos >= len(p.src) {
		return errCutOff
	}
	return errInvalid
}

func (p *parser) take(token string) bool {
	if !strings.HasPrefix(p.src[p.pos:], token) {
		return false
	}
	p.pos += len(token)
	return true
}

func (p *parser) takeLoose(token string) bool {
	found := p.take(token)
	p.loose = p.loose || found
	return found
}

// skipPast moves beyond the next token, or else to the end.
func (p *parser) skipPast(token string) {
	_, after, _ := strings.Cut(p.src[p.pos:], token)
	p.pos = len(p.src) - len(after)
}

func (p *parser) space() {
	for p.pos < len(p.src) {
		switch c := p.src[p.pos]; {
		case c == ' ' || c == '\n' || c == '\t' || c == '\r':
			p.pos++
		case c != '/' && c < utf8.RuneSelf:
			return
		case p.takeLoose("//"):
			p.skipPast("\n")
		case p.takeLoose("/*"):
			p.skipPast("*/")
		case !p.takeLoose("\u00a0") && !p.takeLoose("\u3000"):
			return
		}
	}
}

func (p *parser) value(depth int) (value, error) {
	p.space()
	switch {
	case p.take("{"):
		return p.container(typeObject, "}", depth+1)
	case p.take("["):
		return p.container(typeArray, "]", depth+1)
	}
	if closer := p.openQuote(); closer != "" {
		text, err := p.quoted(closer)
		return stringValue(text), err
	}
	switch word := p.word(); {
	case word == "true" || word == "false":
		return value{typ: typeBoolean, text: word}, nil
	case word == "null":
		return value{}, nil
	case isNumber(word):
		return value{typ: typeNumber, text: word}, nil
	case word == "True" || word == "False":
		p.loose = true
		return value{typ: typeBoolean, text: strings.ToLower(word)}, nil
	case word == "None":
		p.loose = true
		return value{}, nil
	case isDigits(word): // with leading zeros, which only a string keeps
		p.loose = true
		return stringValue(word), nil
	}
	return value{}, p.fault()
}

func (p *parser) container(typ jsonType, closer string, depth int) (value, error) {
	v := value{typ: typ}
	if depth > maxReplyDepth {
		return v, errDeep
	}
	if p.space(); p.take(closer) {
		return v, nil
	}
	if depth == 1 && typ == typeObject {
		v.items = make([]value, 0, 8)
	}
	for {
		var key string
		var err error
		if typ == typeObject {
			if key, err = p.key(); err != nil {
				return v, err
			}
		}
		item, err := p.value(depth)
		if err != nil {
			return v, err
		}
		item.key = key
		v.items = append(v.items, item)
		if p.space(); p.take(closer) {
			return v, nil
		}
		if !p.take(",") && !p.takeLoose("，") {
			return v, p.fault()
		}
		if p.space(); p.takeLoose(closer) {
			return v, nil
		}
	}
}

// key reads a member's name and its colon.
func (p *parser) key() (key string, err error) {
	if closer := p.openQuote(); closer != "" {
		if key, err = p.quoted(closer); err != nil {
			return "", err
		}
	} else if key, p.loose = p.word(), true; key == "" {
		return "", p.fault()
	}
	if p.space(); !p.take(":") && !p.takeLoose("：") {
		return "", p.fault()
	}
	return key, nil
}

func (p *parser) word() string {
	start := p.pos
	for p.pos < len(p.src) {
		r, size := utf8.DecodeRuneInString(p.src[p.pos:])
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' && r != '+' && r != '_' {
			break
		}
		p.pos += size
	}
	return p.src[start:p.pos]
}

// openQuote takes an opening quote, if one is next, and returns the one that closes it.
func (p *parser) openQuote() string {
	switch {
	case p.take(`"`):
		return `"`
	case p.takeLoose("'"):
		return "'"
	case p.takeLoose("“"):
		return "”"
	case p.takeLoose("‘"):
		return "’"
	}
	return ""
}

func (p *parser) quoted(closer string) (string, error) {
	var unescaped []byte
	start := p.pos
	for p.pos < len(p.src) {
		switch c := p.src[p.pos]; {
		case c == closer[0] && p.take(closer):
			tail := p.src[start : p.pos-len(closer)]
			if unescaped == nil {
				return tail, nil
			}
			return string(append(unescaped, tail...)), nil
		case c == '\\':
			unescaped = append(unescaped, p.src[start:p.pos]...)
			p.pos++
			var ok bool
			if unescaped, ok = p.escape(unescaped); !ok {
				return "", p.fault()
			}
			start = p.pos
		default:
			p.loose = p.loose || c < ' '
			p.pos++
		}
	}
	return "", errCutOff
}

// escape decodes what follows a backslash. Half a surrogate pair becomes a byte that is not UTF-8.
func (p *parser) escape(out []byte) ([]byte, bool) {
	if p.takeLoose("'") {
		return append(out, '\''), true
	}
	if p.take("u") {
		r, ok := p.hex()
		if !ok || !utf16.IsSurrogate(r) {
			return utf8.AppendRune(out, r), ok
		}
		var low rune
		if p.take(`\u`) {
			low, ok = p.hex()
		}
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			return append(out, 0xff), ok
		}
		return utf8.AppendRune(out, r), true
	}
	if p.pos < len(p.src) {
		if i := strings.IndexByte(`"\/bfnrt`, p.src[p.pos]); i >= 0 {
			p.pos++
			return append(out, "\"\\/\b\f\n\r\t"[i]), true
		}
	}
	return out, false
}

func (p *parser) hex() (rune, bool) {
	if p.pos+4 > len(p.src) {
		return 0, false
	}
	code, err := strconv.ParseUint(p.src[p.pos:p.pos+4], 16, 16)
	if err != nil {
		return 0, false
	}
	p.pos += 4
	return rune(code), true
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isDigits(s string) bool { return s != "" && strings.TrimLeftFunc(s, isDigit) == "" }

// isNumber reports whether s is a number by JSON's grammar.
func isNumber(s string) bool {
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		exponent := s[i+1:]
		if exponent != "" && (exponent[0] == '+' || exponent[0] == '-') {
			exponent = exponent[1:]
		}
		if s = s[:i]; !isDigits(exponent) {
			return false
		}
	}
	whole, fraction, dotted := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	return isDigits(whole) && (whole[0] != '0' || len(whole) == 1) && (!dotted || isDigits(fraction))
}
