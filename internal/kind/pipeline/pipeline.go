// Package pipeline compiles a Tekton Pipeline used as a custom task: one child PipelineRun.
// The child runs on the hub, which is the cluster on which Weft runs, unless an annotation sends it to another cluster.
package pipeline

import (
	"cmp"

	"weft.dev/weft/internal/compile/embedding"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/compile/snapshot"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
)

// Check lists the problems of a spec that the compiler would find. Tekton validates the rest when the child is created.
func Check(spec []byte) compile.Problems { return strict.Decode(spec, &tektonv1.PipelineSpec{}) }

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		spec, problems := runSpec(source)
		if len(problems) > 0 {
			return problems.Outcome("the Pipeline")
		}
		switch target, err := embedding.TargetOf(source); {
		case err != nil:
			return plan.Fail(plan.ReasonInvalid, "%v", err)
		case target != plan.Target{}:
			return remoteBody(source, spec, target)
		}
		child := childOf(source, spec, children.Metadata{})
		return snapshot.Take(source, spec.PipelineRef, func(pipeline snapshot.Pipeline) plan.Body {
			return fingerprint.Offer(source, child, spec.Workspaces, plan.Reusable{Then: children.Inherit(source, pipeline.Into(child), children.Options{})})
		})
	}
}

func childOf(source *compile.Source, spec tektonv1.PipelineRunSpec, own children.Metadata) plan.Child {
	return plan.Child{
		Kind: children.PipelineRun,
		Name: children.FirstNamed(source.Name),
		Build: func(attempt plan.Attempt) (plan.Object, error) {
			run := &tektonv1.PipelineRun{ObjectMeta: children.Meta(source, attempt, own), Spec: spec}
			run.Labels[tekton.CustomRunKey] = source.Name
			run.Labels[children.ThroughLabel(source.UID)] = attempt.Name
			own.NamePipeline(run.ObjectMeta)
			return run, nil
		},
	}
}

func runSpec(source *compile.Source) (tektonv1.PipelineRunSpec, compile.Problems) {
	spec := tektonv1.PipelineRunSpec{
		Params:     children.Params(source.Spec.Params),
		Workspaces: children.Bindings(source),
		Timeouts:   children.Timeouts(source, nil, nil),
		TaskRunTemplate: tektonv1.PipelineTaskRunTemplate{
			ServiceAccountName: source.Spec.ServiceAccountName,
			PodTemplate:        source.PodTemplate,
		},
	}
	if source.Spec.CustomRef == nil {
		spec.PipelineSpec = &tektonv1.PipelineSpec{}
		return spec, strict.Decode(source.Spec.CustomSpec.Spec.Raw, spec.PipelineSpec)
	}

	ref := source.Spec.CustomRef
	spec.PipelineRef = &tektonv1.PipelineRef{
		Name:        ref.Name,
		ResolverRef: tektonv1.ResolverRef{Resolver: tektonv1.ResolverName(ref.Resolver), Params: children.Params(ref.Params)},
	}
	if cmp.Or(ref.Name, string(ref.Resolver)) == "" {
		return spec, compile.Problems{{Field: "customRef.name", Message: "missing; name the Pipeline to run"}}
	}
	return spec, nil
}
