// Package telemetry holds the service's logs, metrics, traces and health endpoints.
// None of them ever carries ticket text.
package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"ticketsift/internal/ticket"
)

// Metrics are one process's Prometheus metrics. Every label has a small, fixed set of values.
type Metrics struct {
	Registry *prometheus.Registry

	Tickets  map[ticket.Code]prometheus.Counter
	Reused   *prometheus.CounterVec
	Attempts map[ticket.Layer]prometheus.Counter
	Repairs  *prometheus.CounterVec

	PromptTokens, CachedTokens, CompletionTokens prometheus.Counter
	CallSeconds, TicketSeconds, CommitSeconds    prometheus.Histogram

	CallsInFlight, PaceWindow, PaceRate, Held prometheus.Gauge
	ProviderDown, Paused                      *prometheus.GaugeVec

	Backlog, BacklogAge, StreamMaxAge, StreamFill prometheus.Gauge
	OutboxAge, OpenReviews, Reviewed, Overturned  prometheus.Gauge
}

// NewMetrics returns metrics that carry the profile's name, on a registry of their own.
func NewMetrics(profile string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := promauto.With(prometheus.WrapRegistererWithPrefix("ticketsift_",
		prometheus.WrapRegistererWith(prometheus.Labels{"profile": profile}, registry)))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return f.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return f.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge { return gauges(name, help).WithLabelValues() }
	seconds := func(name, help string) prometheus.Histogram {
		return f.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.005, 2, 17)})
	}

	tokens := counters("tokens_total", "Tokens billed. Cached ones are a part of the prompt's.", "kind")
	m := &Metrics{
		Registry: registry,
		Tickets:  map[ticket.Code]prometheus.Counter{},
		Attempts: map[ticket.Layer]prometheus.Counter{},
		Reused:   counters("reused_total", "Messages that needed no model call.", "reason"),
		Repairs:  counters("repairs_total", "Local repairs of replies.", "layer"),

		PromptTokens:     tokens.WithLabelValues("prompt"),
		CachedTokens:     tokens.WithLabelValues("cached"),
		CompletionTokens: tokens.WithLabelValues("completion"),
		CallSeconds:      seconds("model_call_seconds", "Time from a request to its reply."),
		TicketSeconds:    seconds("ticket_seconds", "Time from taking a ticket to acknowledging it."),
		CommitSeconds:    seconds("commit_seconds", "Time to store a batch."),

		CallsInFlight: gauge("calls_in_flight", "Model calls under way."),
		PaceWindow:    gauge("pace_window", "Model calls allowed at once."),
		PaceRate:      gauge("pace_rate", "Model calls allowed a second, or 0 while no rate limit has been met."),
		Held:          gauge("tickets_held", "Tickets taken and not yet acknowledged."),
		ProviderDown:  gauges("provider_down", "1 during an outage, by its cause.", "cause"),
		Paused:        gauges("paused", "1 while no new tickets are taken, by the reason.", "reason"),

		Backlog:      gauge("backlog_tickets", "Messages in the stream that are not yet acknowledged."),
		BacklogAge:   gauge("backlog_age_seconds", "Age of the oldest such message."),
		StreamMaxAge: gauge("stream_max_age_seconds", "Age at which the input stream drops messages, or 0 for never."),
		StreamFill:   gauge("backlog_retention_ratio", "Share of the input stream's message or byte limit that is taken by messages which it won't drop harmlessly."),
		OutboxAge:    gauge("outbox_age_seconds", "Age of the oldest event that is not yet published."),
		OpenReviews:  gauge("open_reviews", "Tickets that wait for a person."),
		Reviewed:     gauge("reviewed_last_day", "Reviews in the last 24 hours that confirmed or changed a category."),
		Overturned:   gauge("overturned_last_day", "Reviews in the last 24 hours that changed the category."),
	}
	// Series start at zero, so that a rate sees the first event.
	tickets := counters("tickets_total", "New outcomes stored.", "status", "code")
	for _, code := range ticket.Codes {
		m.Tickets[code] = tickets.WithLabelValues(string(code.Status()), string(code))
	}
	attempts := counters("attempts_total", "Attempts, by the outermost layer that found an error, or none.", "layer")
	m.Attempts[""] = attempts.WithLabelValues("none")
	for _, layer := range ticket.Layers {
		m.Attempts[layer] = attempts.WithLabelValues(string(layer))
	}
	m.Repairs.WithLabelValues(string(ticket.LayerSyntax))
	m.Repairs.WithLabelValues(string(ticket.LayerShape))
	return m
}

// CountAttempt counts an attempt under its first error's layer, with its repairs and tokens.
func (m *Metrics) CountAttempt(a *ticket.Attempt) {
	var layer ticket.Layer
	if len(a.Errors) > 0 {
		layer = a.Errors[0].Layer
	}
	m.Attempts[layer].Inc()
	for _, repair := range a.Repairs {
		m.Repairs.WithLabelValues(string(repair.Layer)).Inc()
	}
	m.PromptTokens.Add(float64(a.Usage.Prompt))
	m.CachedTokens.Add(float64(a.Usage.Cached))
	m.CompletionTokens.Add(float64(a.Usage.Completion))
}

// Flag sets a gauge to 1 or 0.
func Flag(g prometheus.Gauge, on bool) {
	if on {
		g.Set(1)
	} else {
		g.Set(0)
	}
}
