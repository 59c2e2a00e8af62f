package trigger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// A follower is a RunConfiguration that another's successes trigger. It usually looks only at the latest, so quick successes
// merge. That would lose the dates of a backfill, or of a night that was mended. So such a success is also listed in
// status.unmergedSuccesses, and its run is kept, until each follower has started a run for it.

// Unfollowed returns the unmerged successes of source for which a follower has not started a run yet.
func Unfollowed(follower *v1alpha1.RunConfigurationStatus, name string, source *v1alpha1.RunConfiguration) []v1alpha1.UnmergedSuccess {
	handled := handledCount(follower, name, &source.Status)
	return slices.DeleteFunc(slices.Clone(source.Status.UnmergedSuccesses), func(success v1alpha1.UnmergedSuccess) bool { return success.Sequence <= handled })
}

func handledCount(follower *v1alpha1.RunConfigurationStatus, name string, source *v1alpha1.RunConfigurationStatus) int64 {
	switch handled, follows := follower.Triggers.UnmergedCounts[name]; {
	case !follows:
		return source.UnmergedCount
	case handled > source.UnmergedCount: // the source was deleted and made again
		return 0
	default:
		return handled
	}
}

// dropFollowed removes the unmerged successes that no follower needs any more.
func (p *pass) dropFollowed() {
	needed := p.Status.UnmergedCount
	for _, follower := range p.Followers {
		needed = min(needed, handledCount(&follower.Status, p.Config.Name, &p.Status))
	}
	p.Status.UnmergedSuccesses = slices.DeleteFunc(p.Status.UnmergedSuccesses, func(success v1alpha1.UnmergedSuccess) bool { return success.Sequence <= needed })
}

// followedRuns returns a run for the oldest unmerged success of each source.
func (p *pass) followedRuns() (runs []dueRun) {
	counts := map[string]int64{}
	for _, name := range p.Config.Spec.Triggers.RunConfigurations {
		source := p.Others[name]
		if source == nil {
			counts[name] = 0
			continue
		}
		counts[name] = handledCount(&p.Status, name, &source.Status)
		for _, success := range Unfollowed(&p.Status, name, source) {
			why := "it has been deleted"
			if run := p.Runs[success.UID]; run != nil {
				outputs := succeededRun(success.RunRef, run)
				if why = p.whyOutputsLack(name, outputs); why == "" {
					runs = append(runs, p.runAfter(name, success, outputs))
					break
				}
			}
			counts[name] = success.Sequence
			p.recordEvent(corev1.EventTypeWarning, EventRunSkipped, "started nothing after CustomRun %s of %s: %s", success.Name, name, why)
		}
	}
	p.Status.Triggers.UnmergedCounts = counts
	return runs
}

// whyOutputsLack names a required output that a success lacks and others have, as when a filter has rejected its model. Waiting
// for it would hold up every later success. For a name that may be misspelt the follower does wait, so that no date is lost.
func (p *pass) whyOutputsLack(source string, success *v1alpha1.SucceededRun) string {
	// The source then starts nothing more, so it could never give the output.
	isFull := len(p.Others[source].Status.UnmergedSuccesses) >= maxActive
	for _, param := range p.Config.Spec.Run.Params {
		if from := param.ValueFrom; from != nil && !from.Optional && from.RunConfiguration == source {
			if _, found := success.Outputs[from.Output]; !found && (isFull || p.isKnownOutput(source, from.Output)) {
				return fmt.Sprintf("it passes on no output %q", from.Output)
			}
		}
	}
	return ""
}

func (p *pass) isKnownOutput(source, output string) bool {
	other := p.Others[source]
	hasIt := func(success v1alpha1.UnmergedSuccess) bool {
		run := p.Runs[success.UID]
		return run != nil && slices.ContainsFunc(run.Status.Results, func(result v1beta1.CustomRunResult) bool { return result.Name == output })
	}
	_, inLatest := cmp.Or(other.Status.LatestSucceeded, &v1alpha1.SucceededRun{}).Outputs[output]
	return inLatest || slices.ContainsFunc(other.Status.UnmergedSuccesses, hasIt) ||
		slices.ContainsFunc(other.Spec.Run.Artifacts, func(artifact v1alpha1.ExportedArtifact) bool { return artifact.Name == output })
}

func (p *pass) runAfter(source string, success v1alpha1.UnmergedSuccess, outputs *v1alpha1.SucceededRun) dueRun {
	return dueRun{
		cause: cause{TypeRunConfiguration, source, string(success.UID)}, times: p.inheritedTimes(success.RunTimes), unmerged: true, outputs: outputs,
		markHandled: func() {
			seen := &p.Status.Triggers
			seen.UnmergedCounts[source] = success.Sequence
			if latest := p.latestSuccess(source); latest != nil && latest.UID == success.UID {
				seen.RunConfigurations[source] = success.UID
			}
		},
	}
}

// inheritedTimes makes a run for the same time as the run that it follows, if there is one.
func (p *pass) inheritedTimes(of v1alpha1.RunTimes) v1alpha1.RunTimes {
	if of.TriggerTime != "" {
		return of
	}
	return p.timetable.timesAt(p.now, noTime)
}

// awaitsTurn reports whether a success of a source will start a run of its own.
func (p *pass) awaitsTurn(source string, uid types.UID) bool {
	return slices.ContainsFunc(Unfollowed(&p.Status, source, p.Others[source]), func(success v1alpha1.UnmergedSuccess) bool { return success.UID == uid })
}
