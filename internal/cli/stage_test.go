package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/kmeta"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var opening = time.Date(2030, time.January, 31, 2, 0, 0, 0, time.UTC)

// script says how an attempt at a path ends. Each takes three seconds.
type script func(path string, attempt int) plan.Outcome

// stage plays runs through the real compiler, engine and journal on a clock of its own, and serves what they stored.
type stage struct {
	t        testing.TB
	script   script
	now      time.Time
	runs     []v1beta1.CustomRun
	segments []v1alpha1.Journal
	locks    v1alpha1.SemaphoreList
	cached   v1alpha1.CacheEntryList
	// tekton holds the PipelineRuns and their TaskRuns, by resource and name. within is the path of the run that is being played.
	tekton map[string]metav1.Object
	within string
	// created, if set, says whether the API server takes a child.
	created func(path, name string) bool
	// refusal, if set, is reported to the engine for each child that it does not take.
	refusal string
	// settings, if set, replace the defaults.
	settings *config.Settings
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// perform plays the CustomRun in a file until it ends, or for as long as is given.
func perform(tb testing.TB, file string, length time.Duration, script script) *stage {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", file))
	check(tb, err)
	run := &v1beta1.CustomRun{}
	check(tb, yaml.UnmarshalStrict(data, run))
	s := &stage{t: tb, script: script, now: opening.Add(length)}
	s.play(run, opening)
	return s
}

func (s *stage) play(run *v1beta1.CustomRun, start time.Time) (plan.Outcome, time.Time) {
	run.Namespace, run.UID, run.CreationTimestamp = "team", types.UID(kmeta.ChildName("uid-"+run.Name, "")), metav1.NewTime(start)
	source := &compile.Source{
		Compiler: compile.Version, Started: start, Name: run.Name, Namespace: run.Namespace, UID: run.UID, Spec: run.Spec,
		Settings: ptr.Deref(s.settings, config.Defaults()),
	}
	played, err := journal.Batch{Source: source}.Replay(all.Kinds.CompilerFor(&run.Spec), engine.Hooks{})
	check(s.t, err)
	stored, _, err := journal.Load(s.t.Context(), segmentStore{s}, run, 0)
	check(s.t, err)

	due := map[time.Time][]engine.Event{}
	due[start], _ = controls.Of(run).Events()
	batch, now := journal.Batch{Source: source}, start
	for next := start; !played.Done() && !next.After(s.now); {
		now = next
		out := played.Step(now, due[now]...)
		delete(due, now)
		batch.Records = out.Records
		check(s.t, stored.Append(batch))
		batch.Source = nil
		for _, launch := range out.Launches {
			if s.created != nil && !s.created(launch.Path, launch.Name) {
				if s.refusal != "" {
					due[now] = append(due[now], engine.NotCreated{Child: launch.Name, Why: s.refusal})
				}
				continue
			}
			outcome, end := s.child(launch, now)
			due[now] = append(due[now], engine.Created{Child: launch.Name, UID: "uid-" + launch.Name})
			due[end] = append(due[end], engine.Finished{Child: launch.Name, Outcome: outcome})
		}
		// No Task or ConfigMap that a child names is in the namespace.
		for _, request := range out.Requests {
			due[now] = append(due[now], engine.Answered{Request: request, Answer: []byte("{}")})
		}
		next = cmp.Or(out.Wake, s.now.Add(time.Second))
		for at := range due {
			if at.Before(next) {
				next = at
			}
		}
	}
	check(s.t, stored.Flush(s.t.Context()))
	run.Status = status.Build(status.Report{Summary: played.Summary(), Started: start, JournalBytes: stored.Stored()}, now)
	s.runs = append(s.runs, *run)
	if !played.Done() {
		now = s.now.Add(time.Second)
	}
	return played.Summary().Outcome, now
}

func (s *stage) child(launch engine.Launch, now time.Time) (plan.Outcome, time.Time) {
	object, err := launch.Child.Build(launch.Attempt)
	check(s.t, err)
	if run, ok := object.(*v1beta1.CustomRun); ok {
		return s.playWithin(runtree.JoinPath(s.within, launch.Path), run, now)
	}
	if run, ok := object.(*tektonv1.PipelineRun); ok && run.Spec.PipelineSpec != nil {
		return s.playPipeline(run, runtree.JoinPath(s.within, launch.Path), now)
	}
	return s.script(launch.Path, launch.Number), now.Add(3 * time.Second)
}

func (s *stage) playWithin(path string, run *v1beta1.CustomRun, start time.Time) (plan.Outcome, time.Time) {
	outer := s.within
	defer func() { s.within = outer }()
	s.within = path
	return s.play(run, start)
}

// segmentStore takes a new run's journal, which is flushed once.
type segmentStore struct{ *stage }

func (segmentStore) List(context.Context, metav1.ListOptions) (*v1alpha1.JournalList, error) {
	return &v1alpha1.JournalList{}, nil
}

func (s segmentStore) Create(_ context.Context, segment *v1alpha1.Journal, _ metav1.CreateOptions) (*v1alpha1.Journal, error) {
	s.segments = append(s.segments, *segment)
	return segment, nil
}

func (segmentStore) Update(_ context.Context, segment *v1alpha1.Journal, _ metav1.UpdateOptions) (*v1alpha1.Journal, error) {
	return nil, fmt.Errorf("segment %s is written twice", segment.Name)
}

// ServeHTTP answers reads as an API server would once every TaskRun of Weft's own has been pruned.
func (s *stage) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, rest, _ := strings.Cut(request.URL.Path, "/namespaces/team/")
	resource, name, _ := strings.Cut(rest, "/")
	selector, _ := labels.Parse(request.URL.Query().Get("labelSelector"))
	at := slices.IndexFunc(s.runs, func(run v1beta1.CustomRun) bool { return run.Name == name })
	switch {
	case resource == "journals":
		answer(w, http.StatusOK, v1alpha1.JournalList{Items: slices.DeleteFunc(slices.Clone(s.segments),
			func(segment v1alpha1.Journal) bool { return !selector.Matches(labels.Set(segment.Labels)) })})
	case s.tekton[rest] != nil:
		answer(w, http.StatusOK, s.tekton[rest])
	case resource == "pods":
		servePod(w, name)
	case resource == "semaphores":
		answer(w, http.StatusOK, s.locks)
	case resource == "cacheentries":
		answer(w, http.StatusOK, s.cached)
	case resource == "claimhistories" && name == "":
		answer(w, http.StatusOK, v1alpha1.ClaimHistoryList{})
	case resource == "customruns" && name == "":
		answer(w, http.StatusOK, v1beta1.CustomRunList{Items: slices.DeleteFunc(slices.Clone(s.runs),
			func(run v1beta1.CustomRun) bool { return !selector.Matches(labels.Set(run.Labels)) })})
	case resource == "customruns" && at >= 0:
		answer(w, http.StatusOK, s.runs[at])
	default:
		refuse(w, apierrors.NewNotFound(schema.GroupResource{Resource: resource}, name))
	}
}

