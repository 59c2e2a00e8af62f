// Package telemetry reports what runs do as metrics, Kubernetes events, spans and logs.
package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/client-go/tools/record"
)

const scope = "weft.dev/weft"

// Telemetry is shared by every run. No metric has a label that grows with the number of runs.
type Telemetry struct {
	tracer trace.Tracer
	events record.EventRecorder

	runs, nodes, filtered, journalBytes                     metric.Int64Counter
	runTime, attemptTime, queueTime, handOffTime, writeTime metric.Float64Histogram
}

// New makes the instruments.
func New(meters metric.MeterProvider, tracers trace.TracerProvider, events record.EventRecorder) (*Telemetry, error) {
	meter := meters.Meter(scope)
	var errs error
	counter := func(name, unit, description string) metric.Int64Counter {
		instrument, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return instrument
	}
	seconds := func(name, description string, buckets []float64) metric.Float64Histogram {
		instrument, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(buckets...))
		errs = errors.Join(errs, err)
		return instrument
	}
	quick := []float64{.005, .01, .02, .05, .1, .25, .5, 1, 2.5, 10}
	slow := []float64{.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}
	t := &Telemetry{
		tracer:       tracers.Tracer(scope),
		events:       events,
		runs:         counter("weft.runs", "{run}", "Runs that finished."),
		nodes:        counter("weft.nodes", "{node}", "Tasks and iterations that ended."),
		filtered:     counter("weft.watch.events", "{event}", "Watch events, by whether they woke a run."),
		journalBytes: counter("weft.journal.written", "By", "Bytes added to journals, before compression."),
		runTime:      seconds("weft.run.duration", "From a run's start to its end.", slow),
		attemptTime:  seconds("weft.attempt.duration", "From an attempt's launch to its end.", slow),
		queueTime:    seconds("weft.attempt.queued", "From ready to launched: the wait for locks and slots.", slow),
		handOffTime:  seconds("weft.handoff.duration", "From seeing a child finish to having created the next.", quick),
		writeTime:    seconds("weft.journal.write.duration", "One write of a journal.", quick),
	}
	return t, errs
}

// Filtered counts a watch event.
func (t *Telemetry) Filtered(resource string, passed bool) {
	t.filtered.Add(context.Background(), 1, metric.WithAttributes(attribute.String("resource", resource), attribute.Bool("passed", passed)))
}

// HandedOff records the time from one child's completion to the next one's creation.
func (t *Telemetry) HandedOff(ctx context.Context, took time.Duration) {
	t.handOffTime.Record(ctx, took.Seconds())
}

// WroteJournal times a write, whose result is ok, fenced or error.
func (t *Telemetry) WroteJournal(ctx context.Context, result string, bytes int, took time.Duration) {
	t.writeTime.Record(ctx, took.Seconds(), metric.WithAttributes(attribute.String("result", result)))
	t.journalBytes.Add(ctx, int64(bytes))
}
