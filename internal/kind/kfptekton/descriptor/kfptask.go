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

// kfpReader reads the runs and journals that one look-up of a KFPTask needs. It reads only in the requester's namespace.
type kfpReader struct {
	resolve.Resolver
	requester    *v1beta1.CustomRun
	pipelineRuns map[string]*kfpPipelineRun
	// ancestors are the PipelineRuns that contain the requester, innermost first. loadAncestors fills it.
	ancestors       []*kfpPipelineRun
	ancestorsLoaded bool
}

// kfpDAG is a DAG whose driver, the KFPTask of type ROOT_DAG or DAG, has succeeded. It may also be one iteration of such a DAG.
type kfpDAG struct {
	kfptask.Scope
	id     execution.ID
	params *kfptask.Params
	driver *v1beta1.CustomRun
	// iteration is the iteration's PipelineRun. It is set only while a loop's outputs are collected.
	iteration *kfpPipelineRun
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}

func newKFPReader(call resolve.Call) *kfpReader {
	return &kfpReader{Resolver: call.Resolver, requester: call.Run, pipelineRuns: map[string]*kfpPipelineRun{}}
}

func readScope(ctx context.Context, call resolve.Call, id string) (kfptask.Scope, error) {
	dag, err := newKFPReader(call).enclosingDAG(ctx, id)
	return dag.Scope, err
}

func readSibling(ctx context.Context, call resolve.Call, sibling kfptask.Sibling) (plan.Outcome, error) {
	r := newKFPReader(call)
	dag, err := r.enclosingDAG(ctx, sibling.DAG)
	if err != nil || dag.Skipped {
		return plan.Outcome{State: plan.Skipped}, err
	}
	return r.taskOutcome(ctx, dag, sibling.Task)
}

func readOutputs(ctx context.Context, call resolve.Call, id string) (plan.Outcome, error) {
	r := newKFPReader(call)
	dag, err := r.dagWithID(ctx, id)
	if err != nil || dag.params.Type != kfptask.RootDAG || !dag.params.HasOutputs() {
		return plan.Succeed(nil), err
	}
	outcome, err := r.dagOutcome(ctx, dag)
	return kfp.Results(&dag.params.Component, outcome), err
}

// enclosingDAG is dagWithID, but rejects the ID of a whole loop, since only a loop's iterations have tasks.
func (r *kfpReader) enclosingDAG(ctx context.Context, id string) (kfpDAG, error) {
	dag, err := r.dagWithID(ctx, id)
	if err == nil && dag.params.IsLoop() && dag.id.Iteration == nil {
		err = badRequest("that is a whole loop; run its tasks in a PipelineLoop that has the param type: DAG")
	}
	return dag, err
}

func (r *kfpReader) dagWithID(ctx context.Context, text string) (kfpDAG, error) {
	id, err := execution.Parse(text)
	if err != nil {
		return kfpDAG{}, badRequest("%v", err)
	}
	driver, err := r.Tekton.TektonV1beta1().CustomRuns(r.requester.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return kfpDAG{}, badRequest("namespace %q has no CustomRun %s; run the pipeline again from its start", r.requester.Namespace, id.Name)
	case err != nil:
		return kfpDAG{}, err
	case driver.UID != id.UID:
		return kfpDAG{}, badRequest("the ID is stale, as CustomRun %s is now another run; run the pipeline again from its start", id.Name)
	}
	dag, err := r.dagOf(ctx, driver)
	if err != nil || id.Iteration == nil {
		return dag, err
	}
	dag.id = id
	if dag.Scope, err = dag.At(dag.params, *id.Iteration); err != nil {
		return kfpDAG{}, badRequest("%v", err)
	}
	return dag, nil
}

func (r *kfpReader) dagOf(ctx context.Context, driver *v1beta1.CustomRun) (kfpDAG, error) {
	call, err := kfptask.Read(children.Params(driver.Spec.Params))
	opens := err == nil && (call.Type == kfptask.RootDAG || call.Type == kfptask.DAG)
	if !opens || compile.TypeOf(&driver.Spec) != compile.TypeOf(&r.requester.Spec) || !driver.IsSuccessful() {
		return kfpDAG{}, badRequest("CustomRun %s opened no DAG; pass the execution-id result of a ROOT_DAG or DAG task", driver.Name)
	}
	recorded, err := r.recordedOutcome(ctx, driver)
	if err != nil {
		return kfpDAG{}, err
	}
	scope, err := kfptask.ScopeIn(recorded)
	if err != nil {
		return kfpDAG{}, badRequest("the journal of %s: %v", driver.Name, err)
	}
	id := execution.ID{Name: driver.Name, UID: driver.UID, Empty: call.IsLoop() && len(scope.Items) == 0}
	return kfpDAG{Scope: scope, id: id, params: call, driver: driver}, nil
}

