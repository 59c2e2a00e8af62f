package customrun

import (
	"context"

	tektonscheme "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/scheme"
	"go.opentelemetry.io/otel"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/telemetry"
)

// newTelemetry uses the providers that sharedmain sets up from config-observability.
func newTelemetry(ctx context.Context) (*telemetry.Telemetry, error) {
	events := wiring.Recorder(ctx, tektonscheme.Scheme, "weft-controller", record.CorrelatorOptions{})
	return telemetry.New(otel.GetMeterProvider(), otel.GetTracerProvider(), events)
}

// counted counts the events that a filter passes and drops. The filter calls passed for those it passes.
func counted(t *telemetry.Telemetry, resource string, build func(passed func()) cache.ResourceEventHandler) cache.ResourceEventHandler {
	woke := false // an informer calls one handler from one goroutine
	filter := build(func() { woke = true })
	count := func() {
		t.Filtered(resource, woke)
		woke = false
	}
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, initial bool) { filter.OnAdd(object, initial); count() },
		UpdateFunc: func(old, object any) { filter.OnUpdate(old, object); count() },
		DeleteFunc: func(object any) { filter.OnDelete(object); count() },
	}
}
