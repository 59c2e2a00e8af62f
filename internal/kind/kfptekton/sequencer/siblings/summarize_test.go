package siblings

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/kind/kfptekton/sequencer"
)

const parentYAML = `
metadata: {name: p, uid: parent}
status:
  pipelineSpec:
    tasks:
      - {name: plain}
      - {name: custom}
      - {name: impostor}
      - {name: "off"}
      - {name: fed, params: [{name: in, value: $(tasks.plain.results.text)}]}
      - {name: starved, params: [{name: in, value: $(tasks.plain.results.absent)}]}
      - {name: all, matrix: &matrix {params: [{name: os, value: [a, b]}]}}
      - {name: half, matrix: *matrix}
      - {name: broken, matrix: *matrix}
    finally:
      - {name: last}
  skippedTasks: [{name: "off"}]
  childReferences:
    - {kind: TaskRun, name: p-plain, pipelineTaskName: plain}
    - {kind: CustomRun, name: p-custom, pipelineTaskName: custom}
    - {kind: TaskRun, name: p-impostor, pipelineTaskName: impostor}
    - {kind: TaskRun, name: p-all-1, pipelineTaskName: all}
    - {kind: TaskRun, name: p-all-0, pipelineTaskName: all}
    - {kind: TaskRun, name: p-half-0, pipelineTaskName: half}
    - {kind: TaskRun, name: p-half-1, pipelineTaskName: half}
    - {kind: TaskRun, name: p-broken-0, pipelineTaskName: broken}
    - {kind: TaskRun, name: p-broken-1, pipelineTaskName: broken}`

const childrenYAML = `
- kind: TaskRun
  metadata: {name: p-plain, ownerReferences: &owner [{uid: parent, controller: true}]}
  status:
    conditions: &succeeded [{type: Succeeded, status: "True"}]
    results: [{name: text, value: '[ "a" ]'}, {name: array, value: [a, b]}]
- {kind: CustomRun, metadata: {name: p-custom, ownerReferences: *owner}, status: {conditions: &failed [{type: Succeeded, status: "False"}]}}
- {kind: TaskRun, metadata: {name: p-impostor, ownerReferences: [{uid: other, controller: true}]}, status: {conditions: *succeeded}}
- {kind: TaskRun, metadata: {name: p-all-1, ownerReferences: *owner}, status: {conditions: *succeeded, results: [{name: os, value: b}]}}
- {kind: TaskRun, metadata: {name: p-all-0, ownerReferences: *owner}, status: {conditions: *succeeded, results: [{name: os, value: a}]}}
- {kind: TaskRun, metadata: {name: p-half-0, ownerReferences: *owner}, status: {conditions: *succeeded}}
- {kind: TaskRun, metadata: {name: p-broken-0, ownerReferences: *owner}}
- {kind: TaskRun, metadata: {name: p-broken-1, ownerReferences: *owner}, status: {conditions: *failed}}`

func TestSummarize(t *testing.T) {
	var parent tektonv1.PipelineRun
	var children []child
	if err := errors.Join(yaml.Unmarshal([]byte(parentYAML), &parent), yaml.Unmarshal([]byte(childrenYAML), &children)); err != nil {
		t.Fatal(err)
	}
	want := map[string]sequencer.Task{
		"plain":    {State: sequencer.TaskSucceeded, Results: map[string]string{"text": `[ "a" ]`, "array": `["a","b"]`}},
		"custom":   {State: sequencer.TaskFailed},
		"impostor": {},
		"off":      {State: sequencer.TaskSkipped},
		"fed":      {After: []string{"plain"}},
		"starved":  {State: sequencer.TaskMissingResult, After: []string{"plain"}},
		"all":      {State: sequencer.TaskSucceeded, Results: map[string]string{"os": `["a","b"]`}},
		"half":     {},
		"broken":   {State: sequencer.TaskFailed},
		"last":     {After: []string{"plain", "custom", "impostor", "off", "fed", "starved", "all", "half", "broken"}},
	}
	if diff := cmp.Diff(want, summarize(&parent, children).Tasks, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}
