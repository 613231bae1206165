package eval

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"ticketsift/internal/display"
	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

const (
	maxMistakes  = 20
	excerptChars = 200
	// noAnswer stands in a confusion matrix for a ticket that failed.
	noAnswer = "(failed)"
)

// Report is how one profile and model did on a set.
type Report struct {
	Profile string `json:"profile"`
	Model   string `json:"model"`
	// Rate counts the tickets with every labelled field right. One that failed is wrong.
	Rate
	// Accepted is the same among the tickets that ended ok, which no person would see.
	Accepted Rate                `json:"accepted"`
	Codes    map[ticket.Code]int `json:"codes"`
	Fields   []FieldReport       `json:"fields"`
	Cost     Cost                `json:"cost"`
	// Target is the accuracy for which thresholds are recommended.
	Target     float64     `json:"target"`
	Confidence []Figure    `json:"confidence"`
	Mistakes   []Mistake   `json:"worst_mistakes"`
	Notes      []string    `json:"notes"`
	Comparison *Comparison `json:"comparison,omitempty"`
	Results    []Result    `json:"results"`
}

// FieldReport is one field's accuracy on the tickets that label it.
type FieldReport struct {
	Name string `json:"name"`
	Rate
	// Absent counts the labels that are null or an empty list, and Invented those of them that got a value.
	Absent   int `json:"absent"`
	Invented int `json:"invented"`
	// Missed counts the other labels that got no value.
	Missed    int        `json:"missed"`
	Confusion *Confusion `json:"confusion,omitempty"`
}

// Confusion has a row of counts for each label, and a column for each answer.
// The answers begin with the labels, in the same order.
type Confusion struct {
	Labels  []string `json:"labels"`
	Answers []string `json:"answers"`
	Counts  [][]int  `json:"counts"`
}

// Result is how one ticket did. It holds no text of the ticket.
type Result struct {
	ID   string      `json:"ticket_id"`
	Code ticket.Code `json:"code"`
	// Fields says for each labelled field whether it is right.
	Fields map[string]bool `json:"fields"`
	Right  bool            `json:"right"`
	// Confidence is the figure that routed the ticket.
	Confidence *float64 `json:"confidence,omitempty"`
	Self       *float64 `json:"self_confidence,omitempty"`
	Tokens     *float64 `json:"token_confidence,omitempty"`
}

// Mistake is a ticket with a wrong field.
type Mistake struct {
	ID         string      `json:"ticket_id"`
	Line       int         `json:"line"`
	Text       string      `json:"text"`
	Code       ticket.Code `json:"code"`
	Confidence *float64    `json:"confidence,omitempty"`
	Wrong      []Wrong     `json:"wrong"`
	Errors     string      `json:"errors,omitempty"`
}

// Wrong is a field whose answer differs from its label.
type Wrong struct {
	Field    string `json:"field"`
	Expected string `json:"expected"`
	Got      string `json:"got"`
}

// tally counts one field's answers.
type tally struct {
	FieldReport
	pairs map[[2]string]int
}

func (s *Set) score(extractions []extraction, target float64) *Report {
	r := &Report{
		Profile: s.profile.Name, Codes: map[ticket.Code]int{}, Cost: costOf(extractions), Target: target,
		Mistakes: []Mistake{}, Notes: append([]string{}, s.notes...),
	}
	tallies := make([]tally, len(s.fields))
	for i := range extractions {
		o, t := &extractions[i].Outcome, &s.tickets[i]
		result := Result{ID: t.ID, Code: o.Code, Fields: map[string]bool{}, Confidence: o.Confidence}
		result.Self, result.Tokens = figures(o)
		var wrong []Wrong
		for j, f := range s.fields {
			if label := t.labels[j]; label != "" {
				got, right := tallies[j].add(f, label, o)
				if result.Fields[f.Name] = right; !right {
					wrong = append(wrong, Wrong{f.Name, label.String(), got})
				}
			}
		}
		if result.Right = wrong == nil; !result.Right {
			r.Mistakes = append(r.Mistakes, Mistake{t.ID, t.line, t.Text, o.Code, o.Confidence, wrong, display.Findings(o.Errors)})
		}
		r.count(result.Right)
		if o.Status() == ticket.OK {
			r.Accepted.count(result.Right)
		}
		r.Codes[o.Code]++
		r.Results = append(r.Results, result)
	}
	for j, f := range s.fields {
		tallies[j].Name, tallies[j].Confusion = f.Name, confusion(f, tallies[j].pairs)
		r.Fields = append(r.Fields, tallies[j].FieldReport)
	}
	r.Confidence, r.Mistakes = calibrate(r.Results, target), worst(r.Mistakes)
	return r
}

