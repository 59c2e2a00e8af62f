package kfp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

func iteratorOf(task *ir.Task) *ir.Iterator {
	return cmp.Or(task.ParameterIterator, task.ArtifactIterator)
}

// Items returns what a loop task iterates over.
func (f Frame) Items(name string, task *ir.Task, inputs executor.Inputs) ([]plan.Value, error) {
	source := iteratorOf(task).Items
	input := cmp.Or(source.Parameter, source.Artifact)
	list, present := inputs.Parameters[input]
	switch {
	case task.ParameterIterator == nil:
		list, present = inputs.Artifacts[input]
	case input == "":
		var err error
		if list, err = f.expand(kfpvalue.Plain(expr.Structured(plan.Text(source.Raw))), name, f.withAbsent(task, inputs.Parameters)); err != nil {
			return nil, fmt.Errorf("the loop's items: %w", err)
		}
		present = true
	}
	wasText := list.Kind == plan.String
	list = expr.Structured(list)
	switch {
	case !present:
		return nil, fmt.Errorf("the loop's input %q has no value; pass a list", input)
	case wasText && protocol.ContainsSpilled(list):
		return nil, fmt.Errorf("the loop's input %q: %w", input, errMarker)
	// In a channel, one marker stands for any number of artifacts.
	case protocol.IsSpilled(list), task.ParameterIterator == nil && slices.ContainsFunc(list.Items, protocol.IsSpilled):
		return nil, fmt.Errorf("the loop's input %q: %w", input, executor.ErrSpilled)
	case list.Kind == plan.List:
		return list.Items, nil
	case f.isPreview() && isUnknown(list):
		return nil, errUnknown
	default:
		return nil, fmt.Errorf("the loop's items are %s; give a list, or one as JSON text", expr.Excerpt(list))
	}
}

// WithItem returns the inputs of one iteration.
func WithItem(task *ir.Task, inputs executor.Inputs, item plan.Value) executor.Inputs {
	if name := iteratorOf(task).ItemInput; task.ParameterIterator != nil {
		inputs.Parameters = maps.Clone(inputs.Parameters)
		inputs.Parameters[name] = item
	} else {
		inputs.Artifacts = maps.Clone(inputs.Artifacts)
		inputs.Artifacts[name] = plan.ListOf([]plan.Value{item})
	}
	return inputs
}

func (p *pipeline) loop(f Frame, name string, task *ir.Task, inputs executor.Inputs) plan.Body {
	iteration := func(key string, item plan.Value) plan.Node {
		f := f
		f.Scope += fmt.Sprintf("[%q]", key)
		return plan.Node{Item: item, Review: p.review(f, task), Start: func(plan.Scope, plan.Tries) plan.Body {
			return p.componentBody(f, name, task, WithItem(task, inputs, item))
		}}
	}
	items, err := f.Items(name, task, inputs)
	if errors.Is(err, errUnknown) {
		return compile.Undecided{Why: "the items are known when it runs", Each: new(iteration("", unknown))}
	}
	if err != nil {
		return PermanentFailure(err)
	}
	if limit := f.Source.Settings.MaxNodes; len(items) > limit {
		return plan.Fail(plan.ReasonLimitExceeded, "%d items are more than max-nodes (%d); give each iteration more of the work", len(items), limit)
	}
	keys := keysOf(task, items)
	return plan.Group{
		Count: len(items), Window: task.IteratorPolicy.Parallelism,
		Item: func(index int) plan.Node {
			node := iteration(keys[index], items[index])
			if !f.isPreview() || !isUnknown(node.Item) {
				node.Key = keys[index]
			}
			return node
		},
		Finish: func(parts plan.Scope) plan.Outcome {
			if failure, failed := firstFailure(parts); failed {
				return failure
			}
			iterations := make([]plan.Outcome, parts.Len())
			for i := range iterations {
				iterations[i] = parts.At(i).Outcome
			}
			return Collected(p.Components[task.Component.Name], iterations)
		},
	}
}

// keysOf names each iteration by its item, or by its artifact's URI.
func keysOf(task *ir.Task, items []plan.Value) []string {
	if task.ParameterIterator != nil {
		return children.Keys(items)
	}
	uris := make([]plan.Value, len(items))
	for i, artifact := range items {
		uris[i] = plan.Text(artifact.Fields["uri"].Text)
	}
	return children.Keys(uris)
}

// Collected gathers the iterations' outputs in order. Parameters of nested loops become nested lists, and artifacts are flattened
// into one list.
func Collected(component *ir.Component, iterations []plan.Outcome) plan.Outcome {
	outputs := map[string]plan.Value{}
	gather := func(name string, part func(plan.Value) []plan.Value) {
		var all []plan.Value
		for _, iteration := range iterations {
			if value, present := iteration.Results[name]; present {
				all = append(all, part(value)...)
			}
		}
		outputs[name] = plan.ListOf(all)
	}
	for name := range component.Outputs.Parameters {
		gather(name, func(value plan.Value) []plan.Value { return []plan.Value{value} })
	}
	for name := range component.Outputs.Artifacts {
		gather(name, func(artifacts plan.Value) []plan.Value { return artifacts.Items })
	}
	return plan.Succeed(outputs)
}
