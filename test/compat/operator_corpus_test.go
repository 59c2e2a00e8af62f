package compat

import (
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// The files name pipelines that they do not hold, so nothing can run.
func TestCorpusKFPOperator(t *testing.T) {
	eachCorpusFile(t, "kfp-operator", func(t *testing.T, file *corpusFile) {
		t.Helper()
		file.OnlyApplied = true
		ns := harness.Cluster(t).NewNamespace(t)
		var out, notes strings.Builder
		if code := cli.Main(t.Context(), []string{"convert", "-f", file.Path, "-n", ns.Name, "--claim", "artifacts"}, nil, &out, &notes); code != 0 {
			t.Fatalf("exit code %d: %s", code, &notes)
		}
		for written, noted := range map[string]string{"provider:": "spec.run.provider", "artifacts:": "spec.run.artifacts[0]"} {
			if strings.Contains(file.Text, written) && !strings.Contains(notes.String(), noted) {
				t.Errorf("no note names %s: %s", noted, &notes)
			}
		}

		name := ns.Apply(out.String()).Name(v1alpha1.KindRunConfiguration)
		var config *v1alpha1.RunConfiguration
		ns.Eventually("a status", func() (_ bool, err error) {
			config, err = ns.Weft.WeftV1alpha1().RunConfigurations(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
			return err == nil && len(config.Status.Conditions) > 0, err
		})
		pipeline := regexp.MustCompile(`\bpipeline: (\S+)`).FindStringSubmatch(file.Text)[1]
		if ready := meta.FindStatusCondition(config.Status.Conditions, v1alpha1.ConditionReady); !strings.Contains(ready.Message, `there is no KFPPipeline "`+pipeline+`"`) {
			t.Errorf("want it to wait for %s, got %+v", pipeline, ready)
		}
		if got, want := len(config.Spec.Triggers.Schedules), strings.Count(file.Text, "cronExpression:"); got != want {
			t.Errorf("got %d schedules, want %d", got, want)
		}
	})
}
