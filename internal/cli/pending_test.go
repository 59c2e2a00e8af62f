package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const (
	overQuota     = `waiting to create TaskRun training-index: taskruns.tekton.dev "training-index" is forbidden: exceeded quota: runs`
	noNode        = "0/2 nodes are available: 2 Insufficient nvidia.com/gpu."
	unschedulable = `pod status "PodScheduled":"False"; message: "` + noNode + `"`
)

func podPending(path string) v1alpha1.NodeWait {
	return v1alpha1.NodeWait{Path: path, Reason: v1alpha1.WaitPodPending, Message: unschedulable}
}

// sayWaiting puts waits into the status of the run at a path, as the controller would.
func (s *stage) sayWaiting(path string, waits ...v1alpha1.NodeWait) {
	run := &s.runs[slices.IndexFunc(s.runs, func(run v1beta1.CustomRun) bool { return run.Annotations[weft.PathAnnotation] == path })]
	details := status.Details(run)
	details.Waiting = waits
	check(s.t, run.Status.EncodeExtraFields(details))
}

func TestPendingLayouts(t *testing.T) {
	s := perform(t, "training.yaml", time.Second, failing())
	s.sayWaiting("", podPending("train"), v1alpha1.NodeWait{Path: "index", Reason: v1alpha1.WaitNotCreated, Message: overQuota},
		v1alpha1.NodeWait{Path: "serve", Reason: v1alpha1.WaitPodPending, Message: "deploy: " + unschedulable}, podPending("nested"))
	s.sayWaiting("nested", podPending("score"))
	for name, object := range s.tekton {
		if run, ok := object.(*tektonv1.TaskRun); ok && strings.HasSuffix(name, "deploy") {
			run.Status.MarkResourceOngoing("PullImageFailed", `build step "step-work" is pending with reason "no such image"`)
		}
	}
	s.terminal().expectGolden("pending", "describe training", "describe training train", "describe training nested -o json",
		"why training", "why training publish", "why training serve", "why training lint", "why training index -o yaml")

	clear(s.tekton)
	out, _, _ := s.terminal().run("why", "training", "serve")
	if want := "and waits for a pod in its PipelineRun to start: deploy: " + noNode; !strings.Contains(out, want) {
		t.Errorf("without its PipelineRun, want %q in:\n%s", want, out)
	}
}

// wideRun has launched all of its iterations. Of each three, the first runs, the second's pod is pending, and the third is not created.
type wideRun struct {
	*stage
	forbidden bool
	requests  atomic.Int64
}

func newWideRun(tb testing.TB, size int) *wideRun {
	tb.Helper()
	run := &v1beta1.CustomRun{}
	check(tb, yaml.UnmarshalStrict(fmt.Appendf(nil, `{metadata: {name: wide}, spec: {customSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {
  parallelism: %[1]d, tasks: [{name: each, forEach: {range: {to: %[1]d}}, parallelism: %[1]d, taskSpec: {steps: [{image: busybox}]}}]}}}}`, size), run))
	s := &stage{t: tb, script: failing(), now: opening.Add(time.Second)}
	s.created = func(path, name string) bool {
		index, _ := strconv.Atoi(strings.Trim(path, "each[]"))
		child := &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: name}}
		switch index % 3 {
		case 0:
			child.Status.MarkResourceOngoing("Running", "")
		case 1:
			child.Status.MarkResourceOngoing("Pending", unschedulable)
		default:
			return false
		}
		s.keep("taskruns/"+name, child)
		return true
	}
	s.play(run, opening)
	s.sayWaiting("", podPending("each[1]"), podPending("each[4]"), podPending("each[7]"), podPending("each[10]"), podPending("each[13]"))
	return &wideRun{stage: s}
}

func (w *wideRun) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	if !strings.Contains(request.URL.Path, "/taskruns") {
		w.stage.ServeHTTP(out, request)
		return
	}
	switch w.requests.Add(1); {
	case w.forbidden:
		refuse(out, apierrors.NewForbidden(schema.GroupResource{Resource: "taskruns"}, "", errors.New("not for you")))
	case strings.Contains(request.Header.Get("Accept"), "as=Table"):
		table := metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name"}, {Name: "Succeeded"}, {Name: "Reason"}}}
		for _, object := range w.tekton {
			reason := object.(*tektonv1.TaskRun).Status.GetCondition(apis.ConditionSucceeded).Reason
			table.Rows = append(table.Rows, metav1.TableRow{Cells: []any{object.GetName(), "Unknown", reason}})
		}
		answer(out, http.StatusOK, table)
	default:
		w.stage.ServeHTTP(out, request)
	}
}

