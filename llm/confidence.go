package llm

import (
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
)

// scoredFields names the fields whose tokens give a confidence, or none if the profile wants no such figure.
func scoredFields(p *profile.Profile) (names []string) {
	if p.Confidence.Source == "self" {
		return nil
	}
	for _, f := range p.Fields {
		if len(f.Enum) > 0 {
			names = append(names, f.Name)
		}
	}
	return names
}

// tokens is a reply as the model wrote it, with where each token ends and how likely it was.
type tokens struct {
	text     string
	ends     []int
	logprobs []float64
}

func readTokens(logprobs string) (t tokens) {
	var text []byte
	gjson.Parse(logprobs).ForEach(func(_, token gjson.Result) bool {
		// A token can be a part of a character, which only its bytes can express.
		if raw := token.Get("bytes"); raw.IsArray() {
			raw.ForEach(func(_, b gjson.Result) bool {
				text = append(text, byte(b.Num))
				return true
			})
		} else {
			text = append(text, token.Get("token").Str...)
		}
		t.ends, t.logprobs = append(t.ends, len(text)), append(t.logprobs, token.Get("logprob").Num)
		return true
	})
	t.text = string(text)
	return t
}

// confidence is the probability of the fields' values, in the answer or, if n is above 0, in
// that element of a pack. It is nil if the tokens don't show them all.
func (t tokens) confidence(fields []string, n int) *float64 {
	start := strings.LastIndex(t.text, "</think>") + 1
	brace := strings.IndexByte(t.text[start:], '{')
	if brace < 0 || len(fields) == 0 {
		return nil
	}
	start += brace
	object := gjson.Parse(t.text[start:])
	if n > 0 {
		elements := object.Get("tickets")
		object = gjson.Result{}
		elements.ForEach(func(_, element gjson.Result) bool {
			if element.Get("n").Int() == int64(n) {
				object = element
			}
			return true
		})
	}
	sum := 0.0
	for _, field := range fields {
		value := object.Get(gjson.Escape(field))
		if !value.Exists() {
			return nil
		}
		from, to := start+value.Index, start+value.Index+len(value.Raw)
		if value.Type == gjson.String {
			from, to = from+1, to-1
		}
		begin := 0
		for i, end := range t.ends {
			if begin < to && end > from {
				sum += t.logprobs[i]
			}
			begin = end
		}
	}
	return new(min(math.Exp(sum), 1))
}
