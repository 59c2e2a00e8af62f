package kfp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// This file finds the outputs that the controller itself reads: for a condition, a loop, an f-string, a field of a pod or
// an output of the pipeline. Those must come over the link if they are large. Any other passes through storage.

// purpose is a set of reasons for which the controller reads a value.
type purpose int

const (
	// itemsOnly is for a loop's list. If another loop collected that list, its items may stay in storage.
	itemsOnly purpose = 1 << iota
	wholeValue
	// metadata is for an exported artifact's filter.
	metadata
)

// reads says why each of some inputs or outputs is read, by name.
type reads map[string]purpose

func (r reads) add(name string, why purpose) {
	if why != 0 {
		r[name] |= why
	}
}

func (r reads) namesFor(why purpose) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(name string) bool { return r[name]&why == 0 })
}

// componentReads is what is read inside one component, whoever uses it.
type componentReads struct {
	// inputs are the component's own, and outputs those of each task of its DAG.
	inputs  reads
	outputs map[string]reads
}

func (c componentReads) addOutput(task, name string, why purpose) {
	if c.outputs[task] == nil {
		c.outputs[task] = reads{}
	}
	c.outputs[task].add(name, why)
}

func (c componentReads) addSource(output *ir.Producer, dagInput string, why purpose) {
	if output != nil {
		c.addOutput(output.Task, output.Key(), why)
	} else {
		c.inputs.add(dagInput, why)
	}
}

func (p *pipeline) readsOf(component *ir.Component) componentReads {
	if known, found := p.reads[component]; found {
		return known
	}
	found := componentReads{inputs: reads{}, outputs: map[string]reads{}}
	if component.DAG == nil {
		p.addExecutorReads(found.inputs, component)
	} else {
		for _, task := range component.DAG.Tasks {
			p.addTaskReads(found, task)
		}
	}
	p.reads[component] = found
	return found
}

// addExecutorReads adds the inputs that go into a pod's own fields. The launcher expands the command, args and env.
func (p *pipeline) addExecutorReads(inputs reads, component *ir.Component) {
	work := p.Deployment.Executors[component.ExecutorLabel]
	readsAll := work.Container == nil || slices.Contains(claimImages, work.Container.Image)
	var fields []byte
	if !readsAll {
		container := *work.Container
		container.Command, container.Args, container.Env = nil, nil, nil
		ofContainer, _ := json.Marshal(container) // they were decoded from JSON
		ofPod, _ := json.Marshal(p.pods[component.ExecutorLabel])
		fields = slices.Concat(ofContainer, ofPod)
	}
	for name := range component.Inputs.Parameters {
		if readsAll {
			inputs.add(name, wholeValue)
		}
	}
	addPlaceholders(inputs, strings.ReplaceAll(string(fields), `\"`, `"`))
}

func addPlaceholders(inputs reads, text string) {
	_, _ = protocol.Expand(text, func(placeholder protocol.Placeholder) (string, bool, error) { // only this function could fail
		if name, isInput := placeholder.InputParameter(); isInput {
			inputs.add(name, wholeValue)
		}
		return "", true, nil
	})
}

func (p *pipeline) addTaskReads(dag componentReads, task *ir.Task) {
	component := p.Components[task.Component.Name]
	inputs := maps.Clone(p.readsOf(component).inputs)
	if program, err := expr.ParsePlainCEL(task.Trigger.Condition); task.Trigger.Condition != "" && err == nil {
		for _, use := range program.Uses {
			inputs.add(use.Part(2), wholeValue)
		}
	}
	if iterator := iteratorOf(task); iterator != nil {
		why := itemsOnly
		if inputs[iterator.ItemInput] != 0 {
			why = wholeValue
		}
		inputs.add(iterator.Items.Parameter+iterator.Items.Artifact, why)
		addPlaceholders(inputs, iterator.Items.Raw)
	}
	for name, input := range task.Inputs.Parameters {
		if input.Selector != "" {
			inputs.add(name, wholeValue)
		}
		if input.Runtime != nil && input.Runtime.Constant != nil {
			kfpvalue.MapLeaves(*input.Runtime.Constant, func(leaf plan.Value) plan.Value {
				addPlaceholders(inputs, leaf.Text)
				return leaf
			})
		}
	}
	for name, input := range task.Inputs.Parameters {
		dag.addSource(input.Output, input.DAGInput, inputs[name])
	}
	for name, input := range task.Inputs.Artifacts {
		dag.addSource(input.Output, input.DAGInput, inputs[name])
	}
	for _, input := range p.pods[component.ExecutorLabel].Inputs() {
		dag.addSource(input.Output, input.DAGInput, wholeValue)
	}
}

// readOutputs returns what is read of one task's outputs, given what is read of the outputs of its DAG.
func (p *pipeline) readOutputs(dag *ir.Component, ofDAG reads, name string) reads {
	found := reads{}
	maps.Copy(found, p.readsOf(dag).outputs[name])
	if len(ofDAG) > 0 {
		for output, selectors := range selectorsOf(dag.DAG) {
			for _, selector := range selectors {
				if selector.Task == name {
					found.add(selector.Key(), ofDAG[output])
				}
			}
		}
	}
	// A loop's output parameter is a list with one item for each iteration, whatever their values.
	if task := dag.DAG.Tasks[name]; iteratorOf(task) != nil {
		for output := range p.Components[task.Component.Name].Outputs.Parameters {
			if found[output] &^= itemsOnly; found[output] == 0 {
				delete(found, output)
			}
		}
	}
	return found
}

// allOutputs is what the controller reads of a pipeline's own outputs, which become the run's results.
func (p *pipeline) allOutputs() reads {
	all := reads{}
	for name := range selectorsOf(p.Root.DAG) {
		all.add(name, wholeValue)
	}
	for _, e := range p.exports {
		if e.filter != nil {
			all.add(e.name, metadata)
		}
	}
	return all
}
