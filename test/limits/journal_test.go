package limits_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.opentelemetry.io/otel"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile/compiletest"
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
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// fillsJournal gives its one param as the result of a thousand nodes, with no pod.
const fillsJournal = `
metadata: {name: hoard, uid: hoard}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      params: [{name: noise, default: "%s"}]
      tasks:
        - name: copy
          forEach: {range: {to: 1000}}
          parallelism: 1
          graphSpec:
            params: [{name: noise}]
            tasks: [{name: rest, wait: {duration: 1ms}}]
            results: [{name: noise, value: $(params.noise)}]
          params: [{name: noise, value: $(params.noise)}]`

// The restart is the costly part: until then, all the results are one string in memory.
func TestFullJournalIsLoadedAndRefused(t *testing.T) {
	if os.Getenv("WEFT_FULL_SIZE") == "" {
		t.Skip("this writes 256 MiB; run make bench-limits")
	}
	noise := make([]byte, 600_000)
	rand.Read(noise)
	stored := &storedRun{}
	must(t, json.Unmarshal(compiletest.JSON(t, fmt.Sprintf(fillsJournal, base64.StdEncoding.EncodeToString(noise))), &stored.CustomRun))
	journals, limit := &segmentFiles{dir: t.TempDir()}, config.Defaults().MaxJournalBytes
	cluster, ctx := clusterOf(t, stored, journals), logging.WithLogger(t.Context(), zap.NewNop().Sugar())

	passUntil := func(enough func() bool) {
		for r := runner.New(cluster, &stored.CustomRun); !enough() && !stored.IsDone(); {
			_, err := r.Pass(ctx, &stored.CustomRun)
			must(t, err)
		}
	}
	const segmentBytes = 64 << 10
	if passUntil(func() bool { return journals.count*segmentBytes > limit*95/100 }); stored.IsDone() {
		t.Fatalf("the run ended before the restart: %.500v", stored.Status.Conditions)
	}
	passUntil(func() bool { return false })
	if end := stored.Status.GetCondition(apis.ConditionSucceeded); !strings.Contains(end.Message, "max-journal-bytes (268435456)") {
		t.Errorf("the run ended with %.500q", end.Message)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// clusterOf is enough for a run that has no children and no locks.
func clusterOf(t *testing.T, run status.Client, journals journal.Store) *runner.Cluster {
	t.Helper()
	unheard, err := telemetry.New(otel.GetMeterProvider(), otel.GetTracerProvider(), &record.FakeRecorder{})
	must(t, err)
	return &runner.Cluster{
		Cluster:         tracker.Cluster{Clock: clock.RealClock{}},
		ParentOf:        func(*v1beta1.CustomRun) controls.Parent { return controls.Parent{} },
		Journals:        func(string) journal.Store { return journals },
		Runs:            func(string) status.Client { return run },
		Locks:           &lock.Manager{},
		Resolver:        resolve.Resolver{Handlers: all.Kinds.Handlers, Settings: config.Defaults},
		Telemetry:       unheard,
		CompilerFor:     all.Kinds.CompilerFor,
		StatusFormatFor: all.Kinds.StatusFormatFor,
	}
}

type storedRun struct {
	status.Client
	v1beta1.CustomRun
}

func (s *storedRun) UpdateStatus(_ context.Context, run *v1beta1.CustomRun, _ metav1.UpdateOptions) (*v1beta1.CustomRun, error) {
	s.Status = run.Status
	return run, nil
}

// segmentFiles keeps a journal on disk, so that only the controller's share of it counts as memory.
type segmentFiles struct {
	dir   string
	count int
}

func (s *segmentFiles) Create(ctx context.Context, segment *v1alpha1.Journal, _ metav1.CreateOptions) (*v1alpha1.Journal, error) {
	s.count++
	return s.Update(ctx, segment, metav1.UpdateOptions{})
}

func (s *segmentFiles) Update(_ context.Context, segment *v1alpha1.Journal, _ metav1.UpdateOptions) (*v1alpha1.Journal, error) {
	segment.ResourceVersion = "1"
	data, err := json.Marshal(segment)
	if err != nil {
		return nil, err
	}
	return segment, os.WriteFile(filepath.Join(s.dir, segment.Name), data, 0o600)
}

// List holds a whole answer before it decodes it, as a client does.
func (s *segmentFiles) List(_ context.Context, options metav1.ListOptions) (*v1alpha1.JournalList, error) {
	files, err := filepath.Glob(filepath.Join(s.dir, "*"))
	if err != nil {
		return nil, err
	}
	list := &v1alpha1.JournalList{}
	files = slices.DeleteFunc(files, func(file string) bool { return file < options.Continue })
	if options.Limit > 0 && len(files) > int(options.Limit) {
		files, list.Continue = files[:options.Limit], files[options.Limit]
	}
	items := make([][]byte, len(files))
	for i, file := range files {
		if items[i], err = os.ReadFile(file); err != nil {
			return nil, err
		}
	}
	return list, json.Unmarshal(slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]")), &list.Items)
}
