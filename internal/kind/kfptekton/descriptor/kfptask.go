package descriptor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfptekton/kfptask"
	"weft.dev/weft/internal/kind/kfptekton/kfptask/execution"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/status"
)

// kfpInquiry answers one question of a KFPTask. It reads only in the asker's namespace.
type kfpInquiry struct {
	resolve.Resolver
	asker *v1beta1.CustomRun
	hosts map[string]*kfpHost
	// lineage holds the PipelineRuns that the asker is in, innermost first, once lineageKnown.
	lineage      []*kfpHost
	lineageKnown bool
}

// kfpDAG is a DAG that was opened, or one iteration of it.
type kfpDAG struct {
	kfptask.Scope
	id     execution.ID
	call   *kfptask.Call
	holder *v1beta1.CustomRun
	// iteration is the PipelineRun of an iteration that is seen from outside.
	iteration *kfpHost
}

func refusal(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}

func newInquiry(call resolve.Call) *kfpInquiry {
	return &kfpInquiry{Resolver: call.Resolver, asker: call.Run, hosts: map[string]*kfpHost{}}
}

func readScope(ctx context.Context, call resolve.Call, id string) (kfptask.Scope, error) {
	dag, err := newInquiry(call).enclosingDAG(ctx, id)
	return dag.Scope, err
}

func readSibling(ctx context.Context, call resolve.Call, sibling kfptask.Sibling) (plan.Outcome, error) {
	q := newInquiry(call)
	dag, err := q.enclosingDAG(ctx, sibling.DAG)
	if err != nil || dag.Skipped {
		return plan.Outcome{State: plan.Skipped}, err
	}
	return q.taskOutcome(ctx, dag, sibling.Task)
}

func readOutputs(ctx context.Context, call resolve.Call, id string) (plan.Outcome, error) {
	q := newInquiry(call)
	dag, err := q.dagWithID(ctx, id)
	if err != nil || dag.call.Type != kfptask.RootDAG || !dag.call.HasOutputs() {
		return plan.Succeed(nil), err
	}
	outcome, err := q.dagOutcome(ctx, dag)
	return kfp.Results(&dag.call.Component, outcome), err
}

// enclosingDAG is dagWithID for a DAG that has tasks of its own, as a loop has only in its iterations.
func (q *kfpInquiry) enclosingDAG(ctx context.Context, id string) (kfpDAG, error) {
	dag, err := q.dagWithID(ctx, id)
	if err == nil && dag.call.IsLoop() && dag.id.Iteration == nil {
		err = refusal("that is a whole loop; run its tasks in a PipelineLoop that has the param type: DAG")
	}
	return dag, err
}

func (q *kfpInquiry) dagWithID(ctx context.Context, text string) (kfpDAG, error) {
	id, err := execution.Parse(text)
	if err != nil {
		return kfpDAG{}, refusal("%v", err)
	}
	holder, err := q.Tekton.TektonV1beta1().CustomRuns(q.asker.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return kfpDAG{}, refusal("namespace %q has no CustomRun %s; run the pipeline again from its start", q.asker.Namespace, id.Name)
	case err != nil:
		return kfpDAG{}, err
	case holder.UID != id.UID:
		return kfpDAG{}, refusal("the ID is stale, as CustomRun %s is now another run; run the pipeline again from its start", id.Name)
	}
	dag, err := q.dagOf(ctx, holder)
	if err != nil || id.Iteration == nil {
		return dag, err
	}
	dag.id = id
	if dag.Scope, err = dag.At(dag.call, *id.Iteration); err != nil {
		return kfpDAG{}, refusal("%v", err)
	}
	return dag, nil
}

func (q *kfpInquiry) dagOf(ctx context.Context, holder *v1beta1.CustomRun) (kfpDAG, error) {
	call, err := kfptask.Read(children.Params(holder.Spec.Params))
	opens := err == nil && (call.Type == kfptask.RootDAG || call.Type == kfptask.DAG)
	if !opens || compile.TypeOf(&holder.Spec) != compile.TypeOf(&q.asker.Spec) || !holder.IsSuccessful() {
		return kfpDAG{}, refusal("CustomRun %s opened no DAG; pass the execution-id result of a ROOT_DAG or DAG task", holder.Name)
	}
	recorded, err := q.recorded(ctx, holder)
	if err != nil {
		return kfpDAG{}, err
	}
	scope, err := kfptask.ScopeIn(recorded)
	if err != nil {
		return kfpDAG{}, refusal("the journal of %s: %v", holder.Name, err)
	}
	id := execution.ID{Name: holder.Name, UID: holder.UID, Empty: call.IsLoop() && len(scope.Items) == 0}
	return kfpDAG{Scope: scope, id: id, call: call, holder: holder}, nil
}

