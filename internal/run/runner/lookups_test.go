package runner_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.opentelemetry.io/otel"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/runner"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/internal/run/telemetry"
	"weft.dev/weft/internal/run/tracker"
	weftfake "weft.dev/weft/pkg/client/clientset/versioned/fake"
)

// statusInMemory stores the status in the run itself.
type statusInMemory struct {
	status.Client
	run *v1beta1.CustomRun
}

func (s statusInMemory) UpdateStatus(_ context.Context, run *v1beta1.CustomRun, _ metav1.UpdateOptions) (*v1beta1.CustomRun, error) {
	s.run.Status = run.Status
	return run, nil
}

func TestALookupThatPanickedIsAnInternalError(t *testing.T) {
	run := &v1beta1.CustomRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: "etl", Name: "nightly", UID: "run"},
		Spec:       v1beta1.CustomRunSpec{CustomRef: &v1beta1.TaskRef{APIVersion: "weft.dev/v1alpha1", Kind: "Graph", Name: "load"}},
	}
	events, err := telemetry.New(otel.GetMeterProvider(), otel.GetTracerProvider(), &record.FakeRecorder{})
	if err != nil {
		t.Fatal(err)
	}
	panicked := resolve.Handle(compile.DefinitionLookup("Graph"), func(context.Context, resolve.Call, string) (compile.Definition, error) {
		return compile.Definition{}, &resolve.PanicError{Cause: "index out of range"}
	})
	client := weftfake.NewSimpleClientset()
	// A journal tells a stored segment from a new one by its resourceVersion, which the fake does not set.
	client.PrependReactor("create", "journals", func(action clienttesting.Action) (bool, runtime.Object, error) {
		action.(clienttesting.CreateAction).GetObject().(metav1.Object).SetResourceVersion("1")
		return false, nil, nil
	})
	journals := client.WeftV1alpha1().Journals(run.Namespace)
	r := runner.New(&runner.Cluster{
		Cluster:         tracker.Cluster{Clock: clock.RealClock{}},
		ParentOf:        func(*v1beta1.CustomRun) controls.Parent { return controls.Parent{} },
		Journals:        func(string) journal.Store { return journals },
		Runs:            func(string) status.Client { return statusInMemory{run: run} },
		Locks:           &lock.Manager{},
		Resolver:        resolve.Resolver{Handlers: all.Kinds.Handlers.With(panicked), Settings: config.Defaults},
		Settings:        config.Defaults,
		Telemetry:       events,
		CompilerFor:     all.Kinds.CompilerFor,
		StatusFormatFor: all.Kinds.StatusFormatFor,
	}, run)
	for passes := 0; passes < 10 && !run.IsDone(); passes++ {
		if _, err := r.Pass(t.Context(), run); err != nil {
			t.Fatal(err)
		}
	}
	if got := run.Status.GetCondition(apis.ConditionSucceeded); got.Reason != "InternalError" || !strings.Contains(got.Message, "Weft failed while it read") {
		t.Errorf("the run says %s: %s", got.Reason, got.Message)
	}
}
