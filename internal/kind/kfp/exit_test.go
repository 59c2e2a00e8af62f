package kfp_test

import (
	"maps"
	"testing"
	"time"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
)

const (
	whateverHappened = `triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}`
	oneTask          = `inner: {dag: {tasks: {a: {componentRef: {name: work}}}}}`
)

// handling is an ExitHandler around the component inner, and its exit task.
func handling(handlerFields, exitFields string) string {
	return `exit-handler-1: {componentRef: {name: inner}, ` + handlerFields + `},
		exit: {dependentTasks: [exit-handler-1], ` + whateverHappened + `, ` + exitFields + `}`
}

func TestExitTasksAfterAStop(t *testing.T) {
	const work, cancelled = `componentRef: {name: work}`, " Cancelled (Cancelled) the run was cancelled"
	dag := func(tasks string) string { return `dag: {tasks: {` + tasks + `}}` }
	long := []compiletest.Child{compiletest.Gives("").After(5 * time.Hour)}
	slow, cancel := script{"exit-handler-1/a": long}, compiletest.World{CancelAfter: time.Minute}
	const stopped = "0s exit-handler-1/a\n1m0s cancel exit-handler-1/a\n"
	playAll(t, []scenario{
		{name: "a cancel", components: oneTask, script: slow, world: cancel,
			root: dag(handling("", work+`, inputs: {parameters: {status: {taskFinalStatus: {producerTask: exit-handler-1}}}}`)),
			want: stopped + `1m1s exit status={"error":{},"pipelineJobResourceName":"run","pipelineTaskName":"exit-handler-1","state":"CANCELLED"}
			1m2s` + cancelled},
		{name: "the deadline", root: dag(handling("", work)), components: oneTask, script: slow,
			spec: `platformSpec: {platforms: {kubernetes: {pipelineConfig: {activeDeadlineSeconds: 60}}}}`,
			want: stopped + "1m1s exit\n1m2s Failed (TimedOut) timed out after 1m0s"},
		{name: "a pipeline runs in full, with its retries", root: dag(handling("", `componentRef: {name: inner}, retryPolicy: {maxRetryCount: 1}`)),
			components: oneTask, script: script{"exit-handler-1/a": long, "exit/a": fails}, world: cancel,
			want: stopped + "1m1s exit/a\n1m2s exit/a\n1m3s" + cancelled},
		{name: "one that runs goes on", root: dag(handling("", work)), components: oneTask, world: cancel,
			script: script{"exit": {compiletest.Gives("").After(2 * time.Minute)}}, want: "0s exit-handler-1/a\n1s exit\n2m1s" + cancelled},
		{name: "it has an hour", root: dag(handling("", work)), components: oneTask, script: script{"exit-handler-1/a": long, "exit": long}, world: cancel,
			want: stopped + "1m1s exit\n1h1m0s cancel exit\n1h1m1s" + cancelled},
		{name: "and no limit without a stop", root: dag(handling("", work)), components: oneTask, script: script{"exit": long},
			want: "0s exit-handler-1/a\n1s exit\n5h0m1s Succeeded"},
		{name: "inner handlers first", root: dag(handling("", work)), script: script{"exit-handler-1/exit-handler-2/a": long}, world: cancel,
			components: `leaf: {` + dag(`a: {`+work+`}`) + `}, inner: {` + dag(`exit-handler-2: {componentRef: {name: leaf}},
				exit: {dependentTasks: [exit-handler-2], `+whateverHappened+`, `+work+`}`) + `}`, want: `
			0s exit-handler-1/exit-handler-2/a
			1m0s cancel exit-handler-1/exit-handler-2/a
			1m1s exit-handler-1/exit
			1m2s exit
			1m3s` + cancelled},
		{name: "not if its handler had not begun", root: dag(`first: {` + work + `}, ` + handling("dependentTasks: [first]", work)),
			components: oneTask, script: script{"first": long}, world: cancel, want: `
			0s first
			1m0s cancel first
			1m1s skip exit (Stopping) not started: the run was cancelled
			1m1s skip exit-handler-1 (Stopping) not started: the run was cancelled
			1m1s` + cancelled},
		{name: "nor if only the maker of its claim had", script: script{"first": long}, world: cancel,
			components: oneTask + `, mounting: {executorLabel: mounting}`, executors: `mounting: {container: {image: busybox, command: [sh]}}`,
			spec: `platformSpec: {platforms: {kubernetes: {deploymentSpec: {executors: {mounting: {pvcMount: [{mountPath: /data, ` + from("first") + `}]}}}}}}`,
			root: dag(`first: {componentRef: {name: give}}, ` + handling("dependentTasks: [first]", `componentRef: {name: mounting}`)), want: `
			0s first
			1m0s cancel first
			1m1s skip exit (UpstreamDidNotSucceed) nothing that it follows has run
			1m1s skip exit-handler-1 (Stopping) not started: the run was cancelled
			1m1s` + cancelled},
		{name: "not with ignore_upstream_failure", components: oneTask, script: script{"sub/a": long}, world: cancel,
			root: dag(`sub: {componentRef: {name: inner}}, next: {dependentTasks: [sub], ` + whateverHappened + `, ` + work + `}`), want: `
			0s sub/a
			1m0s cancel sub/a
			1m1s skip next (Stopping) not started: the run was cancelled
			1m1s` + cancelled},
	})
}

