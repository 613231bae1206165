package web

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"

	"ticketsift/store"
)

var languages = []string{"en", "zh"}

// languageOf returns the language that the person chose, or else the first of ours that their browser asks for.
func languageOf(r *http.Request) string {
	if c, err := r.Cookie(langCookie); err == nil && slices.Contains(languages, c.Value) {
		return c.Value
	}
	asked := r.Header.Get("Accept-Language")
	tags, _, _ := language.ParseAcceptLanguage(asked[:min(len(asked), 500)])
	for _, tag := range tags {
		if base, _ := tag.Base(); slices.Contains(languages, base.String()) {
			return base.String()
		}
	}
	return languages[0]
}

// translator is a language. The English text is the key to any other.
type translator string

func (t translator) say(english string, args ...any) string {
	if t == "zh" {
		english = cmp.Or(chinese[english], english)
	}
	if len(args) == 0 {
		return english
	}
	return fmt.Sprintf(english, args...)
}

// sentence makes a sentence of an error's message.
func (t translator) sentence(message string) string {
	if said := t.say(message); said != message {
		return said
	}
	return capital(message) + "."
}

func capital(text string) string {
	_, first := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:first]) + text[first:]
}

func (t translator) duration(d time.Duration) string {
	switch {
	case d < time.Minute:
		return t.say("%d s", int(max(d, 0).Seconds()))
	case d < time.Hour:
		return t.say("%d min", int(d.Minutes()))
	case d < 48*time.Hour:
		return t.say("%d h", int(d.Hours()))
	}
	return t.say("%d d", int(d.Hours()/24))
}

var plainValues = map[string]string{"true": "Yes", "false": "No", store.FacetNull: "None", store.FacetSet: "Has a value"}

// value names a facet or a choice. A profile's own words stay as they are.
func (t translator) value(text string) string {
	if plain, ok := plainValues[text]; ok {
		return t.say(plain)
	}
	return text
}

// label gives an English reader a field's name in place of a Chinese title.
func (t translator) label(title, name string) string {
	if t == "en" && strings.ContainsFunc(title, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		return capital(strings.ReplaceAll(name, "_", " "))
	}
	return title
}

// findingDetail is the part of a finding's message that varies: a pattern, or a number.
var findingDetail = regexp.MustCompile(`\^.*|[0-9]+(\.[0-9]+)?`)

// finding translates the common findings, and drops the advice that is meant for the model.
func (t translator) finding(message string) string {
	message, _, _ = strings.Cut(message, "; copy it exactly")
	if key := findingDetail.ReplaceAllString(message, "%s"); key != message && chinese[key] != "" {
		return t.say(key, findingDetail.FindString(message))
	}
	return t.say(message)
}

// reason names a code, which may be a ticket.Code or a string, in a few words.
func (t translator) reason(code any) string {
	return t.say(cmp.Or(reasons[fmt.Sprint(code)].name, fmt.Sprint(code)))
}

// advice says why a ticket with a code needs a person.
func (t translator) advice(code any) string { return t.say(reasons[fmt.Sprint(code)].advice) }

var reasons = map[string]struct{ name, advice string }{
	"ok":                   {"OK", "The answer passed every check."},
	"spot_check":           {"Spot check", "The answer passed every check, and was picked at random for a second look."},
	"ungrounded":           {"Not in the text", "The model gave a value that the ticket doesn't contain, so it was left empty."},
	"business_check":       {"Broke a rule", "The answer breaks one of the profile's rules or limits. You may overrule a rule."},
	"fact_check":           {"Not in your records", "A value was looked up in your own tables, and was not found."},
	"truncated":            {"Too long", "The model saw only a part of this ticket. Check the rest for anything that it missed."},
	"reopened":             {"Reopened", "The text changed after a person had decided this ticket."},
	"low_confidence":       {"Low confidence", "The model was not sure enough of its answer."},
	"bad_message":          {"Unreadable message", "The message is not a ticket that can be read, so no model was asked."},
	"empty_input":          {"No text", "The ticket has no text, so no model was asked."},
	"refused":              {"Model refused", "The model declined to answer. Fill in the form yourself, or retry."},
	"content_filter":       {"Filtered", "The provider's content filter blocked the ticket. Fill in the form yourself."},
	"extract_failed":       {"No usable answer", "The model gave no answer that could be used. Fill in the form yourself, or retry."},
	"provider_unavailable": {"Provider down", "The model could not be reached. Unless you decide first, it is asked again when it returns."},
	"store_rejected":       {"Database refused", "The database would not take the model's values."},
	"poison":               {"Crashed a worker", "A worker died more than once while it held this ticket, so it was set aside."},
}
