package pipelineloop

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

// received returns the param "item" of each child, in the order of the iterations.
func received(t *testing.T, w world) []string {
	t.Helper()
	trace := compiletest.Play(t, Compile, w)
	if trace.Outcome.State != plan.Succeeded {
		t.Fatalf("the loop ended as %+v", trace.Outcome)
	}
	items := make([]string, len(trace.Children))
	for path := range trace.Children {
		child := childAt(t, trace, path)
		number, err := strconv.Atoi(child.Labels[labelIteration])
		if err != nil {
			t.Fatal(err)
		}
		item, _ := findParam(child.Spec.Params, "item")
		items[number-1] = item.StringVal
	}
	return items
}

func TestLists(t *testing.T) {
	for name, c := range map[string]struct {
		list, separator string
		want            []string
	}{
		"an array is verbatim":                {`["a,b", " c ", "[1]", ""]`, ",", []string{"a,b", " c ", "[1]", ""}},
		"an empty array":                      {`[]`, "", []string{}},
		"an empty string":                     {`""`, "", []string{}},
		"an empty string beats a separator":   {`""`, "|", []string{}},
		"a separator is literal":              {`"a.*b.*c"`, ".*", []string{"a", "b", "c"}},
		"empty pieces stay":                   {`"|a||b|"`, "|", []string{"", "a", "", "b", ""}},
		"a separator beats JSON":              {`'["a","b"]'`, ",", []string{`["a"`, `"b"]`}},
		"an absent separator leaves one item": {`"a,b"`, "|", []string{"a,b"}},
		"a separator is not trimmed":          {`"a, b,c"`, ", ", []string{"a", "b,c"}},
		"a newline separates":                 {`"a\nb\n"`, "\n", []string{"a", "b", ""}},
		"a separator that echo wrote splits":  {`"a,b\n"`, ",\n", []string{"a", "b\n"}},
		"its newline counts where it occurs":  {`"a,\nb,c"`, ",\n", []string{"a", "b,c"}},
		"JSON strings":                        {`'["a,b", "c"]'`, "", []string{"a,b", "c"}},
		"JSON integers keep their digits":     {`'[1, -2, 12345678901234567890]'`, "", []string{"1", "-2", "12345678901234567890"}},
		"JSON that echo wrote":                {`"[1, 2]\n"`, "", []string{"1", "2"}},
		"JSON fractions are not fragments":    {`'[1.5,2]'`, "", []string{"1.5", "2"}},
		"JSON booleans are not fragments":     {`'[true,false]'`, "", []string{"true", "false"}},
		"JSON arrays are not fragments":       {`'[[1],[2, "x"]]'`, "", []string{"[1]", `[2,"x"]`}},
		"an empty JSON array":                 {`'[]'`, "", []string{}},
		"JSON null":                           {`'null'`, "", []string{}},
		"commas, untrimmed":                   {`"a, b,c\n"`, "", []string{"a", " b", "c\n"}},
		"brackets that are not JSON":          {`'[A,B,C]'`, "", []string{"[A", "B", "C]"}},
		"repeats each run":                    {`"a,a,#0,a"`, "", []string{"a", "a", "#0", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			expectEqual(t, "items", c.want, received(t, world{
				Embedded: listLoop + "iterateParamStringSeparator: by",
				Spec:     fmt.Sprintf("params: [{name: item, value: %s}, {name: by, value: %q}]", c.list, c.separator),
			}))
		})
	}
}

const rangeLoop = body + "iterateNumeric: item\n"

func bounds(from, to, step string) string {
	params := fmt.Sprintf("params:\n- {name: from, value: %q}\n- {name: to, value: %q}\n", from, to)
	if step != "" {
		params += fmt.Sprintf("- {name: step, value: %q}\n", step)
	}
	return params
}

