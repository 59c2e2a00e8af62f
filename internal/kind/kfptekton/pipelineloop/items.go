package pipelineloop

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

const paramFrom, paramTo, paramStep = "from", "to", "step"

func findParam(params tektonv1.Params, name string) (tektonv1.ParamValue, bool) {
	at := slices.IndexFunc(params, func(param tektonv1.Param) bool { return param.Name == name })
	if at < 0 {
		return tektonv1.ParamValue{}, false
	}
	return params[at].Value, true
}

func tooMany(count fmt.Stringer, limit int) error {
	return fmt.Errorf("%v items are more than loop-iteration-limit (%d); give each iteration more of the work", count, limit)
}

// listItems reads the list in a param, with the separator in another if that is named.
func listItems(params tektonv1.Params, listParam, separatorParam string, limit int) ([]plan.Value, error) {
	list, given := findParam(params, listParam)
	if !given {
		return nil, fmt.Errorf("spec.iterateParam names %q, which is not among the run's params; pass it, or correct the name", listParam)
	}
	separator, _ := findParam(params, separatorParam)
	items, err := split(list, separator.StringVal, limit)
	if err == nil && len(items) > limit {
		err = tooMany(big.NewInt(int64(len(items))), limit)
	}
	if err != nil {
		return nil, fmt.Errorf("param %q: %w", listParam, err)
	}
	return items, nil
}

// split applies the first rule that fits.
func split(list tektonv1.ParamValue, separator string, limit int) ([]plan.Value, error) {
	text := list.StringVal
	switch {
	case list.Type == tektonv1.ParamTypeArray:
		return children.FromTekton(list).Items, nil
	case list.Type == tektonv1.ParamTypeObject:
		return nil, errors.New("an object is not a list; pass an array, or a JSON array as text")
	case text == "":
		return nil, nil
	case separator != "":
		// A separator that echo wrote ends in a newline.
		if bare := strings.TrimSuffix(separator, "\n"); bare != "" && !strings.Contains(text, separator) {
			separator = bare
		}
		return splitText(text, separator, limit)
	}
	if value, err := plan.Parse(text); err == nil && (value.Kind == plan.List || value.Kind == plan.Literal && value.Text == "null") {
		return value.Items, nil
	}
	if strings.Contains(text, ",") {
		return splitText(text, ",", limit)
	}
	return nil, fmt.Errorf("%s is not a list; pass an array, a JSON array or text with commas", expr.Excerpt(plan.Text(text)))
}

// splitText splits text into items. It checks the count first, since each item takes far more memory than its separator.
func splitText(text, separator string, limit int) ([]plan.Value, error) {
	if count := strings.Count(text, separator) + 1; count > limit {
		return nil, tooMany(big.NewInt(int64(count)), limit)
	}
	var items []plan.Value
	for piece := range strings.SplitSeq(text, separator) {
		items = append(items, plan.Text(piece))
	}
	return items, nil
}

// rangeItems counts from the param from up to and including the param to.
func rangeItems(params tektonv1.Params, limit int) ([]plan.Value, error) {
	from, errFrom := rangeParam(params, paramFrom, "")
	to, errTo := rangeParam(params, paramTo, "")
	step, errStep := rangeParam(params, paramStep, "1")
	if err := errors.Join(errFrom, errTo, errStep); err != nil {
		return nil, err
	}
	if from == to {
		return []plan.Value{plan.Int(from)}, nil
	}
	if step == 0 {
		return nil, fmt.Errorf("param %q is 0, so the range would never reach %d; use another step", paramStep, to)
	}
	// The distance between two int64s may not fit in one.
	count := new(big.Int).Sub(big.NewInt(to), big.NewInt(from))
	count.Quo(count, big.NewInt(step))
	if count.Sign() < 0 {
		count.SetInt64(0) // a step in the wrong direction still yields the first item
	}
	count.Add(count, big.NewInt(1))
	if count.Cmp(big.NewInt(int64(limit))) > 0 {
		return nil, fmt.Errorf("params %q and %q: %w", paramFrom, paramTo, tooMany(count, limit))
	}
	items := make([]plan.Value, count.Int64())
	for i := range items {
		items[i] = plan.Int(from + int64(i)*step)
	}
	return items, nil
}

func rangeParam(params tektonv1.Params, name, fallback string) (int64, error) {
	text := fallback
	if value, given := findParam(params, name); given {
		text = children.FromTekton(value).String()
	} else if fallback == "" {
		return 0, fmt.Errorf("param %q is missing; pass it for a range, or set spec.iterateParam for a list", name)
	}
	number, err := strconv.ParseInt(strings.Trim(strings.TrimSuffix(text, "\n"), " "), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("param %q is %s; pass a whole number", name, expr.Excerpt(plan.Text(text)))
	}
	return number, nil
}
