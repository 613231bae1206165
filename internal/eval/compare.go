package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// significance is the p below which a difference is called real.
const significance = 0.05

// Comparison sets a report beside another of the same tickets.
type Comparison struct {
	// Name says what the other run was.
	Name string `json:"name"`
	// All is for whole tickets.
	All    Difference   `json:"all"`
	Fields []Difference `json:"fields"`
	Cost   Cost         `json:"cost"`
}

// Difference is a paired test of two runs.
type Difference struct {
	Name  string `json:"name"`
	This  Rate   `json:"this"`
	Other Rate   `json:"other"`
	// OnlyThis and OnlyOther count the tickets that just one run got right.
	OnlyThis  int `json:"only_this"`
	OnlyOther int `json:"only_other"`
	// P is from McNemar's exact test.
	P float64 `json:"p"`
}

func (d *Difference) add(this, other bool) {
	d.This.count(this)
	d.Other.count(other)
	if this && !other {
		d.OnlyThis++
	} else if other && !this {
		d.OnlyOther++
	}
}

// ReadReport reads what --json wrote, and checks that it can be compared with a run of the set.
func (s *Set) ReadReport(path string) (*Report, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	var r Report
	if json.Unmarshal(data, &r) != nil || len(r.Results) == 0 {
		return nil, fmt.Errorf("%s is not a report. Make one with `ticketsift eval --json`", path)
	}
	if err := s.pairs(r.Results); err != nil {
		return nil, fmt.Errorf("%s is not a report on the same tickets and fields: %w", path, err)
	}
	return &r, nil
}

// Pairs checks that runs of the two sets can be compared.
func (s *Set) Pairs(other *Set) error {
	if err := s.pairs(other.blankResults()); err != nil {
		return fmt.Errorf("the two profiles don't read the same labels: %w. Choose fields with --field", err)
	}
	return nil
}

func (s *Set) blankResults() []Result {
	results := make([]Result, len(s.tickets))
	for i, t := range s.tickets {
		results[i] = Result{ID: t.ID, Fields: map[string]bool{}}
		for j, f := range s.fields {
			if t.labels[j] != "" {
				results[i].Fields[f.Name] = false
			}
		}
	}
	return results
}

func (s *Set) pairs(results []Result) error {
	if len(results) != len(s.tickets) {
		return fmt.Errorf("it has %d labelled tickets, not %d", len(results), len(s.tickets))
	}
	others := byID(results)
	for i, own := range byID(s.blankResults()) {
		if others[i].ID != own.ID {
			return errors.New("the tickets' ids differ")
		} else if !maps.EqualFunc(own.Fields, others[i].Fields, func(bool, bool) bool { return true }) {
			return fmt.Errorf("ticket %q is scored on other fields", own.ID)
		}
	}
	return nil
}

func byID(results []Result) []Result {
	return slices.SortedStableFunc(slices.Values(results), func(a, b Result) int { return strings.Compare(a.ID, b.ID) })
}

// Compare adds a comparison with another report, which ReadReport or Pairs has found comparable.
func (r *Report) Compare(other *Report, name string) {
	c := &Comparison{Name: name, All: Difference{Name: allFields}, Fields: make([]Difference, len(r.Fields)), Cost: other.Cost}
	others := byID(other.Results)
	for i, own := range byID(r.Results) {
		c.All.add(own.Right, others[i].Right)
		for j := range r.Fields {
			if right, ok := own.Fields[r.Fields[j].Name]; ok {
				c.Fields[j].add(right, others[i].Fields[r.Fields[j].Name])
			}
		}
	}
	c.All.P = mcNemar(c.All.OnlyThis, c.All.OnlyOther)
	for j := range c.Fields {
		d := &c.Fields[j]
		d.Name, d.P = r.Fields[j].Name, mcNemar(d.OnlyThis, d.OnlyOther)
	}
	r.Comparison = c
}

// Verdict says in a sentence which run is better.
func (c *Comparison) Verdict() string {
	switch d := c.All; {
	case d.P >= significance:
		return fmt.Sprintf("These tickets don't show that either is better (p = %.2g).", d.P)
	case d.OnlyThis > d.OnlyOther:
		return fmt.Sprintf("This run is better than %s (p = %.2g).", c.Name, d.P)
	default:
		return fmt.Sprintf("This run is worse than %s (p = %.2g).", c.Name, d.P)
	}
}
