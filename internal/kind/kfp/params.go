package kfp

import (
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// rootInputs reads the run's params, which are text, as the types that the pipeline declares.
func rootInputs(source *compile.Source, root *ir.Component) (executor.Inputs, error) {
	declared, inputs := root.Inputs, noInputs()
	for _, param := range children.Params(source.Spec.Params) {
		name, value := param.Name, children.FromTekton(param.Value)
		parameter, isParameter := declared.Parameters[name]
		artifact, isArtifact := declared.Artifacts[name]
		if source.Preview != nil && isUnknown(value) {
			value = unknown
		}
		switch {
		case isParameter:
			inputs.Parameters[name] = parseAs(parameter.Type, value)
		case isArtifact:
			// Empty text is how a Pipeline leaves a param out.
			if value.String() != "" {
				inputs.Artifacts[name] = artifactsAt(name, artifact, value)
			}
		default:
			names := slices.Concat(kfpvalue.SortedKeys(declared.Parameters), kfpvalue.SortedKeys(declared.Artifacts))
			return inputs, fmt.Errorf("param %q is not an input of the pipeline; %s", name, strict.Suggest(name, names))
		}
	}
	if source.Preview != nil && source.Preview.AssumeInputs {
		assume(declared, inputs)
	}
	return bind(root, inputs, source.Preview != nil)
}

// parseAs leaves text that is not JSON as it is, for Bind to refuse.
func parseAs(want kfpvalue.Type, value plan.Value) plan.Value {
	if want == kfpvalue.String || value.Kind != plan.String {
		return value
	}
	text := value.Text
	if want == kfpvalue.Boolean {
		text = strings.ToLower(text)
	}
	if parsed, err := plan.Parse(text); err == nil {
		return parsed
	}
	return value
}

func artifactsAt(name string, spec ir.ArtifactSpec, uris plan.Value) plan.Value {
	if uris = expr.Structured(uris); uris.Kind != plan.List {
		uris = plan.ListOf([]plan.Value{uris})
	}
	artifacts := make([]plan.Value, len(uris.Items))
	for i, uri := range uris.Items {
		artifacts[i] = plan.MapOf(map[string]plan.Value{
			"name": plan.Text(name), "uri": plan.Text(uri.String()), "metadata": plan.MapOf(nil),
			"type": plan.MapOf(map[string]plan.Value{"schemaTitle": plan.Text(spec.Type.Title)}),
		})
	}
	return plan.ListOf(artifacts)
}

// Results turns a pipeline's outputs into text: a parameter's text form, and an artifact's URI.
func Results(root *ir.Component, outcome plan.Outcome) plan.Outcome {
	outputs := outcome.Results
	outcome.Results = map[string]plan.Value{}
	var notes []string
	for _, name := range kfpvalue.SortedKeys(outputs) {
		value := outputs[name]
		if artifact, isArtifact := root.Outputs.Artifacts[name]; isArtifact {
			value = urisOf(value, artifact.IsList)
		}
		if protocol.HoldsSpilled(value) {
			notes = append(notes, fmt.Sprintf("output %q is too large for a result, which holds where it is stored", name))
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
		if uris[i] = artifact.Fields["uri"]; protocol.IsSpilled(artifact) {
			uris[i] = artifact
		}
	}
	if len(uris) == 1 && !isList {
		return uris[0]
	}
	return plan.ListOf(uris)
}
