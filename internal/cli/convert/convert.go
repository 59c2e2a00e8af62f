// Package convert turns kfp-operator's objects, and KFP's PipelineVersions, into Weft's.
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

// batch is what the objects of one command share.
type batch struct {
	options
	// versions gives Weft's name for each NAMESPACE/PIPELINE:VERSION that the files contain.
	versions map[string]string
	newest   map[identity]newestVersion
}

// converter converts one object.
type converter struct {
	*batch
	// sourceNamespace is the namespace that the object was written for.
	sourceNamespace string
	// fields renames Weft's fields to those of the user's file.
	fields *strings.Replacer
	// notes name what has no counterpart, or needs a further step. errs are what Weft would refuse the result for.
	notes, errs []string
}

func (c *converter) note(field, format string, args ...any) {
	c.notes = append(c.notes, field+": "+fmt.Sprintf(format, args...))
}

// convertWith decodes an object, and returns its counterpart. That is nil for one that is left out, or cannot be read.
func convertWith[Spec any](c *converter, object *unstructured.Unstructured, convert func(manifest[Spec]) metav1.Object) metav1.Object {
	var written struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Spec     Spec                 `json:"spec"`
		Status   runtime.RawExtension `json:"status"`
	}
	data, _ := object.MarshalJSON() // it was decoded from JSON
	if c.errs = formatProblems("", strict.Decode(data, &written)); len(c.errs) > 0 {
		return nil
	}
	original := manifest[Spec]{Metadata: written.Metadata, Spec: written.Spec}
	if name := original.Metadata.Name; len(validation.IsDNS1123Subdomain(name)) > 0 && (name != "" || object.GetKind() != "Run" || object.GetGenerateName() == "") {
		c.errs = []string{fmt.Sprintf("metadata.name: %q is not an object's name; use lower-case letters, digits, '-' and '.'", name)}
		return nil
	}
	if written.Status.Raw != nil {
		if err := json.Unmarshal(written.Status.Raw, &original.Status); err != nil {
			c.errs = []string{fmt.Sprintf("status: %v; remove it", err)}
			return nil
		}
	}
	c.sourceNamespace = original.Metadata.Namespace
	return convert(original)
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind}
}

func (c *converter) metadata(meta metav1.ObjectMeta) metav1.ObjectMeta {
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	kept := metav1.ObjectMeta{Name: meta.Name, Namespace: cmp.Or(c.namespace, meta.Namespace), Labels: meta.Labels, Annotations: meta.Annotations}
	if meta.Name == "" {
		kept.GenerateName = meta.GenerateName
	}
	return kept
}

func formatProblems(prefix string, problems compile.Problems) (errs []string) {
	for _, problem := range problems {
		errs = append(errs, prefix+problem.Field+": "+problem.Message)
	}
	return errs
}

// report adds problems under the fields of the user's file.
func (c *converter) report(prefix string, problems compile.Problems) {
	for i := range problems {
		problems[i].Field = c.fields.Replace(problems[i].Field)
	}
	c.errs = append(c.errs, formatProblems(prefix, problems)...)
}

// operatorFields returns the renaming of fields for one of the operator's kinds.
func operatorFields(kind string) *strings.Replacer {
	run, schedule := "run.", "triggers.schedules[0]"
	if kind != v1alpha1.KindRunConfiguration {
		run, schedule = "", "schedule"
	}
	return strings.NewReplacer(
		"run.ref.name", run+"pipeline", "run.ref.version", run+"pipeline", "run.params", run+"parameters", "run.", run,
		"triggers.schedules[0]", schedule, ".cron", ".cronExpression", ".timeZone", ".cronExpression",
		"valueFrom.runConfiguration", "valueFrom.runConfigurationRef.name", "valueFrom.output", "valueFrom.runConfigurationRef.outputArtifact",
		"source.function", "framework.parameters.pipeline", "source.", "",
	)
}

func (c *converter) provider(field, name string) {
	if name != "" {
		c.note(field+".provider", "%q has no counterpart; runs execute in this cluster", name)
	}
}

func (c *converter) run(field string, original operatorRun) v1alpha1.RunTemplate {
	c.provider(field, original.Provider)
	name, pinned, _ := strings.Cut(original.Pipeline, ":")
	if converted, known := c.versions[cmp.Or(c.namespace, c.sourceNamespace)+"/"+original.Pipeline]; known {
		pinned = converted
	} else if pinned != "" {
		c.note(field+".pipeline", "the files lack version %q, and runs need it; convert its PipelineVersion too, or pin one of the KFPPipeline's status.versions", pinned)
	}
	run := v1alpha1.RunTemplate{Ref: v1alpha1.DefinitionRef{Kind: v1alpha1.KindKFPPipeline, Name: name, Version: pinned}, Artifacts: original.Artifacts}
	switch experiment := original.ExperimentName; {
	case experiment == "":
	case len(validation.IsValidLabelValue(experiment)) == 0:
		run.Labels = map[string]string{experimentKey: experiment}
	default:
		run.Annotations = map[string]string{experimentKey: experiment}
		c.note(field+".experimentName", "%q cannot be a label's value, so it became the annotation %s", experiment, experimentKey)
	}

	passesArtifacts := len(original.Artifacts) > 0
	for i, parameter := range original.Parameters {
		run.Params = append(run.Params, c.param(fmt.Sprintf("%s.parameters[%d]", field, i), parameter))
		passesArtifacts = passesArtifacts || parameter.ValueFrom != nil
	}
	if passesArtifacts && c.claim == "" {
		c.note(field, "an artifact passes between runs only on storage that they share; add --claim NAME, unless the pipelines use an object store")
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

func (c *converter) schedule(field string, original operatorSchedule) v1alpha1.Schedule {
	converted := v1alpha1.Schedule{Cron: strings.TrimSpace(original.CronExpression), StartTime: original.StartTime, EndTime: original.EndTime}
	if zone, found := strings.CutPrefix(strings.TrimPrefix(converted.Cron, "CRON_"), "TZ="); found {
		converted.TimeZone, converted.Cron, _ = strings.Cut(zone, " ")
	}
	if end := original.EndTime; end != nil && end.Time.Before(c.now) {
		c.note(field+".endTime", "%s has passed, so this schedule starts nothing", end.UTC().Format(time.RFC3339))
	}
	return converted
}

func (c *converter) triggers(original operatorTriggers) (triggers v1alpha1.Triggers) {
	for i, schedule := range original.Schedules {
		triggers.Schedules = append(triggers.Schedules, c.schedule(fmt.Sprintf("spec.triggers.schedules[%d]", i), schedule))
	}
	for _, change := range original.OnChange {
		triggers.OnChange = append(triggers.OnChange, v1alpha1.ChangeTrigger(change))
	}
	for i, reference := range original.RunConfigurations {
		triggers.RunConfigurations = append(triggers.RunConfigurations, c.local(fmt.Sprintf("spec.triggers.runConfigurations[%d]", i), reference))
	}
	return triggers
}
