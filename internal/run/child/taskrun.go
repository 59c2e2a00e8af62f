package child

import (
	"cmp"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// CancelledByWeft tells Weft's cancel of a TaskRun from a user's. Tekton copies it into the TaskRun's message.
const CancelledByWeft = "Weft stopped it."

// TaskRuns returns the Kind of TaskRun children.
func TaskRuns(tekton versioned.Interface, informer cache.SharedIndexInformer) (Watched, error) {
	stamp := &tektonRelease{}
	kind := &tektonKind[*tektonv1.TaskRun]{
		name: children.TaskRun,
		client: func(namespace string) client[*tektonv1.TaskRun] {
			return stamping{tekton.TektonV1().TaskRuns(namespace), stamp}
		},
		informer:      informer,
		observe:       observeTaskRun,
		cancelled:     tektonv1.TaskRunSpecStatusCancelled,
		cancelMessage: CancelledByWeft,
		endedStatus:   `{"status":{"podName":"",` + deletedCondition + `}}`,
	}
	return kind.watch(func(run *tektonv1.TaskRun) {
		stamp.learn(run)
		orderSteps(run)
		run.Labels, run.Annotations, run.Spec, run.Status.Annotations = nil, nil, tektonv1.TaskRunSpec{Status: run.Spec.Status, Timeout: run.Spec.Timeout}, nil
		kept := tektonv1.TaskRunStatusFields{PodName: run.Status.PodName, Results: run.Status.Results, StartTime: run.Status.StartTime}
		if len(run.Status.RetriesStatus) > 0 {
			kept.RetriesStatus = make(tektonv1.RetriesStatus, 1)
		}
		switch {
		case run.IsFailure():
			kept.Steps, kept.Sidecars = run.Status.Steps, run.Status.Sidecars
			if run.Status.TaskSpec != nil {
				kept.TaskSpec = &tektonv1.TaskSpec{Results: run.Status.TaskSpec.Results}
			}
		case run.IsDone():
			kept.Steps = cutShort(run.Status.Steps)
		default:
			kept.Steps, kept.Sidecars = latestSteps(run.Status.Steps), trimmedSidecars(run.Status.Sidecars)
		}
		run.Status.TaskRunStatusFields = kept
	})
}

var taskRunReasons = map[string]string{
	tektonv1.TaskRunReasonCancelled.String():        plan.ReasonCancelled,
	tektonv1.TaskRunReasonTimedOut.String():         plan.ReasonTimedOut,
	tektonv1.TaskRunReasonPodEvicted.String():       plan.ReasonEvicted,
	tektonv1.TaskRunReasonStepOOM.String():          plan.ReasonOOMKilled,
	tektonv1.TaskRunReasonSidecarOOM.String():       plan.ReasonOOMKilled,
	tektonv1.TaskRunReasonInitContainerOOM.String(): plan.ReasonOOMKilled,
}

// stepsEnded are the failures that Tekton reads from a pod whose steps have stopped.
var stepsEnded = []tektonv1.TaskRunReason{tektonv1.TaskRunReasonFailed, tektonv1.TaskRunReasonStepFailed}

// This reason of an unfinished TaskRun is not among the constants of Tekton's API.
const reasonExceededQuota = "ExceededResourceQuota"

func observeTaskRun(run *tektonv1.TaskRun, status *Status) {
	orderSteps(run)
	status.Cancelling = run.IsCancelled()
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	outcome := outcomeOf(condition, taskRunReasons)
	if outcome.State != plan.Succeeded {
		status.Steps = stepsOf(run)
	}
	if outcome.State == "" {
		observeUnfinishedTaskRun(run, condition, status)
		return
	}
	outcome.Results = map[string]plan.Value{}
	for _, result := range run.Status.Results {
		outcome.Results[result.Name] = children.FromTekton(result.Value)
	}
	// Tekton's own retry does nothing to the pod of the attempt before.
	status.PodsMayLive = len(run.Status.RetriesStatus) > 0
	if outcome.State == plan.Succeeded {
		outcome.Message = ""
		explainLostResults(run, &outcome)
	} else {
		explainFailure(run, &outcome)
		status.DeclaredResults = declaredResults(run)
		// After an OOM kill the later steps still wait. Up to v1.9, Tekton's reason for that is Failed.
		status.PodsMayLive = status.PodsMayLive || outcome.Reason == plan.ReasonOOMKilled || !slices.Contains(stepsEnded, tektonv1.TaskRunReason(condition.Reason))
		if outcome.Reason == plan.ReasonFailed && run.Status.PodName != "" {
			status.FailedPod = failedPodOf(run, status.Steps.Current, condition.Reason)
		}
	}
	TakeAgentError(&outcome)
	status.Outcome = outcome
}

func observeUnfinishedTaskRun(run *tektonv1.TaskRun, condition *apis.Condition, status *Status) {
	reason := condition.GetReason()
	observeSidecars(run, status)
	if reason != "" && reason != tektonv1.TaskRunReasonStarted.String() && reason != tektonv1.TaskRunReasonRunning.String() {
		status.Pending, status.PendingPod = clip(cmp.Or(condition.Message, reason)), run.Status.PodName
	}
	// As in Tekton, the timeout does not count while a quota refuses the pod, or spec.status is TaskRunPending.
	if reason != reasonExceededQuota && !run.IsPending() {
		status.Timeout, status.Started = compile.Duration(run.Spec.Timeout), ptr.Deref(run.Status.StartTime, metav1.Time{}).Time
	}
}

func explainFailure(run *tektonv1.TaskRun, outcome *plan.Outcome) {
	// Tekton makes up an exit code for the steps of a TaskRun that it stops.
	stopped := outcome.Reason == plan.ReasonCancelled || outcome.Reason == plan.ReasonTimedOut
	for _, step := range run.Status.Steps {
		end := step.Terminated
		if stopped || end == nil || end.ExitCode == 0 || step.TerminationReason == terminationContinued {
			continue
		}
		outcome.ExitCode = int(end.ExitCode)
		addOOMKill(outcome, step.Container, step.ContainerState)
		break
	}
	// For a missing Secret, Tekton says only "Failed to create pod due to config error".
	for _, step := range run.Status.Steps {
		addWaitingCause(outcome, step.Container, step.ContainerState)
	}
	for _, sidecar := range run.Status.Sidecars {
		addWaitingCause(outcome, sidecar.Container, sidecar.ContainerState)
	}
	switch {
	case outcome.ChildReason == tektonv1.TaskRunReasonResultLargerThanAllowedLimit.String():
		outcome.Message += "; " + largeResultsRemedy
	// ExplainFromLogs replaces this hint if it can read the log. It is only given for the results that tend to be large.
	case outcome.Reason == plan.ReasonFailed && outcome.ExitCode == 1 && len(run.Status.Results) == 0 && declaresCollection(run):
		outcome.Message += "; if its log says the termination message is too large: results share 4 KiB; " + largeResultsRemedy
	}
}

func declaredResults(run *tektonv1.TaskRun) (names []string) {
	for _, result := range ptr.Deref(run.Status.TaskSpec, tektonv1.TaskSpec{}).Results {
		if result.Name != data.ErrorResult {
			names = append(names, result.Name)
		}
	}
	return names
}

func declaresCollection(run *tektonv1.TaskRun) bool {
	return run.Status.TaskSpec != nil && slices.ContainsFunc(run.Status.TaskSpec.Results, func(result tektonv1.TaskResult) bool {
		return result.Type == tektonv1.ResultsTypeArray || result.Type == tektonv1.ResultsTypeObject
	})
}
