package pipelineloop

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/plan"
)

func textParam(name, text string) tektonv1.Param {
	return tektonv1.Param{Name: name, Value: tektonv1.ParamValue{Type: tektonv1.ParamTypeString, StringVal: text}}
}

// A list's items put together again are its text, and the limit refuses exactly the lists that are longer.
func FuzzList(f *testing.F) {
	f.Add(`[1, "a,b", {"k": null}]`, "", uint8(3))
	f.Add("a||b|c\n", "|\n", uint8(2))
	f.Add("a,,b", "", uint8(9))
	f.Fuzz(func(t *testing.T, text, separator string, limit uint8) {
		params := tektonv1.Params{textParam("list", text), textParam("separator", separator)}
		items, err := listItems(params, "list", "separator", len(text)+1)
		if err != nil {
			if separator != "" || strings.Contains(text, ",") {
				t.Fatalf("text that can be split is refused: %v", err)
			}
			return
		}
		_, err = listItems(params, "list", "separator", int(limit))
		if refused := err != nil && strings.Contains(err.Error(), "loop-iteration-limit"); refused != (len(items) > int(limit)) {
			t.Errorf("%d items under a limit of %d give %v", len(items), limit, err)
		}
		if parsed, err := plan.Parse(text); err == nil && separator == "" && (parsed.Kind == plan.List || parsed.JSON() == "null") {
			if got := plan.ListOf(items).JSON(); got != plan.ListOf(parsed.Items).JSON() {
				t.Errorf("the JSON array gives %s", got)
			}
			return
		}
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = item.Text
		}
		joins := func(between string) bool {
			return strings.Join(texts, between) == text && !slices.ContainsFunc(texts, func(item string) bool { return strings.Contains(item, between) })
		}
		if separator == "" && !joins(",") || separator != "" && !joins(separator) && !joins(strings.TrimSuffix(separator, "\n")) {
			t.Errorf("%q is split at %q into %q", text, separator, texts)
		}
	})
}

// A range gives what counting from its start gives, in numbers that cannot overflow.
func FuzzNumericRange(f *testing.F) {
	f.Add(int64(1), int64(10), int64(3))
	f.Add(int64(-1<<63), int64(1<<63-1), int64(1<<63-1))
	f.Add(int64(1<<63-1), int64(-1<<63), int64(-1<<63))
	f.Fuzz(func(t *testing.T, from, to, step int64) {
		const limit = 50
		want := []string{strconv.FormatInt(from, 10)}
		for next := big.NewInt(from); from != to && len(want) <= limit; {
			if next.Add(next, big.NewInt(step)); step != 0 && next.Cmp(big.NewInt(to)) == big.NewInt(step).Sign() {
				break
			}
			want = append(want, next.String())
		}
		items, err := rangeItems(tektonv1.Params{
			textParam(paramFrom, want[0]), textParam(paramTo, strconv.FormatInt(to, 10)+"\n"), textParam(paramStep, strconv.FormatInt(step, 10)),
		}, limit)
		same := slices.EqualFunc(items, want, func(item plan.Value, text string) bool { return item.Text == text })
		if (err != nil) != (len(want) > limit) || err == nil && !same {
			t.Errorf("got %v, %v; want %v", items, err, want)
		}
	})
}
