package descriptor

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/exithandler"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
	"weft.dev/weft/internal/run/status"
)

type (
	world  = compiletest.World
	script = map[string][]compiletest.Child
)

const (
	body = "pipelineSpec: {tasks: [{name: work, taskRef: {name: work}}]}\n"
	loop = body + "iterateParam: item\nparallelism: 2\n"
	ab   = "params: [{name: item, value: [a, b]}]\n"
)

var slow, fails = compiletest.Gives("").After(time.Hour), compiletest.Fails(plan.ReasonFailed)

func build(format status.Format, run *engine.Run) v1beta1.CustomRunStatus {
	report := status.Report{Summary: run.Summary(), Started: compiletest.Start, Format: format}
	if format.ListsChildren {
		report.Children = run.LatestChildren()
	}
	return status.Build(report, compiletest.Start)
}

// statuses returns the run's status after each step.
func statuses(t *testing.T, compiler compile.Compiler, format status.Format, w world) ([]v1beta1.CustomRunStatus, compiletest.Trace) {
	t.Helper()
	var all []v1beta1.CustomRunStatus
	w.Observe = func(run *engine.Run) { all = append(all, build(format, run)) }
	trace := compiletest.PlayOnce(t, compiler, w)
	return all, trace
}

// reasons lists each change of reason, and then the reasons of past attempts.
func reasons(all []v1beta1.CustomRunStatus) string {
	var words []string
	for _, s := range all {
		words = append(words, s.Conditions[0].Reason)
	}
	words = slices.Compact(words)
	for _, past := range all[len(all)-1].RetriesStatus {
		words = append(words, "after "+past.Conditions[0].Reason)
	}
	return strings.Join(words, ", ")
}

func TestLoopReasons(t *testing.T) {
	const named = "customRef: {kind: PipelineLoop, name: each}\n"
	for name, c := range map[string]struct {
		world
		want string
	}{
		"success":                 {world{Spec: named + ab, Library: map[string]string{"PipelineLoop/each": loop}}, "Started, Running, Succeeded"},
		"failure":                 {world{Embedded: loop, Spec: ab, Script: script{"[a]": {fails}, "[b]": {slow}}}, "Started, Running, Failed"},
		"a retry":                 {world{Embedded: loop, Spec: ab + "retries: 1", Script: script{"[a]": {fails, slow}}}, "Started, Running, Succeeded, after Failed"},
		"a child's timeout":       {world{Embedded: loop, Spec: ab, Script: script{"[a]": {compiletest.Fails(plan.ReasonTimedOut)}}}, "Started, Running, Failed"},
		"the run's timeout":       {world{Embedded: loop, Spec: ab + "timeout: 1m", Script: script{"[a]": {slow}}}, "Started, Running, CustomRunTimedOut"},
		"cancelled":               {world{Embedded: loop, Spec: ab, Script: script{"[a]": {slow}}, CancelAfter: time.Minute}, "Started, Running, PipelineLoopRunCancelled"},
		"cancelled after failure": {world{Embedded: loop, Spec: ab, Script: script{"[a]": {slow}, "[b]": {fails}}, CancelAfter: time.Minute}, "Started, Running, Failed"},
		"no definition":           {world{Spec: named + "retries: 1"}, "Started, CouldntGetPipelineLoop, after CouldntGetPipelineLoop"},
		"no items":                {world{Embedded: loop}, "PipelineLoopValidationFailed"},
		"too deep":                {world{Embedded: loop, Metadata: "annotations: {custom.tekton.dev/remainingStackDepth: '-1'}"}, "NestedCallStackLimitExceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			if all, _ := statuses(t, pipelineloop.Compile, PipelineLoop, c.world); reasons(all) != c.want {
				t.Errorf("got %s, want %s", reasons(all), c.want)
			}
		})
	}
}

func TestLoopDetails(t *testing.T) {
	long := strings.Repeat("x", 300)
	all, trace := statuses(t, pipelineloop.Compile, PipelineLoop, world{
		Embedded: loop, Spec: `params: [{name: item, value: '[2, "` + long + `"]'}]`, Script: script{"[#1]": {slow}},
	})
	midway := all[len(all)-2]
	if got := midway.Conditions[0].Message; got != "Iterations completed: 1" {
		t.Errorf("got the message %q", got)
	}
	var got, want loopFields
	if err := midway.DecodeExtraFields(&got); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(compiletest.JSON(t, fmt.Sprintf(`
counts: {total: 2, running: 1, succeeded: 1}
currentRunning: 1
pipelineRuns:
  %s: {iteration: 1, iterationItem: 2, status: {conditions: [{type: Succeeded, status: "True", reason: Succeeded}]}}
  %s: {iteration: 2, iterationItem: %s, status: {conditions: [{type: Succeeded, status: Unknown, reason: Running}]}}`,
		trace.Children["[2]"][0].GetName(), trace.Children["[#1]"][0].GetName(), long[:100]+"…"+long[:97])), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("extraFields differ (-want +got):\n%s", diff)
	}
}

