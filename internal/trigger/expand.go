package trigger

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// paramExpander fills in what a param says of its run's trigger. The checks use one with no values.
type paramExpander struct {
	compile.Trigger
	// macros is set for a KFPPipeline, whose params may have Kubeflow's.
	macros bool
	now    time.Time
	uuid   string
	number int64
}

func (e paramExpander) param(param v1alpha1.RunParam) (v1alpha1.RunParam, error) {
	if param.CEL != "" {
		value, err := e.eval(param.CEL)
		return v1alpha1.RunParam{Name: param.Name, Value: value}, err
	}
	if param.Value == nil {
		return param, nil
	}
	var firstErr error
	expand := func(text string) string {
		expanded, err := e.text(text)
		firstErr = cmp.Or(firstErr, err)
		return expanded
	}
	value := param.Value.DeepCopy()
	value.StringVal = expand(value.StringVal)
	for i, item := range value.ArrayVal {
		value.ArrayVal[i] = expand(item)
	}
	for _, key := range slices.Sorted(maps.Keys(value.ObjectVal)) {
		value.ObjectVal[key] = expand(value.ObjectVal[key])
	}
	return v1alpha1.RunParam{Name: param.Name, Value: value}, firstErr
}

func (e paramExpander) text(text string) (_ string, macroErr error) {
	if e.macros {
		text = macroPattern.ReplaceAllStringFunc(text, func(macro string) string {
			expanded, err := e.macro(macro)
			macroErr = cmp.Or(macroErr, err)
			return expanded
		})
	}
	text, err := expr.Expander{Lookup: e.lookup, MaxBytes: maxRunBytes}.Text(text)
	return text, cmp.Or(macroErr, err)
}

// lookup leaves any $(…) alone that is not, and does not look like, one of the trigger's.
func (e paramExpander) lookup(r expr.Reference) (plan.Value, error) {
	value, known := e.Variables()[r.Part(2)]
	resembles := func(written, meant string) bool { return strict.Closest(written, []string{meant}) != "" }
	switch {
	case r.Part(0) == "context" && r.Part(1) == "trigger" && len(r.Path) == 3 && known:
		return plan.Text(value), nil
	case resembles(r.Part(0), "context") && resembles(r.Part(1), "trigger"), r.Part(0) == "trigger" && strict.Closest(r.Part(1), compile.TriggerVariables) != "":
		return plan.Value{}, fmt.Errorf("%s: unknown variable; %s", r.Source, strict.Suggest(strings.Join(r.Path, "."), compile.TriggerVariablesAfter("context.trigger.")))
	default:
		return plan.Value{}, expr.ErrForeign
	}
}

var macroPattern = regexp.MustCompile(`\[\[.*?\]\]|\{\{\$\.(scheduled|current)Time\.strftime\(.*?\}\}`)

// macro expands one of Kubeflow's, whose times are in UTC and have Go's layouts.
func (e paramExpander) macro(macro string) (string, error) {
	if strings.HasPrefix(macro, "{{") {
		return macro, fmt.Errorf("%s: strftime is not supported; write a layout, as in [[ScheduledTime.2006-01-02]]", macro)
	}
	name, layout, hasLayout := strings.Cut(macro[len("[["):len(macro)-len("]]")], ".")
	if !hasLayout {
		layout = "20060102150405"
	}
	values := map[string]string{"ScheduledTime": e.Scheduled.UTC().Format(layout), "CurrentTime": e.now.UTC().Format(layout), "RunUUID": e.uuid}
	value, known := values[name]
	switch meant := strict.Closest(name, slices.Sorted(maps.Keys(values))); {
	case known:
		return value, nil
	case macro == "[[Index]]":
		return strconv.FormatInt(e.number, 10), nil
	case meant != "":
		return macro, fmt.Errorf("%s: unknown macro; did you mean %q?", macro, meant)
	default:
		return macro, nil
	}
}

func parseCEL(source string) (*expr.Program, error) {
	program, err := expr.ParsePlainCEL(source)
	if err != nil {
		return nil, err
	}
	variables := map[string]*cel.Type{}
	for _, name := range compile.TriggerVariablesAfter("trigger.") {
		variables[name] = cel.StringType
	}
	for _, use := range program.Uses {
		if name := use.Part(1); use.Part(0) == "trigger" && variables["trigger."+name] == nil {
			return nil, fmt.Errorf("trigger has no field %q; %s", name, strict.Suggest(name, compile.TriggerVariables))
		}
	}
	return program, program.Check(variables, cel.DynType)
}

func (e paramExpander) eval(source string) (*v1beta1.ParamValue, error) {
	program, err := parseCEL(source)
	if err != nil {
		return nil, err
	}
	fields := map[string]plan.Value{}
	for name, text := range e.Variables() {
		fields[name] = plan.Text(text)
	}
	result, err := program.Eval(map[string]plan.Value{"trigger": plan.MapOf(fields)}, expr.Expander{}, expr.Limits{Cost: config.Defaults().MaxCELCost, MaxBytes: maxRunBytes})
	if !children.IsTextList(result) || result.Kind == plan.Map {
		result = plan.Text(result.String())
	}
	value := children.ToTekton(result)
	return &v1beta1.ParamValue{Type: v1beta1.ParamType(value.Type), StringVal: value.StringVal, ArrayVal: value.ArrayVal}, err
}
