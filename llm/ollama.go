package llm

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
)

// ollama notices when Ollama has cut a prompt to fit its context, which it does without a word.
type ollama struct {
	mu      sync.Mutex
	context int
	asked   time.Time
}

func (o *ollama) cut(ctx context.Context, v *provider, _ *dialect, _ *question, usage ticket.Usage) bool {
	size := o.contextSize(ctx, v)
	return size > 0 && usage.Total() >= size
}

// contextSize returns the loaded model's context in tokens, or 0 if the server doesn't say.
func (o *ollama) contextSize(ctx context.Context, v *provider) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.asked) < time.Minute {
		return o.context
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, v.client.base.JoinPath("../api/ps").String(), nil)
	if err != nil {
		return o.context
	}
	if v.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+v.APIKey)
	}
	resp, err := v.client.transport.RoundTrip(req)
	if err != nil {
		return o.context
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20)) // a cut-off list has no match
	o.asked = time.Now()
	for _, model := range gjson.GetBytes(body, "models").Array() {
		if name := model.Get("name").Str; name == v.Model || name == v.Model+":latest" {
			o.context = int(model.Get("context_length").Int())
		}
	}
	return o.context
}
