package launch

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// perRunKeys are the labels and annotations that control one run, or that a program added to it.
var perRunKeys = []string{
	weft.PausedAnnotation, weft.ParallelismAnnotation, weft.RetryAnnotation, weft.AbortAnnotation,
	weft.ResumeIgnoreChangesAnnotation, weft.ResumeRerunAnnotation, weft.ResumeKeyLabel, pipeline.PipelineLabelKey, corev1.LastAppliedConfigAnnotation,
}

// UserMetadata returns a copy of labels or annotations, without those that must not pass to a new run.
func UserMetadata(metadata map[string]string) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return slices.Contains(perRunKeys, key) || strings.HasPrefix(key, "chains.tekton.dev/") || strings.HasPrefix(key, "results.tekton.dev/")
	})
	return kept
}

// RunSuffix ends the generateName of a run that is named after its definition.
const RunSuffix = "-run-"

// GenerateNameFor returns the generateName of a definition's runs.
func GenerateNameFor(definition metav1.Object) string {
	return cmp.Or(definition.GetName(), "weft") + RunSuffix
}
