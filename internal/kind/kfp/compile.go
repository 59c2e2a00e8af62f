// Package kfp compiles a Kubeflow pipeline from its intermediate representation (IR), the file that the KFP SDK writes. It handles
// DAGs, loops and conditions, and leaves containers and importers to package executor.
package kfp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"weft.dev/weft/internal/compile/embedding"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
	"weft.dev/weft/internal/kind/kfp/sdk"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Kind is the custom task's kind, and also that of the resource that stores a pipeline.
const Kind = "KFPPipeline"

// AnnotationRoot is set on a run to replace the pipeline's artifact root.
const AnnotationRoot = weft.GroupName + "/pipeline-root"

// AnnotationWorkers is set on a run to replace the pipeline's workers.
const AnnotationWorkers = weft.GroupName + "/workers"

const schemaVersion = "2.1.0"

// pipeline is a parsed KFPPipeline spec.
type pipeline struct {
	ir.Pipeline
	// root is as it was written. It is protocol.ArtifactsDir to ask for a volume, whatever the compiled file or the namespace says.
	root    string
	workers int
	pods    map[string]*ir.Pod
	config  ir.PipelineConfig
	reads   map[*ir.Component]componentReads
	exports []export
}

// decode checks the fields of a spec that are Weft's own.
func decode(data []byte) (spec v1alpha1.KFPPipelineSpec, problems compile.Problems) {
	switch problems = strict.Decode(data, &spec); {
	case len(problems) > 0:
		return spec, problems
	case spec.Workers < 0:
		return spec, compile.Problems{{Field: "workers", Message: fmt.Sprintf("is %d; make it 0 or more", spec.Workers)}}
	case spec.VersionLimit != nil && *spec.VersionLimit < 1:
		return spec, compile.Problems{{Field: "versionLimit", Message: fmt.Sprintf("is %d; make it 1 or more", *spec.VersionLimit)}}
	case spec.Source == nil && len(spec.PipelineSpec.Raw) == 0:
		return spec, compile.Problems{{Field: "pipelineSpec", Message: "missing; give the first document of the compiled file, or a source"}}
	case spec.Source == nil:
	case len(spec.PipelineSpec.Raw) > 0 || spec.PlatformSpec != nil:
		return spec, compile.Problems{{Field: "source", Message: "takes the place of pipelineSpec and platformSpec; remove it, or them"}}
	default:
		problems = slices.Concat(sdk.Check(spec.Source), executor.CheckRun(storageOf(spec.PipelineRoot), ir.PipelineConfig{}))
	}
	return spec, append(problems, compile.CheckRetention(spec.Retention)...)
}

// HasSource reports whether a spec has yet to be compiled.
func HasSource(data []byte) bool {
	var spec struct {
		Source *struct{} `json:"source"`
	}
	return json.Unmarshal(data, &spec) == nil && spec.Source != nil
}

// EmbeddedSourceMessage says why a run cannot embed a spec that has a source.
const EmbeddedSourceMessage = "only a stored KFPPipeline is compiled; apply it, and run it by its name"

func read(data []byte) (*pipeline, compile.Problems) {
	spec, problems := decode(data)
	if len(problems) > 0 {
		return nil, problems
	}
	if spec.Source != nil {
		return nil, compile.Problems{{Field: "source", Message: EmbeddedSourceMessage}}
	}
	p := &pipeline{reads: map[*ir.Component]componentReads{}}
	// Unmarshal continues after a field of the wrong type, so the version is set even on an error. Check it first: an older schema
	// is the likely cause of such an error.
	err := json.Unmarshal(spec.PipelineSpec.Raw, &p.Pipeline)
	if version := p.SchemaVersion; version != schemaVersion && (version != "" || err == nil) {
		return nil, compile.Problems{{Field: "pipelineSpec.schemaVersion", Message: fmt.Sprintf("%.20q is not %s; compile the pipeline with version 2 of the KFP SDK", version, schemaVersion)}}
	}
	if err != nil {
		return nil, unreadable("pipelineSpec", err)
	}
	if spec.PlatformSpec != nil {
		var platform ir.Platform
		if err := json.Unmarshal(spec.PlatformSpec.Raw, &platform); err != nil {
			return nil, unreadable("platformSpec", err)
		}
		p.pods, p.config = platform.Platforms.Kubernetes.Deployment.Executors, platform.Platforms.Kubernetes.Config
	}
	p.root, p.workers = cmp.Or(spec.PipelineRoot, p.DefaultRoot), spec.Workers
	return p, nil
}

