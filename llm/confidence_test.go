package llm

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/ticket"
)

// written turns `a|b@0.5|c` into a provider's list of tokens. Each is certain unless it says otherwise.
func written(marked string) (text, logprobs string) {
	var list []string
	for part := range strings.SplitSeq(marked, "|") {
		token, share, _ := strings.Cut(part, "@")
		p, err := strconv.ParseFloat(share, 64)
		if err != nil {
			p = 1
		}
		bytes := strings.ReplaceAll(fmt.Sprintf("%d", []byte(token)), " ", ",")
		text, list = text+token, append(list, fmt.Sprintf(`{"token":"?","bytes":%s,"logprob":%v}`, bytes, math.Log(p)))
	}
	return text, "[" + strings.Join(list, ",") + "]"
}

func TestTokenConfidence(t *testing.T) {
	const none = -1
	for name, test := range map[string]struct {
		reply string
		n     int
		want  float64
	}{
		"only the values count": {`{@0.1|"a":"@0.2|x@0.9|y@0.5|",@0.3|"b":"|z@0.8|"}`, 0, 0.45},
		"parts of a character":  {"{\"a\":\"|\xe9@0.5|\xab\x98@0.5|\",\"b\":|null@0.9|}", 0, 0.25},
		"a token spans a quote": {`{"a":|"x@0.7|","b":"z"}`, 0, 0.7},
		"after reasoning":       {`<think>{"a":"|q@0.1|","b":"q"}</think> {"a":"|x@0.6|","b":"z"}`, 0, 0.6},
		"a quoted tag":          {`{"a":"|x@0.6|","b":"z","c":"</think>"}`, 0, 0.6},
		"in a fence":            {"```json\n{\"a\":\"|x@0.6|\",\"b\":\"z\"}```", 0, 0.6},
		"in a pack":             {` {"tickets":[{"n":2,"a":"|x@0.3|","b":"z"},{"n":1,"a":"x","b":"|z@0.8|"}]}`, 1, 0.8},
		"not in the pack":       {`{"tickets":[{"n":2,"a":"x","b":"z"}]}`, 1, none},
		"a field is missing":    {`{"a":"x"}`, 0, none},
		"no JSON":               {`sorry`, 0, none},
	} {
		_, logprobs := written(test.reply)
		got := float64(none)
		if p := readTokens(logprobs).confidence([]string{"a", "b"}, test.n); p != nil {
			got = *p
		}
		if math.Abs(got-test.want) > 1e-9 {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestEitherFigureSendsATicketToAPerson(t *testing.T) {
	for _, test := range []struct {
		self, tokens string
		want         ticket.Status
		routed       float64
	}{
		{"0.4", "0.9999", ticket.NeedsReview, 0.4},
		{"0.4", "0.7", ticket.NeedsReview, 0.4},
		{"0.99", "0.3", ticket.NeedsReview, 0.3},
		{"0.7", "0.9999", ticket.OK, 0.7},
		{"0.99", "0.9", ticket.OK, 0.9},
	} {
		text, logprobs := written(llmtest.Answer(lateOrder, "confidence", test.self, "category", `"|退换货@`+test.tokens+`|"`))
		body := fmt.Sprintf(`{"choices":[{"message":{"content":%s},"logprobs":{"content":%s}}]}`, gjson.AppendJSONString(nil, text), logprobs)
		x, _ := newExtractor(t, reply(llmtest.Reply{Body: body}), Config{})
		o := extract(t, x, lateOrder)
		if a := o.Attempts[0]; a.SelfConfidence == nil || a.TokenConfidence == nil {
			t.Fatalf("the trace lacks a figure: %+v", a)
		}
		if o.Status() != test.want || math.Abs(*o.Confidence-test.routed) > 1e-9 {
			t.Errorf("self %s, tokens %s: %s by %v", test.self, test.tokens, o.Code, *o.Confidence)
		}
	}
}
