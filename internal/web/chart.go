package web

import (
	"fmt"
	"math"
	"time"

	"ticketsift/internal/web/quality"
)

// chart is a figure and its course over time. Positions are percentages of the plot, from its top left,
// so that it fits any width with its text unscaled.
type chart struct {
	Title, Note, Value string
	// Rate is set for a line, and nil for bars.
	Rate        *quality.Rate
	Top, Bottom string
	// Limit is the alarm's, at the height LimitY.
	Limit, LimitY string
	Points        []point
	From, To      time.Time
}

type point struct {
	X, Y, Left, Width, Height string
	At                        time.Time
	Value                     string
	Alarm                     bool
	// Before is the previous step's point, if it has one.
	Before *point
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*min(max(share, 0), 1)) }

func whole(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func newChart(r *quality.Report, title, note, value string) chart {
	return chart{Title: title, Note: note, Value: value, From: r.Since, To: r.Steps[len(r.Steps)-1].From}
}

// place returns a step's point, at a height from 0 to 1.
func place(r *quality.Report, step int, height float64, value string) point {
	i, n := float64(step), float64(len(r.Steps))
	return point{
		X: percent((i + 0.5) / n), Y: percent(1 - height), Left: percent((i + 0.15) / n), Width: percent(0.7 / n),
		Height: percent(height), At: r.Steps[step].From, Value: value,
	}
}

func rateChart(r *quality.Report, title, note string, pick func(*quality.Figures) quality.Rate) chart {
	total := pick(&r.Figures)
	c := newChart(r, title, note, total.String())
	c.Rate = &total
	limit := total.Floor + total.Ceiling
	low, high := limit, limit
	for i := range r.Steps {
		if rate := pick(&r.Steps[i].Figures); rate.Of > 0 {
			low, high = min(low, rate.Value()), max(high, rate.Value())
		}
	}
	const tick = 0.05
	low, high = max(math.Ceil(low/tick-1.001)*tick, 0), min(math.Floor(high/tick+1.001)*tick, 1)
	if total.Floor == 0 {
		low = 0
	}
	c.Top, c.Bottom = whole(high), whole(low)
	if limit > 0 {
		c.Limit, c.LimitY = whole(limit), percent((high-limit)/(high-low))
	}
	var before *point
	for i := range r.Steps {
		rate := pick(&r.Steps[i].Figures)
		if rate.Of == 0 {
			before = nil
			continue
		}
		p := place(r, i, (rate.Value()-low)/(high-low), fmt.Sprintf("%s (%s / %s)", rate, grouped(rate.Count), grouped(rate.Of)))
		p.Alarm, p.Before = rate.Alarm(), before
		c.Points, before = append(c.Points, p), &p
	}
	return c
}

func barChart(r *quality.Report, title, note string, format func(float64) string, pick func(*quality.Figures) float64) chart {
	c, high := newChart(r, title, note, format(pick(&r.Figures))), 0.0
	for i := range r.Steps {
		high = max(high, pick(&r.Steps[i].Figures))
	}
	if c.Bottom = "0"; high > 0 {
		c.Top = format(high)
	}
	for i := range r.Steps {
		if value := pick(&r.Steps[i].Figures); value > 0 {
			c.Points = append(c.Points, place(r, i, value/high, format(value)))
		}
	}
	return c
}
