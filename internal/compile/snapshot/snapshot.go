// Package snapshot keeps a named Pipeline as a run first read it, so that every attempt runs the same one.
package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// Pipeline is what a pipelineRef led to. The zero value leaves the reference to Tekton.
type Pipeline struct {
	name  string
	found compile.Definition
}

// Take reads the Pipeline that ref names, and calls then. A missing Pipeline is left for Tekton to report.
func Take(source *compile.Source, ref *tektonv1.PipelineRef, then func(Pipeline) plan.Body) plan.Body {
	if !source.Settings.EmbedTasks || source.Preview != nil || ref == nil || ref.Resolver != "" {
		return then(Pipeline{})
	}
	// A preview leaves the reference to Tekton.
	unanswered := func() plan.Body { return then(Pipeline{name: ref.Name}) }
	return compile.SnapshotLookup(compile.KindPipeline).ReadOr(ref.Name, unanswered, func(found compile.Definition) plan.Body {
		return then(Pipeline{name: ref.Name, found: found})
	})
}

// Into makes a child embed the Pipeline that it names. Take the fingerprint from the original child, so that a miss names the Pipeline.
func (p Pipeline) Into(child plan.Child) plan.Child {
	if len(p.found.Spec.Raw) == 0 {
		return child
	}
	// Tekton checks an embedded Pipeline more strictly than a named one, and can be set to refuse any.
	build := child.Build
	child.Fallback = build
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		object, err := build(attempt)
		if err != nil {
			return nil, err
		}
		return object, p.embed(object.(*tektonv1.PipelineRun))
	}
	return child
}

// ownName must be replaced before embedding. In an embedded Pipeline, Tekton would substitute the PipelineRun's name.
const ownName = "$(context.pipeline.name)"

// embed gives a PipelineRun all that Tekton would have taken from the reference.
func (p Pipeline) embed(run *tektonv1.PipelineRun) error {
	spec, err := p.spec()
	if err != nil {
		return fmt.Errorf("reading Pipeline %q: %w", p.name, err)
	}
	run.Spec.PipelineRef, run.Spec.PipelineSpec = nil, spec
	run.Spec.Workspaces = slices.Clone(run.Spec.Workspaces)
	for i, binding := range run.Spec.Workspaces {
		run.Spec.Workspaces[i].SubPath = strings.ReplaceAll(binding.SubPath, ownName, p.name)
	}
	own := children.Metadata{Labels: p.found.Labels, Annotations: p.found.Annotations}.Inheritable()
	run.Labels, run.Annotations = kmap.Union(own.Labels, run.Labels), kmap.Union(own.Annotations, run.Annotations)
	// Tekton overwrites this label with the PipelineRun's name unless generateName is set. The name still wins.
	run.Labels[tekton.PipelineLabelKey], run.GenerateName = p.name, p.name+"-"
	return nil
}

func (p Pipeline) spec() (*tektonv1.PipelineSpec, error) {
	var stored, named tektonv1.PipelineSpec
	if err := json.Unmarshal(p.found.Spec.Raw, &stored); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(bytes.ReplaceAll(p.found.Spec.Raw, []byte(ownName), []byte(p.name)), &named); err != nil {
		return nil, err
	}
	restoreNested(named.Tasks, stored.Tasks)
	restoreNested(named.Finally, stored.Finally)
	return &named, nil
}

// restoreNested puts back the pipelines and custom tasks inside a Pipeline, which have a context of their own.
func restoreNested(tasks, stored []tektonv1.PipelineTask) {
	for i, task := range stored {
		tasks[i].PipelineSpec = task.PipelineSpec
		if task.TaskSpec != nil {
			tasks[i].TaskSpec.Spec = task.TaskSpec.Spec
		}
	}
}
