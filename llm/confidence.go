package llm

import (
	"math"
	"sort"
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

// confidence is the probability of the least likely of the fields' values, in the answer or, if n is
// above 0, in that element of a pack. A product would fall with the number of fields, and no threshold
// would suit two profiles. It is nil if the tokens don't show every field.
func (t tokens) confidence(fields []string, n int) *float64 {
	if len(fields) == 0 {
		return nil
	}
	start := max(strings.IndexByte(t.text, '{'), 0)
	// A tag inside the answer is one that it quotes from the ticket.
	if thought := strings.Index(t.text, "</think>"); thought > start && !strings.HasPrefix(strings.TrimSpace(t.text), "{") {
		start = thought + max(strings.IndexByte(t.text[thought:], '{'), 0)
	}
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
	least := 0.0
	for _, field := range fields {
		value := object.Get(gjson.Escape(field))
		if !value.Exists() {
			return nil
		}
		from, to := start+value.Index, start+value.Index+len(value.Raw)
		if value.Type == gjson.String {
			from, to = from+1, to-1
		}
		least = min(least, t.logprob(from, to))
	}
	return new(math.Exp(least))
}

// logprob sums the tokens that hold any of the text from one offset up to another.
func (t tokens) logprob(from, to int) (sum float64) {
	for i := sort.SearchInts(t.ends, from+1); i < len(t.ends); i++ {
		if sum += t.logprobs[i]; t.ends[i] >= to {
			break
		}
	}
	return sum
}
