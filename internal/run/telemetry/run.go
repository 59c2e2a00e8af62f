package telemetry

import (
	"context"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func kindOf(run *v1beta1.CustomRun) attribute.KeyValue {
	return attribute.String("kind", compile.TypeOf(&run.Spec).Kind)
}

// definitionLabel is empty for the kinds of other projects, whose definitions may be made anew for each run.
func definitionLabel(run *v1beta1.CustomRun) string {
	if compile.TypeOf(&run.Spec).APIVersion != v1alpha1.SchemeGroupVersion.String() {
		return ""
	}
	return compile.DefinitionName(&run.Spec)
}

// Started reports that a run's journal has been created.
func (t *Telemetry) Started(ctx context.Context, run *v1beta1.CustomRun) {
	t.announce(ctx, run, corev1.EventTypeNormal, "Started", "Weft started the run")
}

// Stopping reports that a run starts nothing more.
func (t *Telemetry) Stopping(ctx context.Context, run *v1beta1.CustomRun, stop plan.Stop) {
	t.announce(ctx, run, corev1.EventTypeNormal, status.ReasonStopping, stop.Reason+": "+stop.Message)
}

// Ended reports that a run's final status is stored. parentTrace is the PipelineRun's span context, if it has one. The
// whole span is created here, so that it survives a restart of the controller during the run.
func (t *Telemetry) Ended(ctx context.Context, run *v1beta1.CustomRun, report status.Report, parentTrace map[string]string, now time.Time) {
	condition := status.Build(report, now).Conditions[0]
	labels := []attribute.KeyValue{kindOf(run), attribute.String("outcome", string(report.Outcome.State))}
	definition := metric.WithAttributes(attribute.String("namespace", run.Namespace), attribute.String("definition", definitionLabel(run)))
	t.runs.Add(ctx, 1, metric.WithAttributes(labels...), definition)
	t.runTime.Record(ctx, now.Sub(report.Started).Seconds(), metric.WithAttributes(labels...), definition)

	parent := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(parentTrace))
	_, span := t.tracer.Start(parent, "CustomRun:"+compile.TypeOf(&run.Spec).Kind, trace.WithTimestamp(report.Started), trace.WithAttributes(append(labels,
		attribute.String("namespace", run.Namespace), attribute.String("run", run.Name),
		attribute.String("reason", condition.Reason), attribute.Int("nodes", report.Counts.Total),
	)...))
	severity := corev1.EventTypeNormal
	if condition.IsFalse() {
		severity = corev1.EventTypeWarning
		span.SetStatus(codes.Error, condition.Message)
	}
	span.End(trace.WithTimestamp(now))
	t.announce(ctx, run, severity, condition.Reason, condition.Message)
}

func (t *Telemetry) announce(ctx context.Context, run *v1beta1.CustomRun, severity, reason, message string) {
	message = status.Clip(message, 1000)
	t.events.Event(run, severity, reason, message)
	logging.FromContext(ctx).Infow(message, zap.String("reason", reason))
}

// AttemptEnded reports one attempt of a task or an iteration.
func (t *Telemetry) AttemptEnded(ctx context.Context, run *v1beta1.CustomRun, attempt engine.ClosedAttempt) {
	outcome := string(attempt.Outcome.State)
	if attempt.Reused {
		outcome = "Reused"
	}
	labels := metric.WithAttributes(kindOf(run), attribute.String("outcome", outcome))
	if attempt.Last {
		t.nodes.Add(ctx, 1, labels)
	}
	if !attempt.Launched.IsZero() {
		t.queueTime.Record(ctx, attempt.Launched.Sub(attempt.Ready).Seconds(), metric.WithAttributes(kindOf(run)))
		t.attemptTime.Record(ctx, attempt.Ended.Sub(attempt.Launched).Seconds(), labels)
	}
	level := zap.DebugLevel
	if attempt.Outcome.State == plan.Failed {
		level = zap.InfoLevel
	}
	logging.FromContext(ctx).Logw(level, "An attempt ended", zap.String("node", attempt.Path), zap.String("outcome", outcome),
		zap.String("reason", attempt.Outcome.Reason), zap.Bool("last", attempt.Last))
}
