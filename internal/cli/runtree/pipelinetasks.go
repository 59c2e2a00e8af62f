package runtree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// pipelineTasks is a PipelineRun in the shape of a graph.
type pipelineTasks struct {
	root *engine.View
	// children has the children that still exist, by name.
	children map[string]pipelineChild
	// gone names the tasks that were left out, since their children were deleted.
	gone []string
}

// pipelineChild is what is kept of a PipelineRun's child.
type pipelineChild struct {
	attempts []engine.AttemptView
	// run is set for a run of Weft's.
	run *v1beta1.CustomRun
	// wait is set for a TaskRun whose pod has not started.
	wait v1alpha1.NodeWait
}

func (c pipelineChild) isIncidental() bool { return c.run != nil && cluster.IsIncidental(c.run) }

func tasksOf(run *tektonv1.PipelineRun, found map[string]pipelineChild) *pipelineTasks {
	p := &pipelineTasks{root: &engine.View{}, children: found}
	spec := specOf(run)
	for i, task := range slices.Concat(spec.Tasks, spec.Finally) {
		view := &engine.View{Name: task.Name, Path: task.Name, ID: task.Name, Index: i, After: task.Deps(), Final: i >= len(spec.Tasks)}
		names := ChildrenOf(run, task.Name)
		switch {
		case len(names) == 0:
			setUnstarted(view, run)
		case slices.ContainsFunc(names, func(name string) bool { return found[name].attempts == nil }):
			p.gone = append(p.gone, task.Name)
			continue
		case task.IsMatrixed():
			p.setMatrix(view, names)
		default:
			setAttempts(view, found[names[0]].attempts)
		}
		p.root.Parts = append(p.root.Parts, view)
	}
	return p
}

func specOf(run *tektonv1.PipelineRun) *tektonv1.PipelineSpec {
	return cmp.Or(run.Status.PipelineSpec, run.Spec.PipelineSpec, &tektonv1.PipelineSpec{})
}

// IsMatrix reports whether a task of a PipelineRun has a matrix.
func IsMatrix(run *tektonv1.PipelineRun, name string) bool {
	spec := specOf(run)
	return slices.ContainsFunc(slices.Concat(spec.Tasks, spec.Finally), func(task tektonv1.PipelineTask) bool { return task.Name == name && task.IsMatrixed() })
}

// ChildrenOf returns the names of a task's children. Those of a matrix end in their number, and come in that order.
func ChildrenOf(run *tektonv1.PipelineRun, task string) []string {
	var names []string
	for _, ref := range run.Status.ChildReferences {
		if ref.PipelineTaskName == task {
			names = append(names, ref.Name)
		}
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:]) // with no number, Tekton's order is kept
		return n
	}
	slices.SortStableFunc(names, func(a, b string) int { return number(a) - number(b) })
	return names
}

func setUnstarted(view *engine.View, run *tektonv1.PipelineRun) {
	at := slices.IndexFunc(run.Status.SkippedTasks, func(task tektonv1.SkippedTask) bool { return task.Name == view.Name })
	switch {
	case at >= 0:
		view.Outcome = plan.Outcome{State: plan.Skipped, Reason: string(plan.Skipped), Message: skipMessage(run.Status.SkippedTasks[at])}
	case run.IsDone():
		view.Outcome = plan.Outcome{State: plan.Skipped, Reason: plan.ReasonStopping, Message: "not started: its PipelineRun ended first"}
	case view.Final:
		view.Waiting = "the other tasks to end"
	default:
		view.Waiting = cmp.Or(strings.Join(view.After, ", "), "Tekton to start it")
	}
}

func skipMessage(task tektonv1.SkippedTask) string {
	var conditions []string
	for _, when := range task.WhenExpressions {
		if task.Reason == tektonv1.WhenExpressionsSkip {
			conditions = append(conditions, cmp.Or(when.CEL, fmt.Sprintf("%q %s %q", when.Input, when.Operator, when.Values)))
		}
	}
	return output.Join(": ", string(task.Reason), strings.Join(conditions, " and "))
}

func setAttempts(view *engine.View, attempts []engine.AttemptView) {
	view.Attempts, view.Outcome = attempts, attempts[len(attempts)-1].Outcome
	view.Running = view.Outcome.State == ""
}

