package trigger

import (
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// A run does no work until status.active has its UID. So one that is deleted before that may be created again, and one that a
// stalled leader creates late does nothing.

// OwnerOf returns the reference to a run's RunConfiguration, or nil.
func OwnerOf(run metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(run); owner != nil && owner.Kind == v1alpha1.KindRunConfiguration && owner.APIVersion == v1alpha1.SchemeGroupVersion.String() {
		return owner
	}
	return nil
}

// AwaitsRecord reports whether a run may not start yet. config is its owner, or nil if that is not known.
func AwaitsRecord(run *v1beta1.CustomRun, config *v1alpha1.RunConfiguration) bool {
	owner := OwnerOf(run)
	if owner == nil || len(run.Status.Conditions) > 0 {
		return false
	}
	// A copy that someone made by hand has another name, and nothing would record it.
	why := cause{kind: run.Labels[weft.TriggerTypeLabel], detail: run.Annotations[weft.TriggerCauseAnnotation]}
	return run.Name == runName(owner.Name, owner.UID, numberOf(run), why) && (config == nil || !isActive(&config.Status, run))
}

// IsDuplicate reports whether a run was created after its RunConfiguration had recorded another of its name.
func IsDuplicate(run *v1beta1.CustomRun, config *v1alpha1.RunConfiguration) bool {
	return AwaitsRecord(run, config) && !isStarting(&config.Status, run)
}

func isActive(status *v1alpha1.RunConfigurationStatus, run *v1beta1.CustomRun) bool {
	return slices.ContainsFunc(status.Active, func(ref v1alpha1.RunRef) bool { return ref.UID == run.UID })
}

// isStarting is also true for a run that is newer than the status.
func isStarting(status *v1alpha1.RunConfigurationStatus, run *v1beta1.CustomRun) bool {
	return numberOf(run) > status.RunCount || status.Starting != nil && status.Starting.Name == run.Name
}

// Needs reports whether a finished run must stay, because the status has yet to record its end or a follower to read its outputs.
func Needs(config *v1alpha1.RunConfiguration, run *v1beta1.CustomRun) bool {
	status := &config.Status
	return isStarting(status, run) || isActive(status, run) ||
		slices.ContainsFunc(status.UnmergedSuccesses, func(success v1alpha1.UnmergedSuccess) bool { return success.UID == run.UID })
}

// AwaitedResumes names the runs that a RunConfiguration has been asked to resume, until that has ended.
func AwaitedResumes(config *v1alpha1.RunConfiguration) (names []string) {
	for _, request := range Requests(config) {
		if status := StatusOf(&config.Status, request.ID); request.Err == nil && request.Resume != nil && (status == nil || !status.Ended()) {
			names = append(names, request.Resume.Annotations[weft.ResumeFromAnnotation])
		}
	}
	return names
}
