package llm

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/ticket"
)

// fakeOllama fits prompts as Ollama does, at a token a byte and with a free system message.
// Its first answer to a ticket with "twice" in it is due a re-ask.
type fakeOllama struct {
	context        int
	halves, hidden bool
	otherProvider  bool
}

func (o fakeOllama) start(t *testing.T) string {
	mux := http.NewServeMux()
	if !o.hidden {
		mux.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"models":[{"name":"other:7b","context_length":64},{"name":"Main:latest","context_length":%d}]}`, o.context)
		})
	}
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		messages := gjson.GetBytes(body, `messages.#(role=="user")#.content`).Array()
		prompt := messages[len(messages)-1].Str
		if len(messages) == 2 && len(messages[0].Str+prompt) <= o.context {
			prompt = messages[0].Str + prompt
		}
		count, fingerprint := min(len(prompt), o.context), "fp_ollama"
		if o.halves && len(prompt) > o.context {
			count = o.context/2 + 2
		}
		if o.otherProvider {
			fingerprint = "fp_44709d6fcb"
		}
		answer := llmtest.Answer("")
		if strings.Contains(prompt, "twice") && !strings.Contains(prompt, "retry_hint") {
			answer = llmtest.Answer("", "confidence", "93")
		}
		fmt.Fprintf(w, `{"system_fingerprint":%q,"choices":[{"message":{"content":%q},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":%d,"completion_tokens":50}}`, fingerprint, answer, count)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestOllamaNeverCutsATicketSilently(t *testing.T) {
	filler := func(n int) string { return strings.Repeat("x", n) }
	for name, test := range map[string]struct {
		server  fakeOllama
		text    string
		want    ticket.Code
		answers int
	}{
		"fits":                     {fakeOllama{context: 1000}, filler(900), ticket.CodeOK, 1},
		"re-ask fits":              {fakeOllama{context: 1000}, "twice" + filler(300), ticket.CodeOK, 2},
		"cut":                      {fakeOllama{context: 1000}, filler(1500), ticket.CodeTruncated, 1},
		"cut to half":              {fakeOllama{context: 1000, halves: true}, filler(1500), ticket.CodeTruncated, 1},
		"happens to be half":       {fakeOllama{context: 1000, halves: true}, filler(502 - len("<ticket></ticket>")), ticket.CodeOK, 1},
		"cut, and out of range":    {fakeOllama{context: 1000}, "twice" + filler(1500), ticket.CodeTruncated, 1},
		"the reply overflows":      {fakeOllama{context: 1000}, filler(960), ticket.CodeTruncated, 1},
		"re-ask would drop it":     {fakeOllama{context: 1000}, "twice" + filler(850), ticket.CodeTruncated, 2},
		"size hidden, fits":        {fakeOllama{context: 4096, hidden: true}, filler(3000), ticket.CodeOK, 1},
		"size hidden, cut":         {fakeOllama{context: 4096, hidden: true}, filler(5000), ticket.CodeTruncated, 1},
		"size hidden, cut to half": {fakeOllama{context: 4096, hidden: true, halves: true}, filler(5000), ticket.CodeTruncated, 1},
		"another provider":         {fakeOllama{context: 4096, otherProvider: true}, filler(5000), ticket.CodeOK, 1},
	} {
		t.Run(name, func(t *testing.T) {
			x, _ := newExtractor(t, nil, Config{Endpoint: Endpoint{BaseURL: test.server.start(t)}})
			if o := extract(t, x, test.text); o.Code != test.want || o.Answers() != test.answers {
				t.Errorf("got %s after %d answers, want %s after %d: %v", o.Code, o.Answers(), test.want, test.answers, o.Errors)
			}
		})
	}
}

func TestOllamaAsTheStrongModelNeverAnswersWithoutTheTicket(t *testing.T) {
	strong := Endpoint{BaseURL: fakeOllama{context: 1000}.start(t), Model: "main"}
	x, _ := newExtractor(t, llmtest.With("confidence", "93"), Config{Strong: strong})
	if o := extract(t, x, strings.Repeat("x", 900)); o.Code != ticket.CodeTruncated {
		t.Errorf("got %s: %v", o.Code, o.Errors)
	}
}