func TestPendingNodesThatTheStatusLeavesOut(t *testing.T) {
	for name, c := range map[string]struct {
		size      int
		flags     string
		forbidden bool
		// pending counts the nodes, and explained those that have their pod's cause.
		pending, explained, requests int
	}{
		"few are read one by one":   {size: 30, pending: 20, explained: 10, requests: 25},
		"many are listed":           {size: 900, pending: 600, explained: 5 + runtree.MaxTaskRunsRead, requests: 1 + runtree.MaxTaskRunsRead},
		"all on request":            {size: 900, flags: "--all", pending: 600, explained: 300, requests: 895},
		"without the right to read": {size: 900, forbidden: true, pending: 305, explained: 5, requests: 1 + runtree.MaxTaskRunsRead},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWideRun(t, c.size)
			w.forbidden = c.forbidden
			out, errOut, _ := newTerminal(t, w).run(strings.Fields("describe wide -o json " + c.flags)...)
			var got struct{ Node output.Node }
			if err := json.Unmarshal([]byte(out), &got); err != nil {
				t.Fatal(err, errOut)
			}
			if want := (output.Counts{Total: c.size, Running: c.size - c.pending, Pending: c.pending}); *got.Node.Counts != want {
				t.Errorf("the counts are %+v, want %+v", *got.Node.Counts, want)
			}
			if explained := strings.Count(out, "its pod to start: "+noNode); explained != c.explained || int(w.requests.Load()) != c.requests {
				t.Errorf("%d requests explained %d pods, want %d and %d", w.requests.Load(), explained, c.requests, c.explained)
			}
		})
	}
}

func TestAWideRunShowsWhatIsPendingFirst(t *testing.T) {
	w := newWideRun(t, 900)
	term := newTerminal(t, w)
	term.now = w.now
	term.expectGolden("pending-wide", "describe wide", "why wide", "why wide each[898]")
}

func TestAStatusThatNamesEveryWaitCostsNoRequest(t *testing.T) {
	w := newWideRun(t, 900)
	w.sayWaiting("", podPending("each[1]"))
	if out, errOut, _ := newTerminal(t, w).run("describe", "wide"); !strings.Contains(out, "899 running, 1 pending") || w.requests.Load() > 0 {
		t.Errorf("it took %d requests to print:\n%s%s", w.requests.Load(), out, errOut)
	}
}

func TestAStatusWithNoRoomOrAClippedPathIsNotTakenAsWhole(t *testing.T) {
	for name, details := range map[string]v1alpha1.RunDetails{
		"no room":        {Failures: make([]v1alpha1.NodeFailure, 10), Approvals: make([]v1alpha1.ApprovalRequest, 10)},
		"a clipped path": {Waiting: []v1alpha1.NodeWait{podPending("ea…[1]")}},
	} {
		w := newWideRun(t, 30)
		check(t, w.runs[0].Status.EncodeExtraFields(details))
		if out, errOut, _ := newTerminal(t, w).run("describe", "wide"); !strings.Contains(out, "10 running, 20 pending") {
			t.Errorf("%s:\n%s%s", name, out, errOut)
		}
	}
}

func TestAPostponedNodeIsPending(t *testing.T) {
	run := &v1beta1.CustomRun{}
	check(t, yaml.UnmarshalStrict([]byte(`{metadata: {name: narrow}, spec: {customSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {
  parallelism: 1, tasks: [{name: first, taskSpec: {steps: [{image: busybox}]}}, {name: second, taskSpec: {steps: [{image: busybox}]}}]}}}}`), run))
	s := &stage{t: t, script: failing(), now: opening.Add(time.Second), created: func(path, _ string) bool { return path != "first" }, refusal: overQuota}
	s.play(run, opening)
	s.terminal().expectGolden("postponed", "describe narrow", "why narrow")
}

func BenchmarkDescribePending(b *testing.B) {
	term := newTerminal(b, newWideRun(b, 9999))
	for b.Loop() {
		if out, errOut, _ := term.run("describe", "wide"); !strings.Contains(out, "3333 running, 6666 pending") {
			b.Fatal(out, errOut)
		}
	}
}