// storageOf returns a root as executor.Run takes it.
func storageOf(root string) string {
	if root == protocol.ArtifactsDir {
		return ""
	}
	return root
}

func unreadable(field string, err error) compile.Problems {
	return compile.Problems{{Field: field, Message: err.Error() + "; compile the pipeline again"}}
}

// Check returns the errors and unsupported features in a KFPPipeline's spec.
func Check(spec []byte) compile.Problems {
	if HasSource(spec) {
		_, problems := decode(spec)
		return problems
	}
	p, problems := read(spec)
	if len(problems) > 0 {
		return problems
	}
	return p.check()
}

// Params returns a spec's root inputs, or none if it cannot be read.
func Params(spec []byte) ir.Definitions {
	if p, _ := read(spec); p != nil {
		return p.Root.Inputs
	}
	return ir.Definitions{}
}

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		if sent := embedding.SendWhole(source, AnnotationRoot, AnnotationWorkers, weft.ExportArtifactsAnnotation); sent != nil {
			return sent
		}
		return source.ReadOwn(Kind, func(own compile.Definition, subject string) plan.Body {
			if source.Preview != nil && HasSource(own.Spec.Raw) {
				return compile.Undecided{Why: "its tasks are known once the cluster has compiled its source"}
			}
			p, problems := read(own.Spec.Raw)
			if len(problems) == 0 {
				p.root = cmp.Or(source.Annotations[AnnotationRoot], p.root)
				problems = p.check()
			}
			// A preview does not know the cluster's settings.
			if len(problems) == 0 && source.Preview == nil {
				problems = p.checkSettings(source.Settings)
			}
			if len(problems) > 0 {
				return problems.Outcome(subject)
			}
			if limit := source.Settings.MaxNodes; p.minNodes(&p.Root, limit, map[*ir.Component]int{}) > limit {
				return plan.Fail(plan.ReasonLimitExceeded, "%s has more tasks than max-nodes (%d) once its DAGs are expanded; give each task more of the work", subject, limit)
			}
			if written, given := source.Annotations[AnnotationWorkers]; given {
				workers, err := strconv.ParseUint(written, 10, 31)
				if err != nil {
					return plan.Fail(plan.ReasonInvalid, "the annotation %s is %.60q; write a number, such as 8", AnnotationWorkers, written)
				}
				p.workers = int(workers)
			}
			if err := p.addExports(source.Annotations[weft.ExportArtifactsAnnotation]); err != nil {
				return plan.Fail(plan.ReasonInvalid, "%s: run.artifacts: %v", subject, err)
			}
			inputs, err := rootInputs(source, &p.Root)
			if err != nil {
				return plan.Fail(plan.ReasonInvalid, "%s: %v", subject, err)
			}
			return executor.WithDefaultRoot(source, p.root, func(root string) plan.Body { return p.body(source, storageOf(root), inputs) })
		})
	}
}

func (p *pipeline) body(source *compile.Source, root string, inputs executor.Inputs) plan.Body {
	trigger, err := source.Trigger()
	if err != nil {
		return plan.Fail(plan.ReasonInvalid, "%v", err)
	}
	run := executor.Run{
		Source: source, Pipeline: p.Info.Name, Config: p.config, Workers: p.workers, Created: source.Started, Scheduled: trigger.Scheduled,
		JobName: cmp.Or(source.Labels[tekton.PipelineRunLabelKey], source.Name), JobUID: string(source.UID),
	}.WithRoot(root)
	return run.TakeOver(func(taken runclaim.Taken) plan.Body {
		run := run
		run.Taken = taken
		group := p.dag(Frame{Run: run, Inputs: inputs, read: p.allOutputs()}, &p.Root)
		group.Slots, group.Timeout = source.Settings.Parallelism, p.config.Deadline()
		finish := group.Finish
		group.Finish = func(parts plan.Scope) plan.Outcome { return Results(&p.Root, p.withExports(finish(parts))) }
		return p.withWorkspaceCleanup(run, group)
	})
}
