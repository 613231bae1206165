package llm

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
)

// ollama deals with Ollama's ways of fitting a prompt into its context, none of which it reports.
// It drops whole messages, oldest first, and then cuts the start off what is left.
type ollama struct {
	// seen is set once a completion has come from Ollama.
	seen atomic.Bool

	mu      sync.Mutex
	context int
	asked   time.Time
}

// fit puts a re-ask's feedback in the ticket's own message. A dropped message leaves no sign,
// but the last one is only ever cut, which shows in the token count.
func (o *ollama) fit(q *question) *question {
	if q.hint == "" || !o.seen.Load() {
		return q
	}
	joined := *q
	joined.prompt, joined.hint = q.prompt+"\n\n"+q.hint, ""
	return &joined
}

// cut reports whether a call lost part of its prompt, before the reply or during it.
// Ollama counts the prompt after cutting it, cached tokens included. It leaves the whole
// context or, in later versions, half of it and 2 or 3 tokens.
func (o *ollama) cut(ctx context.Context, v *provider, d *dialect, q *question, usage ticket.Usage) bool {
	if size := o.contextSize(ctx, v); size > 0 {
		spare := usage.Prompt - size/2
		return usage.Prompt >= size || usage.Total() > size || (spare == 2 || spare == 3) && atCeiling(ctx, v, d, *q, usage.Prompt)
	}
	// A proxy hides the size, but it is likely to be a round one.
	round := usage.Prompt >= 500 && (usage.Prompt%256 <= 3 || usage.Prompt%500 <= 3)
	return round && atCeiling(ctx, v, d, *q, usage.Prompt)
}

// atCeiling tells a prompt that was cut from one that happens to have such a length:
// only the second grows when text is added. It asks for one token, and trusts no call that fails.
func atCeiling(ctx context.Context, v *provider, d *dialect, longer question, tokens int) bool {
	longer.prompt, longer.budget = longer.prompt+"\n1 2 3", 1
	r, err := v.post(ctx, d.encode(&longer))
	return err != nil || gjson.Get(r.body, "usage.prompt_tokens").Int() <= int64(tokens)
}

// contextSize returns the loaded model's context in tokens, or 0 if the server has never said.
func (o *ollama) contextSize(ctx context.Context, v *provider) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.asked) < time.Second { // a restart with another size takes longer
		return o.context
	}
	name := func(s string) string { return strings.TrimSuffix(strings.ToLower(s), ":latest") }
	for _, model := range loadedModels(ctx, v) {
		if name(model.Get("name").Str) == name(v.Model) {
			o.context = int(model.Get("context_length").Int())
		}
	}
	o.asked = time.Now()
	return o.context
}

// loadedModels is empty if the server doesn't answer with its list.
func loadedModels(ctx context.Context, v *provider) []gjson.Result {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, v.client.base.JoinPath("../api/ps").String(), nil)
	if err != nil {
		return nil
	}
	if v.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+v.APIKey)
	}
	resp, err := v.client.transport.RoundTrip(req)
	if err != nil {
		return nil
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20)) // a cut-off list has no match
	return gjson.GetBytes(body, "models").Array()
}
