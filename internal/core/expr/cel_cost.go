package expr

import (
	"regexp/syntax"
	"strings"
	"sync"

	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// bytesPerUnit is how much text costs as much as one step or one element.
const bytesPerUnit = 10

// perElement is the cost of one element of a list that a call builds.
const perElement = 4

// meter charges for a call before it is made. cel-go's own tracker charges
// after, when one replace or join may already have taken all the memory.
type meter struct{ left int }

func (m *meter) charge(cost int) {
	m.left -= cost
	if m.left < 0 {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
	}
}

func (m *meter) decorate(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	switch step := step.(type) {
	case interpreter.InterpretableAttribute:
		// cel-go's planner modifies attributes in place, so they cannot be wrapped. A loop is still charged for its condition.
		return step, nil
	case interpreter.InterpretableCall:
		name := step.Function()
		call := implementations()[name]
		switch name {
		case "json":
			call = func(args ...ref.Val) ref.Val { return adapter{m}.parseJSON(args[0]) }
		case operators.Add:
			call = m.add
		}
		if call != nil {
			return interpreter.NewCall(step.ID(), name, step.OverloadID(), step.Args(), func(args ...ref.Val) ref.Val {
				m.chargeCall(name, args)
				return withArguments(call(args...), name, args)
			}), nil
		}
	}
	constructor, _ := step.(interpreter.InterpretableConstructor)
	return metered{step, m, constructor != nil && constructor.Type() == types.MapType}, nil
}

// add concatenates lists by copying them. cel-go's own result is a view, so repeated concatenation would be free to build
// but costly to read.
func (m *meter) add(args ...ref.Val) ref.Val {
	sum := implementations()[operators.Add](args...)
	list, isList := sum.(traits.Lister)
	if _, accumulates := args[0].(traits.MutableLister); !isList || accumulates {
		return sum
	}
	m.charge(perElement * listLength(list))
	elements := make([]ref.Val, 0, listLength(list))
	for _, arg := range args {
		for it := arg.(traits.Lister).Iterator(); it.HasNext() == types.True; {
			elements = append(elements, it.Next())
		}
	}
	return types.NewRefValList(adapter{m}, elements)
}

type metered struct {
	interpreter.InterpretableV2
	meter    *meter
	makesMap bool
}

func (s metered) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	s.meter.charge(1)
	result := s.InterpretableV2.Exec(frame)
	if literal, ok := result.(traits.Mapper); ok && s.makesMap {
		return sortedLiteral{literal}
	}
	return result
}

func (s metered) Eval(variables interpreter.Activation) ref.Val {
	return s.Exec(interpreter.AsFrame(variables))
}

func (m *meter) chargeCall(name string, args []ref.Val) {
	m.charge(1)
	for _, arg := range args {
		switch name {
		case operators.Add, "size", "type", "dyn":
			m.charge(textLength(arg) / bytesPerUnit)
		default:
			m.chargeDeep(arg)
		}
	}
	switch name {
	case "replace":
		text, _ := args[0].(types.String)
		old, _ := args[1].(types.String)
		m.charge(strings.Count(string(text), string(old)) * textLength(args[2]) / bytesPerUnit)
	case "indexOf", "lastIndexOf":
		m.charge(textLength(args[0]) * textLength(args[1]) / bytesPerUnit)
	case "matches":
		m.charge((textLength(args[0]) + bytesPerUnit) * patternSize(args[1]) / bytesPerUnit)
	case "split":
		m.charge(textLength(args[0]) / max(1, textLength(args[1])))
	case "join":
		m.charge(listLength(args[0]) * textLength(args[len(args)-1]) / bytesPerUnit)
	case formatTimeName, parseTimeName:
		const loadingAZone = 500
		m.charge(loadingAZone)
	case "distinct":
		m.charge(listLength(args[0]) * listLength(args[0]) / 2)
	case "lists.range":
		count, _ := args[0].(types.Int)
		m.charge(perElement * int(min(max(count, 0), types.Int(m.left)+1)))
	}
}

func (m *meter) chargeDeep(value ref.Val) {
	m.charge(textLength(value) / bytesPerUnit)
	if optional, ok := value.(*types.Optional); ok && optional.HasValue() {
		m.chargeDeep(optional.GetValue())
	}
	collection, ok := value.(traits.Iterable)
	if !ok {
		return
	}
	object, isObject := value.(traits.Mapper)
	for it := collection.Iterator(); it.HasNext() == types.True; {
		m.charge(1)
		element := it.Next()
		m.chargeDeep(element)
		if isObject {
			m.chargeDeep(object.Get(element))
		}
	}
}

// patternSize counts a regular expression's instructions, of which a short repeat can make thousands.
func patternSize(pattern ref.Val) int {
	text, _ := pattern.(types.String)
	parsed, err := syntax.Parse(string(text), syntax.Perl)
	if err != nil {
		return 0 // the call reports it
	}
	program, _ := syntax.Compile(parsed.Simplify()) // it never fails
	return len(program.Inst)
}

func textLength(value ref.Val) int {
	switch value := value.(type) {
	case types.String:
		return len(value)
	case types.Bytes:
		return len(value)
	default:
		return 0
	}
}

func listLength(value ref.Val) int {
	if list, ok := value.(traits.Lister); ok {
		return int(list.Size().(types.Int))
	}
	return 0
}

// implementations contains each strict function by name.
var implementations = sync.OnceValue(func() map[string]functions.FunctionOp {
	byName := map[string]functions.FunctionOp{}
	for name, declaration := range baseEnv().Functions() {
		overloads, _ := declaration.Bindings() // the environment has already checked them
		for _, overload := range overloads {
			if overload.Operator == name && !overload.NonStrict {
				byName[name] = dispatch(overload)
			}
		}
	}
	byName[operators.Equals] = func(args ...ref.Val) ref.Val { return types.Equal(args[0], args[1]) }
	byName[operators.NotEquals] = func(args ...ref.Val) ref.Val { return types.Bool(types.Equal(args[0], args[1]) != types.True) }
	return byName
})

func dispatch(overload *functions.Overload) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		switch {
		case overload.OperandTrait != 0 && !args[0].Type().HasTrait(overload.OperandTrait):
		case len(args) == 1 && overload.Unary != nil:
			return overload.Unary(args[0])
		case len(args) == 2 && overload.Binary != nil:
			return overload.Binary(args[0], args[1])
		case overload.Function != nil:
			return overload.Function(args...)
		}
		return types.NewErr("no such overload: %s", overload.Operator)
	}
}