func answer[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client reports an answer that it cannot read
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	refusal := err.Status()
	refusal.APIVersion, refusal.Kind = "v1", "Status"
	answer(w, int(refusal.Code), refusal)
}

// terminal runs commands against a server of the test's own.
type terminal struct {
	t          testing.TB
	server     *httptest.Server
	kubeconfig string
	now        time.Time
	in         string
}

func newTerminal(tb testing.TB, handler http.Handler) *terminal {
	tb.Helper()
	term := &terminal{t: tb, server: httptest.NewServer(handler), kubeconfig: filepath.Join(tb.TempDir(), "kubeconfig")}
	tb.Cleanup(term.server.Close)
	check(tb, os.WriteFile(term.kubeconfig, fmt.Appendf(nil, `
current-context: test
contexts: [{name: test, context: {cluster: test, namespace: team}}]
clusters: [{name: test, cluster: {server: %q}}]
`, term.server.URL), 0o600))
	return term
}

func (s *stage) terminal() *terminal {
	term := newTerminal(s.t, s)
	term.now = s.now
	return term
}

func (term *terminal) run(args ...string) (out, errOut string, code int) {
	var stdout, stderr strings.Builder
	env := command.NewEnv(strings.NewReader(term.in), &stdout, &stderr, func() time.Time { return term.now })
	code = execute(term.t.Context(), env, slices.Insert(args, 1, "--kubeconfig", term.kubeconfig))
	return stdout.String(), strings.ReplaceAll(stderr.String(), term.server.URL, "SERVER"), code
}
