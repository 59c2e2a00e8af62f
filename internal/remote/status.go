package remote

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// ReasonApplyFailed says that the other cluster would not take the run.
const ReasonApplyFailed = "ApplyFailed"

// StatusOf reads a ManifestWork.
func StatusOf(object any) child.Status {
	work := object.(*workv1.ManifestWork)
	status := child.Status{
		Kind: children.ManifestWork, Name: work.Name, UID: work.UID, Created: work.CreationTimestamp.Time,
		Owner:      child.Owner{Name: work.Labels[weft.RunLabel], UID: types.UID(work.Labels[weft.RunUIDLabel])},
		Away:       child.Away{Place: work.Namespace, Home: work.Labels[labelHome]},
		Deleted:    work.DeletionTimestamp != nil,
		Cancelling: work.Annotations[annotationCancelling] != "",
	}
	if manifests := work.Status.ResourceStatus.Manifests; len(manifests) > 0 {
		values := map[string]string{}
		for _, value := range manifests[0].StatusFeedbacks.Values {
			if text := value.Value.String; text != nil {
				values[value.Name] = *text
			}
		}
		status.Instance = values[feedbackUID]
		status.Outcome = outcomeOf(work, manifests[0], values)
	}
	return status
}

// Ended reports whether a work's run was seen to end. One that was lost or refused may yet be applied again.
func Ended(work child.Status) bool {
	return work.Instance != "" && work.Done() && work.Outcome.Reason != plan.ReasonChildLost
}

// outcomeOf lets the run's own end outrank the rest, since a late cancel fails to apply.
func outcomeOf(work *workv1.ManifestWork, manifest workv1.ManifestCondition, values map[string]string) plan.Outcome {
	kind, cluster, created := work.Labels[labelKind], work.Namespace, values[feedbackUID] != ""
	outcome := child.OutcomeOf(kind, &apis.Condition{
		Status: corev1.ConditionStatus(values[feedbackStatus]), Reason: values[feedbackReason], Message: values[feedbackMessage],
	})
	switch conditions := manifest.Conditions; {
	case outcome.State != "" && meta.IsStatusConditionTrue(conditions, workv1.ManifestComplete):
		return withResults(outcome, values, meta.FindStatusCondition(conditions, workv1.ManifestComplete).Message, cluster)
	case created && meta.IsStatusConditionFalse(conditions, workv1.ManifestAvailable):
		return plan.Fail(plan.ReasonChildLost, "%s %s was deleted on cluster %s before it finished", kind, work.Name, cluster)
	case !created && refused(conditions):
		return plan.Fail(ReasonApplyFailed, "cluster %s refused the %s: %.1000s", cluster, kind, meta.FindStatusCondition(conditions, workv1.ManifestApplied).Message)
	default:
		return plan.Outcome{}
	}
}

// refused waits until the agent has looked for the run, since an apply can fail after it has made one.
func refused(conditions []metav1.Condition) bool {
	available := meta.FindStatusCondition(conditions, workv1.ManifestAvailable)
	return meta.IsStatusConditionFalse(conditions, workv1.ManifestApplied) && available != nil && available.Status != metav1.ConditionTrue
}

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
	// Tekton makes up an exit code for the steps of a run that it stops.
	if outcome.State == plan.Succeeded || outcome.Reason == plan.ReasonCancelled || outcome.Reason == plan.ReasonTimedOut {
		outcome.ExitCode = 0
	}
	return outcome
}
