package eval

import (
	"cmp"
	"slices"

	"ticketsift/internal/ticket"
)

const (
	// comparedShare is the share of tickets at which figures are compared.
	comparedShare = 0.8
	// leastAccepted is the fewest tickets on which a threshold is recommended.
	leastAccepted = 20
)

// shownThresholds are the rows of a figure's table. A recommendation tries every hundredth as well.
var shownThresholds = []float64{0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99, 0.999, 0.9999}

// Figure says how well one source of confidence tells right tickets from wrong ones.
// Tickets that another check sends to a person are accepted at no threshold.
type Figure struct {
	// Source is "self" or "tokens".
	Source string `json:"source"`
	// AUROC is the chance that a right ticket outranks a wrong one. It is nil unless there are both.
	AUROC *float64 `json:"auroc"`
	// ErrorsAt80 is the wrong tickets among the surest 80% of those that pass the other checks.
	// Equal figures at the edge count in proportion.
	ErrorsAt80 float64     `json:"errors_at_80"`
	Thresholds []Threshold `json:"thresholds"`
	// Review is the lowest threshold whose accepted tickets reach the target, and OK the lowest
	// whose whole interval does. Each is nil if there is none.
	Review *Threshold `json:"review"`
	OK     *Threshold `json:"ok"`

	curve []Threshold
}

// Threshold is the tickets with at least some confidence: their share of all, and their accuracy.
type Threshold struct {
	At    float64 `json:"at"`
	Share float64 `json:"share"`
	Rate
}

// tier is the tickets that have one value of a figure.
type tier struct {
	figure    float64
	right, of int
}

func calibrate(results []Result, target float64) []Figure {
	list := []Figure{}
	add := func(source string, figure func(*Result) *float64) {
		if tiers := rank(results, figure); tiers != nil {
			list = append(list, newFigure(source, tiers, len(results), target))
		}
	}
	add("tokens", func(r *Result) *float64 { return r.Tokens })
	add("self", func(r *Result) *float64 { return r.Self })
	return list
}

// rank orders the tickets that confidence decides, surest first, or returns nil if none has the figure.
// One without it passes every threshold, as it does in a worker.
func rank(results []Result, figure func(*Result) *float64) (tiers []tier) {
	byFigure, found := map[float64]Rate{}, false
	for i := range results {
		if r := &results[i]; r.Code.Status() == ticket.OK || r.Code == ticket.CodeLowConfidence {
			found = found || figure(r) != nil
			at := *cmp.Or(figure(r), new(1.0))
			counted := byFigure[at]
			counted.count(r.Right)
			byFigure[at] = counted
		}
	}
	if !found {
		return nil
	}
	for at, counted := range byFigure {
		tiers = append(tiers, tier{at, counted.Right, counted.Of})
	}
	slices.SortFunc(tiers, func(a, b tier) int { return cmp.Compare(b.figure, a.figure) })
	return tiers
}

func newFigure(source string, tiers []tier, tickets int, target float64) Figure {
	f := Figure{Source: source}
	thresholds := slices.Clone(shownThresholds)
	for hundredths := range 100 {
		thresholds = append(thresholds, float64(hundredths)/100)
	}
	slices.Sort(thresholds)
	for _, at := range slices.Compact(thresholds) {
		right, of := 0, 0
		for _, t := range tiers {
			if t.figure >= at {
				right, of = right+t.right, of+t.of
			}
		}
		row := Threshold{at, float64(of) / float64(tickets), rate(right, of)}
		if slices.Contains(shownThresholds, at) {
			f.Thresholds = append(f.Thresholds, row)
		}
		if f.Review == nil && of >= leastAccepted && row.Accuracy >= target {
			f.Review = &row
		}
		if f.OK == nil && of >= leastAccepted && row.Low >= target {
			f.OK = &row
		}
		f.curve = append(f.curve, row)
	}

	all := f.curve[0]
	room, rightAbove, outranked := comparedShare*float64(all.Of), 0, 0.0
	for _, t := range tiers {
		wrong, taken := float64(t.of-t.right), min(room, float64(t.of))
		f.ErrorsAt80 += wrong * taken / float64(t.of)
		outranked += wrong * (float64(rightAbove) + float64(t.right)/2)
		room, rightAbove = room-taken, rightAbove+t.right
	}
	if pairs := all.Right * (all.Of - all.Right); pairs > 0 {
		f.AUROC = new(outranked / float64(pairs))
	}
	return f
}
