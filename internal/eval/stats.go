package eval

import (
	"fmt"
	"math"
)

// z is the normal quantile of a 95% interval.
const z = 1.959964

// Rate is a share of right answers, with its 95% Wilson interval.
type Rate struct {
	Right    int     `json:"right"`
	Of       int     `json:"of"`
	Accuracy float64 `json:"accuracy"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

func rate(right, of int) Rate {
	if of == 0 {
		return Rate{High: 1}
	}
	n := float64(of)
	p := float64(right) / n
	centre := (p + z*z/(2*n)) / (1 + z*z/n)
	margin := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n)) / (1 + z*z/n)
	return Rate{right, of, p, max(0, min(p, centre-margin)), min(1, max(p, centre+margin))}
}

func (r Rate) String() string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%s (%.0f-%.0f)", percent(r.Accuracy), 100*r.Low, 100*r.High)
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// mcNemar is the exact two-sided probability of a split this uneven, among the tickets that just
// one of two runs got right, if neither run is better.
func mcNemar(a, b int) float64 {
	logFactorial := func(n int) float64 {
		v, _ := math.Lgamma(float64(n + 1))
		return v
	}
	n, tail := a+b, 0.0
	for k := range min(a, b) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(1, 2*tail)
}

func (r *Rate) count(right bool) {
	if right {
		r.Right++
	}
	*r = rate(r.Right, r.Of+1)
}
