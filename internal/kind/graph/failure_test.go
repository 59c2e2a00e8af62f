package graph_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

func TestOnFailure(t *testing.T) {
	playAll(t, []behaviour{{
		name: "drain, the default",
		world: world{
			Embedded: `
tasks:
- {name: bad, taskRef: {name: echo}}
- {name: slow, taskRef: {name: echo}}
- {name: after-bad, taskRef: {name: echo}, runAfter: [bad]}
- {name: after-slow, taskRef: {name: echo}, runAfter: [slow]}`,
			Script: script{"bad": {fails}, "slow": {gives("").After(5 * time.Second)}},
		},
		want: `
			0s bad
			0s slow
			1s skip after-bad (Stopping) not started: task "bad" failed
			5s skip after-slow (Stopping) not started: task "bad" failed
			5s Failed (Failed) task "bad" failed: a step failed`,
	}, {
		name: "cancel",
		world: world{
			Embedded: `
onFailure: cancel
tasks:
- {name: bad, taskRef: {name: echo}}
- {name: slow, taskRef: {name: echo}}
- {name: after-bad, taskRef: {name: echo}, runAfter: [bad]}
- {name: after-slow, taskRef: {name: echo}, runAfter: [slow]}`,
			Script: script{"bad": {fails}, "slow": {gives("").After(5 * time.Second)}},
		},
		want: `
			0s bad
			0s slow
			1s skip after-bad (Stopping) not started: task "bad" failed
			1s cancel slow
			2s skip after-slow (Stopping) not started: task "bad" failed
			2s Failed (Failed) task "bad" failed: a step failed`,
	}, {
		name: "continue",
		world: world{
			Embedded: `
onFailure: continue
tasks:
- {name: bad, taskRef: {name: echo}}
- {name: slow, taskRef: {name: echo}}
- {name: after-bad, taskRef: {name: echo}, runAfter: [bad]}
- {name: after-slow, taskRef: {name: echo}, runAfter: [slow]}`,
			Script: script{"bad": {fails}, "slow": {gives("").After(5 * time.Second)}},
		},
		want: `
			0s bad
			0s slow
			1s skip after-bad (ParentFailed) task "bad" failed
			5s after-slow
			6s Failed (Failed) task "bad" failed: a step failed`,
	}, {
		name: "a task overrides the graph's",
		world: world{
			Embedded: `
onFailure: continue
tasks:
- {name: bad, taskRef: {name: echo}, onFailure: cancel}
- {name: slow, taskRef: {name: echo}}
- {name: after-bad, taskRef: {name: echo}, runAfter: [bad]}
- {name: after-slow, taskRef: {name: echo}, runAfter: [slow]}`,
			Script: script{"bad": {fails}, "slow": {gives("").After(5 * time.Second)}},
		},
		want: `
			0s bad
			0s slow
			1s skip after-bad (Stopping) not started: task "bad" failed
			1s cancel slow
			2s skip after-slow (Stopping) not started: task "bad" failed
			2s Failed (Failed) task "bad" failed: a step failed`,
	}, {
		name: "onError: continue excuses the failure",
		world: world{
			Embedded: `
tasks:
- {name: bad, taskRef: {name: echo}, onError: continue}
- {name: slow, taskRef: {name: echo}}
- {name: after-bad, taskRef: {name: echo}, runAfter: [bad]}
- {name: after-slow, taskRef: {name: echo}, runAfter: [slow]}`,
			Script: script{"bad": {fails}, "slow": {gives("").After(5 * time.Second)}},
		},
		want: `
			0s bad
			0s slow
			1s after-bad
			5s after-slow
			6s Succeeded`,
	}, {
		name: "a loop in a nested graph inherits it",
		world: world{
			Embedded: `
onFailure: continue
tasks:
- name: inner
  graphSpec:
    tasks: [{name: t, taskRef: {name: echo}, forEach: {items: [a, b]}, parallelism: 1}]`,
			Script: script{"inner/t[a]": {fails}},
		},
		want: `
			0s inner/t[a]
			1s inner/t[b]
			2s Failed (Failed) task "inner" failed: task "t" failed: 1 of 2 iterations failed, first "a": a step failed`,
	}})
}

func TestRetries(t *testing.T) {
	playAll(t, []behaviour{{
		name: "the back-off grows to its cap",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, retries: 3, retryPolicy: {backoff: 10s, factor: 3, maxBackoff: 40s}}]`,
			Script: script{"t": {fails, fails, fails, gives("")}},
		},
		want: `
			0s t
			11s t
			42s t
			1m23s t
			1m24s Succeeded`,
	}, {
		name: "the last attempt fails at once, whatever the back-off",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, retries: 1, retryPolicy: {backoff: 1h}}]`,
			Script: script{"t": {fails}},
		},
		want: `
			0s t
			1h0m1s t
			1h0m2s Failed (Failed) task "t" failed: a step failed`,
	}, {
		name: "when chooses by reason, exit code and attempt",
		world: world{
			Embedded: `
tasks:
- name: t
  taskRef: {name: echo}
  retries: 9
  retryPolicy: {when: 'reason == "Evicted" && exitCode == -1 && attempt == 0 || exitCode == 75'}`,
			Script: script{"t": {
				compiletest.Fails(plan.ReasonEvicted),
				{Outcome: plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed, ExitCode: 75}},
				compiletest.Fails(plan.ReasonEvicted),
			}},
		},
		want: `
			0s t
			1s t
			2s t
			3s Failed (Failed) task "t" failed: a step failed`,
	}, {
		name: "a child that admission refused is not retried",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, retries: 3}]`,
			Script: script{"t": {compiletest.Fails(plan.ReasonChildRefused)}},
		},
		want: `
			0s t
			1s Failed (ChildRefused) task "t" failed: a step failed`,
	}, {
		name: "a retry of the whole run keeps what succeeded",
		world: world{
			Embedded: `
