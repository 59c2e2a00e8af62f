// Package kfpvalue contains the types and values of KFP's parameters, as both the compiler and the launcher in a pod read them.
package kfpvalue

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Text returns a value as KFP prints it: a string without quotes, a number as its shortest decimal, and anything else as compact JSON.
func Text(value plan.Value) string { return Plain(value).String() }

// Plain rewrites each number as its shortest decimal, since a compiled KFP pipeline writes 3 as 3.0.
func Plain(value plan.Value) plan.Value {
	return MapLeaves(value, func(leaf plan.Value) plan.Value {
		if IsNumber(leaf) && strings.ContainsAny(leaf.Text, ".eE") {
			if number, err := strconv.ParseFloat(leaf.Text, 64); err == nil {
				leaf.Text = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}
		return leaf
	})
}

// Doubles writes each number so that CEL and Python read it as a double.
func Doubles(value plan.Value) plan.Value {
	return MapLeaves(value, func(leaf plan.Value) plan.Value {
		if IsNumber(leaf) && !strings.ContainsAny(leaf.Text, ".eE") {
			leaf.Text += ".0"
		}
		return leaf
	})
}

// MapLeaves copies a value, and applies change to everything in it that is not a list or a map.
func MapLeaves(value plan.Value, change func(plan.Value) plan.Value) plan.Value {
	return rebuild(value, func(key string) string { return key }, change)
}

// MapText copies a value, changing each key and each string.
func MapText(value plan.Value, change func(string) string) plan.Value {
	return rebuild(value, change, func(leaf plan.Value) plan.Value {
		if leaf.Kind == plan.String {
			return plan.Text(change(leaf.Text))
		}
		return leaf
	})
}

func rebuild(value plan.Value, changeKey func(string) string, changeLeaf func(plan.Value) plan.Value) plan.Value {
	switch value.Kind {
	case plan.List:
		items := make([]plan.Value, len(value.Items))
		for i, item := range value.Items {
			items[i] = rebuild(item, changeKey, changeLeaf)
		}
		return plan.ListOf(items)
	case plan.Map:
		fields := make(map[string]plan.Value, len(value.Fields))
		for _, key := range slices.Sorted(maps.Keys(value.Fields)) {
			fields[changeKey(key)] = rebuild(value.Fields[key], changeKey, changeLeaf)
		}
		return plan.MapOf(fields)
	default:
		return changeLeaf(value)
	}
}

// Null stands for an absent value.
func Null() plan.Value { return plan.Value{Kind: plan.Literal, Text: "null"} }

// IsNull reports whether a value is null, which stands for an absent one.
func IsNull(value plan.Value) bool { return value.Kind == plan.Literal && value.Text == "null" }

// IsBoolean reports whether a value is true or false.
func IsBoolean(value plan.Value) bool {
	return value.Kind == plan.Literal && (value.Text == "true" || value.Text == "false")
}

// IsNumber reports whether a value is a number.
func IsNumber(value plan.Value) bool {
	return value.Kind == plan.Literal && !IsNull(value) && !IsBoolean(value)
}
