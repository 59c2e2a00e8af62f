package graph_test

import (
	"testing"
	"time"
)

func TestServices(t *testing.T) {
	const database = `
tasks:
- {name: db, service: true, taskRef: {name: echo}}
- {name: fill, taskRef: {name: echo}, params: [{name: in, value: $(tasks.db.results.ip)}]}
- {name: query, taskRef: {name: echo}, runAfter: [db, fill]}
- {name: report, taskRef: {name: echo}, runAfter: [query]}
finally: [{name: tidy, taskRef: {name: echo}}]
`
	playAll(t, []behaviour{{
		name:  "it runs until its users have ended, and holds no slot",
		world: world{Embedded: database + "parallelism: 1"},
		want: `
			0s db
			1s fill in=10.0.0.1
			2s query
			3s cancel db
			3s report
			4s tidy
			5s Succeeded`,
	}, {
		name:  "its death fails the user that runs",
		world: world{Embedded: database, Script: script{"db": {fails.After(5 * time.Second)}, "fill": {gives("").After(time.Minute)}}},
		want: `
			0s db
			1s fill in=10.0.0.1
			5s cancel fill
			6s skip query (Stopping) not started: task "db" failed
			6s skip report (Stopping) not started: task "db" failed
			6s tidy
			7s Failed (Failed) task "db" failed: a step failed`,
	}, {
		name:  "a last step that ends is a failure",
		world: world{Embedded: database, Script: script{"db": {gives("")}}},
		want: `
			0s db
			1s skip fill (Stopping) not started: task "db" failed
			1s skip query (Stopping) not started: task "db" failed
			1s skip report (Stopping) not started: task "db" failed
			1s tidy
			2s Failed (Failed) task "db" failed: its last step ended while the service was still needed; have that step keep running`,
	}, {
		name: "it is retried until it is ready",
		world: world{
			Embedded: `tasks: [{name: db, service: true, retries: 2, taskRef: {name: echo}}, {name: use, retries: 1, taskRef: {name: echo}, params: [{name: in, value: $(tasks.db.results.ip)}]}]`,
			Script:   script{"db": {fails, fails.After(5 * time.Second)}, "use": {gives("").After(time.Minute)}},
		},
		want: `
			0s db
			1s db
			2s use in=10.0.0.2
			6s cancel use
			7s Failed (Failed) task "db" failed: a step failed`,
	}, {
		name:  "a retry of the run starts it again, with the users that had succeeded",
		world: world{Embedded: database, Spec: "retries: 1", Script: script{"query": {fails, gives("")}}},
		want: `
			0s db
			1s fill in=10.0.0.1
			2s query
			3s skip report (Stopping) not started: task "query" failed
			3s cancel db
			4s tidy
			5s db
			6s fill in=10.0.0.2
			7s query
			8s cancel db
			8s report
			9s tidy
			10s Succeeded`,
	}, {
		name:  "but not for a task that does not use it",
		world: world{Embedded: database, Spec: "retries: 1", Script: script{"report": {fails, gives("")}}},
		want: `
			0s db
			1s fill in=10.0.0.1
			2s query
			3s cancel db
			3s report
			4s tidy
			5s report
			6s tidy
			7s Succeeded`,
	}, {
		name:  "a cancel stops it before finally",
		world: world{Embedded: database, CancelAfter: 10 * time.Second, Script: script{"fill": {gives("").After(time.Minute)}}},
		want: `
			0s db
			1s fill in=10.0.0.1
			10s cancel db
			10s cancel fill
			11s skip query (Stopping) not started: the run was cancelled
			11s skip report (Stopping) not started: the run was cancelled
			11s tidy
			12s Cancelled (Cancelled) the run was cancelled`,
	}, {
		name: "its timeout ends once it is ready",
		world: world{
			Embedded: `tasks: [{name: db, service: true, timeout: 5s, taskRef: {name: echo}}, {name: use, taskRef: {name: echo}, runAfter: [db], forEach: {items: [a, b]}, parallelism: 1}]`,
			Script:   script{"use[a]": {gives("").After(time.Minute)}},
		},
		want: `
			0s db
			1s use[a]
			1m1s use[b]
			1m2s cancel db
			1m3s Succeeded`,
	}, {
		name: "its own false when skips the users of its address",
		world: world{
			Embedded: `tasks: [{name: db, service: true, when: [{cel: "false"}], taskRef: {name: echo}}, {name: use, taskRef: {name: echo}, params: [{name: in, value: $(tasks.db.results.ip)}]}]`,
		},
		want: `
			0s skip db (WhenFalse) false is false
			0s skip use (MissingResults) task "db" gave no result "ip"
			0s Succeeded`,
	}, {
		name: "nothing builds on a user's old result while another user may yet restart it",
		world: world{
			Spec: "retries: 1",
			Embedded: `
tasks:
- {name: db, service: true, taskRef: {name: echo}}
- {name: fill, taskRef: {name: echo}, runAfter: [db]}
- {name: publish, taskRef: {name: echo}, params: [{name: in, value: $(tasks.fill.results.out)}]}
- {name: query, taskRef: {name: echo}, runAfter: [db, fill]}`,
			Script: script{"fill": {gives("old"), gives("new")}, "publish": {fails, gives("")}, "query": {fails, gives("")}},
		},
		want: `
			0s db
			1s fill
			2s publish in=old
			2s query
			3s cancel db
			4s db
			5s fill
			6s publish in=new
			6s query
			7s cancel db
			8s Succeeded`,
	}, {
		name: "and it stays down if that user is kept",
		world: world{
			Spec: "retries: 1",
			Embedded: `
tasks:
- {name: db, service: true, taskRef: {name: echo}}
- {name: fill, taskRef: {name: echo}, runAfter: [db]}
- {name: publish, taskRef: {name: echo}, runAfter: [fill]}
- {name: query, taskRef: {name: echo}, runAfter: [db, fill]}`,
			Script: script{"publish": {fails, gives("")}},
		},
		want: `
			0s db
			1s fill
			2s publish
			2s query
			3s cancel db
			4s publish
			5s Succeeded`,
	}, {
		name: "a restart passes through a service that is skipped",
		world: world{
			Spec: "retries: 1",
			Embedded: `
tasks:
- {name: db, service: true, taskRef: {name: echo}}
- {name: proxy, service: true, when: [{cel: "false"}], runAfter: [db], taskRef: {name: echo}}
- {name: smoke, taskRef: {name: echo}, runAfter: [proxy]}
- {name: query, taskRef: {name: echo}, runAfter: [db]}`,
			Script: script{"query": {fails.After(3 * time.Second), gives("")}, "smoke": {fails, gives("")}},
		},
		want: `
			0s db
			1s skip proxy (WhenFalse) false is false
			1s smoke
			1s query
			4s cancel db
			5s skip proxy (WhenFalse) false is false
			5s db
			6s skip proxy (WhenFalse) false is false
			6s smoke
			6s query
			7s cancel db
			8s Succeeded`,
	}, {
		name: "one service uses another",
		world: world{Embedded: `
tasks:
- {name: db, service: true, taskRef: {name: echo}}
- {name: api, service: true, taskRef: {name: echo}, runAfter: [db]}
- {name: use, taskRef: {name: echo}, runAfter: [api]}`},
		want: `
			0s db
			1s api
			2s use
			3s cancel api
			4s cancel db
			5s Succeeded`,
	}})
}

func TestAServicesAddressIsOfNoUseInFinally(t *testing.T) {
	play(t, world{Embedded: `
tasks: [{name: db, service: true, taskRef: {name: echo}}, {name: use, runAfter: [db], taskRef: {name: echo}}]
finally: [{name: dump, http: {url: "http://$(tasks.db.results.ip)/"}}]`}).Expect(t, `0s Failed (ValidationFailed) the embedded Graph is invalid: `+
		`task "dump", spec.finally[0].http.url: service "db" has been stopped by then, and another pod may have its address; use it in tasks`)
}