// setMatrix shows a task with a matrix as a loop, whose outcome is the worst of its children's.
func (p *pipelineTasks) setMatrix(view *engine.View, names []string) {
	whole := engine.AttemptView{Opened: p.children[names[0]].attempts[0].Opened, Outcome: plan.Succeed(nil)}
	for i, name := range names {
		path := fmt.Sprintf("%s[#%d]", view.Path, i)
		part := &engine.View{Index: i, Path: path, ID: path}
		setAttempts(part, p.children[name].attempts)
		addToCounts(&view.Counts, part.Outcome.State, part.Running)
		view.Parts, view.Running = append(view.Parts, part), view.Running || part.Running
		if ended := part.Attempts[len(part.Attempts)-1].Ended; ended.After(whole.Ended) {
			whole.Ended = ended
		}
		if state := part.Outcome.State; state == plan.Failed || state == plan.Cancelled && whole.Outcome.State != plan.Failed {
			whole.Outcome = plan.Outcome{State: state, Reason: string(state)}
		}
	}
	if view.Running {
		whole = engine.AttemptView{Opened: whole.Opened}
	}
	view.IsLoop = true
	setAttempts(view, []engine.AttemptView{whole})
}

func fromTaskRun(run *tektonv1.TaskRun) pipelineChild {
	var attempts []engine.AttemptView
	for _, status := range run.Status.RetriesStatus {
		attempts = append(attempts, attemptOf(run, status.StartTime, status.CompletionTime, status.GetCondition(apis.ConditionSucceeded)))
	}
	last := attemptOf(run, run.Status.StartTime, run.Status.CompletionTime, run.Status.GetCondition(apis.ConditionSucceeded))
	last.Kind, last.Child = children.TaskRun, run.Name
	for _, result := range run.Status.Results {
		last.Outcome.Results[result.Name] = children.FromTekton(result.Value)
	}
	return pipelineChild{attempts: append(attempts, last), wait: podWait(run.Status.GetCondition(apis.ConditionSucceeded))}
}

func fromCustomRun(run *v1beta1.CustomRun) pipelineChild {
	attempt := attemptOf(run, run.Status.StartTime, run.Status.CompletionTime, run.Status.GetCondition(apis.ConditionSucceeded))
	attempt.Kind, attempt.Child = children.CustomRun, run.Name
	for _, result := range run.Status.Results {
		attempt.Outcome.Results[result.Name] = plan.Text(result.Value)
	}
	child := pipelineChild{attempts: []engine.AttemptView{attempt}}
	if cluster.IsServed(run) {
		child.run = run
		child.attempts[0].Outcome.Message = leadingCounts.ReplaceAllString(attempt.Outcome.Message, "")
	}
	return child
}

func fromPipelineRun(run *tektonv1.PipelineRun) pipelineChild {
	attempt := attemptOf(run, run.Status.StartTime, run.Status.CompletionTime, run.Status.GetCondition(apis.ConditionSucceeded))
	attempt.Kind, attempt.Child = children.PipelineRun, run.Name
	for _, result := range run.Status.Results {
		attempt.Outcome.Results[result.Name] = children.FromTekton(result.Value)
	}
	return pipelineChild{attempts: []engine.AttemptView{attempt}}
}

func attemptOf(run metav1.Object, start, end *metav1.Time, condition *apis.Condition) engine.AttemptView {
	opened := cmp.Or(start, new(run.GetCreationTimestamp())).UTC()
	attempt := engine.AttemptView{Opened: opened, Launched: opened, Outcome: plan.Outcome{Results: map[string]plan.Value{}}}
	switch outcome := &attempt.Outcome; {
	case condition.IsTrue():
		outcome.State, outcome.Reason = plan.Succeeded, condition.Reason
	case !condition.IsFalse():
		return attempt
	case strings.HasSuffix(condition.Reason, plan.ReasonCancelled):
		outcome.State, outcome.Reason, outcome.Message = plan.Cancelled, plan.ReasonCancelled, condition.Message
	default:
		outcome.State, outcome.Reason, outcome.Message = plan.Failed, condition.Reason, condition.Message
	}
	attempt.Ended = cmp.Or(end, &condition.LastTransitionTime.Inner).UTC()
	return attempt
}
