package llm

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
	"ticketsift/internal/ticket"
)

func TestOutagesAreNamedAndWaitedOut(t *testing.T) {
	for name, c := range map[string]struct {
		llmtest.Reply
		cause Cause
	}{
		"bad key":           {llmtest.Error(401, "invalid_api_key", ""), BadKey},
		"bad key as a 400":  {llmtest.Reply{Status: 400, Body: `[{"error":{"code":400,"message":"API key not valid."}}]`}, BadKey},
		"no credit as 429":  {llmtest.Reply{Status: 429, Body: `{"error":{"type":"insufficient_quota"}}`}, NoCredit},
		"no credit as 400":  {llmtest.Error(400, "Arrearage", "Access denied"), NoCredit},
		"no credit as 200":  {llmtest.Reply{Body: `{"error":{"code":402,"message":"top up"}}`}, NoCredit},
		"unknown model":     {llmtest.Reply{Status: 404, Body: `{"error":"model 'x' not found"}`}, UnknownModel},
		"overloaded":        {llmtest.Error(503, "", ""), ServerError},
		"a proxy's 413":     {llmtest.Reply{Status: 413}, Rejected},
		"empty replies":     {llmtest.Reply{}, ServerError},
		"unreachable":       {llmtest.Reply{Reset: true}, Unreachable},
		"400 with no cause": {llmtest.Error(400, "", "no"), Rejected},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x, server := newExtractor(t, reply(c.Reply), Config{Patience: Forever})
			done := make(chan []ticket.Outcome)
			go func() { done <- extractAll(t, x, 200) }()
			testenv.Eventually(t, "the outage", func() bool { return x.Outage() != nil })
			if cause := x.Outage().Cause; cause != c.cause || x.Pace().Tickets != 0 {
				t.Errorf("cause %s, with room for %d tickets", cause, x.Pace().Tickets)
			}
			server.Set(llmtest.Right)
			outcomes := <-done
			wantAllOK(t, outcomes)
			if mode := outcomes[0].Attempts[len(outcomes[0].Attempts)-1].Mode; mode != string(ModeSchema) {
				t.Errorf("the outage left the mode at %s", mode)
			}
		})
	}
}

func TestPatienceRunsOutAndTheProviderReturns(t *testing.T) {
	for name, down := range map[string]llmtest.Reply{
		"errors": llmtest.Error(503, "", ""), "only rate limits": llmtest.Error(429, "rate_limit_exceeded", ""),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x, server := newExtractor(t, reply(down), Config{Patience: 50 * time.Millisecond})
			for _, o := range extractAll(t, x, 20) {
				if o.Code != ticket.CodeProviderUnavailable || o.Data != nil {
					t.Fatalf("got %s with %s", o.Code, o.Data)
				}
			}
			server.Set(llmtest.Right)
			testenv.Eventually(t, "the recovery", func() bool { return x.Outage() == nil })
			wantAllOK(t, extractAll(t, x, 3))
		})
	}
}

func TestTicketThatAloneFailsIsGivenUp(t *testing.T) {
	t.Parallel()
	x, server := newExtractor(t, llmtest.InTurn(reply(llmtest.Error(500, "", "bad key sk-secret-12345"))),
		Config{Endpoint: Endpoint{APIKey: "sk-secret-12345"}, Patience: Forever})
	o := extract(t, x, lateOrder)
	if o.Code != ticket.CodeExtractFailed || server.Calls() != maxFailures || x.Outage() != nil {
		t.Errorf("got %s after %d calls; outage: %v", o.Code, server.Calls(), x.Outage())
	}
	if strings.Contains(o.Attempts[0].Reply, "sk-secret") {
		t.Errorf("the trace holds the key: %s", o.Attempts[0].Reply)
	}
}

func TestTicketThatAloneIsRateLimitedHoldsUpNobody(t *testing.T) {
	t.Parallel()
	x, _ := newExtractor(t, func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.Prompt, "unlucky") {
			return llmtest.Error(429, "", "")
		}
		return llmtest.Right(r)
	}, Config{})
	done := make(chan ticket.Outcome, 1)
	go func() { done <- extract(t, x, "unlucky") }()
	testenv.Eventually(t, "its outcome", func() bool {
		wantAllOK(t, extractAll(t, x, 5))
		return len(done) > 0
	})
	if o := <-done; o.Code != ticket.CodeProviderUnavailable || x.Pace().Rate != 0 {
		t.Errorf("got %s, and a rate of %.1f", o.Code, x.Pace().Rate)
	}
}

func TestHungCallTimesOut(t *testing.T) {
	t.Parallel()
	x, _ := newExtractor(t, llmtest.InTurn(reply(llmtest.Reply{Hold: make(chan struct{})}), llmtest.Right), Config{Timeout: time.Second})
	if o := extract(t, x, lateOrder); o.Code != ticket.CodeOK || !strings.Contains(o.Attempts[0].Errors[0].Message, "timed out") {
		t.Errorf("got %s after %+v", o.Code, o.Attempts)
	}
}

func TestDrainFinishesCallsAndGivesUpTheRest(t *testing.T) {
	release := make(chan struct{})
	x, server := newExtractor(t, llmtest.InTurn(func(r llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Content: "not yet", Hold: release}
	}, llmtest.Right), Config{MaxInFlight: 1})
	begun := make(chan ticket.Outcome)
	go func() { begun <- extract(t, x, lateOrder) }()
	testenv.Eventually(t, "the call", func() bool { return server.Calls() == 1 })
	x.Drain()
	if _, err := x.Extract(t.Context(), &ticket.Ticket{Text: "another"}); !errors.Is(err, ErrDraining) {
		t.Errorf("a new ticket got %v", err)
	}
	close(release)
	if o := <-begun; o.Code != ticket.CodeOK {
		t.Errorf("the ticket that had paid got %s", o.Code)
	}
}

func TestRetryAfter(t *testing.T) {
	for want, header := range map[time.Duration]http.Header{
		0:                       {"Retry-After": {"soon"}},
		1500 * time.Millisecond: {"Retry-After": {"1.5"}},
		20 * time.Millisecond:   {"Retry-After": {"9"}, "Retry-After-Ms": {"20"}},
		maxRetryAfter:           {"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}},
	} {
		if got := retryAfter(header); got != want {
			t.Errorf("%v: got %s, want %s", header, got, want)
		}
	}
}
