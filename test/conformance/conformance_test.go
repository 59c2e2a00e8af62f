// Package conformance runs Tekton's own examples as Pipelines, as Graphs and as Graphs with workers, and compares them.
package conformance

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/test/harness"
)

const (
	leastCompared  = 25
	examplesAtOnce = 2
)

// sample is the part of the examples that "make test" runs. It covers params and results, when, finally, workspaces, matrix and retries.
var sample = []string{
	"pipeline-object-param-and-result.yaml",
	"pipelinerun-with-when-expressions.yaml",
	"pipelinerun-task-execution-status.yaml",
	"workspace-from-volumeclaimtemplate.yaml",
	"beta/pipelinerun-with-matrix-include-explicit.yaml",
	"beta/using-retries-and-retry-count-variables.yaml",
}

func TestSampleOfExamples(t *testing.T) {
	cluster, folder := harness.Cluster(t), examples(t)
	slots := make(chan struct{}, examplesAtOnce)
	for _, file := range sample {
		t.Run(strings.ReplaceAll(file, "/", ":"), func(t *testing.T) {
			t.Parallel()
			slots <- struct{}{}
			defer func() { <-slots }()
			compare(t, cluster, read(t, folder, file))
		})
	}
}

func TestExamplesMatch(t *testing.T) {
	cluster, folder := harness.Cluster(t), examples(t)
	files := yamlFiles(t, folder)
	var selected, compared, taskRuns, calls atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d of %d examples were compared, with %d TaskRuns on each side, and %d calls in workers", compared.Load(), len(files), taskRuns.Load(), calls.Load())
		// -run may have left some out on purpose.
		if selected.Load() == int64(len(files)) && min(compared.Load(), calls.Load()) < leastCompared {
			t.Errorf("want at least %d examples and calls compared", leastCompared)
		}
	})
	slots := make(chan struct{}, examplesAtOnce)
	for _, file := range files {
		t.Run(strings.ReplaceAll(file, "/", ":"), func(t *testing.T) {
			selected.Add(1)
			if reason, listed := cannotRun[file]; listed {
				t.Skip(reason)
			}
			t.Parallel()
			slots <- struct{}{}
			defer func() { <-slots }()
			ran, pooled := compare(t, cluster, read(t, folder, file))
			taskRuns.Add(ran)
			calls.Add(pooled)
			compared.Add(1)
		})
	}
}

func compare(t *testing.T, cluster *harness.Clients, example harness.Objects) (taskRuns, calls int64) {
	t.Helper()
	native, weft, pooled := cluster.NewNamespace(t), cluster.NewNamespace(t), cluster.NewNamespace(t)
	native.ApplyObjects(example...)
	weft.ApplyObjects(asGraphs(example, 0)...)
	pooled.ApplyObjects(asGraphs(example, 2)...)
	for _, object := range example {
		if object.GetKind() != "PipelineRun" {
			continue
		}
		run := native.FinishedPipelineRun(object.GetName())
		if !run.IsSuccessful() {
			t.Fatalf("PipelineRun %s fails natively; if it cannot run here, list it in cannotRun: %s", run.Name, harness.StateOf(&run.Status))
		}
		want := observeNative(t, native, run)
		got := observeGraph(t, weft, weft.FinishedPipelineRun(run.Name))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("PipelineRun %s differs (-Pipeline +Graph):\n%s", run.Name, diff)
		}
		inWorkers := observeJournal(t, pooled, pooled.FinishedPipelineRun(run.Name))
		if diff := cmp.Diff(observeJournal(t, weft, weft.FinishedPipelineRun(run.Name)).Nodes, inWorkers.Nodes); diff != "" {
			t.Errorf("PipelineRun %s differs in workers (-a pod each +workers):\n%s", run.Name, diff)
		}
		taskRuns, calls = taskRuns+int64(len(want.TaskRuns)), calls+inWorkers.calls
	}
	if taskRuns == 0 {
		t.Fatal("the example ran no TaskRun, so nothing was compared")
	}
	return taskRuns, calls
}

// This needs no cluster, so it covers the examples that cannot run too.
func TestEveryPipelineIsAValidGraph(t *testing.T) {
	folder := examples(t)
	checked := 0
	for _, file := range yamlFiles(t, folder) {
		if file == "alpha/consume-artifacts-from-task.yaml" {
			continue // a Graph does not pass artifacts
		}
		for _, object := range read(t, folder, file) {
			spec, _ := object.Object["spec"].(fields)
			var outer compile.Outer
			if object.GetKind() != compile.KindPipeline {
				outer = propagated(spec)
				if spec, _ = spec["pipelineSpec"].(fields); spec == nil {
					continue
				}
			}
			data, err := json.Marshal(spec)
			if err != nil {
				t.Fatal(err)
			}
			checked++
			if problems := graph.CheckEmbedded(data, outer); len(problems) > 0 {
				t.Errorf("%s, %s:\n%s", file, object.GetName(), problems)
			}
		}
	}
	if t.Logf("%d Pipelines were checked", checked); checked < leastCompared {
		t.Errorf("want at least %d", leastCompared)
	}
}

func propagated(run fields) compile.Outer {
	outer := compile.Outer{Params: map[string]tektonv1.ParamSpec{}}
	for _, param := range entries(run, "params") {
		outer.Params[param["name"].(string)] = tektonv1.ParamSpec{}
	}
	for _, workspace := range entries(run, "workspaces") {
		outer.Workspaces = append(outer.Workspaces, workspace["name"].(string))
	}
	return outer
}

func TestListedExamplesExist(t *testing.T) {
	files := yamlFiles(t, examples(t))
	for file := range cannotRun {
		if !slices.Contains(files, file) {
			t.Errorf("cannotRun lists %s, which Tekton no longer has", file)
		}
	}
	for _, file := range sample {
		if !slices.Contains(files, file) || cannotRun[file] != "" {
			t.Errorf("the sample lists %s, which Tekton no longer has, or which cannot run", file)
		}
	}
}
