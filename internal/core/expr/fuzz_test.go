package expr_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// always gives every reference one value.
func always(value string, maxBytes int) expr.Expander {
	return expr.Expander{MaxBytes: maxBytes, Lookup: func(expr.Reference) (plan.Value, error) { return plan.Text(value), nil }}
}

// A template's references are replaced once, in order and within the limit, and the text between them is kept.
func FuzzTemplate(f *testing.F) {
	f.Add(`a $(params.x) $(tasks.t.results['r.1'][0][*]) $(date +%s)`, "$(params.x)", 100)
	f.Add(`$($(item["k"]))$(index)`, "long value", 12)
	f.Fuzz(func(t *testing.T, text, value string, limit int) {
		references, want, rest := expr.References(text), "", text
		for _, reference := range references {
			if alone, ok := expr.Whole(reference.Source); !ok || !slices.Equal(alone.Path, reference.Path) || alone.Star != reference.Star {
				t.Fatalf("%+v reads as %+v when alone", reference, alone)
			}
			before, after, found := strings.Cut(rest, reference.Source)
			if !found {
				t.Fatalf("%q is not in %q", reference.Source, rest)
			}
			want, rest = want+before+value, after
		}
		got, err := always(value, limit).Text(text)
		_, refused := errors.AsType[*expr.LimitError](err)
		if over := len(references) > 0 && len(references)*len(value) > limit; refused != over || !over && (err != nil || got != want+rest) {
			t.Errorf("got %q, %v; want %q, or a refusal: %v", got, err, want+rest, over)
		}

		foreign := expr.Expander{Lookup: func(expr.Reference) (plan.Value, error) { return plan.Value{}, expr.ErrForeign }}
		if got, err := foreign.Text(text); got != text || err != nil {
			t.Errorf("with nothing to replace, got %q, %v", got, err)
		}
	})
}

// Every part of a JSON document is what the reference that spells its path selects.
func FuzzSelect(f *testing.F) {
	f.Add(`{"a": [1.50, {"b.c": "[2]", "it's": null}], "0": {"": 1, "*": 2}}`)
	f.Fuzz(func(t *testing.T, document string) {
		root, err := plan.Parse(document)
		if err != nil {
			return
		}
		var visit func(path string, want plan.Value)
		visit = func(path string, want plan.Value) {
			reference, ok := expr.Whole("$(item" + path + ")")
			if got, err := reference.Select(root, 1); !ok || err != nil || got.JSON() != want.JSON() {
				t.Fatalf("item%s gives %s, %v; want %s", path, got.JSON(), err, want.JSON())
			}
			for i, item := range want.Items {
				visit(path+"["+strconv.Itoa(i)+"]", item)
			}
			for key, field := range want.Fields {
				for _, quote := range []string{`'`, `"`} {
					if key != "" && !strings.Contains(key, quote) {
						visit(path+"["+quote+key+quote+"]", field)
						break
					}
				}
			}
		}
		visit("", root)
	})
}

// A reference in a CEL string means what its value would, were it written there with every escape that it needs.
func FuzzQuotedReference(f *testing.F) {
	f.Add(`'a $(params.x) b' + "$(params['y'])" // '$(z)`, `' + "`)
	f.Add(`[r'\$(a)', '''$(b)'s''', """$(c)"""].join(',')`, "\\\n")
	f.Fuzz(func(t *testing.T, source, value string) {
		const word = "Zq_Zq"
		limits := expr.Limits{Cost: 10_000, MaxBytes: 1 << 20}
		if strings.Contains(source, word) || !utf8.ValidString(value) {
			return
		}
		verbatim, _ := expr.ParseCEL(`'<$(params.x)>'`)
		if got, err := verbatim.Eval(nil, always(value, limits.MaxBytes), limits); len(value) < 1000 && (err != nil || got.Text != "<"+value+">") {
			t.Fatalf("the value %q arrives as %q, %v", value, got.Text, err)
		}

		extracted, err := expr.ParseCEL(source)
		if err != nil || len(extracted.Quoted) != len(expr.References(source)) {
			return
		}
		got, err := extracted.Eval(nil, always(word, limits.MaxBytes), limits)
		if err != nil {
			return
		}
		written, _ := always(word, limits.MaxBytes).Text(source)
		plain, err := expr.ParsePlainCEL(written)
		if err != nil {
			t.Fatalf("%q is taken, and %q is not: %v", source, written, err)
		}
		if want, err := plain.Eval(nil, expr.Expander{}, limits); err != nil || got.JSON() != want.JSON() {
			t.Errorf("%q gives %s, and %q gives %s, %v", source, got.JSON(), written, want.JSON(), err)
		}
	})
}
