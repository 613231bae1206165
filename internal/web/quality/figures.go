package quality

import (
	"encoding/json"
	"fmt"
	"strings"

	"ticketsift/internal/ticket"
	"ticketsift/store"
)

// Rate is a share of a whole. It has no value while the whole is 0.
type Rate struct {
	Count, Of int64
	// An alarm is raised under Floor or over Ceiling, where that is set.
	Floor, Ceiling float64
}

// Value is the share, from 0 to 1.
func (r Rate) Value() float64 { return float64(r.Count) / float64(max(r.Of, 1)) }

// Alarm reports whether the rate is beyond its limit.
func (r Rate) Alarm() bool {
	return r.Of > 0 && (r.Value() < r.Floor || r.Ceiling > 0 && r.Value() > r.Ceiling)
}

func (r Rate) String() string {
	if r.Of == 0 {
		return "–"
	}
	return fmt.Sprintf("%.1f%%", 100*r.Value())
}

// MarshalJSON gives a rate with no value as null.
func (r Rate) MarshalJSON() ([]byte, error) {
	var value *float64
	if r.Of > 0 {
		value = new(r.Value())
	}
	return json.Marshal(struct {
		Rate  *float64 `json:"rate"`
		Count int64    `json:"count"`
		Of    int64    `json:"of"`
		Alarm bool     `json:"alarm"`
	}{value, r.Count, r.Of, r.Alarm()})
}

// Prices are per million tokens, in any one currency.
type Prices struct {
	Prompt, Completion float64
	// Cached is the price of the prompt tokens that the provider had cached. The default is Prompt.
	Cached *float64
}

// Figures describe a stretch of time. The statuses are the model's, before any person's decision.
type Figures struct {
	Tickets     int64 `json:"tickets"`
	OK          int64 `json:"ok"`
	NeedsReview int64 `json:"needs_review"`
	Failed      int64 `json:"failed"`

	ParseSuccess Rate `json:"parse_success"`
	Review       Rate `json:"review_rate"`
	Overturn     Rate `json:"overturn_rate"`
	Retry        Rate `json:"retry_rate"`
	Refusal      Rate `json:"refusal_rate"`

	Calls  float64      `json:"calls"`
	Tokens ticket.Usage `json:"tokens"`
	// Cost is nil unless prices are set.
	Cost               *float64 `json:"cost,omitempty"`
	PeakBacklogSeconds int64    `json:"peak_backlog_seconds"`
}

func overturnRate(overturned, reviewed int64) Rate {
	return Rate{Count: overturned, Of: reviewed, Ceiling: 0.10}
}

func (f *Figures) add(t store.Tally) {
	switch kind, name, _ := strings.Cut(t.Key, ":"); kind {
	case "code":
		f.addCode(ticket.Code(name), t.N)
	case "reasked":
		f.Retry.Count += t.N
	case "reviewed":
		f.Overturn.Of += t.N
	case "overturned":
		f.Overturn.Count += t.N
	case "millicalls":
		f.Calls += float64(t.N) / 1000
	case "tokens":
		switch name {
		case "prompt":
			f.Tokens.Prompt += int(t.N)
		case "cached":
			f.Tokens.Cached += int(t.N)
		case "completion":
			f.Tokens.Completion += int(t.N)
		}
	case store.BacklogKey:
		f.PeakBacklogSeconds = max(f.PeakBacklogSeconds, t.N)
	}
}

func (f *Figures) addCode(code ticket.Code, n int64) {
	switch {
	case code == "erased": // before any model saw it
	case code.Status() == ticket.OK:
		f.OK += n
	case code.Status() == ticket.NeedsReview:
		f.NeedsReview += n
	default:
		f.Failed += n
	}
	if code == ticket.CodeRefused || code == ticket.CodeContentFilter {
		f.Refusal.Count += n
	}
}

// finish derives the rates and the cost from the counts.
func (f *Figures) finish(p Prices) {
	f.Tickets = f.OK + f.NeedsReview + f.Failed
	f.ParseSuccess = Rate{Count: f.OK + f.NeedsReview, Of: f.Tickets, Floor: 0.95}
	f.Review = Rate{Count: f.NeedsReview, Of: f.OK + f.NeedsReview, Ceiling: 0.15}
	f.Overturn = overturnRate(f.Overturn.Count, f.Overturn.Of)
	f.Retry.Of, f.Refusal.Of = f.Tickets, f.Tickets
	if p.Prompt+p.Completion > 0 {
		cached := p.Prompt
		if p.Cached != nil {
			cached = *p.Cached
		}
		t := f.Tokens
		f.Cost = new((float64(t.Prompt-t.Cached)*p.Prompt + float64(t.Cached)*cached + float64(t.Completion)*p.Completion) / 1e6)
	}
}
