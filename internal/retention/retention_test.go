package retention

import (
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func parsed[T any](t *testing.T, text string) (objects []*T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("["+text+"]"), &objects); err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestWhyKept(t *testing.T) {
	const (
		failed    = `conditions: [{type: Succeeded, status: "False"}]`
		succeeded = `conditions: [{type: Succeeded, status: "True"}]`
		inParent  = "ownerReferences: [{kind: PipelineRun, name: parent, uid: parent, controller: true}]"
		ofConfig  = "ownerReferences: [{kind: RunConfiguration, name: nightly, uid: nightly, controller: true}]"
		keyed     = "labels: {weft.dev/resume-key: k}"
	)
	object := func(name, metadata, status string) string {
		return "{metadata: {name: " + name + ", uid: " + name + ", " + metadata + "}, status: {" + status + "}},"
	}
	resuming := func(name string) string { return "annotations: {weft.dev/resume-from: " + name + "}" }
	on := func(day string) string {
		return keyed + ", annotations: {weft.dev/scheduled-time: '" + day + "T00:00:00Z'}"
	}
	endedOn := func(day string) string { return ", completionTime: '" + day + "T00:00:00Z'" }
	second := object("old", keyed, succeeded+endedOn("2030-01-02"))
	old := object("old", "", failed)
	for name, c := range map[string]struct{ runs, parents, configs, want string }{
		"nothing needs it":          {runs: old + object("other", resuming("another"), "")},
		"it has not ended":          {runs: object("old", "", ""), want: "it has not ended"},
		"a resume in flight":        {runs: old + object("new", resuming("old"), ""), want: "run new is resuming it"},
		"a resume that has ended":   {runs: old + object("new", resuming("old"), failed)},
		"a resume of a resume":      {runs: old + object("mid", resuming("old"), failed) + object("new", resuming("mid"), ""), want: "run new is resuming it"},
		"a key":                     {runs: object("old", keyed, failed) + object("new", keyed, ""), want: "run new is resuming it"},
		"a key, after a success":    {runs: object("old", keyed, succeeded) + object("new", keyed, "")},
		"a key, for that time":      {runs: object("old", on("2030-01-01"), failed) + object("new", on("2030-01-01"), ""), want: "resuming"},
		"a key, for another time":   {runs: object("old", on("2030-01-01"), failed) + object("new", on("2030-01-02"), "")},
		"a key, for no time":        {runs: object("old", on("2030-01-01"), failed) + object("new", keyed, ""), want: "resuming"},
		"a success after a failure": {runs: second + object("first", keyed, failed+endedOn("2030-01-01")), want: "would resume the older run first"},
		"the run around such a success": {runs: old + object("first", keyed, failed+endedOn("2030-01-01")) +
			object("inner", "labels: {weft.dev/resume-key: k, beneath.weft.dev/old: x}", succeeded+endedOn("2030-01-02")), want: "the older run first"},
		"a success before a failure": {runs: second + object("third", keyed, failed+endedOn("2030-01-03"))},
		"the older of two successes": {runs: second + object("first", keyed, failed+endedOn("2030-01-01")) + object("third", keyed, succeeded+endedOn("2030-01-03"))},
		"its PipelineRun goes on":    {runs: object("old", inParent, succeeded), parents: object("parent", "", ""), want: "would start it again"},
		"its PipelineRun has ended":  {runs: object("old", inParent, succeeded), parents: object("parent", "", failed)},
		"its PipelineRun is resumed": {runs: object("old", inParent, succeeded), parents: object("parent", "", failed) + object("copy", resuming("parent"), ""), want: "PipelineRun copy is resuming it"},
		"a ManagedJob's":             {runs: object("old", strings.Replace(inParent, "PipelineRun", "ManagedJob", 1), failed), want: "belongs to ManagedJob"},
		"a part of another run":      {runs: object("old", "labels: {weft.dev/run: outer}", failed), want: "a part of run outer"},
		"its end is not recorded":    {runs: object("old", ofConfig, failed), configs: object("nightly", "", "active: [{name: old, uid: old}]"), want: "has yet to record it"},
		"a follower needs it":        {runs: object("old", ofConfig, succeeded), configs: object("nightly", "", "unmergedSuccesses: [{uid: old}]"), want: "what follows it"},
		"its end is recorded":        {runs: object("old", ofConfig, failed), configs: object("nightly", "", "runCount: 1")},
		"its event is pending":       {runs: object("old", "annotations: {weft.dev/event-sent: original}", failed+", extraFields: {cloudEvent: true}"), want: "CloudEvent"},
		"its event has been sent":    {runs: object("old", "annotations: {weft.dev/event-sent: old}", failed+", extraFields: {cloudEvent: true}")},
	} {
		runs := parsed[v1beta1.CustomRun](t, c.runs)
		got := UsageOf(runs, parsed[tektonv1.PipelineRun](t, c.parents), parsed[v1alpha1.RunConfiguration](t, c.configs)).WhyKept(runs[0])
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
