// Package subpipeline builds the PipelineRuns of kfp-tekton's custom tasks.
package subpipeline

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// Decode reads a spec as kfp-tekton does, ignoring the fields that it does not know.
func Decode[T any](data []byte, spec *T) compile.Problems {
	if len(data) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, spec); err != nil {
		return compile.Problems{{Message: err.Error() + "; correct that field"}}
	}
	return nil
}

// Check returns the problems in a body.
func Check(body kfptekton.Body) compile.Problems {
	switch ref := body.PipelineRef; {
	case (ref == nil) == (body.PipelineSpec == nil):
		return compile.Problems{{Field: "pipelineRef", Message: "set exactly one of pipelineRef and pipelineSpec"}}
	case ref != nil:
		return compile.TektonProblems(ref.Validate(compile.TektonContext()).ViaField("pipelineRef"))
	default:
		defaulted := body.PipelineSpec.DeepCopy()
		defaulted.SetDefaults(context.Background())
		return compile.TektonProblems(defaulted.Validate(compile.TektonContext()).ViaField("pipelineSpec"))
	}
}

// Template is what a run's PipelineRuns have in common.
type Template struct {
	Source *compile.Source
	Spec   tektonv1.PipelineRunSpec
	// Tasks are the body's tasks, including finally. It is empty if a resolver fetches the Pipeline.
	Tasks []tektonv1.PipelineTask
	Needs []plan.Need
	// NeverReuse, if set, is the reason why a resume must run these PipelineRuns again.
	NeverReuse string

	metadata children.Metadata
}

// Prepare builds a body's Template and passes it to then. A named Pipeline is read once, so that an edit cannot change a run
// halfway. The bindings in own replace the run's bindings of the same name.
func Prepare(source *compile.Source, body kfptekton.Body, own []tektonv1.WorkspaceBinding, then func(Template) plan.Body) plan.Body {
	t := Template{Source: source, Spec: tektonv1.PipelineRunSpec{PipelineRef: body.PipelineRef, PipelineSpec: body.PipelineSpec}}
	workspaces := children.Workspaces(source)
	for _, binding := range own {
		t.Spec.Workspaces = append(t.Spec.Workspaces, binding)
		delete(workspaces, binding.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(workspaces)) {
		t.Spec.Workspaces = append(t.Spec.Workspaces, workspaces[name].WorkspaceBinding)
		if claim := workspaces[name].Claim; claim != nil {
			t.Needs = append(t.Needs, plan.SharedObject{Object: claim})
		}
	}
	if spec := body.PipelineSpec; spec != nil {
		t.Tasks = slices.Concat(spec.Tasks, spec.Finally)
		return then(t)
	}
	if body.PipelineRef.Resolver != "" {
		return then(t)
	}
	return compile.DefinitionLookup(compile.KindPipeline).Read(body.PipelineRef.Name, func(found compile.Definition) plan.Body {
		t, spec := t, &tektonv1.PipelineSpec{}
		if problems := Decode(found.Spec.Raw, spec); len(problems) > 0 {
			return problems.Outcome("Pipeline " + body.PipelineRef.Name)
		}
		t.Tasks = slices.Concat(spec.Tasks, spec.Finally)
		if source.Settings.EmbedTasks {
			t.Spec.PipelineRef, t.Spec.PipelineSpec = nil, spec
			t.metadata = children.Metadata{Labels: found.Labels, Annotations: found.Annotations}
		}
		return then(t)
	})
}

// parentLabels are removed from a child, or other controllers would mistake it for its parent.
var parentLabels = []string{tekton.PipelineLabelKey, tekton.PipelineRunLabelKey, tekton.PipelineTaskLabelKey, "pipeline/runid"}

// Body makes child create one PipelineRun from the template, and calls finish to customize it.
func (t Template) Body(child plan.Child, finish func(*tektonv1.PipelineRun)) plan.Body {
	child.Kind, child.Needs = children.PipelineRun, t.Needs
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		run := &tektonv1.PipelineRun{ObjectMeta: children.Meta(t.Source, attempt, t.metadata), Spec: t.Spec}
		for _, key := range parentLabels {
			delete(run.Labels, key)
		}
		run.Labels[children.ThroughLabel(t.Source.UID)] = attempt.Name
		finish(run)
		return run, nil
	}
	completed := children.Inherit(t.Source, child, children.Options{Tasks: t.Tasks})
	return fingerprint.Offer(t.Source, child, t.Spec.Workspaces, plan.Reusable{Never: t.NeverReuse, Then: completed})
}

// PodTemplate merges a definition's pod template over the parent's.
func PodTemplate(source *compile.Source, own *pod.Template) *pod.Template {
	return pod.MergePodTemplateWithDefault(own.DeepCopy(), source.PodTemplate)
}
