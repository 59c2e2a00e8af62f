package graph_test

import (
	"testing"

	"weft.dev/weft/internal/core/engine"
)

func TestWait(t *testing.T) {
	playAll(t, []behaviour{{
		name: "a duration takes no slot",
		world: world{
			Embedded: `
parallelism: 1
params: [{name: soak, default: 90s}]
tasks:
- {name: soak, wait: {duration: $(params.soak)}}
- {name: beside, taskRef: {name: echo}}
- {name: after, taskRef: {name: echo}, runAfter: [soak]}`,
		},
		want: `
			0s beside
			1m30s after
			1m31s Succeeded`,
	}, {
		name: "until a time",
		world: world{
			Embedded: `
tasks: [{name: t, wait: {until: "2030-01-01T03:00:00+01:00"}}]`,
		},
		want: `
			2h0m0s Succeeded`,
	}, {
		name: "until a time that has passed",
		world: world{
			Embedded: `
tasks: [{name: t, wait: {until: "2020-01-01T00:00:00Z"}}]`,
		},
		want: `
			0s Succeeded`,
	}, {
		name: "a computed value that is no duration",
		world: world{
			Embedded: `
tasks: [{name: t, wait: {duration: $(params.soak)}}]`,
			Spec: `params: [{name: soak, value: soon}]`,
		},
		want: `
			0s Failed (ValidationFailed) task "t" failed: wait: duration is "soon"; write one such as 90s or 1h30m`,
	}})
}

func TestApproval(t *testing.T) {
	playAll(t, []behaviour{{
		name: "only a listed user decides",
		world: world{
			Embedded: `
params: [{name: owners, default: [owner]}]
tasks:
- {name: gate, timeout: 1h, approval: {message: Ship $(context.pipelineRun.name), users: ["$(params.owners[*])"]}}
results: [{name: r, value: "$(tasks.gate.results.approver): $(tasks.gate.results.comment)"}]`,
			Decisions: []engine.Decided{{User: "other", Approved: true}, {User: "owner", Approved: true, Comment: "fine"}},
		},
		want: `
			0s ask gate "Ship run" of [owner] []
			2m0s Succeeded
			r: owner: fine`,
	}, {
		name: "a rejection is final",
		world: world{
			Embedded: `
params: [{name: owners, default: [owner]}]
tasks:
- {name: gate, timeout: 1h, retries: 1, approval: {message: Ship $(context.pipelineRun.name), users: ["$(params.owners[*])"]}}
results: [{name: r, value: "$(tasks.gate.results.approver): $(tasks.gate.results.comment)"}]`,
			Decisions: []engine.Decided{{User: "owner"}},
		},
		want: `
			0s ask gate "Ship run" of [owner] []
			1m0s Failed (Rejected) task "gate" failed: rejected by owner
			r: owner:`,
	}, {
		name: "a timeout fails it",
		world: world{
			Embedded: `
params: [{name: owners, default: [owner]}]
tasks:
- {name: gate, timeout: 1h, approval: {message: Ship $(context.pipelineRun.name), users: ["$(params.owners[*])"]}}
results: [{name: r, value: "$(tasks.gate.results.approver): $(tasks.gate.results.comment)"}]`,
		},
		want: `
			0s ask gate "Ship run" of [owner] []
			1h0m0s Failed (Failed) task "gate" failed: timed out after 1h0m0s`,
	}, {
		name: "a list that comes to nobody does not open it to all",
		world: world{
			Embedded: `
params: [{name: owners, default: []}]
tasks:
- {name: gate, timeout: 1h, approval: {message: Ship $(context.pipelineRun.name), users: ["$(params.owners[*])"]}}
results: [{name: r, value: "$(tasks.gate.results.approver): $(tasks.gate.results.comment)"}]`,
		},
		want: `
			0s Failed (ValidationFailed) task "gate" failed: approval: users and groups came to nobody; pass at least one name`,
	}})
}
