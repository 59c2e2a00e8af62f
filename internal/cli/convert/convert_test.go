package convert

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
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
    artifacts:
    - name: report
      path: Evaluator:report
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
      version: v3-1a2b3c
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
		score + `run.pipeline: the files lack version "v3-1a2b3c"`,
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
		{"nothing to convert", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "the files hold nothing of pipelines.kubeflow.org"},
		{"a misspelt kind", valid + operators("Runconfiguration", "r", ""), `did you mean "RunConfiguration"`},
		{"a bad filter", object("run: {pipeline: p, artifacts: [{name: m, path: 'a:b[x = 1]'}]}"), `spec.run.artifacts[0].path: the filter "x = 1"`},
		{"a RunSchedule's fields", operators("RunSchedule", "r", "pipeline: p, schedule: {cronExpression: soon}"), `spec.schedule.cronExpression: "soon"`},
		{"a Run's fields", operators("Run", "r", "pipeline: P"), `spec.pipeline: "P" is not an object's name`},
		{"a Pipeline's fields", operators("Pipeline", "p", "image: i, framework: {name: kfpsdk, parameters: {pipeline: train}}"), `spec.framework.parameters.pipeline: "train" is not a module`},
		{"a RunSchedule with a RunConfiguration's name", valid + operators("RunSchedule", "train", "pipeline: p, schedule: {cronExpression: '@daily'}"), "it would replace"},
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

func operators(kind, name, spec string) string {
	return "---\napiVersion: pipelines.kubeflow.org/v1beta1\nkind: " + kind + "\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

func TestTheOtherKinds(t *testing.T) {
	kubeflows := func(name, created, image string) string {
		return `---
apiVersion: pipelines.kubeflow.org/v2beta1
kind: PipelineVersion
metadata: {name: fit-` + name + `, creationTimestamp: "` + created + `-01-01T00:00:00Z"}
spec:
  pipelineName: fit
  versionName: ` + name + `
  pipelineSpec: {schemaVersion: 2.1.0, pipelineInfo: {name: fit}, root: {dag: {tasks: {fit: {componentRef: {name: c}}}}},
    components: {c: {executorLabel: e}}, deploymentSpec: {executors: {e: {container: {image: ` + image + `, command: [date]}}}}}
`
	}
	const source = "image: 'ml/train:v3', env: [{name: EPOCHS, value: '3'}], framework: {name: kfpsdk, parameters: {pipeline: ml.train}}"
	out, remarks, err := run(operators("Run", "once", "pipeline: 'train:v3-1a2b3c', parameters: [{name: a, value: b}], artifacts: [{name: m, path: 'fit:model'}]") +
		operators("Run", "later", "pipeline: train, parameters: [{name: a, valueFrom: {runConfigurationRef: {name: load, outputArtifact: data}}}]") +
		operators("Run", "done", "pipeline: train") + "status: {completionState: Succeeded}\n" +
		operators("RunSchedule", "nightly", "pipeline: 'fit:old', schedule: {cronExpression: '0 0 9 */2 * MON'}") +
		operators("RunSchedule", "owned, ownerReferences: [{kind: RunConfiguration, name: x}]", "pipeline: fit, schedule: {cronExpression: '@daily'}") +
		operators("Pipeline", "train", source) + "status: {version: v3-1a2b3c}\n" +
		operators("Pipeline", "penguin", "image: p, framework: {name: tfx}") +
		kubeflows("new", "2029", "newer") + kubeflows("old", "2028", "older"))
	if err != nil {
		t.Fatal(err, remarks)
	}
	documents := strings.Split(out, "---\n")
	var train v1alpha1.KFPPipeline
	if len(documents) != 7 || yaml.Unmarshal([]byte(documents[3]), &train) != nil {
		t.Fatalf("got:\n%s", out)
	}
	pinned, _ := version.Of(train.Spec)
	for i, wants := range [][]string{
		{"kind: CustomRun", "name: train:" + pinned, `weft.dev/export-artifacts: '[{"name":"m","path":"fit:model"}]'`},
		{"kind: RunConfiguration", "name: later", "- runSpec"},
		{"kind: RunConfiguration", "version: old", "concurrencyPolicy: Forbid", "cron: 0 0 9 */2 * MON"},
		{"kind: KFPPipeline\n", "function: ml.train", "name: EPOCHS", "KFP_DISABLE_EXECUTION_CACHING_BY_DEFAULT"},
		{"kind: KFPPipelineVersion", "name: fit.new"},
		{"kind: KFPPipelineVersion", "name: fit.old"},
		{"kind: KFPPipeline\n", "name: fit\n", "image: newer"},
	} {
		for _, want := range wants {
			if !strings.Contains(documents[i], want) {
				t.Errorf("want %q in:\n%s", want, documents[i])
			}
		}
	}
	if got := strings.Count(remarks, "left out"); got != 3 || strings.Contains(remarks, "lack version") {
		t.Errorf("want three left out, and no version missing:\n%s", remarks)
	}
}
