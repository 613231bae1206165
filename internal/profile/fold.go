package profile

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var caseFolder = cases.Fold()

// narrow maps a full-width form of an ASCII character to that character.
func narrow(r rune) rune {
	if '！' <= r && r <= '～' {
		return r - '！' + '!'
	}
	return r
}

// plain changes only how a value is typed: outer spaces and full-width forms.
func plain(s string) string { return strings.Map(narrow, strings.TrimSpace(s)) }

// spelling is the form in which enum values and aliases are compared.
func spelling(s string) string { return strings.ToLower(plain(s)) }

// stable reports whether NFKC is sure to leave a character alone.
func stable(r rune) bool {
	return r < utf8.RuneSelf || 0x4E00 <= r && r <= 0x9FFF || r == '。' || r == '、'
}

// printable holds the characters that have a full-width form, from ! to ~.
var printable = func() (all string) {
	for r := '!'; r <= '~'; r++ {
		all += string(r)
	}
	return all
}()

// segments yields each character of s, with its marks, in NFKC and with its offset. It drops
// invisible characters. It keeps ① and ² as they are, or they would join the digits beside them.
// It undoes the hyphens and apostrophes that word processors put in.
func segments(s string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for pos := 0; pos < len(s); {
			r, size := utf8.DecodeRuneInString(s[pos:])
			next, _ := utf8.DecodeRuneInString(s[pos+size:])
			segment := s[pos : pos+size]
			switch {
			case stable(r) && stable(narrow(next)):
			case narrow(r) != r && stable(narrow(next)):
				at := narrow(r) - '!'
				segment = printable[at : at+1]
			case strings.ContainsRune("‐‑‒–−", r):
				segment = "-"
			case r == '’':
				segment = "'"
			case unicode.Is(unicode.Cf, r):
				segment = ""
			case !unicode.Is(unicode.No, r):
				size = max(size, norm.NFKC.NextBoundaryInString(s[pos:], true))
				segment = norm.NFKC.String(s[pos : pos+size])
			}
			if !yield(pos, segment) {
				return
			}
			pos += size
		}
	}
}

func normalize(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, segment := range segments(s) {
		out.WriteString(segment)
	}
	return out.String()
}

// fold gives the form in which a value is looked for in a ticket.
func fold(s string) string { return caseFolder.String(normalize(s)) }

func isVisible(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) }

func isLatin(r rune) bool { return unicode.Is(unicode.Latin, r) }

func isAlphanumeric(r rune) bool { return unicode.IsDigit(r) || isLatin(r) }

func isCode(s string) bool {
	return strings.ContainsFunc(s, isLatin) && strings.ContainsFunc(s, unicode.IsDigit) && alphanumerics(s) == s
}

func runsOn(a, b rune) bool {
	return unicode.IsDigit(a) && unicode.IsDigit(b) || isLatin(a) && isLatin(b)
}

// standsAlone reports whether text[start:end] is more than a part of a longer number, word or address.
func standsAlone(text string, start, end int) bool {
	first, _ := utf8.DecodeRuneInString(text[start:end])
	last, _ := utf8.DecodeLastRuneInString(text[start:end])
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	if runsOn(before, first) || runsOn(last, after) {
		return false
	}
	if part := text[start:end]; !strings.Contains(part, "@") {
		// A code of letters and digits goes on through either: AB12 is not in AB12C.
		return !isAlphanumeric(before) && !isAlphanumeric(after) || !isCode(part)
	}
	// An address goes on through a joining mark, but not through the full stop of a sentence.
	if strings.ContainsRune("._%+-'", before) {
		before, _ = utf8.DecodeLastRuneInString(text[:start-1])
	}
	if after == '.' || after == '-' {
		after, _ = utf8.DecodeRuneInString(text[end+1:])
	}
	return !isAlphanumeric(before) && !isAlphanumeric(after)
}

// occurrences yields the start and end of each place where part stands alone in text.
func occurrences(text, part string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for from := 0; part != ""; {
			i := strings.Index(text[from:], part)
			if i < 0 {
				return
			}
			start, end := from+i, from+i+len(part)
			if from = start + 1; standsAlone(text, start, end) {
				if !yield(start, end) {
					return
				}
				from = end
			}
		}
	}
}

func occurs(text, part string) bool {
	for range occurrences(text, part) {
		return true
	}
	return false
}

// occursVerbatim finds most values without folding the ticket. It trusts a place only if
// folding could not change what stands around it.
func occursVerbatim(text, part string) bool {
	if strings.Contains(part, "@") {
		return false
	}
	for start, end := range occurrences(text, part) {
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[end:])
		return (start == 0 || stable(narrow(before))) && (end == len(text) || stable(narrow(after))) &&
			!strings.ContainsFunc(part, func(r rune) bool { return !stable(r) })
	}
	return false
}

var (
	numberToken  = regexp.MustCompile(`\d+(?:[.,]\d+)*`)
	commaGrouped = regexp.MustCompile(`^\d{1,3}(,\d{2,3})*,\d{3}(\.\d+)?$`)
	commaDecimal = regexp.MustCompile(`^(\d+|\d{1,3}(\.\d{3})+),\d{1,2}$`)
)

// numbers yields each number in a folded text, as its digits without sign or padding, with its place.
// 1,299.50 and 1.299,5 are both 1299.5.
func numbers(text string) iter.Seq2[string, [2]int] {
	return func(yield func(string, [2]int) bool) {
		for _, at := range numberToken.FindAllStringIndex(text, -1) {
			token := text[at[0]:at[1]]
			if commaGrouped.MatchString(token) {
				token = strings.ReplaceAll(token, ",", "")
			} else if commaDecimal.MatchString(token) {
				token = strings.Replace(strings.ReplaceAll(token, ".", ""), ",", ".", 1)
			}
			for digits := range strings.SplitSeq(token, ",") {
				if !yield(bareDigits(digits), [2]int{at[0], at[1]}) {
					return
				}
			}
		}
	}
}

func bareDigits(literal string) string {
	number := value{typ: typeNumber, text: strings.TrimLeft(literal, "-0")}
	return number.identity()
}

// head returns the first n characters of s.
func head(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}

// tail returns the last n characters of s.
func tail(s string, n int) string {
	start := len(s)
	for ; n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	return s[start:]
}
