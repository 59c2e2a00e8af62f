// Package kfptask compiles kfp-tekton's KFPTask: one task of a KFP pipeline that was converted to a PipelineRun. kfp-tekton passed
// data between tasks through ML Metadata. Here each run stores it in its own journal, and other tasks read it with look-ups.
package kfptask

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
	"weft.dev/weft/internal/kind/kfptekton/kfptask/execution"
)

// Kind is the custom task's kind.
const Kind = "KFPTask"

// The results that kfp-tekton's KFPTask reports.
const (
	ResultID        = "execution-id"
	resultCondition = "condition"
	resultLastIndex = "iteration-count"
)

const reasonSkipped = "ConditionFalse"

type task struct {
	*Params
	source *compile.Source
	// retry is the task's own policy or, after the enclosing DAG's Scope has been read, the one that it inherits.
	retry *ir.Retry
}

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		params, err := Read(children.Params(source.Spec.Params))
		switch {
		case source.Preview != nil && (params.Type != "" || source.Preview.AssumeInputs && source.Spec.CustomSpec == nil):
			return compile.Undecided{Why: "its inputs are known when it runs"}
		case err != nil:
			return plan.Fail(plan.ReasonInvalid, "the %s is invalid: %v", Kind, err)
		case params.Type == "":
			return plain(source)
		}
		t := &task{Params: params, source: source, retry: params.Task.Retry}
		if t.Type == Publisher {
			return t.publish()
		}
		node := plan.Node{Name: Node, Start: func(plan.Scope, plan.Tries) plan.Body { return t.start() }}
		if t.Type == Container {
			if problems := executor.Check(&t.Component, ir.Executor{Container: t.container}, t.pod); len(problems) > 0 {
				return invalidParams(problems)
			}
			node.Review = func(last plan.Outcome, before plan.Tries) plan.Review {
				return kfp.Review(&t.Component, t.retry)(last, before)
			}
		}
		return plan.Group{Nodes: []plan.Node{node}, Finish: func(parts plan.Scope) plan.Outcome { return t.finish(parts.At(0).Outcome) }}
	}
}

// invalidParams fails the task for the first problem. Unlike Problems.Outcome it does not mention the spec, since the fields are
// in params.
func invalidParams(problems compile.Problems) plan.Outcome {
	return plan.Fail(plan.ReasonInvalid, "the %s is invalid: %s: %s", Kind, problems[0].Field, problems[0].Message)
}

func (t *task) start() plan.Body {
	if t.Type == RootDAG {
		return t.root()
	}
	producers := t.Producers()
	requests := []plan.Request{ScopeLookup.Request(t.Parent)}
	for _, name := range producers {
		requests = append(requests, SiblingLookup.Request(Sibling{DAG: t.Parent, Task: name}))
	}
	return plan.Lookup{Requests: requests, Then: func(answers [][]byte) plan.Body {
		scope, err := ScopeLookup.Decode(answers[0])
		if err != nil {
			return plan.Fail(plan.ReasonInternalError, "reading the enclosing DAG: %v", err)
		}
		t.retry = cmp.Or(t.Task.Retry, scope.Job.Retry)
		if scope.Skipped {
			return t.skip(scope.Job, "a condition around it is false")
		}
		siblings := map[string]plan.Outcome{}
		for i, name := range producers {
			outcome, err := SiblingLookup.Decode(answers[i+1])
			if err != nil {
				return plan.Fail(plan.ReasonInternalError, "reading task %q: %v", name, err)
			}
			if lacking := outcome.State == plan.Failed || outcome.State == plan.Cancelled; lacking && t.Task.Trigger.Strategy != ir.AllCompleted {
				return plan.Fail(plan.ReasonInvalid, "it needs task %q, which did not succeed: %s", name, outcome.Message)
			}
			siblings[name] = outcome
		}
		return t.run(scope, siblings)
	}}
}

// runtimeConfig is the arguments of the pipeline.
type runtimeConfig struct {
	Values    map[string]plan.Value `json:"parameterValues"`
	OldValues map[string]oldValue   `json:"parameters"`
	Storage   string                `json:"gcsOutputDirectory"`
}

func (t *task) root() plan.Body {
	source := t.source
	job := Job{
		Name: cmp.Or(source.Labels[tekton.PipelineRunLabelKey], source.Name), UID: cmp.Or(t.runID, string(source.UID)), Created: source.Started,
		Storage: cmp.Or(source.Annotations[kfp.AnnotationRoot], t.config.Storage), Owner: compile.Identity{Name: source.Name, UID: source.UID},
	}
	if problems := executor.CheckRun(job.Storage, ir.PipelineConfig{}); len(problems) > 0 {
		return invalidParams(problems)
	}
	given := Scope{}.inputs()
	for name, value := range t.config.OldValues {
		given.Parameters[name] = value.value()
	}
	for name, value := range t.config.Values {
		given.Parameters[name] = kfpvalue.Plain(value)
	}
	scope, err := job.bindScope(t.Params, given)
	if err != nil {
		return kfp.PermanentFailure(fmt.Errorf(`param "runtime-config": %w`, err))
	}
	return executor.WithDefaultRoot(source, job.Storage, func(root string) plan.Body {
		return executor.Run{Source: source}.WithRoot(root).TakeOver(func(taken runclaim.Taken) plan.Body {
			scope := scope
			scope.Job.Storage, scope.Job.Taken = root, taken
			return scope.outcome()
		})
	})
}