func TestTenThousandItemsKeepTheStatusSmall(t *testing.T) {
	const count, limit = 10_000, 16 << 10
	items, failures := make([]string, count), script{}
	for i := range items {
		items[i] = fmt.Sprintf("%d%s", i, strings.Repeat("<", 101))
		if i >= count-50 {
			failures[fmt.Sprintf("[#%d]", i)] = []compiletest.Child{{Outcome: plan.Fail(plan.ReasonFailed, "%s", strings.Repeat("<é", 2000))}}
		}
	}
	for name, c := range map[string]struct {
		script script
		want   plan.State
	}{"all succeed": {nil, plan.Succeeded}, "the last fail in every round": {failures, plan.Failed}} {
		t.Run(name, func(t *testing.T) {
			all, trace := statuses(t, pipelineloop.Compile, PipelineLoop, world{
				Embedded: body + "iterateParam: item\nparallelism: 500", Metadata: "name: " + strings.Repeat("r", 63), Script: c.script,
				Spec: "retries: 6\nparams: [{name: item, value: '" + strings.Join(items, ",") + "'}]",
			})
			if trace.Outcome.State != c.want || len(trace.Children) != count {
				t.Fatalf("%d items ran, and the loop ended as %+v", len(trace.Children), trace.Outcome)
			}
			largest := 0
			for _, s := range all {
				data, err := json.Marshal(s)
				if err != nil {
					t.Fatal(err)
				}
				largest = max(largest, len(data))
			}
			if t.Logf("the largest status takes %d bytes", largest); largest >= limit {
				t.Errorf("that is not under %d", limit)
			}
		})
	}
}

func TestHandlerStatus(t *testing.T) {
	ends := func(reason, childReason string, more ...compiletest.Child) script {
		child := compiletest.Fails(reason)
		child.ChildReason = childReason
		return script{"": append([]compiletest.Child{child}, more...)}
	}
	completed := compiletest.Gives("unseen")
	completed.ChildReason = "Completed"
	for name, c := range map[string]struct {
		world
		want string
	}{
		"success":           {world{Embedded: body, Script: script{"": {completed}}}, "Running, Succeeded"},
		"a retry":           {world{Embedded: body, Spec: "retries: 1", Script: ends(plan.ReasonFailed, "CouldntGetTask", completed)}, "Running, Succeeded, after Failed"},
		"failure":           {world{Embedded: body, Script: ends(plan.ReasonFailed, "CouldntGetTask")}, "Running, Failed"},
		"a cancelled child": {world{Embedded: body, Script: ends(plan.ReasonCancelled, "Cancelled")}, "Running, Failed"},
		"a deleted child":   {world{Embedded: body, Script: ends(plan.ReasonChildLost, "")}, "Running, Failed"},
		"a refused child":   {world{Embedded: body, Script: ends(plan.ReasonChildRefused, "")}, "Running, ExitHandlerInternalError"},
		"timed out":         {world{Embedded: body, Spec: "timeout: 1m", Script: script{"": {slow}}}, "Running, CustomRunTimedOut"},
		"cancelled":         {world{Embedded: body, CancelAfter: time.Minute, Script: script{"": {slow}}}, "Running, CustomRunCancelled"},
		"no definition":     {world{Spec: "customRef: {kind: ExitHandler, name: tidy}"}, "Running, ExitHandlerInternalError"},
		"no body":           {world{Embedded: "{}"}, "ExitHandlerInternalError"},
	} {
		t.Run(name, func(t *testing.T) {
			all, trace := statuses(t, exithandler.Compile, ExitHandler, c.world)
			last := all[len(all)-1]
			if reasons(all) != c.want || len(last.Results) > 0 {
				t.Errorf("got %s and the results %v, want %s and none", reasons(all), last.Results, c.want)
			}
			var fields struct{ ChildPipelineRun string }
			if err := last.DecodeExtraFields(&fields); err != nil {
				t.Fatal(err)
			}
			if built := trace.Children[""]; len(built) > 0 && fields.ChildPipelineRun != built[len(built)-1].GetName() {
				t.Errorf("childPipelineRun is %q, want the newest child", fields.ChildPipelineRun)
			}
		})
	}
}
