package compat

import (
	"fmt"
	"os"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

const sequencerRef = `taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer}`

// sequencerSiblings starts the PipelineRun p. Only the task flip has a pod, and no controller serves the task held.
const sequencerSiblings = `
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: p}
spec:
  pipelineSpec:
    tasks:
      - name: flip
        taskSpec:
          results: [{name: out}, {name: unwritten}]
          steps: [{name: flip, image: busybox, script: 'echo heads,up > $(results.out.path)'}]
      - {name: held, taskRef: {apiVersion: test.weft.dev/v1, kind: Held}}
      - name: never
        when: [{input: a, operator: in, values: [b]}]
        taskRef: {apiVersion: test.weft.dev/v1, kind: Held}`

func expectVerdict(t *testing.T, ns *harness.Namespace, name, reason, status, message string) {
	t.Helper()
	run := ns.FinishedCustomRun(name)
	state := harness.StateOf(&run.Status)
	if got := harness.Results(run)["status"]; state.Reason != reason || got != status || !strings.Contains(state.Message, message) {
		t.Errorf("%s ended as %s with status %q, want reason %s, status %q and %q", name, state, got, reason, status, message)
	}
}

func awaitSequencerNote(ns *harness.Namespace, name, note string) {
	ns.WaitCustomRun(name, note, func(run *v1beta1.CustomRun) bool {
		return strings.HasSuffix(harness.StateOf(&run.Status).Message, note)
	})
}

func TestAnySequencerExample(t *testing.T) {
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	run := ns.SucceededPipelineRun(ns.ApplyFiles("../../examples/any-sequencer/first-mirror.yaml").Name("PipelineRun"))
	expectVerdict(t, ns, run.Name+"-either", "Succeeded", "Completed", " succeeded")
	if skipped := run.Status.SkippedTasks; len(skipped) > 0 {
		t.Errorf("skipped %v, want install to run", skipped)
	}
}

func TestAnySequencerWatchesItsSiblings(t *testing.T) {
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	ns.Apply(sequencerSiblings + fmt.Sprintf(`
      - name: first
        taskSpec: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer, spec: {}}
        params: [{name: taskList, value: held}, {name: conditions, value: ["results_flip_out == 'heads,up'"]}]
      - name: none
        %[1]s
        params: [{name: taskList, value: never}, {name: conditions, value: "results_flip_out == 'tails'"}]
      - name: strict
        %[1]s
        onError: continue
        params: [{name: taskList, value: never}, {name: skippingPolicy, value: errorOnNoMatch}]
      - name: typo
        %[1]s
        onError: continue
        params: [{name: taskList, value: "held,flop"}]
      - name: circular
        %[1]s
        onError: continue
        params: [{name: taskList, value: circular}]
      - name: patient
        %[1]s
        params: [{name: taskList, value: [never, held]}]
      - name: impatient
        %[1]s
        onError: continue
        timeout: 3s
        params: [{name: taskList, value: held}]
      - name: fan
        %[1]s
        matrix: {params: [{name: taskList, value: [flip, never]}]}
      - name: after-fan
        %[1]s
        params: [{name: conditions, value: ['results_fan_status == ''["Completed","Skipped"]''']}]`, sequencerRef))

	expectVerdict(t, ns, "p-first", "Succeeded", "Completed", "flip succeeded")
	expectVerdict(t, ns, "p-none", "Succeeded", "Skipped", "never was skipped, flip does not meet")
	expectVerdict(t, ns, "p-strict", "NoMatch", "Skipped", "never was skipped")
	expectVerdict(t, ns, "p-typo", "ValidationFailed", "Failed", `no task "flop"`)
	expectVerdict(t, ns, "p-circular", "ValidationFailed", "Failed", "cannot end before this one")
	expectVerdict(t, ns, "p-impatient", "CustomRunTimedOut", "", "")
	expectVerdict(t, ns, "p-after-fan", "Succeeded", "Completed", "fan succeeded")

	awaitSequencerNote(ns, "p-patient", "waiting for any of held")
	held := ns.CustomRun("p-held")
	held.Status.MarkCustomRunSucceeded("Released", "")
	_, err := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).UpdateStatus(t.Context(), held, metav1.UpdateOptions{})
	ns.Check(err)
	expectVerdict(t, ns, "p-patient", "Succeeded", "Completed", "held succeeded")
	ns.SucceededPipelineRun("p")
}

