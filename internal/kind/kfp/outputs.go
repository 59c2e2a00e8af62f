package kfp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Outputs returns the outcome of a DAG in which no task failed. An output whose producer was skipped is left out.
func Outputs(dag *ir.DAG, ended func(task string) plan.Outcome) plan.Outcome {
	selectors := selectorsOf(dag)
	outputs := map[string]plan.Value{}
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		for _, selector := range selectors[name] {
			producer := ended(selector.Task)
			if value, present := producer.Results[selector.Key()]; present && producer.State == plan.Succeeded {
				outputs[name] = value
				break
			}
		}
		if _, present := outputs[name]; !present && len(selectors[name]) > 1 {
			return plan.Fail(plan.ReasonFailed, "no branch gave the OneOf output %q; make sure that one always runs, as with dsl.Else", name)
		}
	}
	return plan.Succeed(outputs)
}

// selectorsOf returns, for each output of a DAG, the task outputs that it may come from.
func selectorsOf(dag *ir.DAG) map[string][]ir.Selector {
	selectors := map[string][]ir.Selector{}
	for name, output := range dag.Outputs.Parameters {
		selectors[name] = output.OneOf.Selectors
		if output.From != nil {
			selectors[name] = []ir.Selector{*output.From}
		}
	}
	for name, output := range dag.Outputs.Artifacts {
		selectors[name] = output.Selectors
	}
	return selectors
}

// Results turns a pipeline's outputs into text: a parameter's text form, and an artifact's URI.
func Results(root *ir.Component, outcome plan.Outcome) plan.Outcome {
	outputs := outcome.Results
	outcome.Results = map[string]plan.Value{}
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		value := outputs[name]
		if artifact, isArtifact := root.Outputs.Artifacts[name]; isArtifact {
			value = urisOf(value, artifact.IsList)
		}
		// A launcher that is older than the link, as in a run that began before an upgrade, leaves a large value in storage.
		if stored := protocol.SpilledURIs(value); len(stored) > 0 {
			notes = append(notes, fmt.Sprintf("output %q is too large for a result, and is stored at %s", name, stored[0]))
			continue
		}
		outcome.Results[name] = plan.Text(kfpvalue.Text(value))
	}
	if len(notes) > 0 {
		outcome.Message = strings.Join(notes, "; ")
	}
	return outcome
}

func urisOf(artifacts plan.Value, isList bool) plan.Value {
	uris := make([]plan.Value, len(artifacts.Items))
	for i, artifact := range artifacts.Items {
		uris[i] = artifact.Fields["uri"]
		if protocol.IsSpilled(artifact) {
			uris[i] = artifact
		}
	}
	if len(uris) == 1 && !isList {
		return uris[0]
	}
	return plan.ListOf(uris)
}
