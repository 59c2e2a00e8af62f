package compat

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"weft.dev/weft/test/harness"
)

var kfpTaskFiles = map[string]struct {
	fails  bool
	expect func(kfpTasks, map[string][]string)
}{
	"hello_world.yaml": {expect: expectPrinted(map[string][]string{"hello-world": {"hi there"}})},
	"pod_metadata.yaml": {expect: func(w kfpTasks, printed map[string][]string) {
		expectSame(w.t, "output", printed, map[string][]string{"hello-world": {"hi there"}})
		for _, pod := range w.pods() {
			expectEntries(w.t, "label", pod.Labels, map[string]string{"kubeflow.com/common": "test", "kubeflow.com/kfp": "pipeline-node"})
			expectEntries(w.t, "annotation", pod.Annotations, map[string]string{"experiment_id": "234567", "run_id": "123456"})
		}
	}},
	"exit_handler.yaml": {fails: true, expect: func(w kfpTasks, printed map[string][]string) {
		expectSame(w.t, "output", printed, map[string][]string{"fail-op": {"Task failed."}, "print-op-2": {"Hello World!"}, "print-op": {"Exit handler has worked!"}})
		expectSame(w.t, "the root's publisher ran", len(w.results("root-system-dag-pub-driver", "execution-id")), 1)
	}},
	"loop_static.yaml": {expect: expectPrinted(map[string][]string{
		"print-op": {"this is a test for looping through parameters"}, "concat-op": {"1020", "12"}, "print-op-2": {"1020", "12"},
	})},
	"nestedloop.yaml": {expect: expectOneBranch},
}

func expectPrinted(want map[string][]string) func(kfpTasks, map[string][]string) {
	return func(w kfpTasks, printed map[string][]string) { expectSame(w.t, "output", printed, want) }
}

// expectOneBranch works out, from the coin and the number that were drawn, the one message that must follow.
func expectOneBranch(w kfpTasks, printed map[string][]string) {
	coins, numbers := printed["flip-coin-op"], printed["get-random-int-op"]
	if len(coins) != 1 || len(numbers) != 1 {
		w.t.Fatalf("want one coin and one number, got %v", printed)
	}
	number, err := strconv.Atoi(numbers[0])
	w.Check(err)
	task, relation := "print-op-2", "<="
	if number > 5 {
		task, relation = "print-op", ">"
	}
	want := map[string][]string{"flip-coin-op": coins, "get-random-int-op": numbers, task: {fmt.Sprintf("%s and %d %s 5!", coins[0], number, relation)}}
	expectSame(w.t, "output", printed, want)
	expectSame(w.t, "the iterations' conditions", w.results("condition-3-dag-driver", "condition"), []string{"false", "true"})
}

func TestKFPTaskCorpus(t *testing.T) {
	t.Parallel()
	eachCorpusFile(t, "kfptask", func(t *testing.T, file *corpusFile) {
		t.Helper()
		want, known := kfpTaskFiles[file.Name]
		if !known {
			t.Fatal("nothing says how this file should end")
		}
		// Tekton's webhook takes $(word) in a param for a reference of its own, and refuses the PipelineRun.
		objects, err := harness.Parse(strings.ReplaceAll(file.Text, "$(mktemp)", "$(mktemp )"))
		if err != nil {
			t.Fatal(err)
		}
		file.makeContainersOffline(objects[0].Object)
		w := newKFPTasks(t)
		run := w.FinishedPipelineRun(w.ApplyObjects(objects...).Name("PipelineRun"))
		if state := harness.StateOf(&run.Status); state.Failed() != want.fails {
			t.Fatalf("it ended as %s", state)
		}
		want.expect(w, w.printed())
	})
}

// makeContainersOffline changes each param named container, at any depth.
func (f *corpusFile) makeContainersOffline(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			f.makeContainersOffline(item)
		}
	case map[string]any:
		for _, field := range tree {
			f.makeContainersOffline(field)
		}
		if text, isText := tree["value"].(string); isText && tree["name"] == "container" {
			var container map[string]any
			if err := json.Unmarshal([]byte(text), &container); err != nil {
				f.t.Fatal(err)
			}
			f.makeOffline(container)
			data, err := json.Marshal(container)
			if err != nil {
				f.t.Fatal(err)
			}
			tree["value"] = string(data)
		}
	}
}
