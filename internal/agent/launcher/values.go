package launcher

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/plan"
)

// textOf returns a value as KFP prints it: a string without quotes, a number as its shortest decimal, and anything else as JSON.
func textOf(v plan.Value) string { return withShortNumbers(v).String() }

func withShortNumbers(v plan.Value) plan.Value {
	if number, ok := numberOf(v); ok && !isInteger(v) {
		return literal(strconv.FormatFloat(number, 'f', -1, 64))
	}
	v.Items, v.Fields = slices.Clone(v.Items), maps.Clone(v.Fields)
	for i, item := range v.Items {
		v.Items[i] = withShortNumbers(item)
	}
	for key, field := range v.Fields {
		v.Fields[key] = withShortNumbers(field)
	}
	return v
}

// parseAs reads the text that a program wrote for a parameter.
func parseAs(text string, declared kfpvalue.Type) (plan.Value, error) {
	if declared == kfpvalue.String {
		if !utf8.ValidString(text) {
			return plan.Value{}, errors.New("it is not UTF-8 text; pass binary data as an artifact")
		}
		return plan.Text(text), nil
	}
	text = strings.TrimSpace(text)
	if flag, err := strconv.ParseBool(text); err == nil && declared == kfpvalue.Boolean {
		return literal(strconv.FormatBool(flag)), nil
	}
	if value, err := plan.Parse(text); err == nil {
		return convert(value, declared)
	}
	// JSON has no 007, +1 or .5, which shell tools print.
	if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
		return convert(literal(strconv.FormatFloat(number, 'f', -1, 64)), declared)
	}
	return plan.Value{}, typeMismatch(plan.Text(text), declared)
}

// convert converts a value to its declared type. Python treats 3 and 3.0 as different types, so a number's spelling matters.
func convert(v plan.Value, declared kfpvalue.Type) (plan.Value, error) {
	number, isNumber := numberOf(v)
	fits := true
	switch declared {
	case kfpvalue.String:
		v = plan.Text(textOf(v))
	case kfpvalue.Integer:
		fits = isNumber && number == math.Trunc(number)
		if fits {
			v = literal(textOf(v))
		}
	case kfpvalue.Double:
		fits = isNumber
		if fits && isInteger(v) {
			v = literal(v.Text + ".0")
		}
	case kfpvalue.Boolean:
		fits = kfpvalue.IsBoolean(v)
	case kfpvalue.List:
		fits = v.Kind == plan.List
	case kfpvalue.Struct:
		fits = v.Kind == plan.Map
	}
	if !fits {
		return plan.Value{}, typeMismatch(v, declared)
	}
	return v, nil
}

func typeMismatch(v plan.Value, declared kfpvalue.Type) error {
	return fmt.Errorf("%.80s is not a %s", v.JSON(), declared)
}

func literal(text string) plan.Value { return plan.Value{Kind: plan.Literal, Text: text} }

func isInteger(number plan.Value) bool { return !strings.ContainsAny(number.Text, ".eE") }

func numberOf(v plan.Value) (float64, bool) {
	if v.Kind != plan.Literal {
		return 0, false
	}
	number, err := strconv.ParseFloat(v.Text, 64)
	return number, err == nil
}
