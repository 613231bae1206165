package telemetry

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Tracer starts OpenTelemetry spans. A nil Tracer is off, and costs nothing.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// NewTracer exports spans over OTLP/HTTP, as the standard OTEL_* variables say.
func NewTracer(ctx context.Context, version string) (*Tracer, error) {
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT: %w", err)
	}
	service, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "ticketsift"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return TracerOn(sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))), nil
}

// TracerOn returns a Tracer whose spans go to the provider.
func TracerOn(provider *sdktrace.TracerProvider) *Tracer {
	return &Tracer{provider, provider.Tracer("ticketsift")}
}

// Close exports the spans that are left.
func (t *Tracer) Close(ctx context.Context) error {
	if t == nil {
		return nil
	}
	return t.provider.Shutdown(ctx)
}

// Continue returns a context in the trace that a W3C traceparent names, if it names one.
func (t *Tracer) Continue(ctx context.Context, traceparent string) context.Context {
	if t == nil {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

// Start begins a span.
func (t *Tracer) Start(ctx context.Context, name string) (context.Context, Span) {
	if t == nil {
		return ctx, Span{}
	}
	ctx, span := t.tracer.Start(ctx, name) //nolint:spancheck // Span.End ends it
	return ctx, Span{span}
}

// Span is a span, or nothing when tracing is off.
type Span struct{ span trace.Span }

// End ends the span with its attributes.
func (s Span) End(attributes ...attribute.KeyValue) {
	if s.span != nil {
		s.span.SetAttributes(append([]attribute.KeyValue(nil), attributes...)...) // the copy keeps the caller's list off the heap
		s.span.End()
	}
}
