package children

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
)

// The labels and annotations of controllers that act on the parent.
const (
	pacGroup      = "pipelinesascode.tekton.dev"
	prunerGroup   = "pruner.tekton.dev"
	resultsGroup  = "results.tekton.dev"
	kueueGroup    = "kueue.x-k8s.io"
	kueueRequests = "kueue.konflux-ci.dev"

	managedByLabel = "app.kubernetes.io/managed-by"
)

// pacEventAnnotations describe the commit, for steps to read. They are safe to inherit, since Pipelines-as-Code neither
// reports nor prunes by them.
var pacEventAnnotations = []string{
	"branch", "event-type", "pull-request", "repo-url", "sender", "sha", "sha-title", "sha-url",
	"source-branch", "source-repo-url", "url-org", "url-repository",
}

// removeParentMetadata removes the labels and annotations that would make another controller mistake a child for its
// parent. What the parent's taskRunSpecs set is meant for the children, and stays.
func removeParentMetadata(source *compile.Source, meta *metav1.ObjectMeta, kind string, remote bool) {
	forChildren := source.Inherited.Metadata
	maps.DeleteFunc(meta.Labels, func(key, value string) bool {
		_, keep := forChildren.Labels[key]
		return !keep && kind == PipelineRun && isParentLabel(key, value, remote)
	})
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool {
		_, keep := forChildren.Annotations[key]
		return !keep && isParentAnnotation(key, kind, remote)
	})
}

// isParentLabel is about PipelineRuns, which those controllers list by label. A TaskRun keeps its labels, as Tekton's own do.
func isParentLabel(key, value string, remote bool) bool {
	switch group, _, _ := strings.Cut(key, "/"); group {
	case pacGroup:
		return true
	case kueueGroup:
		// A child in its parent's queue could wait for ever for the quota that the parent holds. Another cluster's Kueue sees no parent.
		return !remote
	default:
		return key == managedByLabel && value == pacGroup
	}
}

func isParentAnnotation(key, kind string, remote bool) bool {
	switch group, name, _ := strings.Cut(key, "/"); group {
	case pacGroup:
		return kind == PipelineRun && !slices.Contains(pacEventAnnotations, name)
	case kueueGroup, kueueRequests:
		return kind == PipelineRun && !remote
	case prunerGroup:
		return true
	case resultsGroup:
		// result and resultAnnotations file the child under its parent's Result, so they stay. The rest describe the
		// parent's own record. On another cluster a child has no owner, so even those two would make it replace that
		// Result's summary.
		return remote || name != "result" && name != "resultAnnotations"
	default:
		return false
	}
}
