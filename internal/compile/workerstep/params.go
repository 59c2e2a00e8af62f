package workerstep

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/substitution"
)

// paramsOf returns a TaskRun's params with the Task's defaults, after the checks that Tekton makes of them.
func paramsOf(run *tektonv1.TaskRunSpec) (tektonv1.Params, error) {
	params, given := slices.Clone(run.Params), run.Params.ExtractNames()
	var defaults tektonv1.Params
	for _, declared := range run.TaskSpec.Params {
		declared := *declared.DeepCopy()
		declared.SetDefaults(context.Background())
		if !given.Has(declared.Name) {
			if declared.Default == nil {
				return nil, fmt.Errorf("its Task needs param %q; pass it", declared.Name)
			}
			defaults = append(defaults, tektonv1.Param{Name: declared.Name, Value: *declared.Default})
			continue
		}
		value := &params[slices.IndexFunc(params, func(param tektonv1.Param) bool { return param.Name == declared.Name })].Value
		if err := completeParam(declared, value); err != nil {
			return nil, fmt.Errorf("param %q %w", declared.Name, err)
		}
	}
	// In Tekton, a default that refers to another param takes that one's default, and not its value.
	if slices.ContainsFunc(defaults, func(param tektonv1.Param) bool { return strings.Contains(param.Value.StringVal, "$(params.") }) {
		var all tektonv1.Params
		for _, declared := range run.TaskSpec.Params {
			if declared.Default != nil {
				all = append(all, tektonv1.Param{Name: declared.Name, Value: *declared.Default})
			}
		}
		texts := replacementsOf(all).texts
		for i := range defaults {
			defaults[i].Value.StringVal = substitution.ApplyReplacements(defaults[i].Value.StringVal, texts)
		}
	}
	return append(params, defaults...), nil
}

func completeParam(declared tektonv1.ParamSpec, value *tektonv1.ParamValue) error {
	if value.Type != declared.Type {
		return fmt.Errorf("is of the type %s, and its Task declares %s; pass that", value.Type, declared.Type)
	}
	if len(declared.Enum) > 0 && !slices.Contains(declared.Enum, value.StringVal) {
		return fmt.Errorf("is %.100q; pass one of %s", value.StringVal, strings.Join(declared.Enum, ", "))
	}
	if value.Type != tektonv1.ParamTypeObject {
		return nil
	}
	fields := map[string]string{}
	if declared.Default != nil {
		maps.Copy(fields, declared.Default.ObjectVal)
	}
	maps.Copy(fields, value.ObjectVal)
	value.ObjectVal = fields
	for _, key := range slices.Sorted(maps.Keys(declared.Properties)) {
		if _, present := fields[key]; !present {
			return fmt.Errorf("lacks the key %q; pass it", key)
		}
	}
	return nil
}

// replacements are the values of references, by what stands between "$(" and ")".
type replacements struct {
	texts  map[string]string
	arrays map[string][]string
}

func spellingsOf(name string) []string {
	return []string{"params." + name, `params["` + name + `"]`, "params['" + name + "']", "inputs.params." + name}
}

func replacementsOf(params tektonv1.Params) replacements {
	r := replacements{map[string]string{}, map[string][]string{}}
	for _, param := range params {
		for key, text := range param.Value.ObjectVal {
			r.texts["params."+param.Name+"."+key] = text
		}
		for _, spelling := range spellingsOf(param.Name) {
			switch param.Value.Type {
			case tektonv1.ParamTypeArray:
				r.arrays[spelling] = param.Value.ArrayVal
				for i, item := range param.Value.ArrayVal {
					r.texts[spelling+"["+strconv.Itoa(i)+"]"] = item
				}
			case tektonv1.ParamTypeObject:
			default:
				r.texts[spelling] = param.Value.StringVal
			}
		}
	}
	return r
}

var (
	reference      = regexp.MustCompile(`\$\(([^$()]+)\)`)
	paramReference = regexp.MustCompile(`^params[.\[]`)
)

// text replaces the references that it knows, in one pass as Tekton does.
func (r replacements) text(written string) string {
	if !strings.Contains(written, "$(") {
		return written
	}
	return reference.ReplaceAllStringFunc(written, func(found string) string {
		if value, known := r.texts[found[2:len(found)-1]]; known {
			return value
		}
		return found
	})
}

// array returns the items that a word stands for, if all of it is a reference to an array.
func (r replacements) array(word string) (items []string, isArray bool) {
	inner, opens := strings.CutPrefix(word, "$(")
	inner, closes := strings.CutSuffix(inner, ")")
	items, isArray = r.arrays[strings.TrimSuffix(inner, "[*]")]
	return items, opens && closes && isArray
}

// unknownParamIn returns a reference to a param that has no value, or "". A shell would take it for a command.
func (r replacements) unknownParamIn(written string) string {
	for _, found := range reference.FindAllStringSubmatch(written, -1) {
		if _, known := r.texts[found[1]]; !known && paramReference.MatchString(found[1]) {
			return found[0]
		}
	}
	return ""
}
