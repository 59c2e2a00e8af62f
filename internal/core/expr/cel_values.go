package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"weft.dev/weft/internal/core/plan"
)

// adapter shows a Value to CEL without copying it.
type adapter struct{ meter *meter }

func (a adapter) NativeToValue(native any) ref.Val {
	value, ok := native.(plan.Value)
	switch {
	case !ok:
		return types.DefaultTypeAdapter.NativeToValue(native)
	case value.Kind == plan.String:
		return types.String(value.Text)
	case value.Kind == plan.List:
		return types.NewDynamicList(a, value.Items)
	case value.Kind == plan.Map:
		return sortedMap{types.NewDynamicMap(a, value.Fields), value.Fields, a.meter}
	case value.Text == "null":
		return types.NullValue
	case value.Text == "true", value.Text == "false":
		return types.Bool(value.Text == "true")
	}
	if whole, err := strconv.ParseInt(value.Text, 10, 64); err == nil {
		return types.Int(whole)
	}
	fraction, _ := strconv.ParseFloat(value.Text, 64) // out of range is an infinity
	return types.Double(fraction)
}

// sortedMap iterates in key order, because a replay must get the same list as the first run did.
type sortedMap struct {
	traits.Mapper
	fields map[string]plan.Value
	meter  *meter
}

func (m sortedMap) Iterator() traits.Iterator {
	m.meter.left -= len(m.fields) // the next step enforces it; the result's conversion has a limit of its own
	return types.NewStringList(adapter{}, slices.Sorted(maps.Keys(m.fields))).Iterator()
}

// sortedLiteral makes a map written in an expression iterate in key order too.
type sortedLiteral struct{ traits.Mapper }

func (m sortedLiteral) Iterator() traits.Iterator {
	var keys []ref.Val
	for it := m.Mapper.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		return slices.Compare(fmt.Append(nil, a), fmt.Append(nil, b))
	})
	return types.NewRefValList(adapter{}, keys).Iterator()
}

// converter turns a result into a Value. It stops at the limit, since a cheap expression can describe a vast list.
type converter struct{ limit, size int }

func (c *converter) value(result ref.Val) (plan.Value, error) {
	c.size += 3
	if c.size > c.limit {
		return plan.Value{}, tooLarge(c.limit)
	}
	switch result := result.(type) {
	case traits.Lister:
		return c.list(result)
	case traits.Mapper:
		return c.object(result)
	case types.Null:
		return plan.Value{Kind: plan.Literal, Text: "null"}, nil
	case types.Bool, types.Int, types.Uint, types.Double:
		text, err := json.Marshal(result.Value())
		return plan.Value{Kind: plan.Literal, Text: string(text)}, err
	case types.String, types.Timestamp, types.Duration:
		text := result.ConvertToType(types.StringType).Value().(string)
		c.size += len(text)
		if c.size > c.limit {
			return plan.Value{}, tooLarge(c.limit)
		}
		return plan.Text(text), nil
	default:
		return plan.Value{}, fmt.Errorf("the expression gives a %s, which is not JSON; convert it with string()", result.Type().TypeName())
	}
}

func (c *converter) list(list traits.Lister) (plan.Value, error) {
	items := []plan.Value{}
	for it := list.Iterator(); it.HasNext() == types.True; {
		item, err := c.value(it.Next())
		if err != nil {
			return plan.Value{}, err
		}
		items = append(items, item)
	}
	return plan.ListOf(items), nil
}

func (c *converter) object(object traits.Mapper) (plan.Value, error) {
	fields := map[string]plan.Value{}
	for it := object.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, err := c.value(key)
		if err != nil {
			return plan.Value{}, err
		}
		fields[name.String()], err = c.value(object.Get(key))
		if err != nil {
			return plan.Value{}, err
		}
	}
	return plan.MapOf(fields), nil
}
