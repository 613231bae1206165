package web

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"ticketsift/internal/web/quality"
)

type qualityView struct {
	*quality.Report
	Window string
	// Alarms are the three rates that have limits, and Others the rest.
	Alarms, Others []chart
}

func (s *Server) report(r *http.Request) (*quality.Report, error) {
	window := readAge(cmp.Or(r.URL.Query().Get("window"), "24h"))
	if window <= 0 {
		return nil, badRequest("window must be an age such as 24h or 30d")
	}
	report, err := quality.Read(r.Context(), s.store, time.Now().Add(-window), s.Prices)
	if err == nil {
		_ = report.AddBacklog(r.Context(), s.Engine.Broker) // the report says that it is unknown
	}
	return report, err
}

func (s *Server) qualityPage(v *visit) error {
	r, err := s.report(v.r)
	if err != nil {
		return err
	}
	type figures = quality.Figures
	words := translator(v.Lang)
	seconds := func(n float64) string { return words.duration(time.Duration(n) * time.Second) }
	page := qualityView{Report: r, Window: cmp.Or(v.Param("window"), "24h")}
	page.Alarms = []chart{
		rateChart(r, "Parse success", "Rows that did not fail", func(f *figures) quality.Rate { return f.ParseSuccess }),
		rateChart(r, "Review rate", "Results sent to people", func(f *figures) quality.Rate { return f.Review }),
		rateChart(r, "Overturn rate", "Reviews that changed the category", func(f *figures) quality.Rate { return f.Overturn }),
	}
	page.Others = []chart{
		barChart(r, "Tickets", words.say("%s ok, %s for review, %s failed", grouped(r.OK), grouped(r.NeedsReview), grouped(r.Failed)),
			compact, func(f *figures) float64 { return float64(f.Tickets) }),
		rateChart(r, "Retry rate", "Tickets asked about again", func(f *figures) quality.Rate { return f.Retry }),
		rateChart(r, "Refusal rate", "Refused or filtered", func(f *figures) quality.Rate { return f.Refusal }),
		barChart(r, "Backlog age", words.say("The longest wait in the stream"), seconds, func(f *figures) float64 { return float64(f.PeakBacklogSeconds) }),
		barChart(r, "Tokens", words.say("%s prompt (%s cached), %s completion",
			compact(float64(r.Tokens.Prompt)), compact(float64(r.Tokens.Cached)), compact(float64(r.Tokens.Completion))),
			compact, func(f *figures) float64 { return float64(f.Tokens.Total()) }),
	}
	if r.Cost != nil {
		page.Others = append(page.Others, barChart(r, "Cost", words.say("%s per 1,000 tickets", money(*r.Cost*1000/float64(max(r.Tickets, 1)))),
			money, func(f *figures) float64 { return *f.Cost }))
	} else {
		page.Others = append(page.Others, barChart(r, "Model calls", words.say("Set token prices to see the cost"),
			compact, func(f *figures) float64 { return f.Calls }))
	}
	s.render(v, http.StatusOK, "quality", page)
	return nil
}

func compact(n float64) string {
	switch {
	case n >= 1e9:
		return fmt.Sprintf("%.1fG", n/1e9)
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", n/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%.0fk", n/1e3)
	}
	return grouped(int64(n + 0.5))
}

func money(amount float64) string {
	if amount > 0 && amount < 0.1 {
		return strconv.FormatFloat(amount, 'f', 4, 64)
	}
	return strconv.FormatFloat(amount, 'f', 2, 64)
}
