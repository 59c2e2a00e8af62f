package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// standIn takes the place of a quick start's pipeline, whose image is not in the files. Its one task has the name and the
// artifact that the base exports. It copies the examples that it is given, or else writes some.
func standIn(name string) string {
	return `---
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: ` + name + `}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: stand-in}
    root:
      inputDefinitions: {parameters: {examples_location: {parameterType: STRING, defaultValue: none}}}
      outputDefinitions: {parameters: {read: {parameterType: STRING}}}
      dag:
        tasks: {gen: {taskInfo: {name: CsvExampleGen}, componentRef: {name: gen}, inputs: {parameters: {from: {componentInputParameter: examples_location}}}}}
        outputs: {parameters: {read: {valueFromParameter: {producerSubtask: gen, outputParameterKey: read}}}}
    components:
      gen:
        executorLabel: gen
        inputDefinitions: {parameters: {from: {parameterType: STRING}}}
        outputDefinitions: {parameters: {read: {parameterType: STRING}}, artifacts: {examples: {artifactType: {schemaTitle: system.Dataset}}}}
    deploymentSpec:
      executors:
        gen:
          container:
            image: busybox
            command: [sh, -ec, 'printf penguins >"$1"; if [ "$0" = none ]; then printf nothing; else cat "$0"; fi >"$2"']
            args: ["{{$.inputs.parameters['from']}}", "{{$.outputs.artifacts['examples'].path}}", "{{$.outputs.parameters['read'].output_file}}"]
`
}

func TestCorpusKFPOperator(t *testing.T) {
	eachCorpusFile(t, "kfp-operator", func(t *testing.T, file *corpusFile) {
		t.Helper()
		ns := harness.Cluster(t).NewNamespace(t)
		tkn := func(args ...string) string {
			var out, notes strings.Builder
			if code := cli.Main(t.Context(), append(args, "-n", ns.Name, "--kubeconfig", os.Getenv(harness.KubeconfigVariable)), nil, &out, &notes); code != 0 {
				t.Fatalf("%s gave the exit code %d: %s%s", args, code, &out, &notes)
			}
			return out.String()
		}
		paths, want := []string{file.Path}, "nothing"
		if strings.Contains(file.Text, "runConfigurationRef") {
			paths, want = []string{filepath.Join(filepath.Dir(file.Path), "base.yaml"), file.Path}, "penguins"
		}
		ns.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: artifacts}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}")
		var names []string
		for _, path := range paths {
			text, err := os.ReadFile(path)
			ns.Check(err)
			pipeline := regexp.MustCompile(`\bpipeline: (\S+)`).FindStringSubmatch(string(text))[1]
			names = append(names, ns.Apply(tkn("convert", "-f", path, "--claim", "artifacts")+standIn(pipeline)).Name(v1alpha1.KindRunConfiguration))
		}
		// Their schedules ended in 2024.
		tkn("backfill", names[0], "--from", "2024-06-01T12:00:00Z", "--to", "2024-06-01T12:00:00Z")
		var success *v1alpha1.SucceededRun
		ns.Eventually("a success", func() (bool, error) {
			config, err := ns.Weft.WeftV1alpha1().RunConfigurations(ns.Name).Get(t.Context(), names[len(names)-1], metav1.GetOptions{})
			success = config.Status.LatestSucceeded
			return success != nil, err
		})
		if success.Outputs["read"] != want || success.ScheduledTime != "2024-06-01T12:00:00Z" {
			t.Errorf("want it to have read %s, got %+v", want, success)
		}
	})
}
