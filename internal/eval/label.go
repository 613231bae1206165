package eval

import (
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"ticketsift/internal/profile"
)

// value is a label or an answer as JSON of its field's kind.
type value string

const null value = "null"

func (v value) absent() bool { return v == null || v == "[]" }

// String leaves a text's quotes out.
func (v value) String() string {
	if r := gjson.Parse(string(v)); r.Type == gjson.String {
		return r.Str
	}
	return string(v)
}

func quoted(s string) value { return value(gjson.AppendJSONString(nil, s)) }

func fold(s string) string {
	return strings.Join(strings.Fields(cases.Fold().String(norm.NFKC.String(s))), " ")
}

var (
	absentWords = []string{"", "null", "none", "n/a", "无"}
	truths      = map[string]value{
		"true": "true", "yes": "true", "y": "true", "1": "true", "1.0": "true", "是": "true",
		"false": "false", "no": "false", "n": "false", "0": "false", "0.0": "false", "否": "false",
	}
	decimal       = regexp.MustCompile(`^[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})(e[-+]?\d{1,2})?$`)
	yearFirstDate = regexp.MustCompile(`^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?([ t]0?0:00(:00)?z?)?$`)
)

// readValue reads JSON, or a cell's text, as a value of the field's kind.
func readValue(f *profile.Field, r gjson.Result) (value, error) {
	text := r.Raw
	if r.Type == gjson.String {
		text = strings.TrimSpace(r.Str)
	}
	folded := fold(text)
	if choice, ok := choose(f.Enum, text, folded); ok && r.Type != gjson.Null {
		return quoted(choice), nil
	}
	if slices.Contains(absentWords, folded) {
		if f.Kind == profile.KindTextList {
			return "[]", nil
		}
		return null, nil
	}
	switch f.Kind {
	case profile.KindBoolean:
		if truth, ok := truths[folded]; ok {
			return truth, nil
		}
		return "", errors.New("must be true or false")
	case profile.KindInteger, profile.KindNumber:
		if !decimal.MatchString(folded) {
			return "", errors.New("must be a number, with a point for decimals and no other separator")
		}
		exact, _ := new(big.Rat).SetString(folded)
		digits, _ := exact.FloatPrec()
		return value(exact.FloatString(digits)), nil
	case profile.KindDate:
		day, err := time.Parse("2006-1-2", yearFirstDate.ReplaceAllString(folded, "$1-$2-$3"))
		if err != nil {
			return "", errors.New("must be a date with the year first, such as 2026-03-14")
		}
		return quoted(day.Format(time.DateOnly)), nil
	case profile.KindTimestamp:
		at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(folded, " ", "T", 1)))
		if err != nil {
			return "", errors.New("must be a time with its zone, such as 2026-03-14T09:30:00+08:00")
		}
		return quoted(at.UTC().Format(time.RFC3339Nano)), nil
	case profile.KindTextList:
		return readList(text)
	case profile.KindJSON:
		canonical := jsontext.Value(text)
		if canonical.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
			return quoted(text), nil //nolint:nilerr // a union may hold plain text; the profile has the last word
		}
		return value(canonical), nil
	default:
		if f.Enum != nil {
			return "", errors.New("must be one of " + strings.Join(f.Enum, ", "))
		} else if r.Type == gjson.JSON {
			return "", errors.New("must be one text")
		}
		return quoted(text), nil
	}
}

func choose(enum []string, text, folded string) (string, bool) {
	i := slices.Index(enum, text)
	if i < 0 {
		i = slices.IndexFunc(enum, func(choice string) bool { return fold(choice) == folded })
	}
	if i < 0 {
		return "", false
	}
	return enum[i], true
}

// readList sorts the items, since their order doesn't count.
func readList(text string) (value, error) {
	var items []string
	if !strings.HasPrefix(text, "[") {
		items = strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;|\n，；、", r) })
	} else if !gjson.Valid(text) {
		return "", errors.New(`must be a list, written as ["a", "b"] or as a, b`)
	} else {
		for _, item := range gjson.Parse(text).Array() {
			items = append(items, item.String())
		}
	}
	var list []string
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, string(quoted(item)))
		}
	}
	slices.SortFunc(list, func(a, b string) int { return strings.Compare(fold(a), fold(b)) })
	return value("[" + strings.Join(list, ",") + "]"), nil
}

// readLabel also refuses a value that no ok row could hold.
func readLabel(p *profile.Profile, f *profile.Field, raw json.RawMessage) (value, error) {
	v, err := readValue(f, gjson.ParseBytes(raw))
	if err != nil || v.absent() || f.Enum != nil {
		return v, err
	}
	_, findings := p.CheckDecision(json.RawMessage("{" + quoted(f.Name) + ":" + v + "}"))
	for _, finding := range findings {
		if finding.Field == f.Name {
			return "", errors.New(finding.Message)
		} else if part, ok := strings.CutPrefix(finding.Field, f.Name+"."); ok {
			return "", errors.New("has a part, " + part + ", that " + finding.Message)
		}
	}
	return v, nil
}

// same ignores case, width and spacing in text. An enum's values already have one spelling each.
func same(f *profile.Field, a, b value) bool {
	return a == b || f.Enum == nil && a != null && b != null && fold(a.String()) == fold(b.String())
}