// recorded gives the outcome of a finished KFPTask's node, which has more than the run's results.
func (q *kfpInquiry) recorded(ctx context.Context, run *v1beta1.CustomRun) (plan.Outcome, error) {
	_, past, err := journal.Load(ctx, q.Journals(q.asker.Namespace), run, status.Details(run).JournalBytes)
	if _, damaged := errors.AsType[*journal.DamagedError](err); err != nil && !damaged {
		return plan.Outcome{}, err
	}
	for _, record := range slices.Backward(past.Records) {
		if record.Type == engine.Ended && record.Node == kfptask.Node && record.Outcome != nil {
			return *record.Outcome, nil
		}
	}
	return plan.Outcome{}, refusal("the journal of %s is gone, or cannot be read; run the pipeline again from its start", run.Name)
}

// taskOutcome is Cancelled for a task that did not run and never will, and Skipped for one whose condition was false.
func (q *kfpInquiry) taskOutcome(ctx context.Context, dag kfpDAG, name string) (plan.Outcome, error) {
	run, outcome, err := q.finishedIn(ctx, dag, func(layout kfptask.Layout, parents []string) string {
		return layout.Task(parents, name, dag.call.Component.DAG.Tasks[name])
	})
	if err != nil || outcome.State != plan.Succeeded {
		return outcome, err
	}
	switch call, _ := kfptask.Read(children.Params(run.Spec.Params)); {
	case call.Type == kfptask.DAG:
		inner, err := q.dagOf(ctx, run)
		if err != nil {
			return plan.Outcome{}, err
		}
		if call.IsLoop() && !inner.Skipped {
			return q.loopOutcome(ctx, inner)
		}
		return q.dagOutcome(ctx, inner)
	case call.HasOutputs() || call.Task.Trigger.Condition != "":
		return q.recorded(ctx, run)
	default:
		return outcome, nil
	}
}

func (q *kfpInquiry) dagOutcome(ctx context.Context, dag kfpDAG) (plan.Outcome, error) {
	if dag.Skipped {
		return plan.Outcome{State: plan.Skipped}, nil
	}
	ended := map[string]plan.Outcome{}
	var worst plan.Outcome
	for _, name := range slices.Sorted(maps.Keys(dag.call.Component.DAG.Tasks)) {
		outcome, err := q.taskOutcome(ctx, dag, name)
		if err != nil {
			return plan.Outcome{}, err
		}
		ended[name] = outcome
		if outcome.State == plan.Failed && worst.State != plan.Failed || outcome.State == plan.Cancelled && worst.State == "" {
			worst = plan.Outcome{State: outcome.State, Message: fmt.Sprintf("task %q: %s", name, outcome.Message)}
		}
	}
	if worst.State != "" {
		return worst, nil
	}
	return kfp.Outputs(dag.call.Component.DAG, func(name string) plan.Outcome { return ended[name] }), nil
}

func (q *kfpInquiry) loopOutcome(ctx context.Context, loop kfpDAG) (plan.Outcome, error) {
	run, outcome, err := q.finishedIn(ctx, loop, kfptask.Layout.Loop)
	if err != nil || outcome.State != plan.Succeeded || !loop.call.HasOutputs() {
		return outcome, err
	}
	hosts, err := q.iterationsOf(ctx, run)
	if err != nil {
		return plan.Outcome{}, err
	}
	iterations := make([]plan.Outcome, len(loop.Items))
	for index := range iterations {
		one := loop
		if one.id, one.iteration = loop.id.At(index), hosts[index]; one.iteration == nil {
			return plan.Outcome{}, refusal("iteration %d of %s has no PipelineRun to take outputs from; if it was pruned, raise keep-succeeded", index, run.Name)
		}
		if iterations[index], err = q.dagOutcome(ctx, one); err != nil || iterations[index].State != plan.Succeeded {
			return plan.Outcome{State: iterations[index].State, Message: fmt.Sprintf("iteration %d: %s", index, iterations[index].Message)}, err
		}
	}
	return kfp.Collected(&loop.call.Component, iterations), nil
}

func endOf(run *v1beta1.CustomRun) plan.Outcome {
	if run.IsSuccessful() {
		return plan.Succeed(nil)
	}
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	if condition.Reason == v1beta1.CustomRunReasonCancelled.String() {
		return plan.Outcome{State: plan.Cancelled, Message: condition.Message}
	}
	return plan.Fail(plan.ReasonFailed, "%s", condition.Message)
}
