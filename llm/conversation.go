package llm

import (
	"context"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

// conversation is one ticket's answers so far, and what they add up to.
type conversation struct {
	*profile.Case
	attempts []ticket.Attempt
	answers  int
	// again is true while the ticket has no answer, or is due a re-ask.
	again bool
	// failure is the outcome if no answer turns out well shaped, where the last one says better why.
	failure *ticket.Outcome
	model   string
	// turn is one that has been waited for and not used.
	turn *turn
}

func (c *conversation) awaitTurn(ctx context.Context, v *provider) (turn, error) {
	if t := c.turn; t != nil {
		c.turn = nil
		return *t, nil
	}
	return v.pacer.wait(ctx, c.answers > 0)
}

// take judges an attempt that is an answer, and adds it to the trace.
func (c *conversation) take(a ticket.Attempt) {
	c.attempts = append(c.attempts, a)
	if !a.Answered {
		return
	}
	c.answers++
	c.model = a.Model
	if a.Unusable {
		c.failure = &ticket.Outcome{Code: ticket.CodeExtractFailed, Errors: a.Errors}
		return
	}
	// Feedback would only make a prompt that was cut longer still.
	c.again, c.failure = c.Judge(&c.attempts[len(c.attempts)-1]) && !a.PromptCut, nil
}

// end stops the conversation for a reason that another answer would not mend.
func (c *conversation) end(code ticket.Code, why ticket.Finding) {
	c.again, c.failure = false, &ticket.Outcome{Code: code, Errors: []ticket.Finding{why}}
}

// screen marks an answer that must not be judged, and returns its code if it must not be asked again either.
func (a *answer) screen() (final ticket.Code) {
	var why string
	switch {
	case a.refused():
		final, why = ticket.CodeRefused, "the model refused"
		a.attempt.Reply += a.refusal
	case a.filtered():
		final, why = ticket.CodeContentFilter, "the provider's content filter stopped the reply"
	case a.cutOff():
		why = "the reply was cut off at the token limit"
	case a.blank():
		why = "the reply was empty"
	default:
		return ""
	}
	a.attempt.Unusable, a.attempt.Errors = true, []ticket.Finding{{Layer: ticket.LayerDecoding, Message: why}}
	return final
}

// needsPerson reports whether another model's answer could keep the ticket from a person.
func (c *conversation) needsPerson() bool {
	switch c.outcome().Code {
	case ticket.CodeUngrounded, ticket.CodeBusinessCheck, ticket.CodeLowConfidence, ticket.CodeExtractFailed:
		return true
	default:
		return false
	}
}

func (c *conversation) outcome() ticket.Outcome {
	o := c.Outcome()
	if o.Data == nil && c.failure != nil {
		o = *c.failure
	}
	o.Model, o.Attempts = c.model, c.attempts
	return o
}
