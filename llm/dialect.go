package llm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
)

// habits are the choices in a request that some provider refuses.
type habits struct {
	mode Mode
	// tokenParam names the token limit. It is empty once both names have been refused.
	tokenParam string
	swapped    bool

	temperature, logprobs, forceTool, cacheBreakpoint, flex bool
	// alternate puts an assistant turn between the ticket and the feedback.
	alternate bool
	// noSystem sends the instructions as an earlier turn of the user's.
	noSystem bool
}

func firstHabits(cfg *Config, host string, p *profile.Profile) habits {
	own := func(key string) bool { return gjson.GetBytes(p.Request, key).Exists() }
	h := habits{
		mode: cfg.Mode, tokenParam: "max_tokens", forceTool: true, flex: cfg.Flex && !own("service_tier"),
		temperature: !own("temperature"), logprobs: len(scoredFields(p)) > 0 && !own("logprobs"),
		// By default OpenAI writes each whole prompt to its cache, at a surcharge, though only our fixed part recurs.
		cacheBreakpoint: host == "api.openai.com" && !own("prompt_cache_options"),
	}
	// Elsewhere the older name is safer: Ollama ignores the newer one without a word.
	if host == "api.openai.com" || strings.HasSuffix(host, ".azure.com") {
		h.tokenParam = "max_completion_tokens"
	}
	if own("max_tokens") || own("max_completion_tokens") {
		h.tokenParam = ""
	}
	return h
}

// amend returns the habits without the one that a provider's complaint names, and says what changed.
// It says nothing if the complaint, in lower case, names none of them.
func (h habits) amend(complaint string) (habits, string) {
	names := func(words ...string) bool { return containsAny(complaint, words...) }
	switch {
	case h.logprobs && names("logprob"):
		h.logprobs = false
		return h, "log-probabilities are not asked for"
	case h.cacheBreakpoint && names("prompt_cache"):
		h.cacheBreakpoint = false
		return h, "no cache breakpoint is set"
	case h.flex && names("service_tier", "service tier"):
		h.flex = false
		return h, "the flex tier is not asked for, so calls are billed at the usual price"
	case h.temperature && names("temperature"):
		h.temperature = false
		return h, "temperature is left out"
	case h.tokenParam != "" && names("max_tokens", "max_completion_tokens") && h.swapped:
		h.tokenParam = ""
		return h, "the token limit is left out"
	case h.tokenParam != "" && names("max_tokens", "max_completion_tokens"):
		h.tokenParam, h.swapped = otherTokenParam[h.tokenParam], true
		return h, "the token limit is sent as " + h.tokenParam
	case !h.noSystem && names("system") && names("role", "message", "prompt", "instruction") && names("support", "allow", "enabled"),
		!h.noSystem && names("developer instruction"):
		h.noSystem = true
		return h, "the instructions are sent as a user's message"
	case !h.alternate && names("alternate", "alternating", "successive user", "consecutive user"):
		h.alternate = true
		return h, "roles alternate"
	case h.mode == ModeTool && h.forceTool && names("tool_choice", "tool choice"):
		h.forceTool = false
		return h, "tool_choice is left out"
	case h.mode == ModeTool && names("tool", "function"),
		h.mode != ModePrompt && names("response_format", "response format", "responseformat", "schema", "json_object",
			"json mode", "structured output", "response_mime_type", "grammar"):
		h.mode = weakerMode[h.mode]
		return h, "the mode is " + string(h.mode)
	}
	return h, ""
}

