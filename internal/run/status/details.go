package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func details(report Report) v1alpha1.RunDetails {
	details := v1alpha1.RunDetails{Counts: v1alpha1.Counts(report.Counts), JournalBytes: report.JournalBytes, CloudEvent: report.CloudEvent}
	for _, failure := range report.Failures {
		details.Failures = append(details.Failures, v1alpha1.NodeFailure{
			Path: Clip(failure.Path, maxPath), Reason: Clip(failure.Outcome.Reason, maxReason), Message: Clip(failure.Outcome.Message, maxDetail),
		})
	}
	for _, open := range report.Approvals {
		approvers := slices.Clone(open.Users)
		for _, group := range open.Groups {
			approvers = append(approvers, "group "+group)
		}
		details.Approvals = append(details.Approvals, v1alpha1.ApprovalRequest{
			Path: Clip(open.Path, maxPath), Request: open.Request, Message: Clip(open.Message, maxDetail),
			Approvers: Clip(cmp.Or(strings.Join(approvers, ", "), "anyone"), maxPath),
		})
	}
	details.Waiting = waiting(report, RoomForWaits(details))
	return details
}

// RoomForWaits is how many waits a status lists beside its failures and approvals.
func RoomForWaits(details v1alpha1.RunDetails) int {
	const most, entries = 5, 20
	return min(most, (entries-len(details.Failures)-len(details.Approvals))/2)
}

func waiting(report Report, room int) (listed []v1alpha1.NodeWait) {
	all := slices.Clip(report.Waiting)
	for _, node := range report.Postponed {
		all = append(all, v1alpha1.NodeWait{Path: node.Path, Reason: v1alpha1.WaitNotCreated, Message: node.Outcome.Message})
	}
	for _, wait := range all[:min(len(all), room)] {
		listed = append(listed, v1alpha1.NodeWait{Path: Clip(wait.Path, maxPath), Reason: wait.Reason, Message: Clip(wait.Message, maxWait)})
	}
	return listed
}

// Details reads a run's extraFields. A run that Weft has not reported on has none.
func Details(run *v1beta1.CustomRun) v1alpha1.RunDetails {
	var details v1alpha1.RunDetails
	_ = run.Status.DecodeExtraFields(&details) // anything else there is not Weft's
	return details
}

// IsEventPending reports whether a run's CloudEvent has yet to be sent.
func IsEventPending(run *v1beta1.CustomRun) bool {
	return run.IsDone() && run.Annotations[weft.EventSentAnnotation] != string(run.UID) && Details(run).CloudEvent
}
