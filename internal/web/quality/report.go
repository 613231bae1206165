// Package quality turns the store's counts into the report that the quality page, the API and `status` show.
package quality

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"ticketsift/internal/ticket"
	"ticketsift/store"
	"ticketsift/worker"
)

const (
	// maxSteps is the most points in a chart.
	maxSteps = 30
	maxHours = 10 * 366 * 24
)

// Report is the state of a profile, and its quality since a whole hour.
type Report struct {
	Profile string    `json:"profile"`
	Since   time.Time `json:"since"`
	Figures
	Steps     []Step `json:"steps"`
	StepHours int    `json:"step_hours"`
	// Codes are the model's, commonest first.
	Codes []Share `json:"codes"`
	// Overturns are by the model's category.
	Overturns []Share `json:"overturns"`
	Fields    []Field `json:"fields"`

	// Open counts the tickets that wait for a person now, of any age.
	Open       int64     `json:"open"`
	OpenCodes  []Share   `json:"open_codes"`
	OldestOpen time.Time `json:"oldest_open,omitzero"`
	// Backlog is nil if NATS did not say.
	Backlog *Backlog `json:"backlog"`
}

// Step is one stretch of a report's time.
type Step struct {
	From time.Time `json:"from"`
	Figures
}

// Share is a value's part of a whole.
type Share struct {
	Value string `json:"value"`
	Rate  Rate   `json:"share"`
}

// Field is the distribution of a field's final values. Failed rows have none.
type Field struct {
	Name   string  `json:"name"`
	Title  string  `json:"title"`
	Values []Share `json:"values"`
}

// Backlog is what waits in the input stream.
type Backlog struct {
	Tickets    uint64 `json:"tickets"`
	AgeSeconds int64  `json:"age_seconds"`
	// Served is true if some worker is pulling or holds tickets.
	Served bool `json:"served"`
}

// Read reports on the time since a moment, rounded to whole hours and steps.
func Read(ctx context.Context, s *store.Store, since time.Time, prices Prices) (*Report, error) {
	hours := min(max(int(time.Since(since).Round(time.Hour).Hours()), 1), maxHours)
	r := &Report{Profile: s.Profile().Name, StepHours: 1, Fields: []Field{}}
	if hours > maxSteps { // quarters of a day, or whole days
		r.StepHours = 6
	}
	if hours > 6*maxSteps {
		r.StepHours = 24 * ((hours-1)/(24*maxSteps) + 1)
	}
	step := time.Duration(r.StepHours) * time.Hour
	r.Steps = make([]Step, (hours-1)/r.StepHours+1)
	r.Since = time.Now().UTC().Truncate(time.Hour).Add(time.Hour - step*time.Duration(len(r.Steps)))
	tallies, err := s.Tallies(ctx, r.Since, step)
	if err != nil {
		return nil, err
	}
	groups := map[string]counts{}
	for _, t := range tallies {
		kind, name, _ := strings.Cut(t.Key, ":")
		if groups[kind] == nil {
			groups[kind] = counts{}
		}
		groups[kind][name] += t.N
		if r.add(t); t.Step >= 0 {
			r.Steps[min(t.Step, len(r.Steps)-1)].add(t) // the database's clock may be ahead
		}
	}
	r.finish(prices)
	for i := range r.Steps {
		r.Steps[i].From = r.Since.Add(step * time.Duration(i))
		r.Steps[i].finish(prices)
	}
	r.breakDown(s, groups)
	r.OldestOpen, err = s.OldestReview(ctx)
	return r, err
}

func (r *Report) breakDown(s *store.Store, groups map[string]counts) {
	maps.DeleteFunc(groups["code"], func(code string, _ int64) bool { return !slices.Contains(ticket.Codes, ticket.Code(code)) })
	r.Codes, r.OpenCodes, r.Overturns = groups["code"].shares(nil), groups["open"].shares(nil), groups["reviewed"].shares(nil)
	for _, share := range r.OpenCodes {
		r.Open += share.Rate.Count
	}
	for i, share := range r.Overturns {
		r.Overturns[i].Rate = overturnRate(groups["overturned"][share.Value], share.Rate.Count)
	}
	for _, f := range s.Profile().Fields {
		values := counts{}
		for facet, n := range groups["field"] {
			if value, ok := strings.CutPrefix(facet, f.Name+"="); ok {
				values[value] = n
			}
		}
		if shares := values.shares(store.FacetValues(&f)); store.Varies(&f) && len(shares) > 0 {
			r.Fields = append(r.Fields, Field{f.Name, f.Title, shares})
		}
	}
}

type counts map[string]int64

// shares lists the values that occur: in the given order, or else the commonest first.
func (c counts) shares(order []string) []Share {
	var total int64
	for _, n := range c {
		total += n
	}
	shares := []Share{}
	for value, n := range c {
		if n > 0 {
			shares = append(shares, Share{value, Rate{Count: n, Of: total}})
		}
	}
	slices.SortFunc(shares, func(a, b Share) int {
		return cmp.Or(slices.Index(order, a.Value)-slices.Index(order, b.Value),
			cmp.Compare(b.Rate.Count, a.Rate.Count), strings.Compare(a.Value, b.Value))
	})
	return shares
}

// AddBacklog asks NATS for the backlog, and gives up after a second.
func (r *Report) AddBacklog(ctx context.Context, broker *worker.Broker) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	b, err := broker.Backlog(ctx)
	if err == nil {
		r.Backlog = &Backlog{b.Waiting + b.InProgress, int64(b.Age.Seconds()), b.Served}
	}
	return err
}
