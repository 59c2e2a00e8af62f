package expr_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// eval runs an expression under the default limits.
func eval(source string, all plan.Value) (plan.Value, error) {
	program, err := expr.ParseCEL(source)
	if err != nil {
		return plan.Value{}, err
	}
	limits := config.Defaults()
	return program.Eval(all.Fields, expander(all, limits.MaxValueBytes), expr.Limits{Cost: limits.MaxCELCost, MaxBytes: limits.MaxValueBytes})
}

func TestEval(t *testing.T) {
	for _, c := range []struct{ name, source, want string }{
		{"quoted", `'$(params.word) there' == "hi there"`, `true`},
		{"quotes in a value are data", `['$(params.quotes)', "$(params.quotes)"].all(text, text == params.quotes)`, `true`},
		{"quoted raw and triple", `r'\$(params.word)' + '''$(params.word)'s'''`, `"\\hihi's"`},
		{"quoted with a method", `'$(params.word)!'.upperAscii()`, `"HI!"`},
		{"quoted with quotes of its own", `'$(params['a.b'])' + "$(params["a.b"])"`, `"dotteddotted"`},
		{"quoted is not read again", `'$(params.nested)'`, `"$(params.word)"`},
		{"a reference in a comment", "1 // it's $(item.missing)", `1`},
		{"whole numbers stay whole", `[item.n + 1, 7 / 2, 7.0 / 2.0, item.n > 0.5]`, `[20200220,3,3.5,true]`},
		{"json", `json(params.json).k[0] * 2.0`, `3`},
		{"extensions", `[math.greatest([1, 3]), ["b", "a"].sort().join("-"), params.list[0], "a-b".replace("-", "")]`, `[3,"a-b","p","ab"]`},
		{"sums of lists", `[params.list + ["r"], [] + params.list, params.list.map(p, [p] + [p])]`, `[["p","q","r"],["p","q"],[["p","p"],["q","q"]]]`},
		{"sum", `[[1, 2].sum(), json("[1, 0.5]").sum(), [].sum()]`, `[3,1.5,0]`},
		{"sum of text", `["1"].sum()`, `sum(["1"]): it adds numbers, and got a string; convert each first, as in .map(v, int(v))`},
		{"bind", `cel.bind(twice, item.n * 2, twice + twice)`, `80800876`},
		{"base64", `[base64.encode(bytes(params.word)), string(base64.decode("aGk="))]`, `["aGk=","hi"]`},
		{"dates", `formatTime(parseTime("31.01.2030", "02.01.2006", "UTC") + duration("24h"), "2006-01-02", "UTC")`, `"2030-02-01"`},
		{"an error shows its value", `int(params.word)`, `int("hi"): type conversion error from 'string' to 'int'`},
		{"an operator's error does too", `item.n / 0`, `20200219 / 0: division by zero`},
		{"sortBy", `[{"s": 2}, {"s": 1}].sortBy(p, p.s)[0]`, `{"s":1}`},
		{"optional", `params.?absent.orValue("none")`, `"none"`},
		{"maps iterate in key order", `[params.map(k, k), {"c": 1, "a": 1, "d": 1, "b": 1}.map(k, k), json('{"z":1,"x":1,"y":1}').map(k, k)]`,
			`[["a.b","json","list","nested","none","quotes","word"],["a","b","c","d"],["x","y","z"]]`},
		{"an error on one side of ||", `item.absent == 1 || true`, `true`},
		{"text that is not JSON", `json(params.word)`, `json("hi"): invalid character 'h' looking for beginning of value`},
		{"json of a list", `json(item.tags)`, `json() takes text, not a list; leave it out`},
		{"bytes", `b"a"`, `the expression gives a bytes, which is not JSON; convert it with string()`},
		{"an unknown key", `item.absent`, `no such key: absent`},
	} {
		t.Run(c.name, func(t *testing.T) {
			// Go orders a map differently each time.
			for range 10 {
				if got := shown(eval(c.source, variables(t))); got != c.want {
					t.Fatalf("\n got %s\nwant %s", got, c.want)
				}
			}
		})
	}
}

// An item's type is unknown until it arrives, so these pass Check.
func TestWrongTypesAreErrors(t *testing.T) {
	for _, source := range []string{
		`item.n + "a"`, `item.n.replace("a", "b")`, `item.n.join(",")`, `lists.range(item.tags)`, `size(item.n)`, `item.n.map(x, x)`, `"a".indexOf(item.n)`,
	} {
		if value, err := eval(source, variables(t)); err == nil || strings.Contains(err.Error(), "internal error") {
			t.Errorf("%s gave %s; want a type error", source, shown(value, err))
		}
	}
}

