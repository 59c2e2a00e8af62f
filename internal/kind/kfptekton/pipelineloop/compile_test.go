package pipelineloop

import (
	"testing"
	"time"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

const (
	twoAtOnce = listLoop + "parallelism: 2\n"
	allRan    = `
			condition: succeeded
			last-elem: c
			last-idx: 3`
)

func TestScheduling(t *testing.T) {
	slowA := script{"[a]": {succeeds.After(5 * time.Second)}}
	const refilled = `
			0s [a] item=a
			0s [b] item=b
			1s [c] item=c
			5s Succeeded` + allRan
	tell(t, map[string]story{
		"one at a time by default, and a body's results stay inside": {world{Embedded: listLoop, Spec: abc, Script: slowA}, `
			0s [a] item=a
			5s [b] item=b
			6s [c] item=c
			7s Succeeded` + allRan},
		"a freed slot is refilled": {world{Embedded: twoAtOnce, Spec: abc, Script: slowA}, refilled},
		"the default is a setting": {world{
			Embedded: listLoop + "parallelism: 0", Spec: abc, Script: slowA, Configure: func(s *config.Settings) { Config.Change(s, func(own *Settings) { own.Parallelism = 2 }) },
		}, refilled},
		"the cache label changes nothing": {world{
			Embedded: twoAtOnce, Spec: abc, Script: slowA, Metadata: "labels: {pipelines.kubeflow.org/cache_enabled: 'true'}",
		}, refilled},
		"after a failure nothing starts, and what runs finishes": {world{
			Embedded: twoAtOnce, Spec: abc, Script: script{"[a]": slowA["[a]"], "[b]": {fails}},
		}, `
			0s [a] item=a
			0s [b] item=b
			5s Failed (Failed) iteration 2 failed: a step failed`},
		"cancelling reaches the running children": {world{Embedded: listLoop, Spec: abc, Script: slowA, CancelAfter: 2 * time.Second}, `
			0s [a] item=a
			2s cancel [a]
			3s Cancelled (Cancelled) the run was cancelled`},
		"a late cancel is no timeout": {world{
			Embedded: listLoop, Spec: abc, Script: script{"[a]": {succeeds.After(9 * time.Hour)}}, CancelAfter: 2 * time.Hour,
		}, `
			0s [a] item=a
			2h0m0s cancel [a]
			2h0m1s Cancelled (Cancelled) the run was cancelled`},
		"the run's timeout is enforced": {world{Embedded: listLoop, Spec: abc + "timeout: 2s", Script: slowA}, `
			0s [a] item=a
			2s cancel [a]
			3s Failed (TimedOut) timed out after 2s`},
	})
}

func TestRetries(t *testing.T) {
	tell(t, map[string]story{
		"the failed item is rerun, not the highest": {world{
			Embedded: twoAtOnce, Spec: abc + "retries: 1", Script: script{"[a]": {fails, succeeds}, "[b]": {succeeds.After(2 * time.Second)}},
		}, `
			0s [a] item=a
			0s [b] item=b
			2s [a] item=a
			2s [c] item=c
			3s Succeeded` + allRan},
		"the run's retries are one budget": {world{
			Embedded: listLoop, Spec: abc + "retries: 1", Script: script{"[a]": {fails, succeeds}, "[b]": {fails, succeeds}},
		}, `
			0s [a] item=a
			1s [a] item=a
			2s [b] item=b
			3s Failed (Failed) iteration 2 failed: a step failed`},
		"the loop's retries are for each item": {world{
			Embedded: listLoop + "retries: 1", Spec: abc, Script: script{"[a]": {fails, succeeds}, "[b]": {fails}},
		}, `
			0s [a] item=a
			1s [a] item=a
			2s [b] item=b
			3s [b] item=b
			4s Failed (Failed) iteration 2 failed: a step failed`},
		"a refused child is not retried": {world{
			Embedded: listLoop + "retries: 1", Spec: abc + "retries: 1", Script: script{"[a]": {compiletest.Fails(plan.ReasonChildRefused)}},
		}, `
			0s [a] item=a
			1s Failed (ValidationFailed) iteration 1 failed: a step failed`},
	})
}

func TestAReplacedChildIsLabelledDeleted(t *testing.T) {
	trace := compiletest.Play(t, Compile, world{Embedded: listLoop, Spec: abc + "retries: 1", Script: script{"[b]": {fails, succeeds}}})
	expectEqual(t, "labels", map[string]map[string]string{childAt(t, trace, "[b]").Name: {"deleted": "True"}}, trace.PreviousLabels)
}

func TestALoopOutlivesItsDefinitions(t *testing.T) {
	trace := compiletest.Play(t, Compile, world{
		Spec: named + abc + "retries: 1", Script: script{"[b]": {fails, succeeds}}, EmptyLibraryAfter: time.Second,
		Library: map[string]string{"PipelineLoop/each": "{iterateParam: item, pipelineRef: {name: body}}", "Pipeline/body": work},
	})
	expectEqual(t, "state", plan.Succeeded, trace.Outcome.State)
	if spec := childAt(t, trace, "[c]").Spec; spec.PipelineRef != nil || spec.PipelineSpec.Tasks[0].Name != "work" {
		t.Errorf("the last child does not hold the Pipeline as it was: %+v", spec)
	}
}

func TestBadDefinitions(t *testing.T) {
	for name, c := range map[string]struct {
		world
		reason, want string
	}{
		"missing":              {world{Spec: named}, plan.ReasonNoDefinition, "each"},
		"unnamed":              {world{Spec: "customRef: {kind: PipelineLoop}"}, plan.ReasonNoDefinition, "names no PipelineLoop"},
		"undecodable":          {world{Embedded: listLoop + "parallelism: many"}, plan.ReasonNoDefinition, "parallelism"},
		"no body":              {world{Embedded: "iterateParam: item"}, plan.ReasonInvalid, "exactly one"},
		"two bodies":           {world{Embedded: listLoop + "pipelineRef: {name: p}"}, plan.ReasonInvalid, "exactly one"},
		"a bad pipeline name":  {world{Embedded: "pipelineRef: {name: _bad}"}, plan.ReasonInvalid, "pipelineRef.name"},
		"no pipeline name":     {world{Embedded: "pipelineRef: {}"}, plan.ReasonInvalid, "pipelineRef.name"},
		"a bad body":           {world{Embedded: "pipelineSpec: {tasks: [{name: a}]}"}, plan.ReasonInvalid, "pipelineSpec.tasks[0]"},
		"negative parallelism": {world{Embedded: listLoop + "parallelism: -1"}, plan.ReasonInvalid, "spec.parallelism"},
		"negative retries":     {world{Embedded: listLoop + "retries: -1"}, plan.ReasonInvalid, "spec.retries"},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, c.world, c.reason, c.want) })
	}
}

func TestValidBodies(t *testing.T) {
	for name, spec := range map[string]string{
		"params and no tasks":  "{params: [{name: item, type: string}], tasks: []}",
		"a param with no type": "{params: [{name: item}], tasks: [{name: a, taskSpec: {params: [{name: p}], steps: [{image: busybox}]}}]}",
		"a gated feature":      `{tasks: [{name: a, taskRef: {name: a}, when: [{cel: "1 == 1"}]}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			if problems := Check(compiletest.JSON(t, "pipelineSpec: "+spec)); len(problems) > 0 {
				t.Error(problems)
			}
		})
	}
}
