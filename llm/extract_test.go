package llm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

const lateOrder = "订单号202610110087还没发货"

func newExtractor(t testing.TB, script llmtest.Script, cfg Config) (*Extractor, *llmtest.Server) {
	t.Helper()
	p, err := profile.Load("ecommerce")
	if err != nil {
		t.Fatal(err)
	}
	server := llmtest.New(t, script)
	cfg.BaseURL, cfg.Model = cmp.Or(cfg.BaseURL, server.URL), "main"
	x, err := New(cfg, p)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(x.Close)
	return x, server
}

func extract(t testing.TB, x *Extractor, text string) ticket.Outcome {
	t.Helper()
	o, err := x.Extract(t.Context(), &ticket.Ticket{ID: "t", Text: text})
	if err != nil {
		t.Errorf("Extract: %v", err)
	}
	return o
}

// extractAll runs n tickets at once. Ticket i has the order number order(i).
func extractAll(t testing.TB, x *Extractor, n int) []ticket.Outcome {
	outcomes := make([]ticket.Outcome, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { outcomes[i] = extract(t, x, "订单"+order(i)+"要退货") })
	}
	wg.Wait()
	return outcomes
}

func order(i int) string { return fmt.Sprint(202610000000 + i) }

func wantAllOK(t testing.TB, outcomes []ticket.Outcome) {
	t.Helper()
	for i, o := range outcomes {
		if got := gjson.GetBytes(o.Data, "order_id").Str; o.Code != ticket.CodeOK || got != order(i) {
			t.Fatalf("ticket %d: %s with order %q, errors %v", i, o.Code, got, o.Errors)
		}
	}
}

func reply(r llmtest.Reply) llmtest.Script { return llmtest.Always(r) }

func TestOrderNumberBetweenChineseCharactersIsOK(t *testing.T) {
	x, server := newExtractor(t, llmtest.Right, Config{})
	o := extract(t, x, lateOrder)
	if got := gjson.GetBytes(o.Data, "order_id").Str; o.Code != ticket.CodeOK || got != "202610110087" {
		t.Fatalf("got %s with order %q", o.Code, got)
	}
	body := server.Requests()[0].Body
	if !body.Get("response_format.json_schema.strict").Bool() || body.Get("temperature").Raw != "0" || body.Get("max_tokens").Int() == 0 {
		t.Errorf("the request is not strict, at temperature 0 and bounded: %s", body.Raw)
	}
	if want := (ticket.Usage{Prompt: 300, Completion: 50}); o.Usage() != want || o.Model != "main" {
		t.Errorf("usage %+v of model %q", o.Usage(), o.Model)
	}
}

func TestEmptyTextCostsNoCall(t *testing.T) {
	x, server := newExtractor(t, llmtest.Right, Config{})
	for _, text := range []string{"", " \n\u3000", "\u200b\ufeff"} {
		if o := extract(t, x, text); o.Code != ticket.CodeEmptyInput {
			t.Errorf("%q: got %s", text, o.Code)
		}
	}
	if server.Calls() != 0 {
		t.Errorf("%d calls", server.Calls())
	}
}

func TestReaskNamesEachErrorOutsideTheTicket(t *testing.T) {
	x, server := newExtractor(t, llmtest.InTurn(llmtest.With("confidence", "1.4", "order_id", `"订单20261011"`), llmtest.Right), Config{})
	o := extract(t, x, lateOrder)
	requests := server.Requests()
	if o.Code != ticket.CodeOK || len(requests) != 2 {
		t.Fatalf("got %s after %d calls", o.Code, len(requests))
	}
	second := requests[1]
	if second.Prompt != requests[0].Prompt || !strings.HasPrefix(second.Hint, "<retry_hint>") || strings.Contains(second.Hint, "<ticket") {
		t.Errorf("the hint is not a message of its own: %q, %q", second.Prompt, second.Hint)
	}
	errors := strings.Replace(second.Hint, o.Attempts[0].Reply, "", 1)
	for _, field := range []string{"confidence", "order_id"} {
		if !strings.Contains(errors, field) || !slices.ContainsFunc(o.Attempts[0].Errors, func(f ticket.Finding) bool { return f.Field == field }) {
			t.Errorf("%s is not named in the hint %q and the trace %v", field, errors, o.Attempts[0].Errors)
		}
	}
}

