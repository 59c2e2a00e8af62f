package expr

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// sum declares list.sum(), as Kubernetes' CEL has it. A list from JSON may mix 1 and 1.5, so that gives a double too.
var sum = cel.Function("sum", cel.MemberOverload("list_sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(func(list ref.Val) ref.Val {
	var total ref.Val
	for it := list.(traits.Lister).Iterator(); it.HasNext() == types.True && !types.IsError(total); {
		switch next := it.Next(); {
		case next.Type() != types.IntType && next.Type() != types.UintType && next.Type() != types.DoubleType && next.Type() != types.DurationType:
			return types.NewErr("it adds numbers, and got a %s; convert each first, as in .map(v, int(v))", next.Type().TypeName())
		case total == nil:
			total = next
		case total.Type() == types.DoubleType || next.Type() == types.DoubleType:
			total = add(total.ConvertToType(types.DoubleType), next.ConvertToType(types.DoubleType))
		default:
			total = add(total, next)
		}
	}
	if total == nil {
		return types.IntZero
	}
	return total
})))

func add(a, b ref.Val) ref.Val {
	if adder, adds := a.(traits.Adder); adds {
		return adder.Add(b)
	}
	return a // an error
}
