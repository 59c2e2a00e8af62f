package kfptask

import (
	"maps"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
)

type spec struct {
	TaskSpec *tektonv1.TaskSpec `json:"taskSpec"`
}

// Check returns the problems in an embedded spec. Tekton validates the steps when their TaskRun is created.
func Check(data []byte) compile.Problems {
	_, problems := readSpec(data)
	return problems
}

func readSpec(data []byte) (read spec, problems compile.Problems) {
	if len(data) > 0 {
		problems = strict.Decode(data, &read)
	}
	return read, problems
}

// plain runs the embedded taskSpec as it is.
func plain(source *compile.Source) plan.Body {
	var data []byte
	if embedded := source.Spec.CustomSpec; embedded != nil {
		data = embedded.Spec.Raw
	}
	own, problems := readSpec(data)
	if len(problems) == 0 && own.TaskSpec == nil {
		problems = compile.Problems{{Field: "taskSpec", Message: `missing; embed one, or pass the param "type"`}}
	}
	if len(problems) > 0 {
		return problems.Outcome("the " + Kind)
	}
	run := tektonv1.TaskRunSpec{
		TaskSpec: own.TaskSpec, Params: children.Params(source.Spec.Params),
		ServiceAccountName: source.Spec.ServiceAccountName, PodTemplate: source.PodTemplate,
		Timeout: &metav1.Duration{}, // the run enforces its own
	}
	child := plan.Child{Kind: children.TaskRun}
	workspaces := children.Workspaces(source)
	for _, name := range slices.Sorted(maps.Keys(workspaces)) {
		workspace := workspaces[name]
		run.Workspaces = append(run.Workspaces, workspace.WorkspaceBinding)
		if workspace.Claim != nil {
			child.Needs = append(child.Needs, plan.SharedObject{Object: workspace.Claim})
		}
	}
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		embedded := source.Spec.CustomSpec.Metadata
		meta := children.Meta(source, attempt, children.Metadata{Labels: embedded.Labels, Annotations: embedded.Annotations})
		return &tektonv1.TaskRun{ObjectMeta: meta, Spec: *run.DeepCopy()}, nil
	}
	return fingerprint.Offer(source, child, run.Workspaces, plan.Reusable{Then: children.Inherit(source, child, children.Options{})})
}
