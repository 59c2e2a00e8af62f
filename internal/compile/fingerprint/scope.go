package fingerprint

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/plan"
)

// scope is what the references in one definition resolve to.
type scope struct {
	// params contains the text of each string param, and of each field of an object as NAME.FIELD.
	params map[string]string
	// workspaces contains the workspaces that are bound to claims.
	workspaces     map[string]plan.Mount
	serviceAccount string
	pods           []*pod.Template
	// pinnable is set in the child's own steps, whose images Weft can replace.
	pinnable bool
}

func (in scope) withPod(template *pod.Template) scope {
	if template != nil {
		in.pods = append(slices.Clip(in.pods), template)
	}
	return in
}

// set gives a param a value, whose references are to the params of from.
func (in scope) set(name string, value tektonv1.ParamValue, from scope) {
	in.params[name] = from.substitute(value.StringVal)
	for field, text := range value.ObjectVal {
		in.params[name+"."+field] = from.substitute(text)
	}
}

// withDefaults adds the declared params that were not passed.
func (in scope) withDefaults(declared []param) scope {
	if len(declared) > 0 {
		in.params = maps.Clone(in.params)
	}
	for _, param := range declared {
		if _, passed := in.params[param.Name]; !passed && param.Default != nil {
			in.set(param.Name, *param.Default, in)
		}
	}
	return in
}

var paramReference = regexp.MustCompile(`\$\((?:inputs\.)?params(?:\.([\w.-]+)|\[["']([^"']+)["']\])\)`)

// substitute replaces references to params. It leaves any other reference, such as one to a result.
func (in scope) substitute(template string) string {
	if !unresolved(template) {
		return template
	}
	return paramReference.ReplaceAllStringFunc(template, func(reference string) string {
		names := paramReference.FindStringSubmatch(reference)
		if value, known := in.params[names[1]+names[2]]; known {
			return value
		}
		return reference
	})
}

func unresolved(text string) bool { return strings.Contains(text, "$(") }
