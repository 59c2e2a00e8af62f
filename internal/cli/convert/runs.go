package convert

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (c *converter) runConfiguration(original manifest[operatorSpec]) metav1.Object {
	return c.configuration(original.Metadata, v1alpha1.RunConfigurationSpec{Run: c.run("spec.run", original.Spec.Run), Triggers: c.triggers(original.Spec.Triggers)})
}

func (c *converter) configuration(meta metav1.ObjectMeta, spec v1alpha1.RunConfigurationSpec) *v1alpha1.RunConfiguration {
	// The operator gives each of its schedules on Kubeflow one run at a time.
	if len(spec.Triggers.Schedules) > 0 {
		spec.ConcurrencyPolicy = v1alpha1.ConcurrencyForbid
	}
	if err := trigger.CheckName(meta.Name); err != nil {
		c.errs = append(c.errs, "metadata.name: "+err.Error())
	}
	c.checkConfiguration(meta.Name, spec)
	return &v1alpha1.RunConfiguration{TypeMeta: typeOf(v1alpha1.KindRunConfiguration), ObjectMeta: c.metadata(meta), Spec: spec}
}

func (c *converter) checkConfiguration(name string, spec v1alpha1.RunConfigurationSpec) {
	data, _ := json.Marshal(spec) // it was decoded from JSON
	c.report("spec.", trigger.Check(name, data))
}

// ofConfiguration reports whether the operator made an object for a RunConfiguration, which is converted in its place.
func (c *converter) ofConfiguration(meta metav1.ObjectMeta) bool {
	owned := slices.ContainsFunc(meta.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == v1alpha1.KindRunConfiguration })
	if owned {
		c.note("metadata.ownerReferences", "left out, as it belongs to a RunConfiguration; convert that")
	}
	return owned
}

func (c *converter) runSchedule(original manifest[operatorRunSchedule]) metav1.Object {
	if c.ofConfiguration(original.Metadata) {
		return nil
	}
	spec := original.Spec
	return c.configuration(original.Metadata, v1alpha1.RunConfigurationSpec{
		Run: c.run("spec", spec.operatorRun), Triggers: v1alpha1.Triggers{Schedules: []v1alpha1.Schedule{c.schedule("spec.schedule", spec.Schedule)}},
	})
}

// macro matches those that Kubeflow expands in a single run.
var macro = regexp.MustCompile(`\[\[(CurrentTime|RunUUID)`)

func (c *converter) singleRun(original manifest[operatorRun]) metav1.Object {
	if c.ofConfiguration(original.Metadata) {
		return nil
	}
	if status := original.Status; status.Provider.ID != "" || status.CompletionState != "" {
		c.note("status", "left out, as it has already run; to run it again, remove its status")
		return nil
	}
	spec := v1alpha1.RunConfigurationSpec{Run: c.run("spec", original.Spec)}
	if slices.ContainsFunc(original.Spec.Parameters, func(p operatorParameter) bool { return p.ValueFrom != nil || macro.MatchString(p.Value) }) {
		c.note("spec.parameters", "it became a RunConfiguration, which fills in its outputs and macros, and starts one run")
		spec.Triggers.OnChange = []v1alpha1.ChangeTrigger{v1alpha1.OnChangeRunSpec}
		return c.configuration(original.Metadata, spec)
	}
	if original.Metadata.Name == "" {
		c.note("metadata.generateName", "kubectl apply refuses it; use kubectl create, or give %q a name", original.Metadata.GenerateName)
	}
	c.checkConfiguration(original.Metadata.Name, spec)
	run, err := trigger.RunOf(c.metadata(original.Metadata), spec.Run)
	if err != nil {
		c.errs = append(c.errs, err.Error())
		return nil
	}
	return &customRun{metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: children.CustomRun}, run.ObjectMeta, run.Spec}
}

// customRun has no status, which Tekton's type would print.
type customRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              v1beta1.CustomRunSpec `json:"spec"`
}
