package llm

import (
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
)

// completion is the little that is used of a chat completion. The rest is never decoded,
// so a provider's oddity elsewhere in the body costs nothing.
type completion struct {
	content, refusal, finish string
	usage                    ticket.Usage
	// reasoned is set if the model spent tokens on thinking.
	reasoned bool
	ollama   bool
	// logprobs is the choice's list of tokens, as JSON.
	logprobs string
}

// readCompletion reports false for a body that has no message, or that has an error.
func readCompletion(body string) (c completion, ok bool) {
	body = body[max(strings.IndexByte(body, '{'), 0):] // after any keep-alive lines
	if !gjson.Valid(body) {
		return c, false
	}
	failed := false
	gjson.Parse(body).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "choices":
			value.ForEach(func(_, choice gjson.Result) bool {
				ok = c.readChoice(choice)
				return false
			})
		case "usage":
			c.readUsage(value)
		case "system_fingerprint":
			c.ollama = value.Str == "fp_ollama"
		case "error":
			failed = isSet(value)
		}
		return true
	})
	return c, ok && !failed
}

func isSet(value gjson.Result) bool {
	return value.Str != "" || value.Get("message").Str != "" || value.Get("code").Str != "" || value.Get("code").Num != 0
}

func (c *completion) readChoice(choice gjson.Result) bool {
	var hasMessage, failed bool
	choice.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "message":
			if hasMessage = value.IsObject(); hasMessage {
				c.readMessage(value)
			}
		case "finish_reason":
			c.finish = strings.ToLower(value.Str)
		case "logprobs":
			c.logprobs = value.Get("content").Raw
		case "error":
			failed = isSet(value)
		}
		return true
	})
	return (hasMessage || c.filtered() || c.cutOff()) && !failed &&
		!containsAny(c.finish, "error", "abort", "insufficient", "cancel", "timeout", "fail", "overload")
}

func (c *completion) readMessage(message gjson.Result) {
	var arguments []string
	message.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "content":
			c.readContent(value)
		case "refusal":
			c.refusal += value.Str
		case "reasoning", "reasoning_content":
			c.reasoned = c.reasoned || value.Str != ""
		case "function_call":
			if argument := value.Get("arguments"); argument.Exists() {
				arguments = append(arguments, argument.String())
			}
		case "tool_calls":
			for _, argument := range value.Get("#.function.arguments").Array() {
				arguments = append(arguments, argument.String())
			}
		}
		return true
	})
	if len(arguments) > 0 { // all of them, so that different answers are seen to differ
		c.content = strings.Join(arguments, "\n")
	}
}

func (c *completion) readContent(content gjson.Result) {
	if !content.IsArray() {
		c.content = content.String()
		return
	}
	var text strings.Builder
	for _, part := range content.Array() {
		switch part.Get("type").Str {
		case "text", "output_text", "":
			text.WriteString(part.Str + part.Get("text").Str)
		case "refusal":
			c.refusal += part.Get("refusal").Str
		default:
			c.reasoned = true
		}
	}
	c.content = text.String()
}

func (c *completion) readUsage(usage gjson.Result) {
	count := func(value gjson.Result) int { return int(min(max(value.Num, 0), 1e8)) }
	usage.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "prompt_tokens":
			c.usage.Prompt = count(value)
		case "completion_tokens":
			c.usage.Completion = count(value)
		case "prompt_cache_hit_tokens":
			c.usage.Cached = max(c.usage.Cached, count(value))
		case "prompt_tokens_details":
			c.usage.Cached = max(c.usage.Cached, count(value.Get("cached_tokens")))
		case "completion_tokens_details":
			c.reasoned = c.reasoned || value.Get("reasoning_tokens").Num > 0
		}
		return true
	})
}

func (c *completion) cutOff() bool {
	return containsAny(c.finish, "length", "max_tokens", "output_tokens")
}

// blank reports whether the model said nothing, and gave no reason.
func (c *completion) blank() bool {
	return strings.TrimSpace(c.content) == "" && !c.cutOff() && !c.refused() && !c.filtered()
}

func (c *completion) refused() bool {
	return strings.TrimSpace(c.refusal) != "" || c.finish == "refusal"
}

func (c *completion) filtered() bool {
	return containsAny(c.finish, "filter", "safety", "recitation", "prohibited", "blocklist", "sensitive", "spii", "guardrail")
}
