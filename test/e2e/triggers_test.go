package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

func awaitConfiguration(t *testing.T, ns *harness.Namespace, name, what string, holds func(v1alpha1.RunConfigurationStatus) bool) (status v1alpha1.RunConfigurationStatus) {
	t.Helper()
	ns.Eventually(name+" "+what, func() (bool, error) {
		config, err := ns.Weft.WeftV1alpha1().RunConfigurations(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		status = config.Status
		return holds(status), nil
	})
	return status
}

func TestExampleTriggers(t *testing.T) {
	ns := setUp(t)
	patch := func(name, patch string) {
		t.Helper()
		_, err := ns.Weft.WeftV1alpha1().RunConfigurations(ns.Name).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		ns.Check(err)
	}
	finished := func(status v1alpha1.RunConfigurationStatus) bool {
		return status.LatestFinished != nil && status.Starting == nil && len(status.Active) == 0
	}
	ns.ApplyFiles(filepath.Join(examples, "triggers", "pipelines.yaml"))
	triggers, err := os.ReadFile(filepath.Join(examples, "triggers", "triggers.yaml"))
	ns.Check(err)
	ns.Apply(strings.Replace(string(triggers), `"* * * * *"`, `"*/5 * * * * *"`, 1))

	awaitConfiguration(t, ns, "train", "to start a run", func(status v1alpha1.RunConfigurationStatus) bool { return status.RunCount > 0 })
	patch("train", `{"spec":{"suspend":true}}`)
	training := ns.SucceededCustomRun(awaitConfiguration(t, ns, "train", "to finish", finished).LatestFinished.Name)
	expectEqual(t, "the training's trigger", training.Labels[weft.TriggerTypeLabel], "schedule")

	scored := awaitConfiguration(t, ns, "score", "to score that model", func(status v1alpha1.RunConfigurationStatus) bool {
		return finished(status) && status.Triggers.RunConfigurations["train"] == training.UID
	})
	scoring := ns.SucceededCustomRun(scored.LatestFinished.Name)
	expectEqual(t, "42 less the mean of 10, 20 and 60", scored.LatestSucceeded.Outputs, map[string]string{"error": "12"})
	expectEqual(t, "the scoring's trigger", scoring.Labels[weft.TriggerSourceLabel], "train")

	// The model is still there once the run that made it has been pruned.
	patch("train", `{"spec":{"historyLimit":0}}`)
	ns.Eventually("the training to be pruned", func() (bool, error) {
		_, err := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Get(t.Context(), training.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	patch("score", `{"spec":{"triggers":{"onChange":["runSpec"]},"run":{"params":[
		{"name":"observed","value":35},{"name":"model","valueFrom":{"runConfiguration":"train","output":"model"}}]}}}`)
	again := awaitConfiguration(t, ns, "score", "to score again", func(status v1alpha1.RunConfigurationStatus) bool {
		return finished(status) && status.RunCount > scored.RunCount
	})
	expectEqual(t, "35 less the same mean", again.LatestSucceeded.Outputs, map[string]string{"error": "5"})
}

func TestRunConfigurationIsCheckedAtAdmission(t *testing.T) {
	ns := setUp(t)
	const run = "run: {ref: {kind: Graph, name: nightly}}\n"
	for _, tc := range []struct{ name, spec, want string }{
		{"misspelt", run + "trigger: {onChange: [pipeline]}", `spec.trigger: unknown field "trigger"; did you mean "triggers"?`},
		{"zone", run + "triggers: {schedules: [{cron: '@daily', timeZone: London}]}", `spec.triggers.schedules[0].timeZone: unknown time zone "London"`},
		{strings.Repeat("n", 64), run, "metadata.name: has 64 characters"},
	} {
		_, err := ns.TryApply(document("weft.dev/v1alpha1", "RunConfiguration", tc.name, tc.spec))
		if err == nil {
			t.Fatalf("%s was accepted", tc.name)
		}
		expectMentions(t, err.Error(), tc.want)
	}

	ns.Apply(document("weft.dev/v1alpha1", "RunConfiguration", "early", run+"triggers: {onChange: [pipeline]}"))
	awaitConfiguration(t, ns, "early", "to miss its Graph", func(status v1alpha1.RunConfigurationStatus) bool {
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == "DefinitionNotFound"
	})
}
