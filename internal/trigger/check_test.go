package trigger

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestCheck(t *testing.T) {
	run := func(fields string) string { return "run: {ref: {kind: Graph, name: g}, " + fields + "}" }
	beside := func(fields string) string { return run("") + "\n" + fields }
	schedule := func(fields string) string { return beside("triggers: {schedules: [{" + fields + "}]}") }
	for _, c := range []struct{ name, spec, want string }{
		{"values of each type", run(`params: [{name: a, value: 3}, {name: b, value: [x]}, {name: c, value: ""}]`), ""},
		{"its own output, if optional", run(`params: [{name: a, valueFrom: {runConfiguration: train, output: o, optional: true}}]`), ""},
		{"no spec", ``, "spec.run.ref.kind: missing; use one of: Graph, KFPPipeline\nspec.run.ref.name: missing"},
		{"another kind", `run: {ref: {kind: graph, name: g}}`, `spec.run.ref.kind: unknown value "graph"; did you mean "Graph"?`},
		{"a misspelt field", beside(`suspended: true`), `spec.suspended: unknown field "suspended"; did you mean "suspend"?`},
		{"a policy", beside(`concurrencyPolicy: forbid`), `spec.concurrencyPolicy: unknown value "forbid"; did you mean "Forbid"?`},
		{"a negative limit", beside(`historyLimit: -1`), `spec.historyLimit: is -1; use 0 or more`},
		{"no value", run(`params: [{name: a}]`), `spec.run.params[0]: has no value; give it value, cel or valueFrom`},
		{"a misspelt reference", run(`params: [{name: a, value: $(context.trigger.scheduleDate)}]`),
			`spec.run.params[0].value: $(context.trigger.scheduleDate): unknown variable; did you mean "context.trigger.scheduledDate"?`},
		{"a reference with no context", run(`params: [{name: a, value: [$(trigger.scheduledDate)]}]`), `spec.run.params[0].value: $(trigger.scheduledDate): unknown variable`},
		{"a misspelt macro", `run: {ref: {kind: KFPPipeline, name: g}, params: [{name: a, value: "[[ScheduleTime.2006]]"}]}`,
			`spec.run.params[0].value: [[ScheduleTime.2006]]: unknown macro; did you mean "ScheduledTime"?`},
		{"a misspelt field in CEL", run(`params: [{name: a, cel: trigger.scheduleTime}]`), `spec.run.params[0].cel: trigger has no field "scheduleTime"; did you mean "scheduledTime"?`},
		{"catching up", beside(`catchUp: All`), `spec.catchUp: unknown value "All"; did you mean "all"?`},
		{"no time to start", beside(`startingDeadline: 0s`), `spec.startingDeadline: is 0s; use a second or more`},
		{"two values", run(`params: [{name: a, value: x, valueFrom: {runConfiguration: b, output: o}}]`), `spec.run.params[0]: has both`},
		{"a param twice", run(`params: [{name: a, value: x}, {name: a, value: z}]`), `spec.run.params[1].name: "a" is given twice`},
		{"its own output", run(`params: [{name: a, valueFrom: {runConfiguration: train, output: o}}]`), `spec.run.params[0].valueFrom: the first run would wait for its own output; set optional: true`},
		{"a workspace with no volume", run(`workspaces: [{name: w}]`), `spec.run.workspaces[0]: expected exactly one`},
		{"a pod template", run(`podTemplate: {nodeSelectr: {}}`), `spec.run.podTemplate.nodeSelectr: unknown field`},
		{"a timeout", run(`timeout: 1d`), `spec.run.timeout: got "1d"; write a duration`},
		{"a label's value", run(`labels: {team: a b}`), `spec.run.labels.team: "a b" is not a label's value`},
		{"one of Weft's labels", run(`labels: {weft.dev/trigger-type: x}`), `spec.run.labels.weft.dev/trigger-type: is set by Weft`},
		{"a change", beside(`triggers: {onChange: [params]}`), `spec.triggers.onChange[0]: unknown value "params"; use one of: pipeline, runSpec`},
		{"another namespace", beside(`triggers: {runConfigurations: [ml/a]}`), `spec.triggers.runConfigurations[0]: "ml/a" names a namespace`},
		{"itself", beside(`triggers: {runConfigurations: [train]}`), `spec.triggers.runConfigurations[0]: "train" would trigger itself`},
		{"four fields", schedule(`cron: "0 2 * *"`), `spec.triggers.schedules[0].cron: "0 2 * *": expected 5 to 6 fields`},
		{"a zone alone", schedule(`cron: "TZ=UTC"`), `spec.triggers.schedules[0].cron: "TZ=UTC" names a time zone; move that to timeZone`},
		{"an interval", schedule(`cron: "@every 1h"`), `spec.triggers.schedules[0].cron: "@every 1h" has no fixed times`},
		{"a day that never comes", schedule(`cron: "0 0 30 2 *"`), `spec.triggers.schedules[0].cron: "0 0 30 2 *" never comes`},
		{"an empty list of minutes", schedule(`cron: ", * * * *"`), `spec.triggers.schedules[0].cron: ", * * * *"`},
		{"the controller's zone", schedule(`cron: "@daily", timeZone: Local`), `spec.triggers.schedules[0].timeZone: unknown time zone "Local"`},
		{"a date alone", schedule(`cron: "@daily", startTime: "2030-01-01"`), `spec.triggers.schedules[0].startTime: got "2030-01-01"; write a time such as`},
		{"an end before the start", schedule(`cron: "@daily", startTime: "2030-01-02T00:00:00Z", endTime: "2030-01-01T00:00:00Z"`),
			`spec.triggers.schedules[0].endTime: 2030-01-01T00:00:00Z is before startTime`},
	} {
		t.Run(c.name, func(t *testing.T) {
			data, err := yaml.YAMLToJSON([]byte(c.spec))
			if err != nil {
				t.Fatal(err)
			}
			if got := Check("train", data).String(); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}
