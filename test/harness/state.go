package harness

import (
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// State is a run's Succeeded condition. It is zero until the run has one.
type State struct {
	Status          corev1.ConditionStatus
	Reason, Message string
}

// StateOf reads the status of a TaskRun, a PipelineRun or a CustomRun.
func StateOf(status apis.ConditionAccessor) State {
	condition := status.GetCondition(apis.ConditionSucceeded)
	if condition == nil {
		return State{}
	}
	return State{condition.Status, condition.Reason, condition.Message}
}

// Succeeded reports whether the run ended in success.
func (s State) Succeeded() bool { return s.Status == corev1.ConditionTrue }

// Failed reports whether the run ended in any other way.
func (s State) Failed() bool { return s.Status == corev1.ConditionFalse }

// Done reports whether the run ended.
func (s State) Done() bool { return s.Succeeded() || s.Failed() }

func (s State) String() string {
	return fmt.Sprintf("Succeeded=%s (%s) %s", s.Status, s.Reason, s.Message)
}

// Results returns a CustomRun's results by name.
func Results(run *v1beta1.CustomRun) map[string]string {
	results := map[string]string{}
	for _, result := range run.Status.Results {
		results[result.Name] = result.Value
	}
	return results
}

// Details reads a CustomRun's status.extraFields.
func (ns *Namespace) Details(run *v1beta1.CustomRun) v1alpha1.RunDetails {
	ns.t.Helper()
	var details v1alpha1.RunDetails
	ns.Check(run.Status.DecodeExtraFields(&details))
	return details
}