// figures returns the two confidences of the last answer that has any.
func figures(o *ticket.Outcome) (self, tokens *float64) {
	for _, a := range slices.Backward(o.Attempts) {
		if !a.Unusable && (a.SelfConfidence != nil || a.TokenConfidence != nil) {
			return a.SelfConfidence, a.TokenConfidence
		}
	}
	return nil, nil
}

func (t *tally) add(f *profile.Field, label value, o *ticket.Outcome) (shown string, right bool) {
	shown = noAnswer
	if o.Data != nil {
		answer := gjson.GetBytes(o.Data, gjson.Escape(f.Name))
		got, err := readValue(f, answer)
		if err != nil {
			got = value(answer.Raw)
		}
		shown, right = got.String(), same(f, label, got)
		if label.absent() && !got.absent() {
			t.Invented++
		} else if got.absent() && !label.absent() {
			t.Missed++
		}
	}
	if label.absent() {
		t.Absent++
	}
	t.count(right)
	if t.pairs == nil {
		t.pairs = map[[2]string]int{}
	}
	t.pairs[[2]string{label.String(), shown}]++
	return shown, right
}

// confusion is for fields with few values. It leaves out those that never came up.
func confusion(f *profile.Field, pairs map[[2]string]int) *Confusion {
	const maxNumbers = 12
	var c Confusion
	if f.Enum == nil && f.Kind != profile.KindBoolean && f.Kind != profile.KindInteger {
		return nil
	}
	var others []string
	for pair := range pairs {
		c.Labels, others = append(c.Labels, pair[0]), append(others, pair[1])
	}
	order := func(values []string) []string {
		place := func(v string) uint { return uint(slices.Index(f.Enum, v)) } //nolint:gosec // one that isn't there goes last
		slices.SortFunc(values, func(a, b string) int {
			return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
		})
		return slices.Compact(values)
	}
	if c.Labels = order(c.Labels); len(c.Labels) == 0 || f.Enum == nil && len(c.Labels) > maxNumbers {
		return nil
	}
	c.Answers = slices.Concat(c.Labels, slices.DeleteFunc(order(others), func(v string) bool { return slices.Contains(c.Labels, v) }))
	for _, label := range c.Labels {
		row := make([]int, len(c.Answers))
		for j, answer := range c.Answers {
			row[j] = pairs[[2]string{label, answer}]
		}
		c.Counts = append(c.Counts, row)
	}
	return &c
}

// Recall is the share of a row's tickets that got their label.
func (c *Confusion) Recall(row int) float64 {
	total := 0
	for _, n := range c.Counts[row] {
		total += n
	}
	return float64(c.Counts[row][row]) / float64(total)
}

// worst puts first the mistakes that no person would have seen, and among them the most confident.
func worst(mistakes []Mistake) []Mistake {
	harm := func(m Mistake) float64 {
		confidence := *cmp.Or(m.Confidence, new(1.0))
		return map[ticket.Status]float64{ticket.OK: 4, ticket.NeedsReview: 2}[m.Code.Status()] + confidence
	}
	slices.SortStableFunc(mistakes, func(a, b Mistake) int { return cmp.Compare(harm(b), harm(a)) })
	mistakes = mistakes[:min(len(mistakes), maxMistakes)]
	for i := range mistakes {
		mistakes[i].Text = excerpt(mistakes[i].Text, excerptChars)
	}
	return mistakes
}
