package conformance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// observation is what must be the same on both sides.
type observation struct {
	Succeeded bool
	Skipped   map[string]tektonv1.SkippingReason
	TaskRuns  []taskRun
	// Results are text, as a CustomRun's are: arrays and objects are JSON.
	Results map[string]string
}

// taskRun is the last attempt of a task, or of one combination. Params and Results are JSON, which keeps their types apart.
type taskRun struct {
	Task, Params, Results string
	Succeeded             bool
	Attempts              int
}

var skippingReasons = map[string]tektonv1.SkippingReason{
	graph.ReasonWhenFalse:      tektonv1.WhenExpressionsSkip,
	graph.ReasonParentSkipped:  tektonv1.ParentTasksSkip,
	graph.ReasonMissingResults: tektonv1.MissingResultsSkip,
	graph.ReasonEmptyMatrix:    tektonv1.EmptyArrayInMatrixParams,
	plan.ReasonStopping:        tektonv1.StoppingSkip,
}

func observeNative(t *testing.T, ns *harness.Namespace, run *tektonv1.PipelineRun) observation {
	t.Helper()
	seen := observe(t, ns, run)
	for _, skipped := range run.Status.SkippedTasks {
		seen.Skipped[skipped.Name] = skipped.Reason
	}
	for _, result := range run.Status.Results {
		seen.Results[result.Name] = normalise(run, children.FromTekton(result.Value).String())
	}
	return seen
}

func observeGraph(t *testing.T, ns *harness.Namespace, run *tektonv1.PipelineRun) observation {
	t.Helper()
	seen := observe(t, ns, run)
	custom := customRunOf(t, ns, run)
	_, stored, err := journal.Load(t.Context(), ns.Weft.WeftV1alpha1().Journals(ns.Name), custom, 0)
	ns.Check(err)
	for _, record := range stored.Records {
		if record.Type == engine.Ended && record.Outcome.State == plan.Skipped {
			seen.Skipped[record.Node] = cmp.Or(skippingReasons[record.Outcome.Reason], tektonv1.SkippingReason(record.Outcome.Reason))
		}
	}
	for _, result := range custom.Status.Results {
		seen.Results[result.Name] = normalise(run, result.Value)
	}
	if !seen.Succeeded {
		t.Logf("the Graph failed: %s", custom.Status.Conditions[0].Message)
	}
	return seen
}

// journaled is what must be the same with workers and without. A call leaves no TaskRun, so it is read from the journal.
type journaled struct {
	// Nodes has the state, the reason and the results of each attempt, by its node.
	Nodes map[string][]string
	calls int64
}

func observeJournal(t *testing.T, ns *harness.Namespace, run *tektonv1.PipelineRun) journaled {
	t.Helper()
	_, stored, err := journal.Load(t.Context(), ns.Weft.WeftV1alpha1().Journals(ns.Name), customRunOf(t, ns, run), 0)
	ns.Check(err)
	seen := journaled{Nodes: map[string][]string{}}
	for _, record := range stored.Records {
		if record.Type == engine.CallAssigned {
			seen.calls++
		}
		if outcome := record.Outcome; outcome != nil {
			seen.Nodes[record.Node] = append(seen.Nodes[record.Node], fmt.Sprint(outcome.State, outcome.Reason, outcome.ExitCode, normalise(run, plan.MapOf(outcome.Results).JSON())))
			if outcome.State == plan.Failed {
				t.Logf("in %s, %q failed: %s", ns.Name, record.Node, outcome.Message)
			}
		}
	}
	return seen
}

func customRunOf(t *testing.T, ns *harness.Namespace, run *tektonv1.PipelineRun) *v1beta1.CustomRun {
	t.Helper()
	list, err := ns.Tekton.TektonV1beta1().CustomRuns(run.Namespace).List(t.Context(), childrenOf(run))
	if err != nil || len(list.Items) != 1 {
		t.Fatalf("PipelineRun %s should have one CustomRun: %v; its status is %v", run.Name, err, run.Status.Conditions)
	}
	return &list.Items[0]
}

func childrenOf(run *tektonv1.PipelineRun) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: tekton.PipelineRunLabelKey + "=" + run.Name}
}

func observe(t *testing.T, ns *harness.Namespace, run *tektonv1.PipelineRun) observation {
	t.Helper()
	list, err := ns.Tekton.TektonV1().TaskRuns(run.Namespace).List(t.Context(), childrenOf(run))
	ns.Check(err)
	// Tekton retries inside one TaskRun, and Weft makes one for each attempt.
	slices.SortFunc(list.Items, func(a, b tektonv1.TaskRun) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	byNode := map[string]taskRun{}
	for _, child := range list.Items {
		params, results := map[string]plan.Value{}, map[string]plan.Value{}
		for _, param := range child.Spec.Params {
			params[param.Name] = children.FromTekton(param.Value)
		}
		for _, result := range child.Status.Results {
			results[result.Name] = children.FromTekton(result.Value)
		}
		node := cmp.Or(child.Annotations[weft.PathAnnotation], child.Name)
		byNode[node] = taskRun{
			Task:      child.Labels[tekton.PipelineTaskLabelKey],
			Params:    normalise(run, plan.MapOf(params).JSON()),
			Results:   normalise(run, plan.MapOf(results).JSON()),
			Succeeded: child.IsSuccessful(),
			Attempts:  byNode[node].Attempts + 1 + len(child.Status.RetriesStatus),
		}
	}
	seen := observation{Succeeded: run.IsSuccessful(), Skipped: map[string]tektonv1.SkippingReason{}, Results: map[string]string{}}
	for _, child := range byNode {
		seen.TaskRuns = append(seen.TaskRuns, child)
	}
	slices.SortFunc(seen.TaskRuns, func(a, b taskRun) int { return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Params, b.Params)) })
	return seen
}

func normalise(run *tektonv1.PipelineRun, text string) string {
	return strings.NewReplacer(string(run.UID), "<uid>", run.Namespace, "<namespace>").Replace(text)
}
