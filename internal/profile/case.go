package profile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"ticketsift/internal/ticket"
)

// Case is one ticket's conversation with the model. It is not safe for concurrent use.
type Case struct {
	profile *Profile
	ticket  *ticket.Ticket

	// What earlier answers got wrong, which a later one cannot simply walk away from.
	claims   []claim
	invented []string
	strayed  bool // prose has held an identifier that the ticket lacks
	breaches map[*rule]value

	kept     verdict          // the last well-shaped answer
	failure  []ticket.Finding // the errors of the latest answer
	feedback []ticket.Finding // those of them that the model is told
	latest   string

	// Views of the ticket's text, each made when first needed.
	normal, folded string
	numbers        map[string]bool
	planted        map[string]bool
}

// verdict is what was made of one well-shaped answer.
type verdict struct {
	code       ticket.Code // empty while there is none
	errors     []ticket.Finding
	raw, data  value
	confidence *float64
	fellBack   bool
}

// Open starts a ticket's conversation.
func (p *Profile) Open(t *ticket.Ticket) *Case { return &Case{profile: p, ticket: t} }

var promptCut = ticket.Finding{
	Layer: ticket.LayerProvider,
	Message: "the provider cut the prompt because its context window is too small; " +
		"raise it (for Ollama, OLLAMA_CONTEXT_LENGTH)",
}

// Judge checks a.Reply, sets the attempt's Repairs, Errors and SelfConfidence, and reports
// whether the model should be asked again. The caller counts the answers.
func (c *Case) Judge(a *ticket.Attempt) (again bool) {
	p := c.profile
	k := checker{text: c.ticket.Text, path: make([]string, 0, 4)}
	a.SelfConfidence, c.latest = nil, a.Reply

	s := search{known: p.root.has, quoted: c.quotes}
	raw, err := s.find(a.Reply)
	if err != nil {
		k.reject(ticket.LayerSyntax, err.Error())
		c.feedback = k.errors
		c.record(a, &k)
		return true
	}
	if s.found.typ == typeObject && len(s.repairs) > 0 {
		c.latest = string(raw.json())
		for _, how := range s.repairs {
			k.note(&k.repairs, ticket.LayerSyntax, how)
		}
	}

	data := k.conform(p.root, &raw)
	again = len(k.errors) > 0
	if p.grounds && c.ground(&k, &data) {
		again = true
	}
	c.feedback = slices.Clone(k.errors)
	c.dodgedClaims(&k, &data)
	if c.applyRules(&k, &data) {
		again = true
	}
	if p.Confidence.Field != "" {
		if self := data.member(p.Confidence.Field); self.typ == typeNumber {
			a.SelfConfidence = new(self.float())
		}
	}
	if k.misshapen {
		c.record(a, &k)
		return true
	}

	v := verdict{raw: raw, data: data, fellBack: k.fellBack}
	v.code, v.confidence = c.route(a, &k, &data)
	c.record(a, &k)
	v.errors = a.Errors
	// A fallback is the last resort, so it doesn't displace an answer that needed none.
	if !v.fellBack || c.kept.code == "" || c.kept.fellBack {
		c.kept = v
	}
	return again
}

func (c *Case) record(a *ticket.Attempt, k *checker) {
	if a.PromptCut {
		k.errors = append(k.errors, promptCut)
	}
	a.Repairs, a.Errors, c.failure = k.repairs, k.errors, k.errors
}

