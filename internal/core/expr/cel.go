package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"

	"weft.dev/weft/internal/core/plan"
)

var baseEnv = sync.OnceValue(func() *cel.Env {
	env, err := cel.NewEnv(
		ext.Strings(), ext.Lists(), ext.Math(), ext.Bindings(), ext.Encoders(),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		cel.Function("json", cel.Overload("json_string", []*cel.Type{cel.StringType}, cel.DynType)), // the meter binds it
		formatTime, parseTime, sum,
	)
	if err != nil {
		panic(err) // the options are fixed
	}
	return env
})

func (a adapter) parseJSON(text ref.Val) ref.Val {
	source, isText := text.Value().(string)
	if !isText {
		return types.NewErr("json() takes text, not a %s; leave it out", text.Type().TypeName())
	}
	value, err := plan.Parse(source)
	if err != nil {
		return types.NewErr("json(%s): %v", Excerpt(plan.Text(source)), err)
	}
	return a.NativeToValue(value)
}

// Limits bound one evaluation.
type Limits struct {
	Cost     int
	MaxBytes int
}

// Program is one CEL expression. It is not safe for concurrent use.
type Program struct {
	// Uses are the variables that it reads, as far as their paths are constant.
	Uses []Reference
	// ComparedWithNumber are those among them that are compared with a number or a boolean as written.
	ComparedWithNumber []Reference
	// Quoted are the $(…) references inside its string literals.
	Quoted []Reference
	// ResultType is the type of its value. Check sets it.
	ResultType *cel.Type

	source  string
	program cel.Program
	meter   meter
}

// ParseCEL reads an expression. Check it before it runs.
func ParseCEL(source string) (*Program, error) {
	p := &Program{}
	p.source, p.Quoted = extractReferences(source)
	if err := p.parse(); err != nil {
		if len(References(p.source)) > 0 {
			return nil, errors.New("$(…) works only inside quotes; write the variable itself, as in params.name")
		}
		return nil, err
	}
	return p, nil
}

// ParsePlainCEL reads an expression in which $(…) is plain text.
func ParsePlainCEL(source string) (*Program, error) {
	p := &Program{source: source}
	return p, p.parse()
}

// ParseConstantCEL reads and checks a plain expression that has no variables.
func ParseConstantCEL(source string) (*Program, error) {
	p, err := ParsePlainCEL(source)
	if err != nil {
		return nil, err
	}
	return p, p.Check(nil, cel.DynType)
}

func (p *Program) parse() error {
	parsed, issues := baseEnv().Parse(p.source)
	if issues.Err() != nil {
		return firstIssue(issues)
	}
	p.Uses = uses(parsed.NativeRep().Expr())
	p.ComparedWithNumber = comparedWithNumber(parsed.NativeRep().Expr(), p.Uses)
	// The program is built from the unchecked syntax tree. Check can then give a variable's fields types, although they
	// are plain maps at run time.
	program, err := baseEnv().Program(parsed, cel.CustomDecoratorV2(p.meter.decorate))
	p.program = program
	return err
}

// Check type-checks the expression. A variable's name may have dots, to give a field its type.
func (p *Program) Check(variables map[string]*cel.Type, want *cel.Type) error {
	var declarations []cel.EnvOption
	for name, declared := range variables {
		declarations = append(declarations, cel.Variable(name, declared))
	}
	for i := range p.Quoted {
		declarations = append(declarations, cel.Variable(quotedName(i), cel.StringType))
	}
	env, err := baseEnv().Extend(declarations...)
	if err != nil {
		return err
	}
	checked, issues := env.Compile(p.source)
	if issues.Err() != nil {
		parsed, _ := env.Parse(p.source) // parse has accepted it
		return cmp.Or(unknownFunction(parsed.NativeRep().Expr()), firstIssue(issues))
	}
	p.ResultType = checked.OutputType()
	if p.ResultType.Kind() != types.DynKind && !want.IsAssignableType(p.ResultType) {
		return fmt.Errorf("the expression gives %s; make it give %s", p.ResultType, want)
	}
	return nil
}

// Eval runs the expression. quoted returns the text of each reference in Quoted.
func (p *Program) Eval(variables map[string]plan.Value, quoted Expander, limits Limits) (plan.Value, error) {
	bindings := make(map[string]any, len(variables)+len(p.Quoted))
	for name, value := range variables {
		bindings[name] = adapter{&p.meter}.NativeToValue(value)
	}
	for i, reference := range p.Quoted {
		text, err := quoted.Text(reference.Source)
		if err != nil {
			return plan.Value{}, err
		}
		bindings[quotedName(i)] = types.String(text)
	}

	p.meter.left = limits.Cost
	result, _, err := p.program.Eval(bindings)
	if p.meter.left < 0 {
		return plan.Value{}, &LimitError{fmt.Sprintf("the expression costs more than max-cel-cost (%d); do that work in a task", limits.Cost)}
	}
	if err != nil {
		return plan.Value{}, err
	}
	return (&converter{limit: limits.MaxBytes}).value(result)
}

// quotedName is the variable that stands for one quoted reference.
func quotedName(index int) string { return "_quoted" + strconv.Itoa(index) }
