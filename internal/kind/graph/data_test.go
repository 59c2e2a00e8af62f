package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

const filesTask = `{params: [{name: in, default: ""}], workspaces: [{name: data}], results: [{name: list}],
  steps: [{name: work, image: busybox, script: "ls >$(results.list.path)"}]}`

func passing(tasks string) world {
	return world{Embedded: "tasks: [" + tasks + "]", Library: library{"Task/files": filesTask}}
}

func reference(digit string) string { return "artifact:sha256:" + strings.Repeat(digit, 64) }

func TestDataFieldsAreRefusedByName(t *testing.T) {
	for fields, want := range map[string]string{
		`inputs: [{workspace: date, value: x, path: x}]`:                                         `inputs[0].workspace: the Task has no workspace "date"; did you mean "data"?`,
		`inputs: [{workspace: data}]`:                                                            "inputs[0]: set one of: from, url, value",
		`inputs: [{workspace: data, value: x}]`:                                                  "a value needs the name of its file",
		`inputs: [{workspace: data, from: clone}]`:                                               "which is not an output",
		`inputs: [{workspace: data, path: ../x, value: x}]`:                                      "is not a path inside the workspace",
		`inputs: [{workspace: data, url: "$(context.graph.stopReason)"}]`:                        "start it with s3://BUCKET/, gs://BUCKET/ or https://HOST/, written out",
		`outputs: [{name: out, workspace: data, path: "*.xml"}]`:                                 "looks like a glob",
		`outputs: [{name: out, workspace: data, when: failure}]`:                                 "outputs[0].when",
		`outputs: [{name: list, workspace: data}]`:                                               `the Task has a result "list" already`,
		`outputs: [{name: out, workspace: data, url: "https://host/x"}]`:                         "start it with s3://BUCKET/ or gs://BUCKET/",
		`cache: {}, outputs: [{name: out, workspace: data, url: "s3://b/x"}]`:                    "a cache hit would not write it",
		`inputs: [{workspace: data, path: x, value: a}, {workspace: data, path: x/y, value: b}]`: `inputs[1].path: inputs[0] writes the file "x"`,
		`largeResults: [lists]`:                                                                  `the Task has no result "lists"; did you mean "list"?`,
		`stdout: [{name: out, step: word}]`:                                                      `the Task has no step "word"`,
		`cluster: {name: edge}, largeResults: [list]`:                                            "does not reach another cluster",
		`cluster: {name: edge}, outputs: [{name: out, workspace: data}]`:                         "files need a bucket or a registry",
	} {
		trace := play(t, passing("{name: a, taskRef: {name: files}, "+fields+"}"))
		if trace.Outcome.Reason != plan.ReasonInvalid || !strings.Contains(trace.Outcome.Message, want) || len(trace.Children) > 0 {
			t.Errorf("%s gave %q; want %s", fields, trace.Lines, want)
		}
	}
}

func TestATaskThatTheAddedStepsWouldMisleadIsRefused(t *testing.T) {
	const sidecarFirst = `sidecar "db" uses workspace "data", and would start before the input is there`
	for _, c := range []struct{ step, sidecar, want string }{
		{"cat /tekton/steps/0/exitCode", "true", `step "work" reads /tekton/steps/0, and Weft's steps shift those numbers`},
		{"true", "cat $(workspaces.data.path)/conf", sidecarFirst},
		{"true", "cd /workspace/data", sidecarFirst},
		{"cat /tekton/steps/step-work/exitCode", "cd /workspace/database", ""},
	} {
		outcome := play(t, passing(fmt.Sprintf(`{name: a, inputs: [{workspace: data, path: conf, value: x}], taskSpec: {workspaces: [{name: data}],
  steps: [{name: work, image: busybox, script: %q}], sidecars: [{name: db, image: busybox, script: %q}]}}`, c.step, c.sidecar))).Outcome
		if (outcome.State == plan.Succeeded) != (c.want == "") || !strings.Contains(outcome.Message, c.want) {
			t.Errorf("the step %q and the sidecar %q gave %+v; want %q", c.step, c.sidecar, outcome, c.want)
		}
	}
}

func TestATaskThatCannotBeEmbeddedIsRefused(t *testing.T) {
	notEmbedded := passing("{name: a, taskRef: {name: files}, largeResults: [list]}")
	notEmbedded.Configure = func(s *config.Settings) { s.EmbedTasks = false }
	for want, w := range map[string]world{
		"embed-tasks":             notEmbedded,
		"that a resolver fetches": passing("{name: a, taskRef: {resolver: git}, largeResults: [list]}"),
	} {
		if outcome := play(t, w).Outcome; outcome.Reason != plan.ReasonInvalid || !strings.Contains(outcome.Message, want) {
			t.Errorf("got %+v; want %s", outcome, want)
		}
	}
}

