package runconfiguration

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"k8s.io/apimachinery/pkg/labels"

	"weft.dev/weft/internal/kube/wiring"
)

// registerGauges reports from the statuses, so that a restart resets no alert. Only a RunConfiguration's leader reports it.
func (r *reconciler) registerGauges(meter metric.Meter) error {
	lastSuccess, successErr := meter.Int64ObservableGauge("weft.runconfiguration.last_success.timestamp", metric.WithUnit("s"),
		metric.WithDescription("When the latest successful run ended, or else when the RunConfiguration was created."))
	failed, failedErr := meter.Int64ObservableGauge("weft.runconfiguration.failed",
		metric.WithDescription("1 if the latest finished run did not succeed."))
	_, err := meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		configs, err := r.cached.Configs.List(labels.Everything())
		for _, config := range configs {
			if !r.IsLeaderFor(wiring.Key(config)) {
				continue
			}
			of := metric.WithAttributes(attribute.String("namespace", config.Namespace), attribute.String("name", config.Name))
			success, finished := config.Status.LatestSucceeded, config.Status.LatestFinished
			since, isFailed := &config.CreationTimestamp, int64(0)
			if success != nil && success.CompletionTime != nil {
				since = success.CompletionTime
			}
			if finished != nil && (success == nil || success.Number != finished.Number) {
				isFailed = 1
			}
			observer.ObserveInt64(lastSuccess, since.Unix(), of)
			observer.ObserveInt64(failed, isFailed, of)
		}
		return err
	}, lastSuccess, failed)
	return errors.Join(successErr, failedErr, err)
}
