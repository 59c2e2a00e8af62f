package graph

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// ResultShapes returns the shape of each result of a Graph's or a Pipeline's spec, or nil if the spec is invalid.
func ResultShapes(spec []byte, outer compile.Outer) map[string]compile.ResultShape {
	def, problems := load(spec, outer)
	if len(problems) > 0 {
		return nil
	}
	shapes := map[string]compile.ResultShape{}
	for _, result := range def.Results {
		shapes[result.Name] = def.resultShape(result.Name)
	}
	return shapes
}

func (d *definition) resultShape(name string) compile.ResultShape {
	at := slices.Index(resultNames(d.GraphSpec), name)
	if at < 0 {
		return compile.ShapeUnknown
	}
	result := d.Results[at]
	var shape compile.ResultShape
	if result.Value != nil {
		shape = d.shapeOfValue(children.FromTekton(*result.Value))
	} else {
		shape = d.shapeOfCEL(d.programs[result.CEL])
	}
	if result.Type == tektonv1.ResultsTypeArray {
		return max(shape, compile.ShapeList)
	}
	return shape
}

func (d *definition) shapeOfValue(value plan.Value) compile.ResultShape {
	expandsArray := func(item plan.Value) bool {
		r, whole := expr.Whole(item.Text)
		return whole && r.Star
	}
	if r, whole := expr.Whole(value.Text); whole {
		return d.shapeOfReference(r)
	}
	if len(value.Items) > 0 && !slices.ContainsFunc(value.Items, func(item plan.Value) bool { return !expandsArray(item) }) {
		return compile.ShapeList
	}
	return shapeOfConstant(value)
}

func shapeOfConstant(value plan.Value) compile.ResultShape {
	switch list := expr.Structured(value); {
	case !children.IsTextList(list):
		return compile.ShapeUnknown
	case len(list.Items) == 0:
		return compile.ShapeEmptyList
	default:
		return compile.ShapeNonEmptyList
	}
}

func (d *definition) shapeOfCEL(program *expr.Program) compile.ResultShape {
	if len(program.Uses)+len(program.Quoted) == 0 {
		settings := config.Defaults()
		if value, err := program.Eval(nil, expr.Expander{}, expr.Limits{Cost: settings.MaxCELCost, MaxBytes: settings.MaxValueBytes}); err == nil {
			return shapeOfConstant(value)
		}
	}
	switch gives := program.ResultType; {
	case gives.IsExactType(cel.ListType(cel.StringType)):
		return compile.ShapeList
	case gives.IsExactType(cel.ListType(cel.DynType)):
		return compile.ShapeMaybeList
	case gives.IsExactType(cel.DynType) && len(program.Uses) == 1 && len(program.Uses[0].Path) == 4:
		// The expression probably returns the one result that it uses, but it may compute something else from it.
		return min(d.shapeOfReference(program.Uses[0]), compile.ShapeMaybeList)
	default:
		return compile.ShapeUnknown
	}
}

func (d *definition) shapeOfReference(r expr.Reference) compile.ResultShape {
	t := d.byName[r.Part(1)]
	isResult := (r.Part(0) == "tasks" || r.Part(0) == "finally") && r.Part(2) == "results" && len(r.Path) == 4 && t != nil
	switch {
	case r.Part(0) == "params" && len(r.Path) == 2 && slices.ContainsFunc(d.Params, func(p tektonv1.ParamSpec) bool {
		return p.Name == r.Part(1) && p.Type == tektonv1.ParamTypeArray
	}), isResult && t.fansOut():
		return compile.ShapeList
	case isResult && t.nested != nil:
		return t.nested.resultShape(r.Part(3))
	case isResult && t.embedded != nil:
		if shape := shapeOfTaskResult(t.embedded.spec, r.Part(3)); shape != compile.ShapeUnknown {
			return shape
		}
	}
	if r.Star {
		return compile.ShapeMaybeList
	}
	return compile.ShapeUnknown
}

// writesList matches the usual ways in which a script makes a JSON list.
var writesList = regexp.MustCompile(`['"]\[\s*(\\?"|%s|\$)|\bjq\b.*(\[[^\]]|map\(|split\(|keys|\s-\w*s\b|--slurp)|json\.dumps?\(\s*(\[|list\(|sorted\()`)

// shapeOfTaskResult uses the result's declared type. For a string, it guesses from the lines of the steps that mention the
// result's file.
func shapeOfTaskResult(spec *tektonv1.TaskSpec, name string) compile.ResultShape {
	if slices.ContainsFunc(spec.Results, func(r tektonv1.TaskResult) bool { return r.Name == name && r.Type == tektonv1.ResultsTypeArray }) {
		return compile.ShapeList
	}
	for _, step := range spec.Steps {
		for line := range strings.Lines(step.Script + "\n" + strings.Join(slices.Concat(step.Command, step.Args), " ")) {
			if strings.Contains(line, "$(results."+name+".path)") && writesList.MatchString(line) {
				return compile.ShapeMaybeList
			}
		}
	}
	return compile.ShapeUnknown
}
