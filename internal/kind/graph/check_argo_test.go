package graph_test

import (
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/graph"
)

// These are the mistakes of someone who ports a workflow from Argo.
func TestCheckOfAPort(t *testing.T) {
	const job = `manifest: {apiVersion: batch/v1, kind: Job, metadata: {name: j}}`
	for _, c := range []struct{ name, fields, want string }{
		{"Argo's word", `taskRef: {name: echo}, withItems: [a], params: [{name: in, value: $(item)}]`, `.withItems: unknown field "withItems", which is Argo's; write forEach: {items: […]}`},
		{"Argo's word for the body", `template: echo`, `.template: unknown field "template", which is Argo's; write taskRef, taskSpec or graphRef`},
		{"an unknown field beside another fault", `taskRef: {name: echo}, depends: a, runAfter: [absent]`, `.depends: unknown field "depends", which is Argo's; write runAfter, with join: any for || and join: done after a failure
task "t", spec.tasks[0].runAfter[0]: unknown task "absent"; use one of: a, t`},
		{"an unknown function", `taskRef: {name: echo}, when: [{cel: 'len("a") > 0'}]`, `.when[0].cel: unknown function "len"; write size(value)`},
		{"a service with no user", `service: true, taskRef: {name: echo}`, `.service: no task uses it, so it would be stopped at once; name it in a task's runAfter, or use $(tasks.t.results.ip)`},
		{"a service that is no Task", `service: true, wait: {duration: 1s}`, `.service: only a Task can be a service, and not in finally; remove service`},
		{"a failure with no handler", `taskRef: {name: echo}, onError: handled`, `.onError: no task handles the failure; give one that depends on "t" join: any or join: done, or use continue`},
		{"a manifest as text", `resource: {action: create, manifest: "kind: Job"}`, `.resource.manifest: write the object itself, as a mapping; text is not read as YAML, so remove any | before it`},
		{"a computed kind", `resource: {action: delete, manifest: {apiVersion: v1, kind: $(tasks.a.results.out), metadata: {name: j}}}`, `.resource.manifest.kind: write it out, with no reference`},
		{"the action get", `resource: {action: get, ` + job + `}`, `.resource.action: Argo's get is wait here`},
		{"a header in upper case", `http: {url: "http://example.test", succeedWhen: 'response.headers["Server"] == "a"'}`, `.http.succeedWhen: a header's name is in lower case here; write "server"`},
		{"the TaskRun's name", `http: {url: "http://example.test/$(context.taskRun.name)"}`, `: $(context.taskRun.name) has no value in a request; use $(context.pipelineRun.name), namespace or uid`},
		{"failWhen alone", `resource: {action: create, failWhen: object.status.failed > 0, ` + job + `}`, `.resource.failWhen: has no effect unless the task waits; set succeedWhen`},
		{"a condition without object", `resource: {action: create, succeedWhen: status.succeeded > 0, ` + job + `}`, `.resource.succeedWhen: undeclared reference to 'status' (CEL, line 1, column 1)`},
		{"a URL with no scheme", `http: {url: example.test/path}`, `.http.url: got "example.test/path"; start it with http://HOST or https://HOST`},
		{"Argo's name for the status", `http: {url: "http://example.test", succeedWhen: response.statusCode == 200}`, `.http.succeedWhen: unknown value "statusCode"; use one of: status, body, headers`},
		{"a Secret for a host that a step chooses", `http: {url: "http://$(tasks.a.results.out)/", headers: [{name: Token, secretKeyRef: {name: s, key: k}}]}`, `.http.headers[0].secretKeyRef: a task's result would choose the server that gets this Secret; write the URL's host out, or take it from a param`},
		{"a bound twice", `taskRef: {name: echo}, timeout: 1m, bounds: {timeout: $(tasks.a.results.out)}`, `.bounds.timeout: is set together with timeout; keep one`},
		{"failures outside finally", `taskRef: {name: echo}, params: [{name: in, value: $(context.graph.failures)}]`, `.params[0].value: $(context.graph.failures) has a value only in finally; move the task there`},
		{"a ConfigMap outside a default", `taskRef: {name: echo}, params: [{name: in, value: $(configMaps.a.b)}]`, `.params[0].value: $(configMaps.a.b) works only in a param's default; declare a param, and use that`},
		{"a lock with no slot", `taskRef: {name: echo}, locks: [{name: a, limit: 0}]`, `.locks[0].limit: is 0; make it 1 or more`},
		{"an approval's param that hides a result", `approval: {params: [{name: comment}]}`, `.approval.params[0].name: every approval has the result "comment" already; choose another name`},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := compiletest.JSON(t, `tasks: [{name: t, `+c.fields+`}, {name: a, taskRef: {name: echo}}]`)
			if got, want := graph.Check(spec).String(), `task "t", spec.tasks[0]`+c.want; got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		})
	}
}
