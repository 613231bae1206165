package eval

import (
	"math"
	"math/rand/v2"
	"testing"

	"ticketsift/internal/ticket"
)

func TestKnownStatistics(t *testing.T) {
	for name, pair := range map[string][2]float64{
		"Wilson low":        {rate(81, 263).Low, 0.2553},
		"Wilson high":       {rate(81, 263).High, 0.3662},
		"Wilson, none":      {rate(0, 20).High, 0.1611},
		"McNemar":           {mcNemar(2, 10), 158.0 / 4096},
		"McNemar, no split": {mcNemar(0, 0), 1},
		"McNemar, large":    {mcNemar(5000, 5000), 1},
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-4 {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestThresholdsAndSeparation(t *testing.T) {
	var results []Result
	add := func(n int, code ticket.Code, tokens float64, right bool) {
		for range n {
			results = append(results, Result{Code: code, Right: right, Tokens: &tokens, Self: new(0.9)})
		}
	}
	add(80, ticket.CodeOK, 0.9, true)
	add(2, ticket.CodeOK, 0.7, false)
	add(18, ticket.CodeLowConfidence, 0.4, false)
	add(25, ticket.CodeUngrounded, 1, false)
	figures := calibrate(results, 0.95)
	tokens, self := figures[0], figures[1]
	if *tokens.AUROC != 1 || tokens.ErrorsAt80 != 0 || *self.AUROC != 0.5 || self.ErrorsAt80 != 16 {
		t.Errorf("tokens %v, %v; self %v, %v", *tokens.AUROC, tokens.ErrorsAt80, *self.AUROC, self.ErrorsAt80)
	}
	if tokens.Review.At != 0.41 || tokens.Review.Share != 82.0/125 || tokens.OK.At != 0.71 || self.Review != nil {
		t.Errorf("review %+v, ok %+v, self %+v", tokens.Review, tokens.OK, self.Review)
	}
}

func TestAUROCCountsPairs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		results := []Result{{Code: ticket.CodeOK, Right: true, Self: new(0.5)}, {Code: ticket.CodeOK, Self: new(0.5)}}
		for range random.IntN(40) {
			results = append(results, Result{Code: ticket.CodeOK, Right: random.IntN(3) > 0, Self: new(float64(random.IntN(6)) / 5)})
		}
		wins, pairs := 0.0, 0.0
		for _, a := range results {
			for _, b := range results {
				if !a.Right || b.Right {
					continue
				}
				if pairs++; *a.Self > *b.Self {
					wins++
				} else if *a.Self == *b.Self {
					wins += 0.5
				}
			}
		}
		if got := *calibrate(results, 0.9)[0].AUROC; math.Abs(got-wins/pairs) > 1e-9 {
			t.Fatalf("AUROC %v, by pairs %v", got, wins/pairs)
		}
	}
}
