package graph

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// items is a loop's list. Its length is known before any item is built, so that a huge range costs no memory.
type items struct {
	count int
	at    func(index int) plan.Value
	// distinct is set if the items are known to differ, as in a range.
	distinct bool
}

func itemsOf(list []plan.Value) items {
	return items{count: len(list), at: func(i int) plan.Value { return list[i] }}
}

func (e *evaluator) forEachItems() (items, error) {
	each := e.task.ForEach
	var source plan.Value
	var err error
	switch {
	case each.Range != nil:
		if source, err = e.expander().Value(treeOf(each.Range)); err == nil {
			return rangeOf(source)
		}
	case each.CEL != "":
		source, err = e.eval(each.CEL, nil)
	default:
		source, err = e.expander().Param(treeOf(each.Items))
	}
	if err != nil {
		return items{}, err
	}
	list, err := asList(source)
	return itemsOf(list), err
}

func asList(value plan.Value) ([]plan.Value, error) {
	list := expr.Structured(value)
	if list.Kind != plan.List {
		if _, err := plan.Parse(value.Text); strings.HasPrefix(value.Text, "[") && err != nil {
			return nil, fmt.Errorf("got %s, which is not JSON: %w; give a list, or text that holds a JSON array", expr.Excerpt(value), err)
		}
		if _, isOutput := archive.ParseReference(value.Text); isOutput {
			return nil, errors.New("got an output, which is one archive; set split: true on it to loop over its entries")
		}
		return nil, fmt.Errorf(`got %s; give a list, or text that holds a JSON array such as ["a", "b"] or []`, expr.Excerpt(value))
	}
	return list.Items, nil
}

func rangeOf(bounds plan.Value) (items, error) {
	var numbers [3]int64
	for i, field := range []string{"from", "to", "step"} {
		numbers[i] = 1
		if given, set := bounds.Fields[field]; set {
			var err error
			// A result that echo wrote ends in a newline.
			if numbers[i], err = strconv.ParseInt(strings.TrimSpace(given.String()), 10, 64); err != nil {
				return items{}, fmt.Errorf("%s is %s; give a whole number", field, expr.Excerpt(given))
			}
		}
	}
	from, to, step := numbers[0], numbers[1], numbers[2]
	if step == 0 {
		return items{}, errors.New("step is 0; give a step that moves towards to")
	}
	all := items{distinct: true, at: func(i int) plan.Value { return plan.Int(from + int64(i)*step) }}
	if from == to || (from < to) == (step > 0) {
		count := new(big.Int).Sub(big.NewInt(to), big.NewInt(from))
		count.Quo(count, big.NewInt(step)).Add(count, big.NewInt(1))
		all.count = clampToInt(count)
	}
	return all, nil
}

func clampToInt(count *big.Int) int {
	if !count.IsInt64() {
		return math.MaxInt
	}
	return int(count.Int64())
}

// countCombinations counts a matrix's combinations. Tekton's own count can overflow, even to 0.
func countCombinations(params tektonv1.Params) int {
	count := big.NewInt(1)
	for _, param := range params {
		count.Mul(count, big.NewInt(int64(len(param.Value.ArrayVal))))
	}
	return clampToInt(count)
}

// errEmptyMatrix skips the task, as in Tekton.
var errEmptyMatrix = errors.New("is an empty list")

func (e *evaluator) matrixItems() (items, error) {
	matrix := e.task.Matrix.DeepCopy()
	for i, param := range matrix.Params {
		value, err := e.expander().Param(children.FromTekton(param.Value))
		var list []plan.Value
		if err == nil {
			list, err = asList(value)
		}
		if err == nil && len(list) == 0 {
			err = errEmptyMatrix
		}
		if err != nil {
			return items{}, fmt.Errorf("param %q: %w", param.Name, err)
		}
		matrix.Params[i].Value = children.ToTekton(plan.ListOf(list))
	}
	for _, include := range matrix.Include {
		for i, param := range include.Params {
			var err error
			if include.Params[i].Value.StringVal, err = e.expander().Text(param.Value.StringVal); err != nil {
				return items{}, fmt.Errorf("include param %q: %w", param.Name, err)
			}
		}
	}
	switch count := countCombinations(matrix.Params); {
	case count > e.source.Settings.MaxNodes:
		return items{count: count}, nil
	// FanOut builds all combinations at once, and each becomes a key, so check their size first.
	case count*minCombinationBytes(matrix) > e.maxKeyBytes(count):
		return items{}, &expr.LimitError{Message: "the combinations together are larger than max-value-bytes allows; pass what does not vary in the task's params"}
	}
	combinations := matrix.FanOut()
	return items{count: len(combinations), at: func(i int) plan.Value { return combination(combinations[i]) }}, nil
}

// minCombinationBytes returns the size, as JSON, of the param names that every combination has.
func minCombinationBytes(matrix *tektonv1.Matrix) (width int) {
	named := map[string]bool{}
	add := func(params tektonv1.Params) {
		everywhere := !slices.ContainsFunc(params, func(param tektonv1.Param) bool { return named[param.Name] })
		for _, param := range params {
			named[param.Name] = true
			if everywhere {
				width += len(param.Name) + len(`"":"",`)
			}
		}
	}
	add(matrix.Params)
	for _, include := range matrix.Include {
		add(include.Params)
	}
	return width
}

func combination(params tektonv1.Params) plan.Value {
	fields := make(map[string]plan.Value, len(params))
	for _, param := range params {
		fields[param.Name] = plan.Text(param.Value.StringVal)
	}
	return plan.MapOf(fields)
}
