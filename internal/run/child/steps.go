package child

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/names"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// StepPrefix starts the name of a step's container.
const StepPrefix = "step-"

// Steps says how far the pod of a TaskRun that has not succeeded has come.
type Steps struct {
	Pod string
	// Current is the container of the step that is running, or that failed. It is empty until that container has started.
	Current string
	// Continued is the container of the last step before it that failed with onError: continue.
	Continued string
	// InputsEnded is when the step weft-inputs succeeded, if it has.
	InputsEnded time.Time
}

// Container is one container of a pod in the run's namespace.
type Container struct{ Pod, Name string }

// AgentStep returns the added step that an unfinished child has reached, if it has. That step may be waiting for the link.
func (s Status) AgentStep() string {
	if name := strings.TrimPrefix(s.Steps.Current, StepPrefix); !s.Done() && slices.Contains([]string{data.InputsStep, data.OutputsStep, data.InstallStep, data.WorkerStep}, name) {
		return name
	}
	return ""
}

const terminationContinued = "Continued"

// orderSteps sorts a status's steps as they run. Before v1.6, Tekton lists those whose StepAction came from a resolver first.
// It leaves alone a TaskRun from the informer, whose status has no spec of the steps any more.
func orderSteps(run *tektonv1.TaskRun) {
	if run.Status.TaskSpec == nil || len(run.Status.TaskSpec.Steps) < 2 {
		return
	}
	positions := map[string]int{}
	for i := range run.Status.TaskSpec.Steps {
		container := names.SimpleNameGenerator.RestrictLength(StepPrefix + agentstep.StepName(run.Status.TaskSpec, i))
		positions[strings.TrimPrefix(container, StepPrefix)] = i
	}
	slices.SortStableFunc(run.Status.Steps, func(a, b tektonv1.StepState) int { return positions[a.Name] - positions[b.Name] })
}

// latestSteps returns what stepsOf needs of a TaskRun's steps, which is all that the informer keeps of an unfinished one.
func latestSteps(steps []tektonv1.StepState) (latest []tektonv1.StepState) {
	var inputs []tektonv1.StepState
	for _, step := range steps {
		kept := tektonv1.StepState{Container: step.Container, TerminationReason: step.TerminationReason}
		switch end := step.Terminated; {
		case step.TerminationReason == terminationContinued:
			latest = append(slices.Clip(inputs), kept)
		case end != nil && end.ExitCode == 0 && step.Container == StepPrefix+data.InputsStep:
			kept.Terminated = &corev1.ContainerStateTerminated{FinishedAt: end.FinishedAt}
			inputs, latest = []tektonv1.StepState{kept}, append(latest, kept)
		case end != nil && end.ExitCode == 0:
		case end != nil:
			kept.Terminated = &corev1.ContainerStateTerminated{ExitCode: end.ExitCode}
			return append(latest, kept)
		default:
			kept.Running = step.Running
			return append(latest, kept)
		}
	}
	return latest
}

func stepsOf(run *tektonv1.TaskRun) Steps {
	steps := Steps{Pod: run.Status.PodName}
	for _, step := range latestSteps(run.Status.Steps) {
		switch end := step.Terminated; {
		case step.TerminationReason == terminationContinued:
			steps.Continued = step.Container
		case end != nil && end.ExitCode == 0:
			steps.InputsEnded = end.FinishedAt.Time
		case step.Running != nil || end != nil:
			steps.Current = step.Container
		}
	}
	return steps
}

// TakeAgentError makes the agent's own account of a failure the outcome's message, and removes the result that carried it.
func TakeAgentError(outcome *plan.Outcome) {
	if why := outcome.Results[data.ErrorResult].Text; why != "" && outcome.Reason == plan.ReasonFailed {
		outcome.Message = clip(why)
	}
	delete(outcome.Results, data.ErrorResult)
}

const largeResultsRemedy = "in a Graph, name the large one in the task's largeResults"

// cutShort returns the last step if its termination message, which carries the results, was cut. The kubelet does that once
// the message is over the container's share of 12 KiB. Tekton then drops the results, and lets the TaskRun succeed.
func cutShort(steps []tektonv1.StepState) []tektonv1.StepState {
	if len(steps) == 0 {
		return nil
	}
	last := steps[len(steps)-1]
	if end := last.Terminated; end == nil || !strings.HasPrefix(end.Message, `[{"key":`) || json.Valid([]byte(end.Message)) {
		return nil
	}
	return []tektonv1.StepState{last}
}

var resultKey = regexp.MustCompile(`\{"key":"([^"]+)"`)

// explainLostResults says that a successful TaskRun's results were too large. If the agent's were among them, the task fails.
func explainLostResults(run *tektonv1.TaskRun, outcome *plan.Outcome) {
	for _, last := range cutShort(run.Status.Steps) {
		message, culprit := last.Terminated.Message, ""
		if keys := resultKey.FindAllStringSubmatch(message, -1); len(keys) > 0 && keys[len(keys)-1][1] != "StartedAt" {
			culprit = fmt.Sprintf(", which ran out in result %.100q", keys[len(keys)-1][1])
		}
		why := fmt.Sprintf("its results are over the %d bytes that Kubernetes gives each container of this pod%s; %s", len(message), culprit, largeResultsRemedy)
		if last.Container == StepPrefix+data.OutputsStep {
			*outcome = plan.Fail(plan.ReasonFailed, "%s", why)
		} else {
			outcome.Message = why
		}
	}
}

// ExplainFromLogs names the cause of an exit code of 1 that only the step's log shows: Tekton found the results too large.
func (s Status) ExplainFromLogs(outcome plan.Outcome, logs []engine.StepLog) plan.Outcome {
	tooLarge := func(log engine.StepLog) bool {
		return strings.Contains(log.Text, "Termination message is above max allowed size")
	}
	if outcome.Reason != plan.ReasonFailed || outcome.ExitCode != 1 || len(s.DeclaredResults) == 0 || !slices.ContainsFunc(logs, tooLarge) {
		return outcome
	}
	subject := fmt.Sprintf("result %q is", s.DeclaredResults[0])
	if len(s.DeclaredResults) > 1 {
		subject = fmt.Sprintf("results %.500q together are", strings.Join(s.DeclaredResults, ", "))
	}
	outcome.Message = subject + " over Tekton's limit of 4096 bytes; " + largeResultsRemedy
	return outcome
}
