// Package children builds the parts of a child that are the same for every kind.
package children

import (
	"maps"
	"strconv"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// The kinds of plan.Child.
const (
	TaskRun     = pipeline.TaskRunControllerName
	PipelineRun = pipeline.PipelineRunControllerName
	CustomRun   = pipeline.CustomRunControllerName
	// Call is a task that runs in a worker.
	Call = "Call"
)

// ServiceIP is the result that has the address of a service's pod.
const ServiceIP = "ip"

// Metadata is what a definition adds to a child's labels and annotations.
type Metadata struct{ Labels, Annotations map[string]string }

// Meta returns a child's metadata. For labels and annotations, the order of precedence from lowest to highest is: the
// definition's, the run's, those of the parent's taskRunSpecs, and Weft's own.
func Meta(source *compile.Source, attempt plan.Attempt, definition Metadata) metav1.ObjectMeta {
	meta := Owned(source, attempt.Name)
	meta.Labels = merge(definition.Labels, source.Labels, source.Inherited.Metadata.Labels)
	meta.Labels[weft.RunLabel] = source.Name
	meta.Labels[weft.BeneathLabelPrefix+string(source.UID)] = ""
	meta.Labels[weft.AttemptLabel] = strconv.Itoa(attempt.Number)
	meta.Annotations = merge(definition.Annotations, source.Annotations, source.Inherited.Metadata.Annotations)
	for _, key := range compile.TriggerAnnotations {
		if value, given := source.Annotations[key]; given {
			meta.Annotations[key] = value
		}
	}
	meta.Annotations[weft.PathAnnotation] = attempt.Path
	meta.Annotations[weft.DepthAnnotation] = strconv.Itoa(source.Depth() + 1)
	return meta
}

// ThroughLabel returns the key of a label that names one of a run's child PipelineRuns, on everything inside that
// PipelineRun. Tekton's own label names only the innermost one.
func ThroughLabel(run types.UID) string { return "through." + weft.GroupName + "/" + string(run) }

// FirstNamed is the Name of a plan.Child whose first attempt has a name that people expect. Its retries get generated ones.
func FirstNamed(name string) func(serial int, digest string) string {
	return func(serial int, _ string) string {
		if serial > 0 {
			return ""
		}
		return name
	}
}

// Inheritable leaves out what never passes from one object to another.
func (m Metadata) Inheritable() Metadata {
	return Metadata{Labels: merge(m.Labels), Annotations: merge(m.Annotations)}
}

// NamePipeline labels a PipelineRun with its definition's name, if that has one here, and never with its parent's.
func (m Metadata) NamePipeline(run metav1.ObjectMeta) {
	delete(run.Labels, pipeline.PipelineLabelKey)
	if name, named := m.Labels[pipeline.PipelineLabelKey]; named {
		run.Labels[pipeline.PipelineLabelKey] = name
	}
}

// Owned is the metadata of an object that is deleted with the run.
func Owned(source *compile.Source, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       source.Namespace,
		Labels:          map[string]string{weft.RunLabel: source.Name},
		OwnerReferences: []metav1.OwnerReference{OwnerReference(source.Name, source.UID)},
	}
}

// OwnerReference points to a run. It does not block the run's deletion, which would need rights on its finalizers.
func OwnerReference(run string, uid types.UID) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: CustomRun, Name: run, UID: uid, Controller: new(true)}
}

func merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	maps.DeleteFunc(merged, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || key == AffinityAssistant || strings.HasPrefix(key, claimLabelPrefix) ||
			strings.HasPrefix(key, weft.GroupName+"/") || strings.HasPrefix(key, "chains.tekton.dev/")
	})
	return merged
}