// consuming plays a producer that gives a value, and a consumer with one input.
func consuming(t *testing.T, value, input string) compiletest.Trace {
	t.Helper()
	w := passing("{name: a, taskRef: {name: echo}}, {name: b, taskRef: {name: files}, inputs: [{workspace: data, path: in, " + input + "}]}")
	w.Script = script{"a": {gives(value)}}
	return play(t, w)
}

func TestWhereTheArchivesOfAnInputGo(t *testing.T) {
	for value, want := range map[string][]string{
		"":                    nil,
		reference("1") + "\n": {"in " + reference("1")},
		fmt.Sprintf(`[%q, "", [%q]]`, reference("1"), reference("2")): {"in/0 " + reference("1"), "in/2/0 " + reference("2")},
		fmt.Sprintf(`[{"name": "api", "files": %q}]`, reference("1")): {"in/api " + reference("1")},
	} {
		in, err := argument.Decode[data.Instruction](consuming(t, value, "from: $(tasks.a.results.out)").Children["b"][0].(*tektonv1.TaskRun).Spec.TaskSpec.Steps[0].Args[1:])
		var got []string
		for _, input := range in.Inputs {
			got = append(got, input.Path+" "+string(input.Archive))
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v %s", value, err, diff)
		}
	}
}

func TestAStepCannotChooseWhatIsRead(t *testing.T) {
	const from, url = "from: $(tasks.a.results.out)", `url: "s3://lake/public/$(tasks.a.results.out)"`
	for _, c := range []struct{ value, input, want string }{
		{"s3://lake/private", from, "which is not an output"},
		{"artifact:sha256:../../other/sha256/" + strings.Repeat("0", 45), from, "which is not an output"},
		{fmt.Sprintf(`[{"name": "..", "files": %q}]`, reference("1")), from, "is not the name of a file"},
		{fmt.Sprintf(`{"name": "api", "files": %q}`, reference("1")), from, "write $(item.files)"},
		{reference("1") + "/part", from, "take it whole"},
		{"../private", url, `no empty, "." or ".." part`},
		{"", url, `no empty, "." or ".." part`},
		{"x?endpoint=http://elsewhere", url, `no empty, "." or ".." part`},
	} {
		if trace := consuming(t, c.value, c.input); len(trace.Children["b"]) > 0 || !strings.Contains(trace.Outcome.Message, c.want) {
			t.Errorf("%q in %s gave %q; want %s", c.value, c.input, trace.Lines, c.want)
		}
	}
}

func TestOnlyTheAddedStepsSeeTheStore(t *testing.T) {
	for _, store := range []string{`""`, "s3://bucket"} {
		w := passing("{name: a, taskRef: {name: files}, computeResources: {limits: {example.com/gpu: 1}}, largeResults: [list], outputs: [{name: out, workspace: data}]}")
		w.Embedded += "\nartifactStore: " + store
		run := play(t, w).Children["a"][0].(*tektonv1.TaskRun)
		private := map[string]bool{}
		for _, volume := range run.Spec.TaskSpec.Volumes {
			private[volume.Name] = volume.EmptyDir == nil
		}
		var got []string
		for _, step := range run.Spec.TaskSpec.Steps {
			line := step.Name
			for _, mount := range step.VolumeMounts {
				if private[mount.Name] {
					line += " with the store"
				}
			}
			if step.ComputeResources.Limits["example.com/gpu"].Equal(resource.MustParse("1")) || run.Spec.ComputeResources != nil {
				line += " with a GPU"
			}
			got = append(got, line)
		}
		if diff := cmp.Diff([]string{"weft-inputs with the store", "work with a GPU", "weft-outputs with the store"}, got); diff != "" {
			t.Errorf("artifactStore %s: %s", store, diff)
		}
	}
}

func TestATaskWithoutDataFieldsGetsNoStep(t *testing.T) {
	w := passing("{name: a, taskRef: {name: echo}}")
	w.Embedded += "\nartifactStore: s3://bucket"
	if task := play(t, w).Children["a"][0].(*tektonv1.TaskRun).Spec.TaskSpec; len(task.Steps) != 1 || len(task.Volumes) > 0 || len(task.Results) != 1 {
		t.Errorf("the Task became %+v", task)
	}
}
