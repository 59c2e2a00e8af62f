package keptn

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

// Check lists the problems of a KeptnTaskDefinition's spec, given as JSON.
func Check(spec []byte) compile.Problems {
	_, problems := load(spec)
	return problems
}

func load(data []byte) (*keptnv1.Spec, compile.Problems) {
	spec := &keptnv1.Spec{}
	if problems := strict.Decode(data, spec); len(problems) > 0 {
		return nil, problems
	}
	var c checker
	switch given := runtimesOf(spec); {
	case len(given) == 0:
		c.report("", "nothing to run; set one of deno, python and container")
	case len(given) > 1:
		c.report(given[1], "cannot be set beside %s; keep one of them", given[0])
	case spec.Container != nil:
		c.checkContainer(spec)
	default:
		c.checkScript(given[0], spec.Script())
	}
	if spec.Retries != nil && *spec.Retries < 0 {
		c.report("retries", "is %d; write 0 or more", *spec.Retries)
	}
	if timeoutOf(spec) < 0 {
		c.report("timeout", "is %s; write a duration such as 5m, or 0 for no limit", timeoutOf(spec))
	}
	if ttl := spec.TTLSecondsAfterFinished; ttl != nil && *ttl < 0 {
		c.report("ttlSecondsAfterFinished", "is %d; write 0 or more", *ttl)
	}
	return spec, c.problems
}

// runtimesOf returns the names of the fields that are set, among those that say what to run.
func runtimesOf(spec *keptnv1.Spec) []string {
	return namesOfSet(
		field{"deno", spec.Deno != nil}, field{"function", spec.Function != nil},
		field{"python", spec.Python != nil}, field{"container", spec.Container != nil},
	)
}

type field struct {
	name string
	set  bool
}

func namesOfSet(fields ...field) []string {
	var names []string
	for _, f := range fields {
		if f.set {
			names = append(names, f.name)
		}
	}
	return names
}

type checker struct{ problems compile.Problems }

func (c *checker) report(field, format string, args ...any) {
	c.problems = append(c.problems, compile.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) checkScript(runtime string, script *keptnv1.Script) {
	if script.FunctionRef.Name+script.InlineCode()+script.ConfigMapRef.Name+script.HTTPRef.URL == "" {
		c.report(runtime, "has no code; set inline.code, configMapRef.name, httpRef.url or functionRef.name")
	}
}

func (c *checker) checkContainer(spec *keptnv1.Spec) {
	if name := spec.Container.Name; len(validation.IsDNS1123Label(name)) > 0 {
		c.report("container.name", "is %.70q; write up to 63 lower-case letters, digits and '-'", name)
	}
	if strings.TrimSpace(spec.Container.Image) == "" {
		c.report("container.image", "missing; name the image to run")
	}
}
