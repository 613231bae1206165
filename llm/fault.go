package llm

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
)

// Cause names why a provider is down.
type Cause string

// The causes of an outage.
const (
	BadKey       Cause = "bad_key"
	NoCredit     Cause = "no_credit"
	UnknownModel Cause = "unknown_model"
	Unreachable  Cause = "unreachable"
	ServerError  Cause = "server_error"
	RateLimited  Cause = "rate_limited"
	Rejected     Cause = "rejected"
)

// Causes lists them all.
var Causes = []Cause{BadKey, NoCredit, UnknownModel, Unreachable, ServerError, RateLimited, Rejected}

// advice says, for each cause, what it means and what to do.
var advice = map[Cause]string{
	BadKey:       "the provider rejects the key: check LLM_API_KEY",
	NoCredit:     "the provider's account has no credit or quota left",
	UnknownModel: "unknown model: check LLM_MODEL, and that LLM_BASE_URL ends in the API's root, usually /v1",
	Unreachable:  "the provider is unreachable: check LLM_BASE_URL and the network",
	ServerError:  "the provider answers with errors",
	RateLimited:  "the provider answers only with rate limits",
	Rejected:     "the provider rejects every request",
}

type faultKind int

const (
	transient  faultKind = iota // try the same request again
	throttled                   // the same, and slow down
	refusal                     // a 4xx that may be this ticket's, the dialect's or the account's
	tooLong                     // final, unless the canary is too long as well
	filtered                    // the ticket's own, and final
	unparsable                  // the model's output, reported as an error
)

// fault is a request that got no completion.
type fault struct {
	kind faultKind
	// cause is what to call the outage, should this be one.
	cause    Cause
	status   int
	timedOut bool
	// detail is the start of the body, or the network's error. It may quote the ticket.
	detail string
	// complaint is the error's own words and codes, in lower case.
	complaint  string
	retryAfter time.Duration
}

const (
	maxDetailBytes = 2000
	maxRetryAfter  = 10 * time.Minute
)

// classify reads a response that holds no completion. The body counts for more than the status,
// which providers choose freely: an empty account can be a 400, a 402, a 429 or a 200.
func classify(r *response) *fault {
	body := strings.TrimSpace(r.body)
	f := &fault{status: r.status, detail: body[:min(len(body), maxDetailBytes)], retryAfter: retryAfter(r.header)}
	status := r.status
	root := gjson.Parse(body)
	if root.IsArray() { // Gemini
		root = root.Get("0")
	}
	words := f.detail
	if e := root.Get("error"); e.IsObject() {
		words = ""
		for _, key := range []string{"code", "type", "status", "param", "message", "innererror.code", "metadata.raw"} {
			words += e.Get(key).String() + " "
		}
		if code := int(e.Get("code").Int()); status < 300 && code >= 400 && code < 600 {
			status = code
		}
	} else if status < 300 && e.Str == "" {
		words = "" // nonsense, whose words mean nothing
	}
	f.complaint = strings.ToLower(words[:min(len(words), maxDetailBytes)])
	f.kind, f.cause = diagnose(status, f.complaint)
	return f
}

// diagnose lets the status decide whether to try again, where it is a 429 or a 5xx, and the words name the cause.
func diagnose(status int, complaint string) (faultKind, Cause) {
	says := func(words ...string) bool { return containsAny(complaint, words...) }
	limited := status == http.StatusTooManyRequests || (status < 300 && says("rate_limit", "rate limit"))
	cause := Rejected
	switch {
	case limited && says("rate_limit", "rate limit", "resource_exhausted", "per minute", "throttling", "allocated quota"):
		cause = RateLimited
	case status == http.StatusPaymentRequired, says("insufficient_quota", "credit", "arrearage", "insufficient balance",
		"billing", "spend_limit", "余额不足", "欠费"):
		cause = NoCredit
	case limited:
		cause = RateLimited
	case status == http.StatusUnauthorized, says("api_key", "api key", "api-key", "authentication", "unauthorized"):
		cause = BadKey
	case status == http.StatusNotFound, status/100 == 3, says("model_not_found", "deploymentnotfound", "model not exist", "not a valid model"),
		says("model") && says("does not exist", "not found"):
		cause = UnknownModel
	case status == http.StatusForbidden:
		cause = BadKey
	}
	passing := status/100 == 5 || status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooEarly || status == 499
	switch {
	case says("json_validate_failed", "tool_use_failed", "output_parse_failed", "failed to generate json", "failed to validate json"):
		return unparsable, Rejected
	case limited && !says("request too large"): // that one is over the whole quota, so no wait would help it
		return throttled, cause
	case passing && cause != Rejected:
		return transient, cause
	case passing:
		return transient, ServerError
	case says("content_filter", "content_policy", "content management policy", "data_inspection_failed", "datainspectionfailed",
		"content exists risk", "responsibleaipolicyviolation", "input was flagged", "prompt was flagged", "prohibited_content", "敏感内容"):
		return filtered, Rejected
	case status == http.StatusRequestEntityTooLarge, says("context_length_exceeded", "exceed_context_size", "maximum context length",
		"prompt is too long", "request too large", "exceeds the context", "range of input length", "input token count"):
		return tooLong, Rejected
	case status < 300 && cause == Rejected:
		return transient, ServerError
	}
	return refusal, cause
}

// overload reports whether the provider is asking for fewer requests.
func (f *fault) overload() bool {
	return f.cause == RateLimited || f.status == http.StatusServiceUnavailable || f.status == 529
}

func retryAfter(h http.Header) time.Duration {
	var wait time.Duration
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil {
		wait = time.Duration(min(ms, 1e9) * float64(time.Millisecond))
	} else if s, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		wait = time.Duration(min(s, 1e6) * float64(time.Second))
	} else if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		wait = time.Until(at)
	}
	return min(max(wait, 0), maxRetryAfter)
}

// finding describes the fault without its detail.
func (f *fault) finding() ticket.Finding {
	layer, what := ticket.LayerRequest, "the provider rejected the request"
	switch {
	case f.timedOut:
		layer, what = ticket.LayerTransport, "the call timed out"
	case f.status == 0:
		layer, what = ticket.LayerTransport, "the connection failed"
	case f.kind == transient:
		layer, what = ticket.LayerTransport, "the provider gave no completion"
	case f.cause == RateLimited:
		layer, what = ticket.LayerTransport, "rate limited"
	case f.kind == filtered:
		what = "the provider's content filter blocked the ticket"
	case f.kind == tooLong:
		what = "the request is too long for the model"
	case f.kind == unparsable:
		what = "the provider could not get JSON from the model"
	case f.cause != Rejected:
		layer, what = ticket.LayerProvider, advice[f.cause]
	}
	if f.status != 0 {
		what = fmt.Sprintf("%s (HTTP %d)", what, f.status)
	}
	return ticket.Finding{Layer: layer, Message: what}
}

// emptyReply is the fault of a provider that answers every request with nothing.
var emptyReply = &fault{kind: transient, cause: ServerError, status: http.StatusOK, detail: "an empty reply"}

func (f *fault) Error() string { return f.finding().Message }
