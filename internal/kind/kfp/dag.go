package kfp

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"weft.dev/weft/internal/agent/kfpvalue"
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

// exitTimeout is how long exit tasks have once the run is cancelled or has timed out, so that one with no node cannot keep it open.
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

// leastNodes counts, until it passes the limit, a component's tasks and those of the DAGs that it always enters.
// The engine would find the limit too, but only after it had started some of them.
func (p *pipeline) leastNodes(component *ir.Component, limit int, counted map[*ir.Component]int) int {
	count, known := counted[component]
	if known || component.DAG == nil {
		return count
	}
	for _, task := range component.DAG.Tasks {
		if count++; task.Trigger.Condition == "" && iteratorOf(task) == nil {
			count += p.leastNodes(p.Components[task.Component.Name], limit, counted)
		}
		if count > limit {
			break
		}
	}
	counted[component] = count
	return count
}

// dag never drains: a failure skips only what depends on it. An exit task is no part of Finally,
// since it follows its own handler and not the whole DAG, and other tasks may follow it.
func (p *pipeline) dag(f Frame, component *ir.Component) plan.Group {
	group := plan.Group{FinallyTimeout: exitTimeout, Finish: func(parts plan.Scope) plan.Outcome {
		if failure, failed := firstFailure(parts); failed {
			return failure
		}
		return Outputs(component.DAG, func(name string) plan.Outcome { return parts.Named(name).Outcome })
	}}
	for _, name := range kfpvalue.SortedKeys(component.DAG.Tasks) {
		task := component.DAG.Tasks[name]
		after, cleanup := p.dependencies(task), isExitTask(task)
		node := plan.Node{Name: name, After: after, Cleanup: cleanup, About: p.about(task), Start: func(siblings plan.Scope, _ plan.Tries) plan.Body {
			f := f
			f.Cleanup = f.Cleanup || cleanup
			f.Siblings = make(map[string]plan.Outcome, len(after))
			for _, sibling := range after {
				outcome := siblings.Named(sibling).Outcome
				if outcome.State != plan.Succeeded && task.Trigger.Strategy != ir.AllCompleted {
					return plan.Skip(reasonUpstream, "%s did not succeed", sibling)
				}
				f.Siblings[sibling] = outcome
			}
			if task.Trigger.Strategy == ir.AllCompleted && followsOnlySkips(task, f.Siblings) {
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

// isExitTask tells an ExitHandler's task from one with ignore_upstream_failure, which differs only in what it follows.
func isExitTask(task *ir.Task) bool {
	return task.Trigger.Strategy == ir.AllCompleted && len(task.After) == 1 && exitHandlerName.MatchString(task.After[0])
}

// followsOnlySkips reports whether all that a task follows was skipped. Upstream runs an exit task, or one
// with ignore_upstream_failure, as a hook of those tasks, and a task that was skipped has no hook.
func followsOnlySkips(task *ir.Task, siblings map[string]plan.Outcome) bool {
	followed := Dependencies(task, nil)
	return len(followed) > 0 && !slices.ContainsFunc(followed, func(name string) bool { return siblings[name].State != plan.Skipped })
}

func (p *pipeline) task(f Frame, name string, task *ir.Task) plan.Body {
	inputs, err := f.Resolve(name, task)
	if err != nil {
		return Refusal(err)
	}
	work := p.once
	if iteratorOf(task) != nil {
		work = p.loop
	}
	switch holds, err := f.Holds(task.Trigger.Condition, inputs); {
	case errors.Is(err, errUnknown):
		return compile.Undecided{If: []string{task.Trigger.Condition}, Body: work(f, name, task, inputs)}
	case err != nil:
		return Refusal(err)
	case !holds:
		return plan.Skip(reasonCondition, "%s is false", task.Trigger.Condition)
	default:
		return work(f, name, task, inputs)
	}
}

// once runs a task's component, as the task itself or as one iteration of it.
func (p *pipeline) once(f Frame, name string, task *ir.Task, given executor.Inputs) plan.Body {
	component := p.Components[task.Component.Name]
	inputs, err := bind(component, given, f.previews())
	switch {
	case err != nil:
		return Refusal(err)
	case component.DAG != nil:
		f.Scope += "/" + name
		return p.dag(Frame{Run: f.Run, Inputs: inputs, retry: cmp.Or(task.Retry, f.retry)}, component)
	case f.previews():
		return plan.Child{Kind: children.TaskRun}
	}
	return executor.Body(executor.Job{
		Run: f.Run, Name: name, ComponentName: task.Component.Name,
		Component: component, Executor: p.Deployment.Executors[component.ExecutorLabel], Pod: p.pods[component.ExecutorLabel],
		Caching: task.Caching, Inputs: inputs, Defaulted: Defaulted(given, inputs), Resolve: f.Parameter,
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

// Outputs ends a DAG whose tasks have not failed. An output whose producer was skipped is left out.
func Outputs(dag *ir.DAG, ended func(task string) plan.Outcome) plan.Outcome {
	selectors := selectorsOf(dag)
	outputs := map[string]plan.Value{}
	for _, name := range kfpvalue.SortedKeys(selectors) {
		for _, selector := range selectors[name] {
			producer := ended(selector.Task)
			if value, present := producer.Results[selector.Key()]; present && producer.State == plan.Succeeded {
				outputs[name] = value
				break
			}
		}
		if _, present := outputs[name]; !present && len(selectors[name]) > 1 {
			return plan.Fail(plan.ReasonFailed, "no branch gave the OneOf output %q; make sure that one always runs, as with dsl.Else", name)
		}
	}
	return plan.Succeed(outputs)
}

// selectorsOf gives the places that each output may come from.
func selectorsOf(dag *ir.DAG) map[string][]ir.Selector {
	selectors := map[string][]ir.Selector{}
	for name, output := range dag.Outputs.Parameters {
		if selectors[name] = output.OneOf.Selectors; output.From != nil {
			selectors[name] = []ir.Selector{*output.From}
		}
	}
	for name, output := range dag.Outputs.Artifacts {
		selectors[name] = output.Selectors
	}
	return selectors
}