func TestNoExitTaskFollowsASkip(t *testing.T) {
	const work, failed = `componentRef: {name: work}`, `Failed (Failed) task "first": a step failed`
	lenient := func(after string) string {
		return `dag: {tasks: {first: {` + work + `}, second: {dependentTasks: [first], ` + work + `},
			lenient: {dependentTasks: [` + after + `], ` + whateverHappened + `, ` + work + `}}}`
	}
	playAll(t, []scenario{
		{name: "of its handler", components: oneTask, script: script{"first": fails},
			root: `dag: {tasks: {first: {` + work + `}, ` + handling("dependentTasks: [first]", work) + `}}`, want: `
			0s first
			1s skip exit (UpstreamDidNotSucceed) nothing that it follows has run
			1s skip exit-handler-1 (UpstreamDidNotSucceed) first did not succeed
			1s ` + failed},
		{name: "nor does ignore_upstream_failure", root: lenient("second"), script: script{"first": fails}, want: `
			0s first
			1s skip lenient (UpstreamDidNotSucceed) nothing that it follows has run
			1s skip second (UpstreamDidNotSucceed) first did not succeed
			1s ` + failed},
		{name: "unless another of its tasks ran", root: lenient("first, second"), script: script{"first": fails}, want: `
			0s first
			1s skip second (UpstreamDidNotSucceed) first did not succeed
			1s lenient
			2s ` + failed},
	})
}

func TestOnlyExitTasksAreCleanup(t *testing.T) {
	s := scenario{components: oneTask, root: `dag: {tasks: {` + handling("", `componentRef: {name: work}`) + `,
		lenient: {componentRef: {name: work}, dependentTasks: [exit], ` + whateverHappened + `},
		joining: {componentRef: {name: work}, dependentTasks: [exit-handler-1, lenient], ` + whateverHappened + `}}}`}
	world := compiletest.World{Embedded: untabbed(s.definition())}
	marked := map[string]bool{}
	observe(t, world, func(_ string, body plan.Body) {
		if group, isGroup := body.(plan.Group); isGroup {
			for _, node := range group.Nodes {
				marked[node.Name] = node.Cleanup
			}
		}
	})
	if want := map[string]bool{"exit-handler-1": false, "a": false, "exit": true, "lenient": false, "joining": false}; !maps.Equal(marked, want) {
		t.Errorf("got %v; want %v", marked, want)
	}
}

func TestNothingBeneathAnExitTaskIsReused(t *testing.T) {
	s := scenario{
		components: `inner: {dag: {tasks: {a: {componentRef: {name: work}, cachingOptions: {enableCache: true}}}}}`,
		root:       `dag: {tasks: {` + handling("", `componentRef: {name: inner}`) + `}}`,
	}
	offered := map[string]bool{}
	observe(t, compiletest.World{Embedded: untabbed(s.definition())}, func(path string, body plan.Body) {
		if reusable, isReusable := body.(plan.Reusable); isReusable {
			offered[path] = reusable.Cache != nil || reusable.Never == ""
		}
	})
	if want := map[string]bool{"/exit-handler-1/a": true, "/exit/a": false}; !maps.Equal(offered, want) {
		t.Errorf("got %v; want %v", offered, want)
	}
}

// observe plays a pipeline, and shows each body that it compiles to.
func observe(t *testing.T, world compiletest.World, see func(path string, body plan.Body)) {
	t.Helper()
	var follow func(path string, body plan.Body) plan.Body
	follow = func(path string, body plan.Body) plan.Body {
		see(path, body)
		switch body := body.(type) {
		case plan.Lookup:
			return plan.Lookup{Requests: body.Requests, Then: func(answers [][]byte) plan.Body { return follow(path, body.Then(answers)) }}
		case plan.Group:
			for i, node := range body.Nodes {
				body.Nodes[i].Start = func(siblings plan.Scope, before plan.Tries) plan.Body {
					return follow(path+"/"+node.Name, node.Start(siblings, before))
				}
			}
		}
		return body
	}
	compiletest.PlayOnce(t, func(source *compile.Source) func(plan.Tries) plan.Body {
		return func(before plan.Tries) plan.Body { return follow("", kfp.Compile(source)(before)) }
	}, world)
}
