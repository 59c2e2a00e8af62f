package runner

import (
	"context"
	"errors"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.opentelemetry.io/otel"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"weft.dev/weft/internal/journal"
	"weft.dev/weft/internal/telemetry"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// failingStore holds no segment, and answers a write with an error.
type failingStore struct {
	journal.Store
	err error
}

func (failingStore) List(context.Context, metav1.ListOptions) (*v1alpha1.JournalList, error) {
	return &v1alpha1.JournalList{}, nil
}

func (s failingStore) Create(context.Context, *v1alpha1.Journal, metav1.CreateOptions) (*v1alpha1.Journal, error) {
	return nil, s.err
}

// After an unanswered write, a mere read of the journal passes the fence. So one that surely did not land must not count.
func TestWhichWritesCountAsUnanswered(t *testing.T) {
	unheard, err := telemetry.New(otel.GetMeterProvider(), otel.GetTracerProvider(), &record.FakeRecorder{})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		err  error
		want bool
	}{
		"a lost connection": {errors.New("connection reset"), true},
		"a time-out":        {apierrors.NewTimeoutError("etcd is slow", 0), true},
		"a refusal":         {apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role")), false},
		"throttling":        {apierrors.NewTooManyRequests("later", 1), false},
		"another's write":   {apierrors.NewAlreadyExists(schema.GroupResource{}, ""), false},
	} {
		t.Run(name, func(t *testing.T) {
			run := &v1beta1.CustomRun{}
			stream, _, err := journal.Open(t.Context(), failingStore{err: test.err}, run, 0)
			if err != nil {
				t.Fatal(err)
			}
			runner := &Runner{cluster: &Cluster{Clock: clock.RealClock{}, Telemetry: unheard}, state: &state{journal: stream, fence: fence{due: true}}}
			if err := (&pass{Runner: runner, ctx: t.Context(), run: run}).store(); err == nil || runner.writeUnanswered != test.want {
				t.Errorf("the write gave %v, and counts as unanswered: %t", err, runner.writeUnanswered)
			}
		})
	}
}