func TestRanges(t *testing.T) {
	const least, most = "-9223372036854775808", "9223372036854775807"
	for name, c := range map[string]struct {
		from, to, step string
		want           []string
	}{
		"the step is 1 by default":   {"1", "3", "", []string{"1", "2", "3"}},
		"to is inclusive upwards":    {"1", "5", "2", []string{"1", "3", "5"}},
		"to is inclusive downwards":  {"3", "1", "-1", []string{"3", "2", "1"}},
		"to need not be reached":     {"-2", "3", "2", []string{"-2", "0", "2"}},
		"equal bounds":               {"4", "4", "3", []string{"4"}},
		"equal bounds with step 0":   {"4", "4", "0", []string{"4"}},
		"the first step overshoots":  {"1", "3", "10", []string{"1"}},
		"the step points up, away":   {"5", "1", "1", []string{"5"}},
		"the step points down, away": {"1", "5", "-1", []string{"1"}},
		"a newline and spaces":       {" 1 \n", "2\n", " 1", []string{"1", "2"}},
		"leading zeros are decimal":  {"09", "010", "", []string{"9", "10"}},
		"the widest range":           {least, most, most, []string{least, "-1", "9223372036854775806"}},
	} {
		t.Run(name, func(t *testing.T) {
			expectEqual(t, "items", c.want, received(t, world{Embedded: rangeLoop, Spec: bounds(c.from, c.to, c.step)}))
		})
	}
}

func TestBadItemsFailValidation(t *testing.T) {
	for name, c := range map[string]struct{ loop, spec, want string }{
		"a word":                        {listLoop, "params: [{name: item, value: abc}]", "is not a list"},
		"a number":                      {listLoop, "params: [{name: item, value: '5'}]", "is not a list"},
		"an object":                     {listLoop, "params: [{name: item, value: {a: b}}]", "is not a list"},
		"a misspelt iterateParam":       {listLoop, "params: [{name: items, value: [a]}]", `names "item"`},
		"no from":                       {rangeLoop, "params: [{name: to, value: '3'}]", `"from" is missing`},
		"no to":                         {rangeLoop, "params: [{name: from, value: '3'}]", `"to" is missing`},
		"a bad from before a good to":   {rangeLoop, bounds("x", "3", ""), `param "from" is "x"`},
		"a fraction":                    {rangeLoop, bounds("1", "3", "0.5"), `param "step"`},
		"two newlines":                  {rangeLoop, bounds("1", "3\n\n", ""), `param "to"`},
		"step 0":                        {rangeLoop, bounds("1", "3", "0"), "never reach 3"},
		"one over the limit":            {rangeLoop, bounds("0", "10000", ""), "10001 items"},
		"a huge range is only counted":  {rangeLoop, bounds("1", "2000000000", ""), "2000000000 items"},
		"a count too large for 64 bits": {rangeLoop, bounds("-9223372036854775808", "9223372036854775807", ""), "18446744073709551616 items"},
	} {
		t.Run(name, func(t *testing.T) {
			expectRefusal(t, world{Embedded: c.loop, Spec: c.spec}, plan.ReasonInvalid, c.want)
		})
	}
}

func TestTheLimitIsASetting(t *testing.T) {
	limit := func(n int) func(*config.Settings) {
		return func(s *config.Settings) { Config.Change(s, func(own *Settings) { own.IterationLimit = n }) }
	}
	expectRefusal(t, world{Embedded: listLoop, Spec: abc, Configure: limit(2)}, plan.ReasonInvalid, "loop-iteration-limit (2)")
	expectEqual(t, "items", []string{"a", "b", "c"}, received(t, world{Embedded: listLoop, Spec: abc, Configure: limit(3)}))
}

func TestPreviewWaitsForItemsThatOnlyARunGives(t *testing.T) {
	for name, c := range map[string]struct{ loop, spec string }{
		"a stand-in":           {listLoop, `params: [{name: item, value: "\ufffc"}]`},
		"a stand-in for bound": {rangeLoop, bounds("1", "\ufffc", "")},
	} {
		t.Run(name, func(t *testing.T) {
			source := &compile.Source{Settings: config.Defaults(), Preview: &compile.Preview{}}
			if err := json.Unmarshal(compiletest.JSON(t, c.spec), &source.Spec); err != nil {
				t.Fatal(err)
			}
			source.Spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{}
			source.Spec.CustomSpec.Spec.Raw = compiletest.JSON(t, c.loop)
			got := Compile(source)(plan.Tries{})
			if undecided, _ := got.(compile.Undecided); undecided.Each == nil {
				t.Errorf("got %+v, want one iteration that stands for all", got)
			}
		})
	}
}
