package graph_test

import (
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/graph"
)

func TestCheck(t *testing.T) {
	// withTask gives the fields to a task "t", beside "build", which has the result "digest", and "each", which fans out.
	withTask := func(fields string) string {
		return `
params: [{name: env, default: dev}, {name: git, properties: {url: {}}, default: {url: u}}]
workspaces: [{name: source, optional: true}]
tasks:
- {name: t, ` + fields + `}
- {name: build, taskSpec: {results: [{name: digest}], steps: [{image: busybox}]}}
- {name: each, taskRef: {name: echo}, forEach: {items: [a]}}
finally: [{name: tidy, taskRef: {name: echo}}]`
	}
	withEcho := func(fields string) string { return withTask("taskRef: {name: echo}, " + fields) }
	withValue := func(value string) string { return withEcho(`params: [{name: in, value: "` + value + `"}]`) }
	withCEL := func(source string) string { return withEcho(`when: [{cel: '` + source + `'}]`) }
	const (
		task  = `task "t", spec.tasks[0]`
		value = task + `.params[0].value: `
		cel   = task + `.when[0].cel: `
	)
	for _, c := range []struct{ name, spec, want string }{
		{"no tasks", `description: empty`, `spec.tasks: missing; a graph needs at least one task`},
		{"a cycle", `
tasks:
- {name: a, taskRef: {name: echo}, runAfter: [b]}
- {name: b, taskRef: {name: echo}, params: [{name: in, value: $(tasks.c.results.out)}]}
- {name: c, taskRef: {name: echo}, when: [{cel: tasks.a.status == "Failed"}]}`,
			`task "a", spec.tasks[0]: these tasks wait for each other: a -> b -> c -> a; remove a runAfter or a reference`},
		{"a result compared with a number", withCEL(`tasks.build.results.digest == 200`),
			cel + `tasks.build.results.digest is text, which equals no number or boolean; put the other side in quotes, or convert with int() or double()`},
		{"one name twice", `tasks: [{name: a, wait: {duration: 1s}}, {name: a, wait: {duration: 1s}}]`, `spec.tasks[1].name: another task is named "a"; rename one`},
		{"a name that is no label", `tasks: [{name: A_1, wait: {duration: 1s}}]`,
			`task "A_1", spec.tasks[0].name: "A_1" is not a task name; use at most 63 lower-case letters, digits and '-'`},
		{"a default outside the enum", `{params: [{name: env, enum: [dev, prod], default: staging}], tasks: [{name: a, wait: {duration: 1s}}]}`,
			`spec.params[0].default: unknown value "staging"; use one of: dev, prod`},
		{"ordering in finally", `{tasks: [{name: a, wait: {duration: 1s}}], finally: [{name: b, wait: {duration: 1s}, runAfter: [a]}]}`,
			`task "b", spec.finally[0]: finally tasks all start together; remove runAfter and join, or order them inside a graphSpec`},

		{"a misspelt field", withEcho(`foreach: {items: [a]}`), task + `.foreach: unknown field "foreach"; did you mean "forEach"?`},
		{"a misspelt field in a step", withTask(`taskSpec: {steps: [{image: busybox, skript: ls}]}`),
			task + `.taskSpec.steps[0].skript: unknown field "skript"; did you mean "script"?`},
		{"no body", withTask(`retries: 1`), task + `: set one of: approval, graphFrom, graphRef, graphSpec, http, pipelineRef, pipelineSpec, resource, taskRef, taskSpec, wait`},
		{"two bodies", withEcho(`wait: {duration: 1s}`), task + `: taskRef and wait are set together; keep one`},
		{"a Graph in taskRef with no apiVersion", withTask(`taskRef: {kind: Graph, name: g}`),
			task + `.taskRef: a custom task needs both apiVersion and kind; set both, or use graphRef for a Graph`},
		{"an unknown task", withEcho(`runAfter: [biuld]`), task + `.runAfter[0]: unknown task "biuld"; did you mean "build"?`},
		{"a finally task as a dependency", withEcho(`runAfter: [tidy]`),
			task + `.runAfter[0]: "tidy" is a finally task, which only the graph's results can use; move it to tasks`},
		{"an unknown workspace", withEcho(`workspaces: [{name: src}]`), task + `.workspaces[0]: unknown workspace "src"; use one of: source`},
		{"an unknown join", withEcho(`join: first`), task + `.join: unknown value "first"; use one of: all, any, done`},
		{"an unknown onFailure", withEcho(`onFailure: Continue`), task + `.onFailure: unknown value "Continue"; did you mean "continue"?`},

		{"an unknown param", withValue(`$(params.evn)`), value + `$(params.evn): unknown param "evn"; did you mean "env"?`},
		{"an unknown key", withValue(`$(params.git.branch)`), value + `$(params.git.branch): param "git" has no key "branch"; use one of: url`},
		{"an unknown result", withValue(`$(tasks.build.results.digets)`), value + `task "build" has no result "digets"; did you mean "digest"?`},
		{"a misspelt variable", withValue(`$(parms.env)`), value + `$(parms.env): unknown variable "parms"; did you mean "params"?`},
		{"an artifact", withValue(`$(tasks.build.outputs.image)`), value + `$(tasks.build.outputs.image): an output is a result; write $(tasks.build.results.NAME)`},
		{"an item outside a loop", withValue(`$(item)`), value + `$(item) has no value here; use it in a task with forEach or matrix, and pass it on as a param`},
		{"a loop's result with no star", withValue(`$(tasks.each.results.out)`),
			value + `$(tasks.each.results.out): task "each" has one result for each iteration; add [*] to list them`},
		{"iterations of a plain task", withValue(`$(tasks.build.iterations)`),
			value + `$(tasks.build.iterations): task "build" has no iterations; give it forEach or matrix, or use its results`},
		{"stopReason outside finally", withValue(`$(context.graph.stopReason)`), value + `$(context.graph.stopReason) has a value only in finally; move the task there`},
		{"an unknown param in a step", withTask(`taskSpec: {steps: [{image: busybox, script: echo $(params.evn)}]}`),
			task + `.taskSpec.steps: $(params.evn): unknown param "evn"; did you mean "env"?`},
		{"a misspelt param of the task's own", withTask(`params: [{name: region, value: eu}], taskSpec: {steps: [{image: busybox, script: echo $(params.regoin)}]}`),
			task + `.taskSpec.steps: $(params.regoin): unknown param "regoin"; did you mean "region"?`},
		{"a fault in a nested graph", withTask(`graphSpec: {tasks: [{name: inner, wait: {duration: 1s}, runAfter: [build]}]}`),
			`task "inner", spec.tasks[0].graphSpec.tasks[0].runAfter[0]: unknown task "build"; use one of: inner`},

		{"CEL of the wrong type", withCEL(`params.env`), cel + `the expression gives string; make it give bool`},
		{"CEL that mixes types", withCEL(`params.env > 3`), cel + `found no matching overload for '_>_' applied to '(string, int)' (CEL, line 1, column 12)`},
		{"CEL with an unknown variable", withCEL(`env == "dev"`), cel + `undeclared reference to 'env' (CEL, line 1, column 1)`},
		{"CEL with a bare reference", withCEL(`$(params.env) == "dev"`), cel + `$(…) works only inside quotes; write the variable itself, as in params.name`},
		{"CEL that names no task", withCEL(`size(tasks) > 1`), cel + `name the task, as in tasks.build or tasks["build-app"], so that the order is known`},

		{"items that are no list", withEcho(`forEach: {items: a b}`), task + `.forEach.items: got "a b"; give a list, or text that holds a JSON array such as ["a", "b"] or []`},
		{"two sources of items", withEcho(`forEach: {items: [a], range: {to: 2}}`), task + `.forEach: items and range are set together; keep one`},
		{"a step of zero", withEcho(`forEach: {range: {to: 2, step: 0}}`), task + `.forEach.range: step is 0; give a step that moves towards to`},
		{"a share above the whole", withEcho(`forEach: {items: [a]}, tolerate: 150%`), task + `.tolerate: got "150%"; write a count such as 3, or a share such as 10%`},
		{"tolerate with no loop", withEcho(`tolerate: 1`), task + `: tolerate and stopWhen are about iterations; add forEach or matrix, or remove them`},
		{"parallelism with nothing to bound", withEcho(`parallelism: 2`), task + `.parallelism: has no effect here; add forEach or matrix, or remove it`},
		{"a matrix param with no value", withEcho(`matrix: {params: [{name: os}]}`), task + `.matrix.params[0].value: missing; give it a value`},
		{"a param in matrix too", withEcho(`matrix: {params: [{name: os, value: [a]}]}, params: [{name: os, value: b}]`),
			task + `.matrix: "os" is in both matrix and params; keep one`},

		{"a policy with no retries", withEcho(`retryPolicy: {backoff: 1s}`), task + `.retryPolicy: has no effect without retries; set retries`},
		{"a policy that reads another task", withEcho(`retries: 1, retryPolicy: {when: tasks.build.status == "Failed"}`),
			task + `.retryPolicy.when: task "build" cannot be used here; only params can`},
		{"a timeout with no unit", withEcho(`timeout: 30`), task + `.timeout: got 30; write a duration such as 90s or 1h30m`},
		{"a bad quantity", withEcho(`computeResources: {limits: {memory: 1GB}}`), task + `.computeResources: limits.memory is "1GB"; write a quantity such as 500m or 1Gi`},
		{"a wait in days", withTask(`wait: {duration: 2d}`), task + `.wait: duration is "2d"; write one such as 90s or 1h30m`},
		{"workers for a Task with a sidecar", withTask(`workers: 1, taskSpec: ` + withSidecar),
			task + `.workers: the task cannot run in a worker, since it has the sidecar "db"; remove workers, or set it to 0`},
		{"graphFrom with no allowTasks", withTask(`graphFrom: {value: "{}"}`), task + `.graphFrom.allowTasks: missing; list the Tasks that the computed graph may run, as globs`},
		{"allowTasks from a result", withTask(`graphFrom: {value: "{}", allowTasks: [$(tasks.build.results.digest)]}`),
			task + `.graphFrom.allowTasks[0]: "$(tasks.build.results.digest)" is not a glob; write a name, with * for any text`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := graph.Check(compiletest.JSON(t, c.spec)).String(); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
			play(t, world{Embedded: c.spec}).Expect(t, "0s Failed (ValidationFailed) the embedded Graph is invalid: "+c.want)
		})
	}
}
