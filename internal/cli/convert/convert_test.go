package convert

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func run(input string, args ...string) (out, remarks string, err error) {
	command := Command(func() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) })
	command.Flags().StringP("namespace", "n", "", "")
	command.SilenceErrors, command.SilenceUsage = true, true
	var stdout, stderr strings.Builder
	command.SetIn(strings.NewReader(input))
	command.SetOut(&stdout)
	command.SetErr(&stderr)
	command.SetArgs(append(args, "-f", "-"))
	err = command.Execute()
	return stdout.String(), stderr.String(), err
}

func TestConvert(t *testing.T) {
	out, remarks, err := run(`apiVersion: pipelines.kubeflow.org/v1beta1
kind: RunConfiguration
metadata: {name: score, namespace: serving, resourceVersion: "7", labels: {team: ml}}
spec:
  run:
    provider: system/vertex
    pipeline: scorer:v3-1a2b3c
    experimentName: churn
    parameters:
      - {name: threshold, value: "0.5"}
      - name: model
        valueFrom: {runConfigurationRef: {name: serving/train, outputArtifact: model, optional: true}}
    artifacts: [{name: report, path: "Evaluator:report"}]
  triggers:
    schedules: [{cronExpression: "CRON_TZ=Asia/Tokyo 0 0 3 * * *", endTime: 2029-01-01T00:00:00Z}]
    onChange: [pipeline]
    runConfigurations: [data/load]
status: {version: 1a2b3c}
---
{apiVersion: pipelines.kubeflow.org/v1beta1, kind: Provider, metadata: {name: vertex}}
`, "-n", "ml", "--claim", "models")
	if err != nil {
		t.Fatal(err, remarks)
	}
	if diff := cmp.Diff(`apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata:
  labels:
    team: ml
  name: score
  namespace: ml
spec:
  concurrencyPolicy: Forbid
  run:
    labels:
      weft.dev/experiment: churn
    params:
    - name: threshold
      value: "0.5"
    - name: model
      valueFrom:
        optional: true
        output: model
        runConfiguration: train
    ref:
      kind: KFPPipeline
      name: scorer
    workspaces:
    - name: artifacts
      persistentVolumeClaim:
        claimName: models
  triggers:
    onChange:
    - pipeline
    runConfigurations:
    - load
    schedules:
    - cron: 0 0 3 * * *
      endTime: "2029-01-01T00:00:00Z"
      timeZone: Asia/Tokyo
`, out); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	const score = "stdin:1: note: RunConfiguration score: spec."
	want := []string{
		score + `run.provider: "system/vertex" has no counterpart`,
		score + `run.pipeline: the version "v3-1a2b3c" has no counterpart`,
		score + `run.artifacts[0]: the path "Evaluator:report" has no counterpart`,
		score + `triggers.schedules[0].endTime: 2029-01-01T00:00:00Z has passed`,
		score + `triggers.runConfigurations[0]: the namespace of "data/load" has no counterpart`,
		"stdin:20: note: Provider vertex: left out, as it has no counterpart",
	}
	got := strings.Split(strings.TrimSpace(remarks), "\n")
	if len(got) != len(want) {
		t.Fatalf("want %d notes, got:\n%s", len(want), remarks)
	}
	for i := range want {
		if !strings.HasPrefix(got[i], want[i]) {
			t.Errorf("\n got %s\nwant %s", got[i], want[i])
		}
	}
}

func TestRefusals(t *testing.T) {
	object := func(spec string) string {
		return "---\napiVersion: pipelines.kubeflow.org/v1beta1\nkind: RunConfiguration\nmetadata: {name: train}\nspec: {" + spec + "}\n"
	}
	valid := object("run: {pipeline: p}")
	for _, c := range []struct{ name, input, want string }{
		{"a misspelt field", object("run: {pipeline: p, parameter: []}"), `spec.run.parameter: unknown field "parameter"; did you mean "parameters"?`},
		{"no pipeline", object("run: {}"), "spec.run.pipeline: missing"},
		{"a bad schedule", object("run: {pipeline: p}, triggers: {schedules: [{cronExpression: '61 * * * *'}]}"), `spec.triggers.schedules[0].cronExpression: "61 * * * *"`},
		{"its namesake in another namespace", object("run: {pipeline: p}, triggers: {runConfigurations: [other/train]}"), `"train" would trigger itself`},
		{"one name twice", valid + valid, "metadata.name: it would replace the one from stdin:2"},
		{"an older version", strings.Replace(valid, "v1beta1", "v1alpha5", 1), "apiVersion: is v1alpha5; only v1beta1 is read"},
		{"nothing to convert", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "the files hold no RunConfiguration"},
	} {
		t.Run(c.name, func(t *testing.T) {
			out, remarks, err := run(c.input)
			if err == nil || out != "" || !strings.Contains(remarks+err.Error(), c.want) {
				t.Errorf("want only an error with %q; got %v\n%s%s", c.want, err, remarks, out)
			}
		})
	}
}

func TestCompiledFile(t *testing.T) {
	const compiled = `schemaVersion: 2.1.0
pipelineInfo: {name: fit}
root:
  inputDefinitions: {parameters: {y: {parameterType: STRING}}}
  dag: {tasks: {fit: {componentRef: {name: comp-fit}, taskInfo: {name: fit}}}}
components: {comp-fit: {executorLabel: exec-fit}}
deploymentSpec: {executors: {exec-fit: {container: {image: busybox, command: [date]}}}}
`
	out, remarks, err := run(compiled, "-n", "ml")
	for _, want := range []string{"kind: KFPPipeline\n", "  name: fit\n  namespace: ml\n", ` "y":`} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("want %q; got %v\n%s%s", want, err, remarks, out)
		}
	}
	const refusal = `stdin:6: KFPPipeline fit, components.comp-fit.executorLabel: no executor is named "absent"`
	if out, remarks, err := run(strings.Replace(compiled, "Label: exec-fit", "Label: absent", 1)); err == nil || out != "" || !strings.HasPrefix(remarks, refusal) {
		t.Errorf("want %s; got %v\n%s%s", refusal, err, remarks, out)
	}
}
