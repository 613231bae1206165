package eval

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
)

//go:embed report.html
var pageSource string

var pageTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"percent": percent,
	"css":     func(share float64) string { return fmt.Sprintf("%.1f", 100*share) },
	"minus":   func(a, b float64) float64 { return a - b },
	"share":   func(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) },
	"shade":   func(n int, row []int) string { return fmt.Sprintf("%.2f", 0.1+0.5*float64(n)/float64(slices.Max(row))) },
}).Parse(pageSource))

type page struct {
	*Report
	FieldTable, ThresholdTable, ComparisonTable table
	Summary, Advice, ComparisonLines            []string
	Plot                                        plot
}

// WriteHTML writes the report as one page that loads nothing else and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	p := page{
		Report: r, FieldTable: r.fieldTable(), ThresholdTable: r.thresholdTable(),
		Summary: append([]string{r.outcomes()}, r.Cost.lines()...), Advice: r.advice(), Plot: r.plot(),
	}
	if r.Comparison != nil {
		p.ComparisonTable, p.ComparisonLines = r.Comparison.table(), r.comparisonLines()
	}
	return pageTemplate.Execute(w, p)
}

// The plot's drawing area, in the units of the page's SVG.
const plotWidth, plotHeight = 400, 240

// plot is accuracy against the share of tickets accepted, with a line for each figure.
type plot struct {
	XTicks, YTicks []point
	Target         float64
	Lines          []line
}

type point struct {
	X, Y  float64
	Label string
}

type line struct {
	Source, Path string
	Points       []point
}

func (r *Report) plot() (p plot) {
	lowest := r.Target
	for _, f := range r.Confidence {
		for _, t := range f.curve {
			if t.Of > 0 {
				lowest = min(lowest, t.Accuracy)
			}
		}
	}
	floor := max(0, math.Floor(lowest*10-0.01)/10)
	y := func(accuracy float64) float64 { return math.Round(10*plotHeight*(1-accuracy)/(1-floor)) / 10 }
	for i := range 6 {
		step := float64(i) / 5
		accuracy := floor + step*(1-floor)
		p.XTicks = append(p.XTicks, point{X: step * plotWidth, Label: fmt.Sprintf("%.0f%%", 100*step)})
		p.YTicks = append(p.YTicks, point{Y: y(accuracy), Label: fmt.Sprintf("%.0f%%", 100*accuracy)})
	}
	p.Target = y(r.Target)
	for _, f := range r.Confidence {
		l := line{Source: f.Source}
		var path []string
		for i, t := range f.curve {
			if t.Of == 0 || i+1 < len(f.curve) && f.curve[i+1].Of == t.Of {
				continue
			}
			at := point{math.Round(t.Share * plotWidth), y(t.Accuracy), fmt.Sprintf("%s at %s: %s accepted, %s right", f.Source, number(t.At), percent(t.Share), t)}
			l.Points, path = append(l.Points, at), append(path, fmt.Sprint(at.X, ",", at.Y))
		}
		l.Path = strings.Join(path, " ")
		p.Lines = append(p.Lines, l)
	}
	return p
}