func TestReplies(t *testing.T) {
	completion := func(choice string) llmtest.Script { return reply(llmtest.Reply{Body: `{"choices":[` + choice + `]}`}) }
	good := string(gjson.AppendJSONString(nil, llmtest.Answer(lateOrder)))
	for name, c := range map[string]struct {
		first, then llmtest.Script
		code        ticket.Code
		calls       int
	}{
		"refusal":               {reply(llmtest.Reply{Refusal: "No."}), nil, ticket.CodeRefused, 1},
		"filter finish":         {reply(llmtest.Reply{Finish: "SAFETY"}), nil, ticket.CodeContentFilter, 1},
		"filter error":          {reply(llmtest.Error(400, "data_inspection_failed", "inappropriate")), nil, ticket.CodeContentFilter, 1},
		"too long":              {reply(llmtest.Error(400, "", "This model's maximum context length is 8 tokens")), nil, ticket.CodeExtractFailed, 1},
		"never JSON":            {reply(llmtest.Reply{Content: "抱歉"}), nil, ticket.CodeExtractFailed, 3},
		"always empty":          {reply(llmtest.Reply{}), nil, ticket.CodeExtractFailed, 3},
		"its own 400":           {reply(llmtest.Error(400, "", "no")), nil, ticket.CodeExtractFailed, 2},
		"400 once":              {reply(llmtest.Error(400, "", "no")), llmtest.Right, ticket.CodeOK, 2},
		"JSON error as 400":     {reply(llmtest.Error(400, "json_validate_failed", "")), nil, ticket.CodeExtractFailed, 3},
		"429 that names tokens": {reply(llmtest.Error(429, "", "input token count limit for this API key")), llmtest.Right, ticket.CodeOK, 2},
		"500 that names length": {reply(llmtest.Error(500, "", "maximum context length")), llmtest.Right, ticket.CodeOK, 2},
		"lines before the body": {reply(llmtest.Reply{Body: "\ufeff: keep-alive\n" + `{"error":{"code":0},"choices":[{"message":{"content":` + good + `}}]}`}), nil, ticket.CodeOK, 1},
		"reset":                 {reply(llmtest.Reply{Reset: true}), llmtest.Right, ticket.CodeOK, 2},
		"null body":             {reply(llmtest.Reply{Body: "null"}), llmtest.Right, ticket.CodeOK, 2},
		"error in a 200":        {reply(llmtest.Error(200, "502", "upstream")), llmtest.Right, ticket.CodeOK, 2},
		"aborted":               {completion(`{"message":{"content":` + good + `},"finish_reason":"aborted"}`), llmtest.Right, ticket.CodeOK, 2},
		"cut-off body":          {reply(llmtest.Reply{Body: `{"choices":[{"message":{"content":` + good + `}`}), llmtest.Right, ticket.CodeOK, 2},
		"parts":                 {completion(`{"message":{"content":[{"type":"thinking","text":"{}"},{"type":"text","text":` + good + `}]}}`), nil, ticket.CodeOK, 1},
		"refusal of a re-ask keeps the values": {
			llmtest.With("confidence", "93"), reply(llmtest.Reply{Refusal: "No."}), ticket.CodeBusinessCheck, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.then == nil {
				c.then = c.first
			}
			x, server := newExtractor(t, llmtest.InTurn(c.first, c.then), Config{})
			o := extract(t, x, lateOrder)
			if o.Code != c.code || server.Calls() != c.calls || len(o.Attempts) != c.calls {
				t.Errorf("got %s after %d calls and %d attempts, want %s after %d", o.Code, server.Calls(), len(o.Attempts), c.code, c.calls)
			}
			if (o.Status() == ticket.Failed) != (o.Data == nil) || (o.Code != ticket.CodeOK && len(o.Errors) == 0) {
				t.Errorf("%s has data %s and errors %v", o.Code, o.Data, o.Errors)
			}
		})
	}
}

func TestCutOffReplyDoublesTheBudgetWithNoFeedback(t *testing.T) {
	x, server := newExtractor(t, llmtest.InTurn(reply(llmtest.Reply{Content: llmtest.Answer(lateOrder), Finish: "length"}), llmtest.Right), Config{})
	extract(t, x, lateOrder)
	requests := server.Requests()
	if len(requests) != 2 || requests[1].Hint != "" || requests[1].Body.Get("max_tokens").Int() != 2*requests[0].Body.Get("max_tokens").Int() {
		t.Errorf("requests: %v", requests)
	}
}

func TestThinkingBudgetIsLearntAndForgotten(t *testing.T) {
	x, server := newExtractor(t, func(r llmtest.Request) llmtest.Reply {
		if r.Body.Get("max_tokens").Int() < 3000 {
			return llmtest.Reply{Finish: "length"}
		}
		answer := gjson.AppendJSONString(nil, llmtest.Answer(r.Prompt))
		return llmtest.Reply{Body: `{"choices":[{"message":{"content":` + string(answer) + `}}],"usage":{"completion_tokens":2900}}`}
	}, Config{})
	for range 10 {
		wantAllOK(t, extractAll(t, x, 1))
	}
	if server.Calls() != 12 {
		t.Errorf("10 tickets took %d calls", server.Calls())
	}
	server.Set(llmtest.Right) // a model that doesn't think
	wantAllOK(t, extractAll(t, x, 60))
	if first := x.main.budget.first(); first != x.profile.MaxTokens {
		t.Errorf("the limit stays at %d", first)
	}
}

func TestStrongModelTakesTheLastAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		main, strong llmtest.Script
		code         ticket.Code
		models       string
	}{
		"not needed":     {llmtest.Right, nil, ticket.CodeOK, "main"},
		"bad answers":    {reply(llmtest.Reply{Content: "?"}), llmtest.Right, ticket.CodeOK, "main main strong"},
		"low confidence": {llmtest.With("confidence", "0.2"), llmtest.Right, ticket.CodeOK, "main strong"},
		"refusal":        {reply(llmtest.Reply{Refusal: "No."}), nil, ticket.CodeRefused, "main"},
		"strong is down": {reply(llmtest.Reply{Content: "?"}), reply(llmtest.Error(401, "", "")), ticket.CodeExtractFailed, "main main main"},
	} {
		t.Run(name, func(t *testing.T) {
			x, _ := newExtractor(t, func(r llmtest.Request) llmtest.Reply {
				if r.Body.Get("model").Str == "strong" {
					return c.strong(r)
				}
				return c.main(r)
			}, Config{Strong: Endpoint{Model: "strong"}})
			o := extract(t, x, lateOrder)
			var models []string
			for _, a := range o.Attempts {
				if a.Answered {
					models = append(models, a.Model)
				}
			}
			if got := strings.Join(models, " "); o.Code != c.code || got != c.models {
				t.Errorf("got %s from %q", o.Code, got)
			}
			if again := x.Rejudge(&ticket.Ticket{ID: "t", Text: lateOrder}, o.Attempts); o.Data != nil && (again.Code != o.Code || again.Model != o.Model) {
				t.Errorf("judged again, it is %s from %s", again.Code, again.Model)
			}
		})
	}
}

func TestKeysGoOnlyToTheirOwnHost(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		t.Setenv(name, "from-the-environment")
	}
	strong := llmtest.New(t, llmtest.Right)
	x, main := newExtractor(t, llmtest.With("confidence", "0.2"),
		Config{Endpoint: Endpoint{APIKey: "main-key"}, Strong: Endpoint{BaseURL: strong.URL, Model: "strong"}})
	extract(t, x, lateOrder)
	if header := main.Requests()[0].Header; header.Get("Authorization") != "Bearer main-key" || strings.Contains(fmt.Sprint(header), "environment") {
		t.Errorf("the main provider got %v", header)
	}
	if header := fmt.Sprint(strong.Requests()[0].Header); strings.Contains(header, "main-key") || strings.Contains(header, "environment") {
		t.Errorf("the strong provider got %v", header)
	}
}

func TestPacks(t *testing.T) {
	t.Run("share calls and tokens", func(t *testing.T) {
		x, server := newExtractor(t, llmtest.Right, Config{Pack: 8})
		outcomes := extractAll(t, x, 64)
		wantAllOK(t, outcomes)
		var usage ticket.Usage
		for i, o := range outcomes {
			usage.Add(o.Usage())
			if reply := o.Attempts[0].Reply; strings.Count(reply, "2026100") != 1 {
				t.Errorf("ticket %d's trace holds others' values: %s", i, reply)
			}
		}
		if server.Calls() > 32 || usage.Total() != 350*server.Calls() {
			t.Errorf("%d calls, with %d tokens shared out", server.Calls(), usage.Total())
		}
	})
	t.Run("a lone ticket is an ordinary call", func(t *testing.T) {
		x, server := newExtractor(t, llmtest.Right, Config{Pack: 8, MaxInFlight: 1})
		for range 2 {
			wantAllOK(t, extractAll(t, x, 1))
		}
		if prompt := server.Requests()[0].Prompt; strings.Contains(prompt, "n=") {
			t.Errorf("sent as %q", prompt)
		}
	})
	for name, packed := range map[string]llmtest.Script{
		"missing elements":    reply(llmtest.Reply{Content: `{"tickets":[]}`}),
		"a neighbour's value": llmtest.With("order_id", `"`+order(0)+`"`),
		"a filtered pack":     reply(llmtest.Error(400, "content_filter", "")),
		"a refused pack":      reply(llmtest.Reply{Refusal: "No."}),
	} {
		t.Run("redo "+name, func(t *testing.T) {
			x, _ := newExtractor(t, func(r llmtest.Request) llmtest.Reply {
				if strings.Contains(r.Prompt, "n=") {
					return packed(r)
				}
				return llmtest.Right(r)
			}, Config{Pack: 4})
			wantAllOK(t, extractAll(t, x, 8))
		})
	}
}
