package kfp

import (
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// unknown is a preview's stand-in for a value that only a run can produce. It is text, so any string built from it contains it too.
var unknown = plan.Text(compile.StandIn)

func isUnknown(value plan.Value) bool { return strings.Contains(value.String(), unknown.Text) }

func (f Frame) isPreview() bool { return f.Source.Preview != nil }

// assumeInputs fills in the required inputs that a preview was not given.
func assumeInputs(declared ir.Definitions, inputs executor.Inputs) {
	for name, spec := range declared.Parameters {
		if _, given := inputs.Parameters[name]; !given && spec.Default == nil && !spec.Optional {
			inputs.Parameters[name] = unknown
		}
	}
	for name := range declared.Artifacts {
		if _, given := inputs.Artifacts[name]; !given {
			inputs.Artifacts[name] = unknown
		}
	}
}

func (p *pipeline) about(task *ir.Task) string {
	component := p.Components[task.Component.Name]
	switch work := p.Deployment.Executors[component.ExecutorLabel]; {
	case component.DAG != nil:
		return ""
	case work.Importer != nil:
		return "importer"
	default:
		return "image " + work.Container.Image
	}
}
