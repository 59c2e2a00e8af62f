package graph

import (
	"encoding/json"
	"fmt"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// treeOf converts an API value to a JSON tree, in which references can be found and replaced.
func treeOf[T any](value T) plan.Value {
	var tree plan.Value
	data, err := json.Marshal(value)
	if err == nil {
		err = tree.UnmarshalJSON(data)
	}
	if err != nil {
		panic(fmt.Errorf("encoding a %T that was decoded from JSON: %w", value, err))
	}
	return tree
}

// expanded returns a copy of an API value with its references replaced.
func expanded[T any](expander expr.Expander, field string, value *T) (*T, error) {
	return fromTree[T](expander, field, treeOf(value))
}

func fromTree[T any](expander expr.Expander, field string, tree plan.Value) (*T, error) {
	var out *T
	tree, err := expander.Value(tree)
	if err == nil {
		err = json.Unmarshal([]byte(tree.JSON()), &out)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return out, nil
}