// recordedOutcome reads a finished KFPTask's outcome from its journal. That has the outputs or Scope, which the CustomRun's results lack.
func (r *kfpReader) recordedOutcome(ctx context.Context, run *v1beta1.CustomRun) (plan.Outcome, error) {
	_, past, err := journal.Load(ctx, r.Journals(r.requester.Namespace), run, status.Details(run).JournalBytes)
	if _, damaged := errors.AsType[*journal.DamagedError](err); err != nil && !damaged {
		return plan.Outcome{}, err
	}
	for _, record := range slices.Backward(past.Records) {
		if record.Type == engine.Ended && record.Node == kfptask.Node && record.Outcome != nil {
			return *record.Outcome, nil
		}
	}
	return plan.Outcome{}, badRequest("the journal of %s is gone, or cannot be read; run the pipeline again from its start", run.Name)
}

// taskOutcome returns the outcome of a DAG's task. It is Cancelled if the task did not run and never will, and Skipped if its
// condition was false.
func (r *kfpReader) taskOutcome(ctx context.Context, dag kfpDAG, name string) (plan.Outcome, error) {
	run, outcome, err := r.findOutcome(ctx, dag, func(layout kfptask.Layout, parents []string) string {
		return layout.Task(parents, name, dag.params.Component.DAG.Tasks[name])
	})
	if err != nil || outcome.State != plan.Succeeded {
		return outcome, err
	}
	switch call, _ := kfptask.Read(children.Params(run.Spec.Params)); {
	case call.Type == kfptask.DAG:
		inner, err := r.dagOf(ctx, run)
		if err != nil {
			return plan.Outcome{}, err
		}
		if call.IsLoop() && !inner.Skipped {
			return r.loopOutcome(ctx, inner)
		}
		return r.dagOutcome(ctx, inner)
	case call.HasOutputs() || call.Task.Trigger.Condition != "":
		return r.recordedOutcome(ctx, run)
	default:
		return outcome, nil
	}
}

func (r *kfpReader) dagOutcome(ctx context.Context, dag kfpDAG) (plan.Outcome, error) {
	if dag.Skipped {
		return plan.Outcome{State: plan.Skipped}, nil
	}
	ended := map[string]plan.Outcome{}
	var worst plan.Outcome
	for _, name := range slices.Sorted(maps.Keys(dag.params.Component.DAG.Tasks)) {
		outcome, err := r.taskOutcome(ctx, dag, name)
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
	return kfp.Outputs(dag.params.Component.DAG, func(name string) plan.Outcome { return ended[name] }), nil
}

func (r *kfpReader) loopOutcome(ctx context.Context, loop kfpDAG) (plan.Outcome, error) {
	run, outcome, err := r.findOutcome(ctx, loop, kfptask.Layout.Loop)
	if err != nil || outcome.State != plan.Succeeded || !loop.params.HasOutputs() {
		return outcome, err
	}
	byIndex, err := r.iterationsOf(ctx, run)
	if err != nil {
		return plan.Outcome{}, err
	}
	iterations := make([]plan.Outcome, len(loop.Items))
	for index := range iterations {
		one := loop
		one.id, one.iteration = loop.id.At(index), byIndex[index]
		if one.iteration == nil {
			return plan.Outcome{}, badRequest("iteration %d of %s has no PipelineRun to take outputs from; if it was pruned, raise keep-succeeded", index, run.Name)
		}
		iterations[index], err = r.dagOutcome(ctx, one)
		if err != nil || iterations[index].State != plan.Succeeded {
			return plan.Outcome{State: iterations[index].State, Message: fmt.Sprintf("iteration %d: %s", index, iterations[index].Message)}, err
		}
	}
	return kfp.Collected(&loop.params.Component, iterations), nil
}

func outcomeOf(run *v1beta1.CustomRun) plan.Outcome {
	if run.IsSuccessful() {
		return plan.Succeed(nil)
	}
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	if condition.Reason == v1beta1.CustomRunReasonCancelled.String() {
		return plan.Outcome{State: plan.Cancelled, Message: condition.Message}
	}
	return plan.Fail(plan.ReasonFailed, "%s", condition.Message)
}
