package ticket

import "encoding/json"

// Status says whether a row can be used as it is.
type Status string

// The statuses.
const (
	OK          Status = "ok"
	NeedsReview Status = "needs_review"
	Failed      Status = "failed"
)

// Code says why a ticket has its status.
type Code string

// The codes, by status. Within one status, the first that applies is used.
const (
	CodeSpotCheck Code = "spot_check"
	CodeOK        Code = "ok"

	CodeUngrounded    Code = "ungrounded"
	CodeBusinessCheck Code = "business_check"
	CodeFactCheck     Code = "fact_check"
	CodeTruncated     Code = "truncated"
	CodeReopened      Code = "reopened"
	CodeLowConfidence Code = "low_confidence"

	CodeBadMessage          Code = "bad_message"
	CodeEmptyInput          Code = "empty_input"
	CodeRefused             Code = "refused"
	CodeContentFilter       Code = "content_filter"
	CodeExtractFailed       Code = "extract_failed"
	CodeProviderUnavailable Code = "provider_unavailable"
	CodeStoreRejected       Code = "store_rejected"
	CodePoison              Code = "poison"

	// CodeClosed is only for review events: it withdraws a ticket that no longer needs a person.
	CodeClosed Code = "closed"
)

// Codes lists every code that a ticket can have.
var Codes = []Code{
	CodeSpotCheck, CodeOK,
	CodeUngrounded, CodeBusinessCheck, CodeFactCheck, CodeTruncated, CodeReopened, CodeLowConfidence,
	CodeBadMessage, CodeEmptyInput, CodeRefused, CodeContentFilter, CodeExtractFailed,
	CodeProviderUnavailable, CodeStoreRejected, CodePoison,
}

// Status returns the status to which the code belongs.
func (c Code) Status() Status {
	switch c {
	case CodeOK, CodeSpotCheck, CodeClosed:
		return OK
	case CodeUngrounded, CodeBusinessCheck, CodeFactCheck, CodeTruncated, CodeReopened, CodeLowConfidence:
		return NeedsReview
	default:
		return Failed
	}
}

// Layer names the check that made a finding.
type Layer string

// The layers, outermost first.
const (
	LayerInput      Layer = "input"
	LayerTransport  Layer = "transport"
	LayerProvider   Layer = "provider"
	LayerDialect    Layer = "dialect"
	LayerRequest    Layer = "request"
	LayerDecoding   Layer = "decoding"
	LayerSyntax     Layer = "syntax"
	LayerShape      Layer = "shape"
	LayerBounds     Layer = "bounds"
	LayerGrounding  Layer = "grounding"
	LayerRules      Layer = "rules"
	LayerConfidence Layer = "confidence"
	LayerFacts      Layer = "facts"
	LayerStore      Layer = "store"
)

// Layers lists every layer.
var Layers = []Layer{
	LayerInput, LayerTransport, LayerProvider, LayerDialect, LayerRequest, LayerDecoding, LayerSyntax,
	LayerShape, LayerBounds, LayerGrounding, LayerRules, LayerConfidence, LayerFacts, LayerStore,
}

// Finding is an error or a repair. An error travels in review events and logs,
// so neither its Field nor its Message ever quotes the ticket or a reply.
type Finding struct {
	Layer Layer `json:"layer"`
	// Field is a path such as "items.0.sku", or empty if the finding is about the whole answer.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	if f.Field == "" {
		return f.Message
	}
	return f.Field + ": " + f.Message
}

// Outcome is what extraction made of a ticket.
type Outcome struct {
	Code Code
	// Errors says why the status is not ok.
	Errors []Finding
	// Data is an object of the profile's stored fields, in their order. It is nil for a failure.
	// Postgres accepts it as jsonb.
	Data json.RawMessage
	// Raw is the JSON of the answer that was kept, before any value was repaired, or nil if
	// Postgres would not accept it as jsonb.
	Raw json.RawMessage
	// Confidence is the figure that routing used, if there was one.
	Confidence *float64
	// Model gave the last answer.
	Model    string
	Attempts []Attempt
}

// Status returns the status of the outcome's code.
func (o *Outcome) Status() Status { return o.Code.Status() }

// Usage sums the tokens of all attempts.
func (o *Outcome) Usage() (sum Usage) {
	for i := range o.Attempts {
		sum.Add(o.Attempts[i].Usage)
	}
	return sum
}

// Answers counts the attempts that the model answered.
func (o *Outcome) Answers() (n int) {
	for i := range o.Attempts {
		if o.Attempts[i].Answered {
			n++
		}
	}
	return n
}

// Failure is the outcome of a ticket that has no values.
func Failure(code Code, layer Layer, message string) Outcome {
	return Outcome{Code: code, Errors: []Finding{{Layer: layer, Message: message}}}
}