var (
	otherTokenParam = map[string]string{"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
	weakerMode      = map[Mode]Mode{ModeTool: ModeSchema, ModeSchema: ModeObject, ModeObject: ModePrompt}
)

// plainer lists the habits to try on a provider that refuses requests without saying why:
// each change alone, the least first, and then more and more of them together.
func (h habits) plainer() (list []habits) {
	changes := []func(*habits){
		func(h *habits) { h.logprobs, h.cacheBreakpoint = false, false },
		func(h *habits) { h.temperature = false },
		func(h *habits) { h.tokenParam, h.swapped = otherTokenParam[h.tokenParam], true },
		func(h *habits) { h.mode = cmp.Or(weakerMode[h.mode], h.mode) },
		func(h *habits) { h.mode = ModePrompt },
	}
	add := func(plain habits) {
		if plain != h && !slices.Contains(list, plain) {
			list = append(list, plain)
		}
	}
	for _, change := range changes {
		alone := h
		change(&alone)
		add(alone)
	}
	together := h
	for _, change := range changes {
		change(&together)
		add(together)
		// Not every provider that needs the later changes takes the other token parameter.
		add(together.with(h.tokenParam))
	}
	return list
}

func (h habits) with(tokenParam string) habits {
	h.tokenParam = tokenParam
	return h
}

// dialect is a set of habits, with the part of its requests that never changes.
type dialect struct {
	habits
	// single and packed end where the ticket's message begins.
	single, packed []byte
	// proven is set once the provider has answered in this dialect.
	proven atomic.Bool
}

func newDialect(h habits, model string, p *profile.Profile) *dialect {
	return &dialect{habits: h, single: h.prefix(model, p, false), packed: h.prefix(model, p, true)}
}

func (h habits) prefix(model string, p *profile.Profile, packed bool) []byte {
	b := appendQuoted([]byte(`{"model":`), model)
	gjson.ParseBytes(p.Request).ForEach(func(key, value gjson.Result) bool {
		b = fmt.Appendf(b, ",%s:%s", key.Raw, value.Raw)
		return true
	})
	add := func(wanted bool, text string) {
		if wanted {
			b = append(b, text...)
		}
	}
	schema := string(p.WireSchema(packed))
	add(h.temperature, `,"temperature":0`)
	add(h.logprobs, `,"logprobs":true`)
	add(h.flex, `,"service_tier":"flex"`)
	add(h.cacheBreakpoint, `,"prompt_cache_options":{"mode":"explicit"}`)
	add(h.mode == ModeSchema, `,"response_format":{"type":"json_schema","json_schema":{"name":"answer","strict":true,"schema":`+schema+`}}`)
	add(h.mode == ModeObject, `,"response_format":{"type":"json_object"}`)
	add(h.mode == ModeTool, `,"tools":[{"type":"function","function":{"name":"answer","strict":true,"parameters":`+schema+`}}]`)
	add(h.mode == ModeTool && h.forceTool, `,"tool_choice":"required"`) // llama.cpp ignores a named choice
	add(!h.noSystem, `,"messages":[{"role":"system","content":`)
	add(h.noSystem, `,"messages":[{"role":"user","content":`)
	add(h.cacheBreakpoint, `[{"type":"text","prompt_cache_breakpoint":{"mode":"explicit"},"text":`)
	b = appendQuoted(b, p.System(h.mode == ModeObject || h.mode == ModePrompt, packed))
	add(h.cacheBreakpoint, `}]`)
	add(h.noSystem, assistantTurn)
	return append(b, `},{"role":"user","content":`...)
}

// assistantTurn parts two messages of the user's, for chat templates that insist on it.
const assistantTurn = `},{"role":"assistant","content":"OK"`

// question is the part of a request that changes.
type question struct {
	prompt, hint string
	packed       bool
	// budget is the token limit, and leastBudget the lowest that it may be cut to.
	budget, leastBudget int
	// paid is set once the ticket has had an answer, so that stopping now would waste it.
	paid bool
}

func (d *dialect) encode(q *question) []byte {
	prefix := d.single
	if q.packed {
		prefix = d.packed
	}
	b := make([]byte, 0, len(prefix)+len(q.prompt)+len(q.hint)+160)
	b = appendQuoted(append(b, prefix...), q.prompt)
	if q.hint != "" {
		if d.alternate {
			b = append(b, assistantTurn...)
		}
		b = appendQuoted(append(b, `},{"role":"user","content":`...), q.hint)
	}
	b = append(b, `}]`...)
	if d.tokenParam != "" {
		b = append(append(append(b, `,"`...), d.tokenParam...), `":`...)
		b = strconv.AppendInt(b, int64(q.budget), 10)
	}
	return append(b, '}')
}

func appendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // its only error is invalid UTF-8, which it has replaced
	return b
}

func containsAny(s string, words ...string) bool {
	for _, word := range words {
		if strings.Contains(s, word) {
			return true
		}
	}
	return false
}
