package trigger

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const (
	defaultHistoryLimit = 10
	maxOutputBytes      = 128 << 10
)

// The reasons of the events about a run.
const (
	EventRunStarted     = "RunStarted"
	EventRunSucceeded   = "RunSucceeded"
	EventRunFailed      = "RunFailed"
	EventRunSkipped     = "RunSkipped"
	EventRequestRefused = "RequestRefused"
)

// The reasons in status.latestFinished that are not a run's own.
const (
	reasonDeleted = "Deleted"
	reasonRefused = "Refused"
)

// collectFinished records how each finished run ended, and removes it from status.active so that it is recorded only once.
func (p *pass) collectFinished() {
	var active []v1alpha1.RunRef
	for _, ref := range p.Status.Active {
		switch run := p.Runs[ref.UID]; {
		case run == nil:
			p.recordFailure(ref, reasonDeleted, "it was deleted before it was seen to end")
		case !run.IsDone():
			active = append(active, ref)
		case run.IsSuccessful():
			p.recordSuccess(ref, run)
		default:
			condition := run.Status.GetCondition(apis.ConditionSucceeded)
			p.recordFailure(ref, condition.Reason, condition.Message)
		}
	}
	p.Status.Active = active
}

func (p *pass) recordFinished(ref v1alpha1.RunRef, reason, message string) {
	if latest := p.Status.LatestFinished; latest == nil || replaces(ref, latest.RunRef, p.completionOf(latest.RunRef)) {
		p.Status.LatestFinished = &v1alpha1.FinishedRun{RunRef: ref, Reason: reason, Message: plain.ClipEnd(message, maxMessageBytes)}
	}
}

func (p *pass) recordFailure(ref v1alpha1.RunRef, reason, message string) {
	p.recordFinished(ref, reason, message)
	if request := StatusOf(&p.Status, ref.Request); request != nil {
		request.Failed++
	}
	p.recordEvent(corev1.EventTypeWarning, EventRunFailed, "CustomRun %s ended as %s: %s", ref.Name, reason, plain.ClipEnd(message, maxMessageBytes))
}

func (p *pass) recordSuccess(ref v1alpha1.RunRef, run *v1beta1.CustomRun) {
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	p.recordFinished(ref, condition.Reason, condition.Message)
	p.recordEvent(corev1.EventTypeNormal, EventRunSucceeded, "CustomRun %s succeeded", ref.Name)
	if request := StatusOf(&p.Status, ref.Request); request != nil {
		request.Succeeded++
	}
	if ref.ScheduledTime != "" {
		p.Status.SucceededTimes = p.timetable.withSuccess(p.Status.SucceededTimes, timeOf(ref.RunTimes))
	}
	if ref.Unmerged {
		p.Status.UnmergedCount++
		p.Status.UnmergedSuccesses = append(p.Status.UnmergedSuccesses, v1alpha1.UnmergedSuccess{RunRef: ref, Sequence: p.Status.UnmergedCount})
	}
	if latest := p.Status.LatestSucceeded; latest == nil || replaces(ref, latest.RunRef, latest.CompletionTime) {
		p.Status.LatestSucceeded = succeededRun(ref, run)
	}
}

// completionOf returns when a run ended, if it is the latest success.
func (p *pass) completionOf(ref v1alpha1.RunRef) *metav1.Time {
	if success := p.Status.LatestSucceeded; success != nil && success.Number == ref.Number {
		return success.CompletionTime
	}
	return nil
}

// replaces reports whether a run is newer than the latest. A backfill or a resume starts late, so it goes by the time that it is
// for. The latest run's end stands in if an earlier release gave it no time.
func replaces(ref, latest v1alpha1.RunRef, ended *metav1.Time) bool {
	byNumber := cmp.Compare(ref.Number, latest.Number)
	own, other := timeOf(ref.RunTimes), timeOf(latest.RunTimes)
	if other.IsZero() && ended != nil {
		other = ended.Time
	}
	if !ref.Unmerged && (!latest.Unmerged || byNumber > 0) || own.IsZero() {
		return byNumber > 0
	}
	return cmp.Or(own.Compare(other), byNumber) > 0
}

func succeededRun(ref v1alpha1.RunRef, run *v1beta1.CustomRun) *v1alpha1.SucceededRun {
	success := &v1alpha1.SucceededRun{
		RunRef: ref, CompletionTime: run.Status.CompletionTime, Outputs: map[string]string{}, ArtifactVolume: artifactVolume(run.Spec.Workspaces),
	}
	// The smallest go first, so that one large result does not crowd the others out.
	room := maxOutputBytes
	for _, result := range slices.SortedStableFunc(slices.Values(run.Status.Results), func(a, b v1beta1.CustomRunResult) int { return len(a.Value) - len(b.Value) }) {
		room -= len(result.Name) + len(result.Value)
		if room >= 0 {
			success.Outputs[result.Name] = result.Value
		} else {
			success.Omitted = append(success.Omitted, result.Name)
		}
	}
	return success
}

// BeyondHistory returns the finished runs that the history limit no longer keeps. Package retention says which are still needed.
func BeyondHistory(config *v1alpha1.RunConfiguration, runs []*v1beta1.CustomRun) []*v1beta1.CustomRun {
	recorded := slices.DeleteFunc(slices.Clone(runs), func(run *v1beta1.CustomRun) bool {
		return !metav1.IsControlledBy(run, config) || !run.IsDone() || run.DeletionTimestamp != nil || isStarting(&config.Status, run) || isActive(&config.Status, run)
	})
	SortNewestFirst(recorded)
	if limit := ptr.Deref(config.Spec.HistoryLimit, defaultHistoryLimit); limit >= 0 && limit < len(recorded) {
		return recorded[limit:]
	}
	return nil
}

// SortNewestFirst sorts one RunConfiguration's runs by their numbers.
func SortNewestFirst(runs []*v1beta1.CustomRun) {
	slices.SortFunc(runs, func(a, b *v1beta1.CustomRun) int { return cmp.Compare(numberOf(b), numberOf(a)) })
}

func numberOf(run *v1beta1.CustomRun) int64 {
	number, _ := strconv.ParseInt(run.Annotations[weft.RunNumberAnnotation], 10, 64) // a run that lost its number counts as the oldest
	return number
}
