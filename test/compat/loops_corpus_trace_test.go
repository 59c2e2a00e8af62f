package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

// A trace is every run in a namespace. A file's model walks it, and must account for each run.
type trace struct {
	t  *testing.T
	ns *harness.Namespace
	// owned has the run that was started under the empty UID.
	owned map[types.UID][]harness.Child
	// original names the outermost PipelineRun.
	original string
}

func listLoopRuns(t *testing.T, ns *harness.Namespace) []harness.Child {
	t.Helper()
	var runs []harness.Child
	pipelineRuns, err := ns.Tekton.TektonV1().PipelineRuns(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	for _, run := range pipelineRuns.Items {
		runs = append(runs, harness.Child{ObjectMeta: run.ObjectMeta, State: harness.StateOf(&run.Status), PipelineRun: &run})
	}
	customRuns, err := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	for _, run := range customRuns.Items {
		runs = append(runs, harness.Child{ObjectMeta: run.ObjectMeta, State: harness.StateOf(&run.Status), CustomRun: &run})
	}
	taskRuns, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	for _, run := range taskRuns.Items {
		runs = append(runs, harness.Child{ObjectMeta: run.ObjectMeta, State: harness.StateOf(&run.Status), TaskRun: &run})
	}
	return runs
}

// checkTrace waits until nothing in the namespace runs, and compares what ran with a model.
func checkTrace(t *testing.T, ns *harness.Namespace, model func(*tracedRun)) {
	t.Helper()
	var runs []harness.Child
	ns.Eventually("every run to finish", func() (bool, error) {
		runs = listLoopRuns(t, ns)
		return !slices.ContainsFunc(runs, func(run harness.Child) bool { return !run.State.Done() }), nil
	})
	all, pods := &trace{t: t, ns: ns, owned: map[types.UID][]harness.Child{}}, 0
	for _, run := range runs {
		var owner types.UID
		if reference := metav1.GetControllerOf(&run); reference != nil {
			owner = reference.UID
		}
		all.owned[owner] = append(all.owned[owner], run)
		if run.TaskRun != nil {
			pods++
		}
	}
	if len(all.owned[""]) != 1 {
		t.Fatalf("%d runs have no owner, want 1", len(all.owned[""]))
	}
	const defaultDepth = 30
	top := all.owned[""][0]
	root := &tracedRun{trace: all, depthLeft: defaultDepth}
	if top.PipelineRun != nil {
		all.original = top.Name
		root.walk(top, model)
	} else {
		all.original = top.Labels["tekton.dev/pipelineRun"]
		root.unclaimed = all.owned[""]
		model(root)
	}
	t.Logf("%d pods; %s", pods, top.State.Reason)
}

// A tracedRun is one PipelineRun. Its methods state what a file implies of one task, named by a glob.
// A task that the model does not mention must not have run.
type tracedRun struct {
	*trace
	path      string
	unclaimed []harness.Child
	depthLeft int
	// The model's calls set these.
	fails, endsLoop, mayBeCancelled bool
}

func (r *tracedRun) walk(run harness.Child, model func(*tracedRun)) {
	r.unclaimed = slices.Clone(r.owned[run.UID])
	model(r)
	for _, extra := range r.unclaimed {
		r.t.Errorf("%s/%s ran, and should not have: %s", r.path, extra.Labels["tekton.dev/pipelineTask"], extra.State)
	}
	cancelled := r.mayBeCancelled && run.State.Reason == tektonv1.PipelineRunReasonCancelled.String()
	if run.State.Failed() != r.fails && !cancelled {
		r.t.Errorf("%s/ ended with %s; want failure: %t", r.path, run.State, r.fails)
	}
}

// A tracedTask is the TaskRun or CustomRun of one pipeline task.
type tracedTask struct {
	harness.Child
	in   *tracedRun
	path string
}

func (r *tracedRun) claim(glob string) tracedTask {
	for i, run := range r.unclaimed {
		name := run.Labels["tekton.dev/pipelineTask"]
		if matched, _ := path.Match(glob, name); matched {
			r.unclaimed = slices.Delete(r.unclaimed, i, i+1)
			return tracedTask{run, r, r.path + "/" + name}
		}
	}
	r.t.Fatalf("%s/%s did not run", r.path, glob)
	return tracedTask{}
}

// task must have succeeded.
func (r *tracedRun) task(glob string) tracedTask {
	task := r.claim(glob)
	if !task.State.Succeeded() {
		r.t.Fatalf("%s did not succeed: %s", task.path, task.State)
	}
	return task
}

// failedTask must have failed for a reason, and fails the run.
func (r *tracedRun) failedTask(glob, reason string) tracedTask {
	task := r.claim(glob)
	task.expect("status", string(task.State.Status), string(corev1.ConditionFalse))
	task.expect("reason", task.State.Reason, reason)
	r.fails = true
	return task
}

func (r *tracedRun) prints(glob string, words ...any) { r.task(glob).printed(words...) }

// echoes is for a task that echoes words into its one result.
func (r *tracedRun) echoes(glob string, words ...any) {
	task := r.task(glob)
	task.expect("result", task.result(), fmt.Sprintln(words...))
}

// gives is for a task, or a CEL task, whose one result is exactly a value.
func (r *tracedRun) gives(glob string, value any) {
	task := r.task(glob)
	task.expect("result", task.result(), fmt.Sprint(value))
}

// holds is gives for a condition, which it returns.
func (r *tracedRun) holds(glob string, condition bool) bool {
	r.gives(glob, condition)
	return condition
}

// flips gives the side on which a task's coin fell.
func (r *tracedRun) flips(glob string) string {
	task := r.task(glob)
	side := task.log()
	if side != "heads" && side != "tails" {
		r.t.Fatalf("%s printed %q, want a side of a coin", task.path, side)
	}
	return side
}

func (t tracedTask) expect(what, got, want string) {
	const shown = 200
	switch {
	case got == want:
	case max(len(got), len(want)) <= shown:
		t.in.t.Errorf("%s: %s is %q, want %q", t.path, what, got, want)
	default:
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		t.in.t.Errorf("%s: %s, from byte %d of %d, is %.*q, want %.*q", t.path, what, at, len(got), shown, got[at:], shown, want[at:])
	}
}

func (t tracedTask) printed(words ...any) {
	t.expect("log", t.log(), strings.TrimRight(fmt.Sprintln(words...), "\n"))
}

// log is what the main step printed, less its last newlines.
func (t tracedTask) log() string {
	steps, ns := t.TaskRun.Status.Steps, t.in.ns
	main := max(0, slices.IndexFunc(steps, func(step tektonv1.StepState) bool { return step.Name == "main" }))
	text, err := ns.Kube.CoreV1().Pods(ns.Name).GetLogs(t.TaskRun.Status.PodName, &corev1.PodLogOptions{Container: steps[main].Container}).DoRaw(t.in.t.Context())
	ns.Check(err)
	return strings.TrimRight(string(text), "\n")
}

func (t tracedTask) result() string {
	switch {
	case t.CustomRun != nil && len(t.CustomRun.Status.Results) == 1:
		return t.CustomRun.Status.Results[0].Value
	case t.TaskRun != nil && len(t.TaskRun.Status.Results) == 1:
		return t.TaskRun.Status.Results[0].Value.StringVal
	}
	t.in.t.Fatalf("%s does not have exactly one result", t.path)
	return ""
}

// received checks the values of all params, in order.
func (t tracedTask) received(values ...any) tracedTask {
	var got []any
	if t.TaskRun != nil {
		for _, param := range t.TaskRun.Spec.Params {
			got = append(got, param.Value.StringVal)
		}
	} else {
		for _, param := range t.CustomRun.Spec.Params {
			got = append(got, param.Value.StringVal)
		}
	}
	t.expect("params", fmt.Sprintln(got...), fmt.Sprintln(values...))
	return t
}

// A tracedLoop is a PipelineLoop's CustomRun, with the settings that its file gives it.
type tracedLoop struct {
	tracedTask
	parallelism, retries int
}

func (r *tracedRun) loop(glob string) tracedLoop { return tracedLoop{r.claim(glob), 1, 0} }

func (l tracedLoop) atOnce(parallelism int) tracedLoop {
	l.parallelism = parallelism
	return l
}

func (l tracedLoop) retried(times int) tracedLoop {
	l.retries = times
	return l
}

// refusedLoop must have failed before its first iteration.
func (r *tracedRun) refusedLoop(glob, reason string) {
	loop := r.failedTask(glob, reason)
	loop.expect("number of iterations", strconv.Itoa(len(r.owned[loop.UID])), "0")
}

// calls is for a loop of one iteration, which is how the SDK compiles a function that may recurse.
func (r *tracedRun) calls(glob string, body func(*tracedRun)) {
	if r.depthLeft == 0 {
		r.refusedLoop(glob, "NestedCallStackLimitExceeded")
		return
	}
	iterates(r.loop(glob), []string{"1"}, func(run *tracedRun, _ string) { body(run) })
}

// iterates checks that a loop ran a body for each item in turn, until the body's model failed or ended the loop.
func iterates[Item comparable](loop tracedLoop, items []Item, body func(*tracedRun, Item)) {
	outer := loop.in
	children, replaced := loop.iterations()
	var last *tracedRun
	var started int
	for _, item := range items {
		if started == len(children) {
			outer.t.Fatalf("%s ended after %d iterations, before item %v: %s", loop.path, started, item, loop.State)
		}
		child := children[started]
		started++
		for _, attempt := range append(replaced[started], child) {
			last = &tracedRun{trace: outer.trace, path: fmt.Sprintf("%s[%d]", loop.path, started), depthLeft: outer.depthLeft - 1}
			iteration := tracedTask{attempt, outer, last.path}
			iteration.expect("iteration label", attempt.Labels[iterationLabel], strconv.Itoa(started))
			iteration.expect("original run label", attempt.Labels["custom.tekton.dev/originalPipelineRun"], outer.original)
			expectItem(iteration, "item annotation", attempt.Annotations["custom.tekton.dev/pipelineLoopCurrentIterationItem"], item)
			last.walk(attempt, func(run *tracedRun) { body(run, item) })
		}
		if last.fails || last.endsLoop {
			break
		}
	}
	loop.expect("number of iterations", strconv.Itoa(len(children)), strconv.Itoa(started))
	loop.expect("number of retries", strconv.Itoa(len(loop.CustomRun.Status.RetriesStatus)), strconv.Itoa(loop.retries))
	loop.expect("number of other runs", strconv.Itoa(len(outer.owned[loop.UID])-len(children)), strconv.Itoa(loop.retries))
	loop.expectOverlap(children)

	if last.fails {
		outer.fails = true
		loop.expect("end", fmt.Sprint(loop.State.Status, " ", loop.State.Reason), "False Failed")
		return
	}
	loop.expect("end", fmt.Sprint(loop.State.Status, " ", loop.State.Reason), "True Succeeded")
	results, condition := harness.Results(loop.CustomRun), "succeeded"
	if last.endsLoop {
		condition = "pass"
	}
	loop.expect("condition", results["condition"], condition)
	loop.expect("last-idx", results["last-idx"], strconv.Itoa(started))
	if text, isText := any(items[started-1]).(string); isText {
		loop.expect("last-elem", results["last-elem"], text)
	} else {
		expectItem(loop.tracedTask, "last-elem", results["last-elem"], items[started-1])
	}
}

const iterationLabel = "custom.tekton.dev/pipelineLoopIteration"

// iterations gives the children in order, and by iteration those that a retry replaced.
func (l tracedLoop) iterations() (children []harness.Child, replaced map[int][]harness.Child) {
	position := func(child harness.Child) int {
		number, _ := strconv.Atoi(child.Labels[iterationLabel]) // iterates reports a bad label
		return number
	}
	replaced = map[int][]harness.Child{}
	for _, child := range l.in.owned[l.UID] {
		if child.Labels["deleted"] == "True" {
			replaced[position(child)] = append(replaced[position(child)], child)
		} else {
			children = append(children, child)
		}
	}
	slices.SortFunc(children, func(a, b harness.Child) int { return cmp.Compare(position(a), position(b)) })
	return children, replaced
}

// expectOverlap checks that the loop filled its slots, and no more. Times are whole seconds, so a tie passes both ways.
func (l tracedLoop) expectOverlap(children []harness.Child) {
	for i, child := range children {
		var running, finished int
		for _, earlier := range children[:i] {
			switch {
			case slices.ContainsFunc(l.in.owned[earlier.UID], func(task harness.Child) bool { return task.Ended().After(child.CreationTimestamp.Time) }):
				running++
			case earlier.PipelineRun.Status.CompletionTime.Before(&child.CreationTimestamp):
				finished++
			}
		}
		if running >= l.parallelism || i < l.parallelism && finished > 0 {
			l.in.t.Errorf("%s: iteration %d began with %d running and %d finished, at parallelism %d", l.path, i+1, running, finished, l.parallelism)
		}
	}
}

func expectItem[Item comparable](task tracedTask, what, text string, want Item) {
	var got Item
	if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
		task.in.t.Errorf("%s: %s is %q, want the JSON of %#v", task.path, what, text, want)
	}
}