func TestAnySequencerGivesUpOnATaskThatCannotStart(t *testing.T) {
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	ns.Apply(sequencerSiblings + fmt.Sprintf(`
      - name: starved
        taskRef: {apiVersion: test.weft.dev/v1, kind: Held}
        params: [{name: in, value: $(tasks.flip.results.unwritten)}]
      - {name: for-starved, %[1]s, params: [{name: taskList, value: starved}]}`, sequencerRef))
	// Tekton ends the PipelineRun for the missing result, which cancels a sequencer that has not given up by then.
	state := harness.StateOf(&ns.FinishedCustomRun("p-for-starved").Status)
	if state.Message != "PipelineRun p has ended as PipelineValidationFailed" {
		expectVerdict(t, ns, "p-for-starved", "Succeeded", "Skipped", "no task matched: starved")
	}
}

func TestAnySequencerEndsWithItsPipelineRun(t *testing.T) {
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	ns.Apply(`
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: p}
spec:
  pipelineSpec:
    tasks:
      - {name: held, taskRef: {apiVersion: test.weft.dev/v1, kind: Held}}
      - {name: for-held, ` + sequencerRef + `, params: [{name: taskList, value: held}]}`)
	awaitSequencerNote(ns, "p-for-held", "waiting for any of held")
	ns.PatchPipelineRun("p", "spec: {status: Cancelled}")
	run := ns.FinishedCustomRun("p-for-held")
	// It hears either of the cancel or of the PipelineRun's end first.
	if state := harness.StateOf(&run.Status); state.Reason != "CustomRunCancelled" && state.Message != "the PipelineRun ended before held" {
		t.Errorf("got %s, want it to end with the PipelineRun", state)
	}
}

func TestAnySequencerTrustsNoLabel(t *testing.T) {
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	ns.Apply(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: alone, labels: {tekton.dev/pipelineRun: p}}
spec:
  customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer}
  params: [{name: taskList, value: flip}]`)
	expectVerdict(t, ns, "alone", "ValidationFailed", "Failed", "no PipelineRun owns it")
}

func TestAnyTaskCommand(t *testing.T) {
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	repository := os.Getenv("KO_DOCKER_REPO")
	if repository == "" {
		t.Skip("KO_DOCKER_REPO is not set; make test-e2e sets it, and pushes the any-task image there")
	}
	anyTask := func(name, args string) string {
		return fmt.Sprintf(`
      - name: %s
        onError: continue
        taskSpec:
          results: [{name: status}]
          steps:
            - name: main
              image: %s/any-task
              command: [any-task]
              args: [--namespace, %s, --prName, p, --statusPath, $(results.status.path), %s]`, name, repository, ns.Name, args)
	}
	ns.ApplyFiles("../../examples/any-sequencer/rbac.yaml")
	ns.Apply(sequencerSiblings +
		anyTask("first", `--taskList, "held,never", -c, "results_flip_out == 'heads,up'"`) +
		anyTask("circular", `--taskList, circular, --errorPolicy, failOnError`))

	for name, want := range map[string]struct {
		status    string
		succeeded bool
	}{"p-first": {"Completed", true}, "p-circular": {"Failed", false}} {
		var run *tektonv1.TaskRun
		ns.Eventually(name+" to finish", func() (_ bool, err error) {
			run, err = ns.Tekton.TektonV1().TaskRuns(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
			return err == nil && run.IsDone(), err
		})
		if results := run.Status.Results; run.IsSuccessful() != want.succeeded || len(results) != 1 || results[0].Value.StringVal != want.status {
			t.Errorf("%s ended as %s with %v, want %+v", name, harness.StateOf(&run.Status), results, want)
		}
	}
}
