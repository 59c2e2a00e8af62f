package kfp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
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
			names := slices.Concat(slices.Sorted(maps.Keys(declared.Parameters)), slices.Sorted(maps.Keys(declared.Artifacts)))
			return inputs, fmt.Errorf("param %q is not an input of the pipeline; %s", name, strict.Suggest(name, names))
		}
	}
	if source.Preview != nil && source.Preview.AssumeInputs {
		assumeInputs(declared, inputs)
	}
	return bind(root, inputs, source.Preview != nil)
}

// parseAs parses a param's text as JSON, unless a string is wanted. Invalid JSON is returned unchanged, and Bind rejects it.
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
	uris = expr.Structured(uris)
	if uris.Kind != plan.List {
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