func (t *task) run(scope Scope, siblings map[string]plan.Outcome) plan.Body {
	job, name := scope.Job, t.key()
	// kfp-tekton drops an exit task's dependentTasks, so only the trigger strategy identifies an exit task.
	job.Cleanup, job.Retry = job.Cleanup || t.Task.Trigger.Strategy == ir.AllCompleted, t.retry
	frame := kfp.Frame{Inputs: scope.inputs(), Siblings: siblings, Run: executor.Run{
		Source: t.source, Pipeline: t.pipeline, JobName: job.Name, JobUID: job.UID, Created: job.Created,
		Owner: &executor.Owner{Name: job.Owner.Name, UID: job.Owner.UID}, Cleanup: job.Cleanup, Taken: job.Taken,
	}.WithRoot(job.Storage)}
	given, err := frame.Resolve(name, &t.Task)
	if err != nil {
		return kfp.PermanentFailure(err)
	}
	switch met, err := frame.EvalCondition(t.Task.Trigger.Condition, given); {
	case err != nil:
		return kfp.PermanentFailure(err)
	case !met:
		return t.skip(job, t.Task.Trigger.Condition+" is false")
	case t.IsLoop():
		items, err := frame.Items(name, &t.Task, given)
		if err != nil {
			return kfp.PermanentFailure(err)
		}
		return Scope{Job: job, Parameters: given.Parameters, Artifacts: given.Artifacts, Items: items}.outcome()
	}
	own, err := job.bindScope(t.Params, given)
	switch {
	case err != nil:
		return kfp.PermanentFailure(err)
	case t.Type == DAG:
		return own.outcome()
	}
	return executor.Body(executor.Job{
		Run: frame.Run, Name: name, ComponentName: t.Task.Component.Name, Component: &t.Component,
		Executor: ir.Executor{Container: t.container}, Pod: t.pod, Caching: t.Task.Caching,
		Inputs: own.inputs(), Defaulted: kfp.Defaulted(given, own.inputs()), Resolve: frame.Parameter, HasRetry: t.retry != nil,
	})
}

// key returns the task's key in its DAG. The params have only the display name, so it is derived from the pipeline task's name.
func (t *task) key() string {
	name := t.source.Labels[tekton.PipelineTaskLabelKey]
	if t.Type == DAG {
		name = strings.TrimSuffix(name, driverSuffix)
	}
	return cmp.Or(name, t.Task.Info.Name)
}

// skip returns the outcome of a task whose condition is false. A DAG still succeeds, with a Scope marked Skipped, because the
// pipeline starts its nested DAGs whatever the condition, and they read that Scope.
func (t *task) skip(job Job, why string) plan.Outcome {
	if t.Type == Container {
		return plan.Skip(reasonSkipped, "%s", why)
	}
	outcome := Scope{Job: job, Skipped: true}.outcome()
	outcome.Message = cmp.Or(outcome.Message, why)
	return outcome
}

// finish converts the node's outcome to the results that kfp-tekton reports. The outputs themselves stay in the journal.
func (t *task) finish(node plan.Outcome) plan.Outcome {
	if node.State != plan.Succeeded && node.Reason != reasonSkipped {
		node.Results = nil
		return node
	}
	id, skipped := execution.ID{Name: t.source.Name, UID: t.source.UID}, node.State == plan.Skipped
	results := map[string]plan.Value{resultCondition: plan.Text("")}
	if t.opensDAG() {
		scope, err := ScopeIn(node)
		if err != nil {
			return plan.Fail(plan.ReasonInternalError, "reading the DAG's inputs: %v", err)
		}
		skipped, id.Empty = scope.Skipped, t.IsLoop() && len(scope.Items) == 0
		results[resultLastIndex] = plan.Int(int64(max(len(scope.Items)-1, 0)))
	}
	if skipped || t.Task.Trigger.Condition != "" {
		results[resultCondition] = plan.Text(strconv.FormatBool(!skipped))
	}
	results[ResultID] = plan.Text(id.String())
	outcome := plan.Succeed(results)
	if skipped {
		outcome.Message = "skipped: " + node.Message
	}
	return outcome
}

// publish compiles a DAG_PUB task. It stores nothing, since a task that needs a DAG's outputs collects them itself. For the root
// DAG, it reports the pipeline's outputs as results.
func (t *task) publish() plan.Body {
	return OutputsLookup.Read(t.Parent, func(dag plan.Outcome) plan.Body {
		outcome := plan.Succeed(map[string]plan.Value{ResultID: plan.Text(t.Parent)})
		maps.Copy(outcome.Results, dag.Results)
		outcome.Message = dag.Message
		if dag.State != plan.Succeeded {
			outcome.Message = "the pipeline has no outputs: " + dag.Message
		}
		return outcome
	})
}
