// Package display prints tickets and reports for a person at a terminal.
package display

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"ticketsift/internal/ticket"
)

// Text makes a ticket's or a model's words safe for one line of a terminal, by escaping
// the characters that a terminal would obey and the bytes that are not characters.
func Text(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Excerpt is Text, cut to at most n characters.
func Excerpt(s string, n int) string {
	for i := range s {
		if n--; n < 0 {
			return Text(s[:i]) + "…"
		}
	}
	return Text(s)
}

// block prints a labelled text of any number of lines.
func block(w io.Writer, label, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintf(w, "  %-11s %s\n", label, Text(line))
		label = ""
	}
}

// Findings joins errors or repairs into one line.
func Findings(findings []ticket.Finding) string {
	parts := make([]string, len(findings))
	for i, f := range findings {
		parts[i] = Text(f.String())
	}
	return strings.Join(parts, "; ")
}

// JSON prints a value, indented.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Outcome prints an outcome as JSON.
func Outcome(w io.Writer, o *ticket.Outcome) error {
	return JSON(w, struct {
		Status ticket.Status    `json:"status"`
		Code   ticket.Code      `json:"code"`
		Errors []ticket.Finding `json:"errors"`
		Data   json.RawMessage  `json:"data"`
		Model  string           `json:"model,omitempty"`
		Tokens ticket.Usage     `json:"tokens"`
	}{o.Status(), o.Code, append([]ticket.Finding{}, o.Errors...), o.Data, o.Model, o.Usage()})
}

// Statuses says how many tickets have each status.
func Statuses(counts map[ticket.Status]int) string {
	return fmt.Sprintf("%d ok, %d needs_review, %d failed", counts[ticket.OK], counts[ticket.NeedsReview], counts[ticket.Failed])
}

func verdict(code ticket.Code) string {
	if code == ticket.CodeOK {
		return string(code)
	}
	return fmt.Sprintf("%s (%s)", code.Status(), code)
}

func orNull(raw string) string { return cmp.Or(raw, "null") }
