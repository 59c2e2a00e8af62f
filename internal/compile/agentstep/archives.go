package agentstep

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// ArchivesLookup asks whether a store still has the archives of a success that is about to be reused.
var ArchivesLookup = compile.Lookup[Archives, ArchivesAnswer]{
	Kind: "archives", Name: compile.AsJSON[Archives](), Offline: compile.None[Archives, ArchivesAnswer],
	Describe: func(Archives) string { return "the artifact store" },
}

// Archives are the stored outputs of a success, and how a pod reaches their store.
type Archives struct {
	Store          Store             `json:"store"`
	Wanted         []data.Stored     `json:"wanted"`
	ServiceAccount string            `json:"serviceAccount,omitempty"`
	PodTemplate    *pod.Template     `json:"podTemplate,omitempty"`
	Annotations    map[string]string `json:"annotations,omitempty"`
	// Subject is the plan.Cache's, if the success is from the cache. The run is likely to ask next about others of that subject.
	Subject string `json:"subject,omitempty"`
}

// ArchivesAnswer is empty if the store has them all.
type ArchivesAnswer struct {
	Missing data.Stored `json:"missing,omitzero"`
	// Unverified says why the store could not be asked.
	Unverified string `json:"unverified,omitempty"`
}

// WhyGone says why the outputs of an earlier success are of no use, or returns "". request needs all but Store and Wanted.
func (t *Task) WhyGone(earlier plan.Outcome, request Archives, facts plan.Facts) string {
	outputs := map[string]plan.Value{}
	for _, output := range t.Outputs {
		outputs[output.Name] = earlier.Results[output.Name]
	}
	request.Store, request.Wanted = t.Store, data.StoredIn(outputs)
	return request.WhyGone(facts)
}

// WhyGone says what the store no longer has, or returns "".
func (a Archives) WhyGone(facts plan.Facts) string {
	if len(a.Wanted) == 0 {
		return ""
	}
	// An error means that there is no answer yet. The engine then asks, and calls this again.
	switch answer, _ := ArchivesLookup.Decode(facts.Answer(ArchivesLookup.Request(a))); {
	case answer.Missing != data.Stored{}:
		return fmt.Sprintf("the artifact store no longer has its %s", answer.Missing)
	case answer.Unverified != "":
		return "the artifact store could not be asked for its outputs: " + answer.Unverified
	default:
		return ""
	}
}

// CheckTimeout bounds the TaskRun of a check. All that depends on it is a reuse.
const CheckTimeout = 2 * time.Minute

// CheckTaskRun returns the TaskRun that looks for the archives. The controller has no credentials, and mounts no claim.
func (a Archives) CheckTaskRun(source *compile.Source, name string) (*tektonv1.TaskRun, error) {
	encoded, err := argument.Encode(data.Check{Store: a.Store.URL, Namespace: source.Namespace, Wanted: a.Wanted})
	if err != nil {
		return nil, err
	}
	run := &tektonv1.TaskRun{ObjectMeta: children.Meta(source, plan.Attempt{Name: name}, children.Metadata{Annotations: a.Annotations}), Spec: tektonv1.TaskRunSpec{
		ServiceAccountName: a.ServiceAccount, PodTemplate: a.PodTemplate, Timeout: &metav1.Duration{Duration: CheckTimeout},
		TaskSpec: &tektonv1.TaskSpec{Results: []tektonv1.TaskResult{{Name: data.PresentResult}, {Name: data.ErrorResult}}},
	}}
	a.Store.keepDefaultSecurity(&run.Spec)
	access, podContext := AccessTo(source.Settings, a.Store.Claim(), a.Store.Claim() == ""), cmp.Or(run.Spec.PodTemplate, &pod.Template{}).SecurityContext
	run.Spec.TaskSpec.Steps = []tektonv1.Step{{
		Name: "weft-check", Image: access.Image, Command: []string{access.Program}, Args: append([]string{data.CommandCheck}, encoded...),
		SecurityContext: Restricted(podContext, ptr.Deref(cmp.Or(podContext, &corev1.PodSecurityContext{}).RunAsUser, 1) != 0),
	}}
	access.addTo(&run.Spec, &run.Spec.TaskSpec.Steps[0], source.Settings)
	child, options := plan.Child{Build: func(plan.Attempt) (plan.Object, error) { return run, nil }}, children.Options{}
	a.Store.Place(&child, &options)
	_, err = children.Inherit(source, child, options).Build(plan.Attempt{})
	run.Spec.ComputeResources = nil // the parent's are for the work
	return run, err
}
