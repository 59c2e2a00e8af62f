package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// errUnsetParam means that a default refers to a param whose own default has not been evaluated yet.
var errUnsetParam = errors.New("the param has no value")

func (f *frame) bindParams() error {
	var defaulted []tektonv1.ParamSpec
	for _, declared := range f.def.Params {
		given, ok := f.params[declared.Name]
		switch {
		case ok && f.isUnknown(given):
		case ok:
			value, err := convertParam(declared, given)
			if err != nil {
				return fmt.Errorf("param %q: %w", declared.Name, err)
			}
			f.params[declared.Name] = value
		case declared.Default == nil:
			isDeclared := func(name string) bool { return slices.Contains(f.def.Params.GetNames(), name) }
			if typo := strict.Closest(declared.Name, slices.DeleteFunc(slices.Sorted(maps.Keys(f.params)), isDeclared)); typo != "" {
				return fmt.Errorf("param %q has no value, but %q is passed; correct the name, or give it a default", declared.Name, typo)
			}
			return fmt.Errorf("param %q has no value; pass it, or give it a default", declared.Name)
		default:
			defaulted = append(defaulted, declared)
		}
	}
	// Defaults may use each other, in any order.
	for len(defaulted) > 0 {
		var later []tektonv1.ParamSpec
		for _, declared := range defaulted {
			value, err := f.evaluator().expander().Value(children.FromTekton(*declared.Default))
			// No check has seen what a ConfigMap contains.
			if err == nil && len(f.configMaps) > 0 && len(configMapReferences(declared)) > 0 && !f.isUnknown(value) {
				value, err = convertParam(declared, value)
			}
			switch {
			case errors.Is(err, errUnsetParam):
				later = append(later, declared)
			case err != nil:
				return fmt.Errorf("the default of param %q: %w", declared.Name, err)
			default:
				f.params[declared.Name] = value
			}
		}
		if len(later) == len(defaulted) {
			return fmt.Errorf("the default of param %q depends on itself; pass a value, or break the cycle", later[0].Name)
		}
		defaulted = later
	}
	return nil
}

// convertParam converts a value to its declared type. JSON text is accepted for an array or object, and the reverse, because
// Tekton chooses the type of a custom task's value from its text and not from its declaration.
func convertParam(declared tektonv1.ParamSpec, value plan.Value) (plan.Value, error) {
	if declared.Type != tektonv1.ParamTypeArray && declared.Type != tektonv1.ParamTypeObject {
		if text := value.String(); len(declared.Enum) > 0 && !slices.Contains(declared.Enum, text) {
			return plan.Value{}, fmt.Errorf("got %s; use one of: %s", expr.Excerpt(value), strings.Join(declared.Enum, ", "))
		}
		return plan.Text(value.String()), nil
	}
	converted := children.ToTekton(expr.Structured(value))
	if converted.Type != declared.Type {
		return plan.Value{}, fmt.Errorf("got %s; pass an %s", expr.Excerpt(value), declared.Type)
	}
	for _, key := range slices.Sorted(maps.Keys(declared.Properties)) {
		if _, given := converted.ObjectVal[key]; given || declared.Type != tektonv1.ParamTypeObject {
			continue
		}
		fallback, has := ptr.Deref(declared.Default, tektonv1.ParamValue{}).ObjectVal[key]
		if !has {
			return plan.Value{}, fmt.Errorf("key %q has no value; pass it, or give it a default", key)
		}
		converted.ObjectVal[key] = fallback
	}
	return children.FromTekton(converted), nil
}
