package compile

import (
	"strings"
	"time"

	"weft.dev/weft/pkg/apis/weft"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/config"
)

// Version is stored with each run. Raise it when the same source would compile to a plan that older records
// may not fit: the engine then migrates them. docs/develop/journal.md lists what each version changed.
const Version = 3

// Source is a run as it was at its start: all that a compiler may depend on.
type Source struct {
	Compiler    int                   `json:"compiler"`
	Started     time.Time             `json:"started"`
	Name        string                `json:"name"`
	Namespace   string                `json:"namespace"`
	UID         types.UID             `json:"uid"`
	Labels      map[string]string     `json:"labels,omitempty"`
	Annotations map[string]string     `json:"annotations,omitempty"`
	Spec        v1beta1.CustomRunSpec `json:"spec"`
	// Seniority is a sort key: an older run has a smaller one, when compared as text.
	Seniority string `json:"seniority,omitempty"`
	// ParentTrace is the span context of the parent PipelineRun, if it is traced.
	ParentTrace map[string]string `json:"parentTrace,omitempty"`
	// PodTemplate is the parent's, which Tekton does not pass to a CustomRun.
	PodTemplate *pod.Template   `json:"podTemplate,omitempty"`
	Inherited   Inherited       `json:"inherited,omitzero"`
	Settings    config.Settings `json:"settings"`
	// Preview is set where the plan is only read, with no cluster and no results.
	Preview *Preview `json:"-"`
}

// Migrate adapts a source that an earlier release stored. Under those, the annotations that name a cluster sent only a Pipeline.
func (s *Source) Migrate() {
	if s.Compiler >= Version || TypeOf(&s.Spec).Kind == KindPipeline {
		return
	}
	for _, key := range []string{weft.ClusterAnnotation, weft.PlacementAnnotation} {
		if delete(s.Annotations, key); s.Spec.CustomSpec != nil {
			delete(s.Spec.CustomSpec.Metadata.Annotations, key)
		}
	}
}

// TypeOf returns the custom task's type, whether it is referenced or embedded.
func TypeOf(spec *v1beta1.CustomRunSpec) metav1.TypeMeta {
	switch {
	case spec.CustomRef != nil:
		return metav1.TypeMeta{APIVersion: spec.CustomRef.APIVersion, Kind: string(spec.CustomRef.Kind)}
	case spec.CustomSpec != nil:
		return metav1.TypeMeta{APIVersion: spec.CustomSpec.APIVersion, Kind: spec.CustomSpec.Kind}
	default:
		return metav1.TypeMeta{}
	}
}

// DefinitionName is the name of a run's definition without any version, or "" if that is embedded.
func DefinitionName(spec *v1beta1.CustomRunSpec) string {
	if spec.CustomRef == nil {
		return ""
	}
	name, _, _ := strings.Cut(spec.CustomRef.Name, ":")
	return name
}

// Duration reads an optional duration, of which the zero value is no limit.
func Duration(d *metav1.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return d.Duration
}
