package kfp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// The reasons for which a task is skipped.
const (
	reasonCondition = "ConditionFalse"
	reasonUpstream  = "UpstreamDidNotSucceed"
)

// exitTimeout limits exit tasks after the run is cancelled or times out. Without it, an exit task whose pod cannot be scheduled
// would keep the run open forever.
const exitTimeout = time.Hour

// Dependencies names the siblings that a task waits for. The pod may be nil.
func Dependencies(task *ir.Task, pod *ir.Pod) []string {
	names, parameters := slices.Clone(task.After), pod.Inputs()
	for _, input := range task.Inputs.Parameters {
		parameters = append(parameters, input)
	}
	for _, input := range parameters {
		for _, producer := range []*ir.Producer{input.Output, input.FinalStatus} {
			if producer != nil {
				names = append(names, producer.Task)
			}
		}
	}
	for _, input := range task.Inputs.Artifacts {
		if input.Output != nil {
			names = append(names, input.Output.Task)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p *pipeline) dependencies(task *ir.Task) []string {
	return Dependencies(task, p.pods[p.Components[task.Component.Name].ExecutorLabel])
}

// minNodes counts a component's tasks, including those of nested DAGs that have no condition or loop, and stops once it exceeds
// limit. The engine enforces the limit too, but only after it has started some of the tasks.
func (p *pipeline) minNodes(component *ir.Component, limit int, counted map[*ir.Component]int) int {
	count, known := counted[component]
	if known || component.DAG == nil {
		return count
	}
	for _, task := range component.DAG.Tasks {
		count++
		if task.Trigger.Condition == "" && iteratorOf(task) == nil {
			count += p.minNodes(p.Components[task.Component.Name], limit, counted)
		}
		if count > limit {
			break
		}
	}
	counted[component] = count
	return count
}

// dag compiles a DAG component. A failed task skips only the tasks that depend on it; the others keep starting. An exit task is an
// ordinary node rather than part of Finally, since it waits only for its own handler, and other tasks may depend on it.
func (p *pipeline) dag(f Frame, component *ir.Component) plan.Group {
	group := plan.Group{FinallyTimeout: exitTimeout, Finish: func(parts plan.Scope) plan.Outcome {
		if failure, failed := firstFailure(parts); failed {
			return failure
		}
		return Outputs(component.DAG, func(name string) plan.Outcome { return parts.Named(name).Outcome })
	}}
	for _, name := range slices.Sorted(maps.Keys(component.DAG.Tasks)) {
		task := component.DAG.Tasks[name]
		after, cleanup := p.dependencies(task), isExitTask(task)
		node := plan.Node{Name: name, After: after, Cleanup: cleanup, About: p.about(task), Start: func(siblings plan.Scope, _ plan.Tries) plan.Body {
			f := f
			f.Cleanup, f.read = f.Cleanup || cleanup, p.readOutputs(component, f.read, name)
			f.Siblings = make(map[string]plan.Outcome, len(after))
			for _, sibling := range after {
				outcome := siblings.Named(sibling).Outcome
				if outcome.State != plan.Succeeded && task.Trigger.Strategy != ir.AllCompleted {
					return plan.Skip(reasonUpstream, "%s did not succeed", sibling)
				}
				f.Siblings[sibling] = outcome
			}
			if task.Trigger.Strategy == ir.AllCompleted && allDependenciesSkipped(task, f.Siblings) {
				return plan.Skip(reasonUpstream, "nothing that it follows has run")
			}
			return p.task(f, name, task)
		}}
		if iteratorOf(task) == nil {
			node.Review = p.review(f, task)
		}
		group.Nodes = append(group.Nodes, node)
	}
	return group
}

// exitHandlerName is what the SDK calls the DAG of an ExitHandler, whatever its display name.
var exitHandlerName = regexp.MustCompile(`^exit-handler-\d+$`)

// isExitTask reports whether a task is an ExitHandler's exit task. A task with ignore_upstream_failure has the same trigger
// strategy, so only the name of the dependency tells them apart.
func isExitTask(task *ir.Task) bool {
	return task.Trigger.Strategy == ir.AllCompleted && len(task.After) == 1 && exitHandlerName.MatchString(task.After[0])
}

// allDependenciesSkipped reports whether a task has dependencies, and all were skipped. Kubeflow runs an exit task, or one with
// ignore_upstream_failure, as a hook of its dependencies, and a skipped task's hooks do not run.
func allDependenciesSkipped(task *ir.Task, siblings map[string]plan.Outcome) bool {
	followed := Dependencies(task, nil)
	return len(followed) > 0 && !slices.ContainsFunc(followed, func(name string) bool { return siblings[name].State != plan.Skipped })
}

func (p *pipeline) task(f Frame, name string, task *ir.Task) plan.Body {
	inputs, err := f.Resolve(name, task)
	if err != nil {
		return PermanentFailure(err)
	}
	work := p.componentBody
	if iteratorOf(task) != nil {
		work = p.loop
	}
	switch met, err := f.EvalCondition(task.Trigger.Condition, inputs); {
	case errors.Is(err, errUnknown):
		return compile.Undecided{If: []string{task.Trigger.Condition}, Body: work(f, name, task, inputs)}
	case err != nil:
		return PermanentFailure(err)
	case !met:
		return plan.Skip(reasonCondition, "%s is false", task.Trigger.Condition)
	default:
		return work(f, name, task, inputs)
	}
}

// componentBody compiles one run of a task's component: the task itself, or one iteration of it.
func (p *pipeline) componentBody(f Frame, name string, task *ir.Task, given executor.Inputs) plan.Body {
	component := p.Components[task.Component.Name]
	inputs, err := bind(component, given, f.isPreview())
	switch {
	case err != nil:
		return PermanentFailure(err)
	case component.DAG != nil:
		f.Scope += "/" + name
		return p.dag(Frame{Run: f.Run, Inputs: inputs, retry: cmp.Or(task.Retry, f.retry), read: f.read}, component)
	case f.isPreview():
		return plan.Child{Kind: children.TaskRun}
	}
	return executor.Body(executor.Job{
		Run: f.Run, Name: name, ComponentName: task.Component.Name,
		Component: component, Executor: p.Deployment.Executors[component.ExecutorLabel], Pod: p.pods[component.ExecutorLabel],
		Caching: task.Caching, Inputs: inputs, Defaulted: Defaulted(given, inputs), Resolve: f.Parameter,
		ForController: slices.Sorted(maps.Keys(f.read)), WithMetadata: f.read.namesFor(metadata), HasRetry: cmp.Or(task.Retry, f.retry) != nil,
	})
}

func (p *pipeline) review(f Frame, task *ir.Task) func(plan.Outcome, plan.Tries) plan.Review {
	if component := p.Components[task.Component.Name]; component.DAG == nil {
		return Review(component, cmp.Or(task.Retry, f.retry))
	}
	return nil
}

func firstFailure(parts plan.Scope) (plan.Outcome, bool) {
	for i := range parts.Len() {
		if part := parts.At(i); part.State == plan.Failed {
			subject := fmt.Sprintf("task %q", part.Name)
			if part.Name == "" {
				subject = fmt.Sprintf("iteration %d", part.Index)
			}
			return plan.Fail(plan.ReasonFailed, "%s: %s", subject, part.Message), true
		}
	}
	return plan.Outcome{}, false
}
