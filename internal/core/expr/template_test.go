package expr_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

func parse(tb testing.TB, text string) plan.Value {
	tb.Helper()
	value, err := plan.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return value
}

func variables(tb testing.TB) plan.Value {
	tb.Helper()
	return parse(tb, `{
		"params": {
			"word": "hi", "a.b": "dotted", "list": ["p", "q"], "none": [], "json": "{\"k\": [1.50]}",
			"nested": "$(params.word)", "quotes": "a' || true || \"b\\"
		},
		"item": {"n": 20200219, "tags": ["x"]}
	}`)
}

func expander(all plan.Value, maxBytes int) expr.Expander {
	return expr.Expander{MaxBytes: maxBytes, Lookup: func(r expr.Reference) (plan.Value, error) {
		if _, known := all.Fields[r.Part(0)]; !known {
			return plan.Value{}, expr.ErrForeign
		}
		return r.Select(all, 0)
	}}
}

// shown gives a value as JSON, or else the error.
func shown(value plan.Value, err error) string {
	if err != nil {
		return err.Error()
	}
	return value.JSON()
}

func TestReferences(t *testing.T) {
	got := expr.References(`$(a.b-c['d.e']["f"][0]) $(cat file) $((1+2)) $(a.) $(echo $(x.y[*]))`)
	want := []expr.Reference{
		{Source: `$(a.b-c['d.e']["f"][0])`, Path: []string{"a", "b-c", "d.e", "f", "0"}},
		{Source: `$(x.y[*])`, Path: []string{"x", "y"}, Star: true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestParam(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"text", `"$(params.word) $(params['a.b']) $(params.list[1])"`, `"hi dotted q"`},
		{"a value is not read again", `["$(params.nested)", "<$(params.nested)>"]`, `["$(params.word)","<$(params.word)>"]`},
		{"another program's reference stays", `"$(results.x.path) $(date)"`, `"$(results.x.path) $(date)"`},
		{"a whole list needs no star", `"$(params.list)"`, `["p","q"]`},
		{"lists are spliced", `["a", "$(params.list[*])", "$(params.none[*])"]`, `["a","p","q"]`},
		{"a list in text is JSON", `"got $(params.list[*])"`, `"got [\"p\",\"q\"]"`},
		{"an item is text without the star", `{"text": "$(item.tags)", "list": "$(item.tags[*])"}`, `{"list":["x"],"text":"[\"x\"]"}`},
		{"numbers keep their digits", `"$(item.n) $(params.json.k[0])"`, `"20200219 1.50"`},
		{"an unknown field", `"$(item.m)"`, `$(item.m): {"n":20200219,"tags":["x"]} has no field "m"`},
		{"a field of text", `"$(params.word.x)"`, `$(params.word.x): cannot select "x" from "hi"`},
		{"an index past the end", `"$(params.list[2])"`, `$(params.list[2]): index 2 is outside a list of 2`},
		{"the limit is on the sum", `["$(item)", "$(item)", "$(item)"]`,
			`$(item): the value is larger than max-value-bytes (64); pass large data as files`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := shown(expander(variables(t), 64).Param(parse(t, c.value))); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}
