package remote

import (
	"fmt"
	"regexp"
	"strings"

	runstatus "weft.dev/weft/internal/run/status"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
)

// ReasonApplyFailed says that the other cluster would not take the run.
const ReasonApplyFailed = "ApplyFailed"

// StatusOf reads a ManifestWork.
func StatusOf(object any) child.Status {
	work := object.(*workv1.ManifestWork)
	status := child.Status{
		Kind: children.ManifestWork, Name: work.Name, UID: work.UID, Created: work.CreationTimestamp.Time,
		Owner:        child.Owner{Name: work.Labels[weft.RunLabel], UID: types.UID(work.Labels[weft.RunUIDLabel])},
		Remote:       child.Remote{Cluster: work.Namespace},
		RunNamespace: work.Labels[labelRunNamespace],
		Finalizers:   work.Finalizers,
		Deleted:      work.DeletionTimestamp != nil,
		Cancelling:   work.Annotations[annotationCancelling] != "",
	}
	if manifests := work.Status.ResourceStatus.Manifests; len(manifests) > 0 {
		values := map[string]string{}
		for _, value := range manifests[0].StatusFeedbacks.Values {
			if text := value.Value.String; text != nil {
				values[value.Name] = *text
			}
		}
		status.Instance = values[feedbackUID]
		status.Outcome, status.Failing = outcomeOf(work, manifests[0].Conditions, values)
		if work.Labels[labelKind] == children.CustomRun {
			readWholeRun(&status, values)
		}
	}
	return status
}

// readWholeRun adds what only a run of Weft's reports.
func readWholeRun(status *child.Status, values map[string]string) {
	for name, value := range status.Outcome.Results {
		status.Outcome.Results[name] = child.CustomResult(value.Text)
	}
	switch {
	case status.Done() || status.Instance == "":
	case values[feedbackStatus] == "":
		status.Unserved, status.Failing = true, plan.Fail(plan.ReasonChildRefused,
			"no controller on cluster %s has taken CustomRun %s; install Weft there, or use graphRef or graphSpec, whose tasks need only Tekton", status.Cluster, status.Name)
	default:
		status.Progress, status.Stopping = values[feedbackMessage], values[feedbackReason] == runstatus.ReasonStopping
		if path, failed := values[feedbackFailedPath]; failed {
			status.Progress += fmt.Sprintf("; first failure, %s: %s", path, values[feedbackFailure])
		}
	}
}

// Ended reports whether a work's run was seen to end. One that was lost or refused may still run, or be applied again.
func Ended(work child.Status) bool {
	return work.Instance != "" && work.Done() && work.Outcome.Reason != plan.ReasonChildLost && work.Outcome.Reason != plan.ReasonChildRefused
}

// outcomeOf returns a work's outcome, or else a failure that may pass as its agent tries again. The run's own end comes
// first, because a cancel that arrives after it fails to apply.
func outcomeOf(work *workv1.ManifestWork, conditions []metav1.Condition, values map[string]string) (outcome, failing plan.Outcome) {
	kind, cluster, created := work.Labels[labelKind], work.Namespace, values[feedbackUID] != ""
	end := child.OutcomeOf(kind, &apis.Condition{
		Status: corev1.ConditionStatus(values[feedbackStatus]), Reason: values[feedbackReason], Message: values[feedbackMessage],
	})
	switch complete := meta.FindStatusCondition(conditions, workv1.ManifestComplete); {
	case end.State != "" && complete != nil && complete.Status == metav1.ConditionTrue:
		outcome = withResults(end, values, complete.Message, cluster)
	case created && meta.IsStatusConditionFalse(conditions, workv1.ManifestAvailable):
		outcome = plan.Fail(plan.ReasonChildLost, "%s %s was deleted on cluster %s before it finished", kind, work.Name, cluster)
	// An agent that knows condition rules writes their conditions, true or false, together with the values.
	case created && complete == nil && meta.IsStatusConditionTrue(conditions, workv1.ManifestAvailable):
		outcome = plan.Fail(plan.ReasonChildRefused,
			"the agent of cluster %s ignores conditionRules, so the %s that it began cannot report its end; upgrade its klusterlet to %s", cluster, kind, neededOCM)
	case end.State != "" && complete != nil:
		failing = plan.Fail(plan.ReasonInvalid, "the %s ended on cluster %s, but its agent cannot evaluate the condition rule: %.300s", kind, cluster, complete.Message)
	case !created && applyFailed(conditions):
		message := meta.FindStatusCondition(conditions, workv1.ManifestApplied).Message
		failure := plan.Fail(ReasonApplyFailed, "cluster %s refused the %s: %.1000s", cluster, kind, message)
		if rejection.MatchString(message) {
			outcome = failure
		} else {
			failing = failure
		}
	}
	return outcome, failing
}

// applyFailed is false until the agent has looked for the run, since an apply can report a failure and still have created
// it.
func applyFailed(conditions []metav1.Condition) bool {
	available := meta.FindStatusCondition(conditions, workv1.ManifestAvailable)
	return meta.IsStatusConditionFalse(conditions, workv1.ManifestApplied) && available != nil && available.Status != metav1.ConditionTrue
}

// rejection matches the API server's words for a run that it will never take. The agent passes on only an error's text, and retries them all.
// Anything else may pass: a webhook that is down, a full quota, or a namespace, CRD or role that is about to be installed.
var rejection = regexp.MustCompile(`^Failed to apply manifest: (` + strings.Join([]string{
	`admission webhook "[^"]*" denied the request`,
	`\S+ "[^"]*" is forbidden: ValidatingAdmissionPolicy .* denied request`,
	`\S+ "[^"]*" is forbidden: unable to create new content in namespace \S+ because it is being terminated`,
	`\S+ "[^"]*" is invalid: `,
	`failed to create typed patch object`, // a field that the cluster's Tekton does not know
	`(?i:request entity too large)|etcdserver: request is too large`,
}, "|") + `)`)

func withResults(outcome plan.Outcome, values map[string]string, message, cluster string) plan.Outcome {
	outcome.Results = map[string]plan.Value{}
	for name, value := range values {
		if result, ok := strings.CutPrefix(name, feedbackResult); ok {
			outcome.Results[result] = plan.Text(value)
		}
	}
	if err := readMessage(message, &outcome); err != nil && outcome.State == plan.Succeeded {
		return plan.Fail(plan.ReasonInvalid, "it succeeded on cluster %s, but its results cannot come back: %v", cluster, err)
	}
	child.TakeAgentError(&outcome)
	// Tekton makes up an exit code for the steps of a run that it stops.
	if outcome.State == plan.Succeeded || outcome.Reason == plan.ReasonCancelled || outcome.Reason == plan.ReasonTimedOut {
		outcome.ExitCode = 0
	}
	return outcome
}
