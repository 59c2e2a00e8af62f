package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// ofOneRun are the labels and annotations that steered a run, or that a program left on it.
var ofOneRun = []string{
	weft.PausedAnnotation, weft.ParallelismAnnotation, weft.RetryAnnotation, weft.AbortAnnotation,
	weft.ResumeIgnoreChangesAnnotation, weft.ResumeKeyLabel, pipeline.PipelineLabelKey, corev1.LastAppliedConfigAnnotation,
}

func authored(metadata map[string]string) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return slices.Contains(ofOneRun, key) || strings.HasPrefix(key, "chains.tekton.dev/") || strings.HasPrefix(key, "results.tekton.dev/")
	})
	return kept
}
