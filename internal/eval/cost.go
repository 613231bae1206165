package eval

import (
	"slices"

	"ticketsift/internal/ticket"
)

// Cost is what a run took. A ticket that shared another's call adds nothing to it.
type Cost struct {
	Answers int `json:"answers"`
	// Reasked counts tickets with more than one answer, and Repaired those with a local repair.
	Reasked  int `json:"reasked"`
	Repaired int `json:"repaired"`
	// Retries counts requests that got no answer.
	Retries int `json:"retries"`
	Shared  int `json:"shared"`
	// Modes counts the answers by the mode that gave them.
	Modes           map[string]int `json:"modes"`
	Tokens          ticket.Usage   `json:"tokens"`
	TokensPerTicket float64        `json:"tokens_per_ticket"`
	// MedianMillis and P95Millis are of the time that a ticket's calls took.
	MedianMillis int64   `json:"median_ms"`
	P95Millis    int64   `json:"p95_ms"`
	Seconds      float64 `json:"seconds"`
}

func costOf(extractions []extraction) Cost {
	c := Cost{Modes: map[string]int{}}
	var latencies []int64
	for _, e := range extractions {
		if e.shared {
			c.Shared++
			continue
		}
		var millis int64
		for _, a := range e.Attempts {
			if millis += a.Millis; a.Answered {
				c.Answers++
				c.Modes[a.Mode]++
			} else {
				c.Retries++
			}
		}
		if len(e.Attempts) > 0 {
			latencies = append(latencies, millis)
		}
		if e.Answers() > 1 {
			c.Reasked++
		}
		if slices.ContainsFunc(e.Attempts, func(a ticket.Attempt) bool { return len(a.Repairs) > 0 }) {
			c.Repaired++
		}
		c.Tokens.Add(e.Usage())
	}
	c.TokensPerTicket = float64(c.Tokens.Total()) / float64(len(extractions))
	if n := len(latencies); n > 0 {
		slices.Sort(latencies)
		c.MedianMillis, c.P95Millis = latencies[(n-1)/2], latencies[(95*n+99)/100-1]
	}
	return c
}
