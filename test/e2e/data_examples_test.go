package e2e

import (
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

func TestExampleCachedCI(t *testing.T) {
	ns := setUp(t)
	first := ns.SucceededCustomRun(startExample(t, ns, "cached-ci").Name("CustomRun"))
	expectEqual(t, "summary", harness.Results(first)["summary"], "ok v1\nok v1\nok v1")
	expectEqual(t, "children", len(ns.Children(first.Name)), 8)

	ns.Apply(customRun("edited", "customRef: "+graphRef("cached-ci")+"\nparams: [{name: revision, value: api=v1 lib=bug web=v1}]"))
	edited := ns.FinishedCustomRun("edited")
	expectFailure(t, &edited.Status, "Failed", `first "lib": task "test" failed: step "test" exited with code 1`)
	expectAttempts(t, ns.Children("edited"), map[string]int{"clone": 1, "module[lib]/build": 1, "module[lib]/test": 1, "merge": 1})
	expectEqual(t, "summary after the edit", harness.Results(edited)["summary"], "ok v1\nFAIL bug\nok v1")
}

func TestExamplePartitions(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startExample(t, ns, "partitions").Name("CustomRun"))
	expectEqual(t, "counts", harness.Results(run)["counts"], "19996 Skipped; 4 Succeeded; ")
}

func TestExampleKFPSweep(t *testing.T) {
	ns := setUp(t)
	ns.ApplyFiles(filepath.Join(examples, "kfp-sweep", "pipeline.yaml"), filepath.Join(examples, "kfp-sweep", "triggers.yaml"))
	outputsOf := func(name string) (outputs map[string]string) {
		ns.Eventually("a run of "+name, func() (bool, error) {
			trigger, err := ns.Weft.WeftV1alpha1().RunConfigurations(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
			if err != nil || trigger.Status.LatestFinished == nil {
				return false, err
			}
			outputs = harness.Results(ns.SucceededCustomRun(trigger.Status.LatestFinished.Name))
			return true, nil
		})
		return outputs
	}
	sweep := outputsOf("sweep")
	expectEqual(t, "scores", sweep["scores"], "[10,20]")
	expectEqual(t, "bytes of the output", len(sweep["vocabulary"]), 100_000)
	expectEqual(t, "bytes of the f-string", sweep["quoted"], "100002")
	expectEqual(t, "words that the next run got", outputsOf("count-words")["words"], "10000")
}
