package offline

import (
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
)

// ParseParam reads the value of a -p: tkn's forms of an array and an object, or JSON for values that contain commas.
// It is given the param's declaration, and the value that the run has for it. Either may be nil.
func ParseParam(text string, declared map[string]any, written any) (tektonv1.ParamValue, error) {
	as := paramType(declared, written)
	value, _ := plan.Parse(text) // what is not JSON stays an empty string
	var parts []string
	if text != "" {
		parts = strings.Split(text, ",")
	}
	switch {
	case as == tektonv1.ParamTypeArray && value.Kind == plan.List, as == tektonv1.ParamTypeObject && value.Kind == plan.Map:
		return children.ToTekton(value), nil
	case as == tektonv1.ParamTypeArray:
		return tektonv1.ParamValue{Type: as, ArrayVal: append([]string{}, parts...)}, nil
	case as == tektonv1.ParamTypeObject:
		fields := map[string]string{}
		for _, part := range parts {
			key, field, ok := strings.Cut(part, ":")
			if !ok {
				return tektonv1.ParamValue{}, fmt.Errorf("it is an object; write key:value in place of %q", part)
			}
			fields[strings.TrimSpace(key)] = strings.TrimSpace(field)
		}
		return tektonv1.ParamValue{Type: as, ObjectVal: fields}, nil
	default:
		return children.ToTekton(plan.Text(text)), nil
	}
}

// paramType returns the type that a param's declaration has or, failing that, its value in a run.
func paramType(declared map[string]any, written any) tektonv1.ParamType {
	if named, _ := declared["type"].(string); named != "" {
		return tektonv1.ParamType(named)
	}
	for _, example := range []any{declared["properties"], declared["default"], written} {
		switch example := example.(type) {
		case v1beta1.ParamValue:
			return tektonv1.ParamType(example.Type)
		case []any:
			return tektonv1.ParamTypeArray
		case map[string]any:
			return tektonv1.ParamTypeObject
		}
	}
	return tektonv1.ParamTypeString
}

// setParam applies one -p, with the type that the definition declares or that the run's own value has.
func setParam(run *v1beta1.CustomRunSpec, definition fragment, flag string) error {
	name, text, ok := strings.Cut(flag, "=")
	if !ok {
		return fmt.Errorf("--param %q: write NAME=VALUE", flag)
	}
	kind := compile.TypeOf(run)
	var names []string
	if inputs := all.Kinds.Of(kind).CLI.Inputs; inputs != nil {
		names = inputs([]byte(definition.value.JSON()))
	}
	var declared map[string]any
	for _, entry := range definition.at("params").entries() {
		names = append(names, entry.text("name"))
		if entry.text("name") == name {
			declared = entry.fields()
		}
	}
	var written any
	for _, param := range run.Params {
		names = append(names, param.Name)
		if param.Name == name {
			written = param.Value
		}
	}
	if !slices.Contains(names, name) && definition.isObject() && !all.Kinds.Of(kind).CLI.AnyParam {
		slices.Sort(names)
		return fmt.Errorf("--param %q is not declared; %s", name, strict.Suggest(name, slices.Compact(names)))
	}
	value, err := ParseParam(text, declared, written)
	if err != nil {
		return fmt.Errorf("--param %q: %w", name, err)
	}
	run.Params = slices.DeleteFunc(run.Params, func(p v1beta1.Param) bool { return p.Name == name })
	run.Params = append(run.Params, v1beta1.Param{Name: name, Value: v1beta1.ParamValue{
		Type: v1beta1.ParamType(value.Type), StringVal: value.StringVal, ArrayVal: value.ArrayVal, ObjectVal: value.ObjectVal,
	}})
	return nil
}
