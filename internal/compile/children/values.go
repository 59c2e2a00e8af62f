package children

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/plan"
)

// FromTekton reads a param or a result.
func FromTekton(value tektonv1.ParamValue) plan.Value {
	switch value.Type {
	case tektonv1.ParamTypeArray:
		items := make([]plan.Value, len(value.ArrayVal))
		for i, item := range value.ArrayVal {
			items[i] = plan.Text(item)
		}
		return plan.ListOf(items)
	case tektonv1.ParamTypeObject:
		fields := make(map[string]plan.Value, len(value.ObjectVal))
		for key, field := range value.ObjectVal {
			fields[key] = plan.Text(field)
		}
		return plan.MapOf(fields)
	default:
		return plan.Text(value.StringVal)
	}
}

// ToTekton writes a param. Tekton's arrays and objects contain only strings, so what is nested becomes JSON.
func ToTekton(value plan.Value) tektonv1.ParamValue {
	switch value.Kind {
	case plan.List:
		items := make([]string, len(value.Items))
		for i, item := range value.Items {
			items[i] = item.String()
		}
		return tektonv1.ParamValue{Type: tektonv1.ParamTypeArray, ArrayVal: items}
	case plan.Map:
		fields := make(map[string]string, len(value.Fields))
		for key, field := range value.Fields {
			fields[key] = field.String()
		}
		return tektonv1.ParamValue{Type: tektonv1.ParamTypeObject, ObjectVal: fields}
	default:
		return tektonv1.ParamValue{Type: tektonv1.ParamTypeString, StringVal: value.Text}
	}
}

// IsTextList reports whether a value is a list that contains only strings.
func IsTextList(value plan.Value) bool {
	for _, item := range value.Items {
		if item.Kind != plan.String {
			return false
		}
	}
	return value.Kind == plan.List
}

// Params converts a CustomRun's params to tekton.dev/v1.
func Params(old v1beta1.Params) tektonv1.Params {
	var params tektonv1.Params
	for _, p := range old {
		params = append(params, tektonv1.Param{Name: p.Name, Value: tektonv1.ParamValue{
			Type: tektonv1.ParamType(p.Value.Type), StringVal: p.Value.StringVal, ArrayVal: p.Value.ArrayVal, ObjectVal: p.Value.ObjectVal,
		}})
	}
	return params
}

// ValuesOf returns the values of params, by name.
func ValuesOf(params tektonv1.Params) map[string]plan.Value {
	values := make(map[string]plan.Value, len(params))
	for _, param := range params {
		values[param.Name] = FromTekton(param.Value)
	}
	return values
}
