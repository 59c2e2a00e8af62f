package graph

import (
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/fingerprint"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// child returns the body that creates a TaskRun, PipelineRun or CustomRun. It prepares the metadata, and build adds the spec.
func (e *evaluator) child(kind string, in inputs, own children.Metadata, build func(metav1.ObjectMeta) (plan.Object, error)) plan.Body {
	child := plan.Child{Kind: kind}
	if kind == children.CustomRun {
		child.Timeout = compile.Duration(e.task.Timeout)
	}
	if e.task.Service {
		child.Timeout = e.task.timeoutUntilReady()
	}
	for _, w := range in.workspaces {
		if w.Claim != nil {
			child.Needs = append(child.Needs, plan.SharedObject{Object: w.Claim})
		}
	}
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		meta := children.Meta(e.source, attempt, own)
		meta.Labels[weft.TaskLabel], meta.Labels[tekton.PipelineTaskLabelKey] = e.task.Name, e.task.Name
		meta.Labels[tekton.MemberOfLabelKey] = tektonv1.PipelineTasks
		if in.inFinally {
			meta.Labels[tekton.MemberOfLabelKey] = tektonv1.PipelineFinallyTasks
		}
		if in.index != "" {
			meta.Labels[weft.IndexLabel] = in.index
		}
		if e.task.Resource != nil {
			for key, run := range map[string]types.UID{data.NodeAnnotation: e.source.UID, data.ResumedNodeAnnotation: in.resumed} {
				meta.Annotations[key] = fingerprint.Hash([]string{string(run), attempt.Path, in.repeats})
			}
		}
		if kind == children.PipelineRun {
			meta.Labels[children.ThroughLabel(e.source.UID)] = attempt.Name
		}
		return build(meta)
	}
	if in.isRemote() {
		child = e.remoteChild(child, in.target)
	}
	return e.reusableChild(in, child)
}