tasks:
- {name: a, taskRef: {name: echo}, params: [{name: in, value: x}]}
- {name: b, taskRef: {name: echo}, params: [{name: in, value: $(tasks.a.results.out)}]}`,
			Spec:   `retries: 1`,
			Script: script{"b": {fails, gives("")}},
		},
		want: `
			0s a in=x
			1s b in=x
			2s b in=x
			3s Succeeded`,
	}, {
		name: "repeat polls until its condition holds, with retries for each poll",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, retries: 1, repeat: {until: 'results.out == "up"', interval: 30s}}]
results: [{name: r, value: $(tasks.t.results.out)}]`,
			Script: script{"t": {fails, gives("down"), fails, gives("up")}},
		},
		want: `
			0s t
			1s t
			32s t
			33s t
			34s Succeeded
			r: up`,
	}, {
		name: "repeat fails at its limit",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, repeat: {until: 'results.out == "up"', limit: 2}}]`,
			Script: script{"t": {gives("down")}},
		},
		want: `
			0s t
			11s t
			12s Failed (Failed) task "t" failed: results.out == "up" was still false after 2 runs; raise repeat.limit or repeat.interval`,
	}})
}

func TestFinally(t *testing.T) {
	playAll(t, []behaviour{{
		name: "after success",
		world: world{
			Embedded: `
tasks:
- {name: work, taskRef: {name: echo}, retries: 1}
finally:
- {name: tidy, taskRef: {name: echo}, params: [{name: why, value: $(context.graph.stopReason)}, {name: status, value: $(tasks.work.status)/$(tasks.status)}]}`,
		},
		want: `
			0s work
			1s tidy why= status=Succeeded/Succeeded
			2s Succeeded`,
	}, {
		name: "after failure",
		world: world{
			Embedded: `
tasks:
- {name: work, taskRef: {name: echo}, retries: 1}
finally:
- {name: tidy, taskRef: {name: echo}, params: [{name: why, value: $(context.graph.stopReason)}, {name: status, value: $(tasks.work.status)/$(tasks.status)}]}`,
			Script: script{"work": {fails}},
		},
		want: `
			0s work
			1s work
			2s tidy why=Failed status=Failed/Failed
			3s Failed (Failed) task "work" failed: a step failed`,
	}, {
		name: "after a cancel, with no retry",
		world: world{
			Embedded: `
tasks:
- {name: work, taskRef: {name: echo}, retries: 1}
finally:
- {name: tidy, taskRef: {name: echo}, params: [{name: why, value: $(context.graph.stopReason)}, {name: status, value: $(tasks.work.status)/$(tasks.status)}]}`,
			Script:      script{"work": {gives("").After(time.Hour)}},
			CancelAfter: 5 * time.Second,
		},
		want: `
			0s work
			5s cancel work
			6s tidy why=Cancelled status=Failed/Failed
			7s Cancelled (Cancelled) the run was cancelled`,
	}, {
		name: "after a timeout, with no retry",
		world: world{
			Embedded: `
timeouts: {tasks: 5s}
tasks:
- {name: work, taskRef: {name: echo}, retries: 1}
finally:
- {name: tidy, taskRef: {name: echo}, params: [{name: why, value: $(context.graph.stopReason)}, {name: status, value: $(tasks.work.status)/$(tasks.status)}]}`,
			Script: script{"work": {gives("").After(time.Hour)}},
		},
		want: `
			0s work
			5s cancel work
			6s tidy why=TimedOut status=Failed/Failed
			7s Failed (TimedOut) timed out after 5s`,
	}, {
		name: "on a clock of its own",
		world: world{
			Embedded: `
timeouts: {tasks: 2s, finally: 5s}
tasks:
- {name: work, taskRef: {name: echo}, retries: 1}
finally:
- {name: tidy, taskRef: {name: echo}, params: [{name: why, value: $(context.graph.stopReason)}, {name: status, value: $(tasks.work.status)/$(tasks.status)}]}`,
			Script: script{"tidy": {gives("").After(time.Hour)}},
		},
		want: `
			0s work
			1s tidy why= status=Succeeded/Succeeded
			6s cancel tidy
			7s Failed (TimedOut) finally timed out after 5s`,
	}, {
		name: "is skipped for a result that is missing",
		world: world{
			Embedded: `
tasks: [{name: work, taskRef: {name: echo}}]
finally: [{name: tidy, taskRef: {name: echo}, params: [{name: in, value: $(tasks.work.results.out)}]}]`,
			Script: script{"work": {fails}},
		},
		want: `
			0s work
			1s skip tidy (MissingResults) task "work" gave no result "out"
			1s Failed (Failed) task "work" failed: a step failed`,
	}})
}
