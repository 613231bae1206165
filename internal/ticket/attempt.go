package ticket

// MaxAnswers is how many answers a ticket may get from models.
const MaxAnswers = 3

// Attempt is one request to a provider, and what was made of its reply.
type Attempt struct {
	Model string `json:"model"`
	Mode  string `json:"mode"`
	// Answered is false for a transport error or a dialect change, which cost the ticket no answer.
	Answered bool `json:"answered,omitzero"`
	// Reply is the answer's exact text or, where there was no answer, the start of the HTTP body.
	Reply  string `json:"reply"`
	Finish string `json:"finish,omitempty"`
	// Unusable marks an answer that must not be judged: cut off, refused, or made without the ticket.
	Unusable bool `json:"unusable,omitzero"`
	// PromptCut marks an answer from a provider that dropped part of the prompt to fit its context.
	PromptCut bool `json:"prompt_cut,omitzero"`
	// Strong marks an answer from the second, stronger model.
	Strong bool `json:"strong,omitzero"`
	// Pack is how many tickets the call held, if more than one. Reply and Usage are this ticket's share.
	Pack int `json:"pack,omitzero"`
	// Shared marks an attempt that another ticket with the same text paid for.
	Shared  bool      `json:"shared,omitzero"`
	Repairs []Finding `json:"repairs,omitempty"`
	Errors  []Finding `json:"errors,omitempty"`
	Usage   Usage     `json:"usage,omitzero"`
	Millis  int64     `json:"ms,omitzero"`
	// SelfConfidence is the model's own figure. TokenConfidence is the probability of its least likely enum value.
	SelfConfidence  *float64 `json:"self_confidence,omitempty"`
	TokenConfidence *float64 `json:"token_confidence,omitempty"`
}

// Usage counts tokens. Cached tokens are a part of Prompt.
type Usage struct {
	Prompt     int `json:"prompt"`
	Cached     int `json:"cached,omitzero"`
	Completion int `json:"completion"`
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.Prompt += v.Prompt
	u.Cached += v.Cached
	u.Completion += v.Completion
}

// Total counts prompt and completion tokens.
func (u Usage) Total() int { return u.Prompt + u.Completion }
