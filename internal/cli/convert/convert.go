// Package convert turns kfp-operator's RunConfigurations into Weft's.
package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const experimentKey = weft.GroupName + "/experiment"

type options struct {
	// namespace replaces each object's own.
	namespace string
	// claim is the PersistentVolumeClaim for the artifacts that pass between RunConfigurations.
	claim string
	now   time.Time
}

// converter converts one object.
type converter struct {
	options
	// sourceNamespace is the namespace that the object was written for.
	sourceNamespace string
	// notes name what has no counterpart, or needs a further step.
	notes []string
}

func (c *converter) note(field, format string, args ...any) {
	c.notes = append(c.notes, field+": "+fmt.Sprintf(format, args...))
}

// runConfiguration returns the counterpart of one of the operator's, or else the errors that Weft would refuse it for.
func (c *converter) runConfiguration(object *unstructured.Unstructured) (config *v1alpha1.RunConfiguration, errs []string) {
	var original struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Spec     operatorSpec         `json:"spec"`
		Status   runtime.RawExtension `json:"status"`
	}
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, []string{err.Error()}
	}
	if problems := strict.Decode(data, &original); len(problems) > 0 {
		return nil, formatProblems("", problems)
	}
	meta := original.Metadata
	if len(validation.IsDNS1123Subdomain(meta.Name)) > 0 {
		return nil, []string{fmt.Sprintf("metadata.name: %q is not an object's name; use lower-case letters, digits, '-' and '.'", meta.Name)}
	}
	if err := trigger.CheckName(meta.Name); err != nil {
		return nil, []string{"metadata.name: " + err.Error()}
	}
	c.sourceNamespace = meta.Namespace
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	config = &v1alpha1.RunConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.KindRunConfiguration},
		ObjectMeta: metav1.ObjectMeta{Name: meta.Name, Namespace: cmp.Or(c.namespace, meta.Namespace), Labels: meta.Labels, Annotations: meta.Annotations},
		Spec:       v1alpha1.RunConfigurationSpec{Run: c.run(original.Spec.Run), Triggers: c.triggers(original.Spec)},
	}
	// The operator gives each of its schedules on Kubeflow one run at a time.
	if len(config.Spec.Triggers.Schedules) > 0 {
		config.Spec.ConcurrencyPolicy = v1alpha1.ConcurrencyForbid
	}
	if data, err = json.Marshal(config.Spec); err != nil {
		return nil, []string{err.Error()}
	}
	return config, formatProblems("spec.", withOperatorFieldNames(trigger.Check(config.Name, data)))
}

func formatProblems(prefix string, problems compile.Problems) (errs []string) {
	for _, problem := range problems {
		errs = append(errs, prefix+problem.Field+": "+problem.Message)
	}
	return errs
}

var operatorFields = strings.NewReplacer(
	"run.ref.name", "run.pipeline", "run.params", "run.parameters", "].cron", "].cronExpression", "].timeZone", "].cronExpression",
	"valueFrom.runConfiguration", "valueFrom.runConfigurationRef.name", "valueFrom.output", "valueFrom.runConfigurationRef.outputArtifact",
)

// withOperatorFieldNames names each field as the user's file does.
func withOperatorFieldNames(problems compile.Problems) compile.Problems {
	for i := range problems {
		problems[i].Field = operatorFields.Replace(problems[i].Field)
	}
	return problems
}

func (c *converter) run(original operatorRun) v1alpha1.RunTemplate {
	if original.Provider != "" {
		c.note("spec.run.provider", "%q has no counterpart; runs execute in this cluster", original.Provider)
	}
	name, version, pinned := strings.Cut(original.Pipeline, ":")
	if pinned {
		c.note("spec.run.pipeline", "the version %q has no counterpart; runs use KFPPipeline %q as it is, so store a version that must not change under a name of its own", version, name)
	}
	run := v1alpha1.RunTemplate{Ref: v1alpha1.DefinitionRef{Kind: v1alpha1.KindKFPPipeline, Name: name}}
	switch experiment := original.ExperimentName; {
	case experiment == "":
	case len(validation.IsValidLabelValue(experiment)) == 0:
		run.Labels = map[string]string{experimentKey: experiment}
	default:
		run.Annotations = map[string]string{experimentKey: experiment}
		c.note("spec.run.experimentName", "%q cannot be a label's value, so it became the annotation %s", experiment, experimentKey)
	}

	passesArtifacts := len(original.Artifacts) > 0
	for i, parameter := range original.Parameters {
		run.Params = append(run.Params, c.param(fmt.Sprintf("spec.run.parameters[%d]", i), parameter))
		passesArtifacts = passesArtifacts || parameter.ValueFrom != nil
	}
	for i, artifact := range original.Artifacts {
		c.note(fmt.Sprintf("spec.run.artifacts[%d]", i), "the path %q has no counterpart; have the pipeline return that artifact as its output %q", artifact.Path, artifact.Name)
	}
	if passesArtifacts && c.claim == "" {
		c.note("spec.run", "an artifact passes between runs only on storage that they share; add --claim NAME, unless the pipelines use an object store")
	} else if passesArtifacts {
		run.Workspaces = []v1beta1.WorkspaceBinding{{Name: trigger.ArtifactsWorkspace, PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: c.claim}}}
	}
	return run
}

func (c *converter) param(field string, original operatorParameter) v1alpha1.RunParam {
	param := v1alpha1.RunParam{Name: original.Name}
	if original.ValueFrom == nil || original.Value != "" {
		param.Value = &v1beta1.ParamValue{Type: v1beta1.ParamTypeString, StringVal: original.Value}
	}
	if original.ValueFrom != nil {
		ref := original.ValueFrom.RunConfigurationRef
		param.ValueFrom = &v1alpha1.OutputRef{
			RunConfiguration: c.local(field+".valueFrom.runConfigurationRef.name", ref.Name), Output: ref.OutputArtifact, Optional: ref.Optional,
		}
	}
	return param
}

// local drops the namespace of a reference.
func (c *converter) local(field, reference string) string {
	namespace, name, qualified := strings.Cut(reference, "/")
	if !qualified {
		return reference
	}
	if namespace != c.sourceNamespace {
		c.note(field, "the namespace of %q has no counterpart; references stay within one, so apply %q beside this (-n puts all in one namespace)", reference, name)
	}
	return name
}

func (c *converter) triggers(original operatorSpec) (triggers v1alpha1.Triggers) {
	for i, schedule := range original.Triggers.Schedules {
		converted := v1alpha1.Schedule{Cron: strings.TrimSpace(schedule.CronExpression), StartTime: schedule.StartTime, EndTime: schedule.EndTime}
		if zone, found := strings.CutPrefix(strings.TrimPrefix(converted.Cron, "CRON_"), "TZ="); found {
			converted.TimeZone, converted.Cron, _ = strings.Cut(zone, " ")
		}
		if end := schedule.EndTime; end != nil && end.Time.Before(c.now) {
			c.note(fmt.Sprintf("spec.triggers.schedules[%d].endTime", i), "%s has passed, so this schedule starts nothing", end.UTC().Format(time.RFC3339))
		}
		triggers.Schedules = append(triggers.Schedules, converted)
	}
	for _, change := range original.Triggers.OnChange {
		triggers.OnChange = append(triggers.OnChange, v1alpha1.ChangeTrigger(change))
	}
	for i, reference := range original.Triggers.RunConfigurations {
		triggers.RunConfigurations = append(triggers.RunConfigurations, c.local(fmt.Sprintf("spec.triggers.runConfigurations[%d]", i), reference))
	}
	return triggers
}
