package llm

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

func TestDialects(t *testing.T) {
	type refuses = map[string]llmtest.Reply // by a path in the request
	const schema, format = "response_format.json_schema", "response_format"
	for name, c := range map[string]struct {
		first Mode
		refuses
		mode Mode
	}{
		"tool on request": {ModeTool, nil, ModeTool},
		"no forced tool":  {ModeTool, refuses{"tool_choice": llmtest.Error(400, "", "does not support this tool_choice")}, ModeTool},
		"no tools":        {ModeTool, refuses{"tools": llmtest.Error(400, "", "model does not support tools")}, ModeSchema},
		"no schema":       {"", refuses{schema: llmtest.Error(400, "", "This response_format type is unavailable now")}, ModeObject},
		"no format":       {"", refuses{format: {Status: 400, Body: `[{"error":{"message":"Unknown name \"response_format\""}}]`}}, ModePrompt},
		"reasoning model": {"", refuses{
			"max_tokens":  llmtest.Error(400, "unsupported_parameter", "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
			"temperature": llmtest.Error(400, "unsupported_value", "'temperature' does not support 0"),
			"logprobs":    llmtest.Error(403, "", "You are not allowed to request logprobs from this model"),
		}, ModeSchema},
		"400 with no reason":  {"", refuses{schema: llmtest.Error(400, "", "Invalid request")}, ModeObject},
		"unnamed temperature": {"", refuses{"temperature": llmtest.Error(400, "", "Invalid request")}, ModeSchema},
		"unnamed token limit": {"", refuses{"max_tokens": llmtest.Error(400, "", "Invalid request")}, ModeSchema},
		"refusal in a 200":    {"", refuses{schema: {Body: `{"error":{"message":"response_format is not supported"}}`}}, ModeObject},
		"no system role":      {"", refuses{`messages.#(role=="system")`: llmtest.Error(400, "", "System role not supported")}, ModeSchema},
		"500 for a schema":    {"", refuses{schema: {Status: 500, Body: "oops"}}, ModeObject},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x, server := newExtractor(t, func(r llmtest.Request) llmtest.Reply {
				for path, refusal := range c.refuses {
					if r.Body.Get(path).Exists() {
						return refusal
					}
				}
				return llmtest.Right(r)
			}, Config{Mode: c.first, Patience: Forever})
			wantAllOK(t, extractAll(t, x, 10))
			before := server.Calls()
			o := extract(t, x, lateOrder)
			if server.Calls() != before+1 || o.Attempts[0].Mode != string(c.mode) {
				t.Errorf("the next ticket took %d calls, in mode %s", server.Calls()-before, o.Attempts[0].Mode)
			}
		})
	}
}

func TestOneTicketsErrorDoesNotChangeTheDialect(t *testing.T) {
	x, _ := newExtractor(t, func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.Prompt, "schema") {
			return llmtest.Error(400, "", "can't process: "+r.Prompt)
		}
		return llmtest.Right(r)
	}, Config{})
	extract(t, x, lateOrder)
	if o := extract(t, x, "my response_format and json schema are broken"); o.Code != ticket.CodeExtractFailed {
		t.Errorf("got %s", o.Code)
	}
	if mode := extract(t, x, lateOrder).Attempts[0].Mode; mode != string(ModeSchema) {
		t.Errorf("the mode is now %s", mode)
	}
}

func TestRolesAlternateOnRequest(t *testing.T) {
	x, _ := newExtractor(t, func(r llmtest.Request) llmtest.Reply {
		if r.Hint == "" {
			return llmtest.With("confidence", "93")(r)
		} else if r.Body.Get("messages.2.role").Str == "user" {
			return llmtest.Error(400, "", "Conversation roles must alternate user/assistant")
		}
		return llmtest.Right(r)
	}, Config{})
	if o := extract(t, x, lateOrder); o.Code != ticket.CodeOK {
		t.Errorf("got %s: %v", o.Code, o.Errors)
	}
}

func TestEveryDialectEncodesValidJSON(t *testing.T) {
	p, err := profile.Load("saas")
	if err != nil {
		t.Fatal(err)
	}
	q := &question{prompt: "a \"b\" \xff\x00", hint: "<c>", budget: 7}
	fullest := firstHabits(&Config{Mode: ModeTool, Flex: true}, "api.openai.com", p)
	for _, h := range append(fullest.plainer(), fullest) {
		body := newDialect(h, "m", p).encode(q)
		request := gjson.ParseBytes(body)
		if !gjson.ValidBytes(body) || request.Get(h.tokenParam).Int() != 7 || request.Get("service_tier").Str != "flex" ||
			!strings.Contains(strings.ToLower(request.Get("messages.0.content").Raw), "json") {
			t.Errorf("%+v: %s", h, body)
		}
	}
}
