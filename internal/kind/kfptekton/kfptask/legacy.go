package kfptask

import (
	"cmp"
	"strconv"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// oldFields are those of schema 2.0.0, which kfp-tekton's compiler passes through.
type oldFields struct {
	component struct {
		Inputs  oldDefinitions `json:"inputDefinitions"`
		Outputs oldDefinitions `json:"outputDefinitions"`
	}
	task struct {
		Inputs struct {
			Parameters map[string]struct {
				Runtime struct {
					Constant *oldValue `json:"constantValue"`
				} `json:"runtimeValue"`
			} `json:"parameters"`
		} `json:"inputs"`
	}
}

type oldDefinitions struct {
	Parameters map[string]struct {
		Type string `json:"type"`
	} `json:"parameters"`
}

type oldValue struct {
	String  string   `json:"stringValue"`
	Integer *ir.Int  `json:"intValue"`
	Double  *float64 `json:"doubleValue"`
}

var oldTypes = map[string]kfpvalue.Type{"STRING": kfpvalue.String, "INT": kfpvalue.Integer, "DOUBLE": kfpvalue.Double}

func (o oldFields) upgrade(p *Params) {
	o.component.Inputs.upgrade(p.Component.Inputs)
	o.component.Outputs.upgrade(p.Component.Outputs)
	for name, input := range o.task.Inputs.Parameters {
		if old, current := input.Runtime.Constant, p.Task.Inputs.Parameters[name].Runtime; old != nil && current != nil && current.Constant == nil {
			current.Constant = new(old.value())
		}
	}
}

func (o oldDefinitions) upgrade(current ir.Definitions) {
	for name, spec := range current.Parameters {
		spec.Type = cmp.Or(spec.Type, oldTypes[o.Parameters[name].Type])
		current.Parameters[name] = spec
	}
}

func (v oldValue) value() plan.Value {
	switch {
	case v.Integer != nil:
		return plan.Int(int64(*v.Integer))
	case v.Double != nil:
		return plan.Value{Kind: plan.Literal, Text: strconv.FormatFloat(*v.Double, 'f', -1, 64)}
	default:
		return plan.Text(v.String)
	}
}