func TestCheckTypesFields(t *testing.T) {
	declared := map[string]*cel.Type{"params": cel.MapType(cel.StringType, cel.DynType), "params.word": cel.StringType}
	for source, valid := range map[string]bool{
		`params.word == "a"`: true, `json(params.word).ready`: true, `'$(params.word)' == "a"`: true,
		`params.word == 1`: false, `params.word`: false, `'$(params.word)' > 1`: false, `unknown`: false,
	} {
		program, err := expr.ParseCEL(source)
		if err == nil {
			err = program.Check(declared, cel.BoolType)
		}
		if (err == nil) != valid {
			t.Errorf("%s gave %v; want valid to be %t", source, err, valid)
		}
	}
}

func TestUses(t *testing.T) {
	program, err := expr.ParseCEL(`tasks["a-b"].iterations.map(item, item.key + params.x)[index] + tasks.c.results.?r.orValue("")`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, use := range program.Uses {
		got = append(got, use.Source)
	}
	if diff := cmp.Diff([]string{"tasks.a-b.iterations", "params.x", "index", "tasks.c.results.r"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const thousand = `lists.range(1000)`

func doubled(seed string) string { return "[" + seed + "]" + strings.Repeat(".map(a, a + a)", 50) }

var explosions = []struct{ name, source, limit string }{
	{"replace", `"aaaaaaaaaa"` + strings.Repeat(`.replace("a", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa")`, 8), "max-cel-cost"},
	{"replace of nothing", `[lists.range(30000).map(i, "abc").join()].map(s, s.replace("", s))`, "max-cel-cost"},
	{"join", `[lists.range(30000).map(i, "abc")].map(l, l.join(l.join()))`, "max-cel-cost"},
	{"range", `lists.range(2000000000)`, "max-cel-cost"},
	{"nested comprehensions", `[` + thousand + `].map(l, l.map(a, l.map(b, l.map(c, c))))`, "max-cel-cost"},
	{"nested comprehensions with no calls", `[` + thousand + `].all(l, l.all(a, l.all(b, l.all(c, true))))`, "max-cel-cost"},
	{"doubling text", doubled(`"a"`), "max-cel-cost"},
	{"doubling a list", doubled(`[1]`), "max-cel-cost"},
	{"a vast result of shared lists", `[[1]]` + strings.Repeat(".map(a, [a, a])", 50), "max-value-bytes"},
	{"searching a doubled list", doubled(`[1]`) + `.map(a, 2 in a)`, "max-cel-cost"},
	{"flattening shared lists", `[[1]]` + strings.Repeat(".map(a, [a, a])", 50) + `.flatten(60)`, "max-cel-cost"},
	{"a pattern that repeats", `lists.range(20000).map(i, "abababab").join().matches("[ab]{1000}[ab]{1000}c")`, "max-cel-cost"},
	{"distinct", `lists.range(100000).distinct()`, "max-cel-cost"},
	{"sorting a map's keys again and again",
		`[json("{" + lists.range(20000).map(i, '"%d":1'.format([i])).join(",") + "}")].all(m, m.all(a, m.exists(b, true)))`, "max-cel-cost"},
}

func expectRefusal(tb testing.TB, source, limit string) {
	tb.Helper()
	_, err := eval(source, plan.Value{})
	if _, refused := errors.AsType[*expr.LimitError](err); !refused || !strings.Contains(err.Error(), limit) {
		tb.Errorf("got %v; want a refusal by %s", err, limit)
	}
}

func TestExplosionsAreRefusedByName(t *testing.T) {
	for _, c := range explosions {
		t.Run(c.name, func(t *testing.T) { expectRefusal(t, c.source, c.limit) })
	}
}

func TestFormatRefusesAVastPrecision(t *testing.T) {
	if value, err := eval(`size("%.50000000f".format([1.0]))`, plan.Value{}); err == nil {
		t.Errorf("it built %s bytes", value)
	}
}

func BenchmarkRefusal(b *testing.B) {
	for _, c := range explosions {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				expectRefusal(b, c.source, c.limit)
			}
		})
	}
}

// largestLoop has as many iterations as a run may have nodes. Every other one failed.
func largestLoop() plan.Value {
	iterations := make([]plan.Value, config.Defaults().MaxNodes)
	for i := range iterations {
		status := []string{"Succeeded", "Failed"}[i%2]
		iterations[i] = plan.MapOf(map[string]plan.Value{"key": plan.Text(strconv.Itoa(i)), "status": plan.Text(status)})
	}
	return plan.MapOf(map[string]plan.Value{"iterations": plan.ListOf(iterations)})
}

func expectFailedKeys(tb testing.TB, loop plan.Value) {
	tb.Helper()
	keys, err := eval(`iterations.filter(i, i.status == "Failed").map(i, i.key)`, loop)
	if want := config.Defaults().MaxNodes / 2; err != nil || len(keys.Items) != want {
		tb.Fatalf("got %d keys, %v; want %d", len(keys.Items), err, want)
	}
}

func TestFanInOfTheLargestLoopFitsTheBudget(t *testing.T) { expectFailedKeys(t, largestLoop()) }

func BenchmarkFanIn(b *testing.B) {
	loop := largestLoop()
	b.ReportAllocs()
	for b.Loop() {
		expectFailedKeys(b, loop)
	}
}