// route adds the findings that no re-ask can mend, and picks the first code that applies.
func (c *Case) route(a *ticket.Attempt, k *checker, data *value) (ticket.Code, *float64) {
	p := c.profile
	flag := func(layer ticket.Layer, field, message string) {
		k.errors = append(k.errors, ticket.Finding{Layer: layer, Field: field, Message: message})
	}
	if len(p.alwaysReview) > 0 && slices.Contains(p.alwaysReview, data.member(p.Category).text) {
		flag(ticket.LayerRules, p.Category, "is one that always goes to a person")
	}
	faulty, cut := len(k.errors) > 0, tooLong(c.ticket.Text)
	if cut {
		flag(ticket.LayerInput, "", fmt.Sprintf("the text is over %d characters, so the model saw only its start and end", maxPromptChars))
	}
	figure, ok, review := p.Confidence.pick(a)
	low := figure != nil && *figure < review
	if low {
		which := "confidence"
		if figure == a.TokenConfidence {
			which = "confidence by token probabilities" // the row may well show a higher one, by the model's own word
		}
		flag(ticket.LayerConfidence, "", which+" is below "+decimal(review))
	}
	switch {
	case a.PromptCut: // the instructions are lost first, so any other fault is a symptom
		return ticket.CodeTruncated, figure
	case slices.ContainsFunc(k.errors, func(f ticket.Finding) bool { return f.Layer == ticket.LayerGrounding }):
		return ticket.CodeUngrounded, figure
	case faulty:
		return ticket.CodeBusinessCheck, figure
	case cut:
		return ticket.CodeTruncated, figure
	case low:
		return ticket.CodeLowConfidence, figure
	case (figure == nil || *figure < ok) && sampled(c.ticket.ID, p.Confidence.SpotCheck):
		return ticket.CodeSpotCheck, figure
	}
	return ticket.CodeOK, figure
}

// sampled picks the same share of ids on every replica and in every replay.
func sampled(id string, share float64) bool {
	if share == 0 {
		return false
	}
	hash := ticket.HashOf("spot check", id)
	return float64(binary.BigEndian.Uint32(hash[:])) < share*(1<<32)
}

// Outcome returns the best outcome so far, without Model and Attempts.
func (c *Case) Outcome() ticket.Outcome {
	v := &c.kept
	if v.code == "" {
		if c.failure == nil {
			return ticket.Failure(ticket.CodeExtractFailed, ticket.LayerDecoding, "the model gave no answer")
		}
		return ticket.Outcome{Code: ticket.CodeExtractFailed, Errors: slices.Clone(c.failure)}
	}
	data := v.data
	if p := c.profile; p.stored != p.root {
		data.items = slices.DeleteFunc(slices.Clone(data.items), func(m value) bool { return !p.stored.has(m.key) })
	}
	out := ticket.Outcome{Code: v.code, Errors: slices.Clone(v.errors), Data: data.json(), Confidence: v.confidence}
	if v.raw.storable() {
		out.Raw = v.raw.json()
	}
	return out
}

// maxHintChars caps the bad answer that a hint repeats.
const maxHintChars = 1000

// Hint returns the message that tells the model what was wrong with its latest answer,
// or "" if there is nothing to tell.
func (c *Case) Hint() string {
	if len(c.feedback) == 0 {
		return ""
	}
	var hint strings.Builder
	answer := strings.ReplaceAll(strings.ToValidUTF8(head(c.latest, maxHintChars), "\uFFFD"), "\x00", "\uFFFD")
	hint.WriteString("<retry_hint>You answered:\n" + defuse(answer) + "\nFix only this:")
	for _, finding := range c.feedback {
		hint.WriteString("\n" + finding.String())
	}
	hint.WriteString("</retry_hint>")
	return hint.String()
}

// CheckDecision checks the shape and bounds of a person's values for the stored fields.
// It returns them in the form of an outcome's Data, or else the errors.
func (p *Profile) CheckDecision(data json.RawMessage) (json.RawMessage, []ticket.Finding) {
	var given value
	if len(data) <= maxReplyBytes {
		if v, loose, err := parseWhole(string(data)); err == nil && !loose {
			given = v
		}
	}
	k := checker{text: "\uFFFD"} // a person may well copy that from a ticket
	if given.typ != typeObject {
		k.reject(ticket.LayerSyntax, "the values must be one JSON object of at most 1 MiB")
		return nil, k.errors
	}
	if slices.ContainsFunc(given.items, func(m value) bool { return !p.stored.has(m.key) }) {
		k.reject(ticket.LayerShape, "the only keys allowed are "+strings.Join(p.stored.names(), ", "))
		return nil, k.errors
	}
	out := k.conform(p.stored, &given)
	if len(k.errors) > 0 {
		return nil, k.errors
	}
	return out.json(), nil
}
