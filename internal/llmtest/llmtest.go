// Package llmtest is a scripted OpenAI-compatible server, for tests and benchmarks. It is not a model.
package llmtest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Request is a chat completion request.
type Request struct {
	Body   gjson.Result
	Header http.Header
	// Prompt is the ticket's message, and Hint the last one after it, if any.
	Prompt, Hint string
	// N counts the requests with this prompt, from 1.
	N int
}

// Canary reports whether the request is the extractor's own test ticket.
func (r Request) Canary() bool { return strings.Contains(r.Prompt, "opening hours") }

// Reply is a scripted response.
type Reply struct {
	Content, Finish, Refusal string
	// Status and Body replace the whole completion.
	Status int
	Body   string
	Header map[string]string
	// Reset drops the connection.
	Reset bool
	// The reply waits for Delay, and then until Hold is closed.
	Delay time.Duration
	Hold  <-chan struct{}
}

// Error is a reply in OpenAI's form for errors.
func Error(status int, code, message string) Reply {
	return Reply{Status: status, Body: fmt.Sprintf(`{"error":{"code":%s,"message":%s}}`, quote(code), quote(message))}
}

// Script decides a request's reply. It is called concurrently.
type Script func(Request) Reply

// Server counts the requests that its script answers.
type Server struct {
	// URL is the API's root.
	URL string

	mu       sync.Mutex
	script   Script
	seen     map[string]int
	requests []Request
	calls    int
	forget   bool
}

// New starts a server that lasts until the test ends.
func New(t testing.TB, script Script) *Server {
	s := &Server{script: script, seen: map[string]int{}}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Forget stops the server from keeping requests, for load that would fill its memory. N is then 0.
func (s *Server) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget = true
}

// Set changes the script.
func (s *Server) Set(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Calls counts the requests so far, without canaries.
func (s *Server) Calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// Requests returns the requests so far, without canaries.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[:len(s.requests):len(s.requests)]
}

func (s *Server) note(r *Request) Script {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.forget {
		s.seen[r.Prompt]++
		r.N = s.seen[r.Prompt]
	}
	if !r.Canary() {
		if s.calls++; !s.forget {
			s.requests = append(s.requests, *r)
		}
	}
	return s.script
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil || req.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, req)
		return
	}
	r := Request{Body: gjson.ParseBytes(body), Header: req.Header}
	for _, m := range r.Body.Get("messages").Array() {
		if content := m.Get("content").Str; r.Prompt == "" && strings.HasPrefix(content, "<ticket") {
			r.Prompt = content
		} else if r.Prompt != "" {
			r.Hint = content
		}
	}
	reply := s.note(&r)(r)
	if reply.Delay > 0 {
		select {
		case <-time.After(reply.Delay):
		case <-req.Context().Done():
		}
	}
	if reply.Hold != nil {
		select {
		case <-reply.Hold:
		case <-req.Context().Done():
		}
	}
	if reply.Reset {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	if reply.Status != 0 || reply.Body != "" {
		_, _ = io.WriteString(w, reply.Body)
		return
	}
	message := `"content":` + quote(reply.Content)
	if reply.Refusal != "" {
		message = `"content":null,"refusal":` + quote(reply.Refusal)
	} else if r.Body.Get("tools").Exists() {
		message = `"content":null,"tool_calls":[{"type":"function","function":{"name":"answer","arguments":` + quote(reply.Content) + `}}]`
	}
	fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant",%s},"finish_reason":%q}],"usage":{"prompt_tokens":300,"completion_tokens":50}}`,
		message, cmp.Or(reply.Finish, "stop"))
}

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }

var (
	orderNumber  = regexp.MustCompile(`\d{8,20}`)
	packedTicket = regexp.MustCompile(`(?s)<ticket n="(\d+)"[^>]*>(.*?)</ticket>`)
)

// Answer is a valid answer for the ecommerce profile, with the first order number in the text.
// Pairs of a field and its raw JSON replace values.
func Answer(text string, replace ...string) string {
	fields := []string{
		"category", `"退换货"`, "urgency", `"中"`, "order_id", "null",
		"need_human", "false", "confidence", "0.93", "summary", `"用户要求处理订单"`,
	}
	if order := orderNumber.FindString(text); order != "" {
		fields[5] = `"` + order + `"`
	}
	pairs := make([]string, 0, len(fields)/2)
	for i := 0; i < len(fields); i += 2 {
		for j := 0; j < len(replace); j += 2 {
			if replace[j] == fields[i] {
				fields[i+1] = replace[j+1]
			}
		}
		pairs = append(pairs, `"`+fields[i]+`":`+fields[i+1])
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

// With returns a script that gives each ticket, packed or not, its Answer with those replacements.
func With(replace ...string) Script {
	return func(r Request) Reply {
		if !strings.HasPrefix(r.Prompt, "<ticket n=") {
			return Reply{Content: Answer(r.Prompt, replace...)}
		}
		var elements []string
		for _, m := range packedTicket.FindAllStringSubmatch(r.Prompt, -1) {
			elements = append(elements, `{"n":`+m[1]+`,`+Answer(m[2], replace...)[1:])
		}
		return Reply{Content: `{"tickets":[` + strings.Join(elements, ",") + `]}`}
	}
}

// Right is the script that gives each ticket its Answer.
func Right(r Request) Reply { return With()(r) }

// Always returns a script with one reply, which canaries get too.
func Always(reply Reply) Script { return func(Request) Reply { return reply } }

// InTurn returns a script that gives each ticket these scripts' replies in order, and then repeats the last.
// Canaries are answered well.
func InTurn(scripts ...Script) Script {
	return func(r Request) Reply {
		if r.Canary() {
			return Right(r)
		}
		return scripts[min(r.N, len(scripts))-1](r)
	}
}
