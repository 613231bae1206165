// Package profile loads an extraction profile, renders its prompt and schemas, decodes input
// messages and judges a model's replies. Apart from reading a profile's file, it is pure.
package profile

import (
	"encoding/json"
	"time"

	"ticketsift/internal/ticket"
)

// Profile says what to extract from a ticket and how to check it.
// It is immutable, and safe for concurrent use.
type Profile struct {
	// Name is a safe NATS token, and Table a safe SQL identifier.
	Name, Table string
	Version     int
	// Fields are the top-level fields, in order.
	Fields []Field
	// Category names the enum field that quality figures and overturns go by. It may be empty.
	Category string
	Facts    []Fact
	// Request is an object of extra request parameters, or nil.
	Request json.RawMessage
	// MaxTokens is the first completion budget for one ticket.
	MaxTokens  int
	Confidence Confidence
	// Warnings are doubts about the profile, each as "file:line: text".
	Warnings []string
	// AskHash covers all that shapes a request, and JudgeHash all that shapes a verdict.
	AskHash, JudgeHash ticket.Hash

	root         *node // the whole answer
	stored       *node // the answer without the fields that are not stored
	grounds      bool  // whether any value is checked against the ticket
	rules        []rule
	alwaysReview []string
	input        *mapping       // nil if messages come in the plain form only
	zone         *time.Location // nil unless the prompt shows the ticket's date
	packKey      string         // the key that numbers a pack's elements
	systems      map[variant]string
	wire         json.RawMessage
	packedWire   json.RawMessage
}

// Field is a top-level field of the answer.
type Field struct {
	// Column is a safe SQL identifier, though it may be a keyword. It is empty unless Stored.
	Name, Column       string
	Title, Description string
	Kind               Kind
	// Enum lists the values of a KindText field that has a fixed set.
	Enum []string
	// Required fields are never null in an ok row.
	Required bool
	// Stored fields are in an outcome's Data and in the table.
	Stored bool
	// Grounded fields hold something that must occur in the ticket.
	Grounded  bool
	Min, Max  *float64
	MaxLength int
}

// Kind is the type of a field's column.
type Kind string

// The kinds. KindJSON is for nested objects, unions, and lists of anything but text.
const (
	KindText      Kind = "text"
	KindInteger   Kind = "integer"
	KindNumber    Kind = "number"
	KindBoolean   Kind = "boolean"
	KindDate      Kind = "date"
	KindTimestamp Kind = "timestamp"
	KindTextList  Kind = "text_list"
	KindJSON      Kind = "json"
)

// Fact is a check against the user's own tables. It passes when Query returns a row,
// and is skipped when a parameter is null.
type Fact struct {
	Name, Query, Message string
	// Params names the stored fields that stand for $1, $2 and so on.
	Params []string
	Delay  time.Duration
}

// The sources of a confidence figure.
const (
	SourceAuto   = "auto" // the stricter of the token figure and the model's own
	SourceTokens = "tokens"
	SourceSelf   = "self"
)

// Confidence routes an answer that passed every check. Below Review it goes to a person.
// Below OK, or with no figure, the share SpotCheck of tickets is sampled for audit.
type Confidence struct {
	// Field holds the model's own figure. It may be empty.
	Field, Source         string
	OK, Review, SpotCheck float64
	// TokenOK and TokenReview apply to the token figure. They equal OK and Review unless set.
	TokenOK, TokenReview float64
}

// pick returns the figure that routes an attempt, and its thresholds. With both, the token figure
// tells right from wrong better, but a large model's is near 1 even when it says that it is unsure.
// So the model's own figure routes whenever it is the stricter.
func (c *Confidence) pick(a *ticket.Attempt) (figure *float64, ok, review float64) {
	self, tokens := a.SelfConfidence, a.TokenConfidence
	byTokens := c.Source == SourceTokens || c.Source == SourceAuto && tokens != nil
	if byTokens && c.Source == SourceAuto && self != nil {
		byTokens = *tokens < c.TokenReview || *self >= c.OK || *self >= c.Review && *tokens < c.TokenOK
	}
	if byTokens {
		return tokens, c.TokenOK, c.TokenReview
	}
	return self, c.OK, c.Review
}
