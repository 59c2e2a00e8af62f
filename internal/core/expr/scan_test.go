package expr_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// FuzzReferencesFollowTheGrammar holds the scanner to the grammar that stored runs were compiled by.
func FuzzReferencesFollowTheGrammar(f *testing.F) {
	const selector = `\.([\w-]+)|\[(\d+)\]|\['([^']+)'\]|\["([^"]+)"\]`
	selectors := regexp.MustCompile(selector)
	grammar := regexp.MustCompile(`\$\((\w+)((?:` + selector + `)*)(\[\*\])?\)`)
	for _, seed := range []string{
		"", "$(item)", "a $(params.b-c[0]['d.e'][\"f'\"][*]) z", "$($(a))$(b)", "$(a.)", "$(a[])", "$(a[''])", "$(a[*].b)", "$(a-b)",
		"$(a['$(b)'])", "$(a['$(b)']", "$(a['x\"])", "$(a[1x])", "$(é)", "$(a['é\n\xff'])", "$(a", "$(", "$(a[", "$(a['", "$()",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want []expr.Reference
		for _, match := range grammar.FindAllStringSubmatch(text, -1) {
			reference := expr.Reference{Source: match[0], Path: []string{match[1]}, Star: match[len(match)-1] != ""}
			for _, step := range selectors.FindAllStringSubmatch(match[2], -1) {
				reference.Path = append(reference.Path, strings.Join(step[1:], ""))
			}
			want = append(want, reference)
		}
		if diff := cmp.Diff(want, expr.References(text)); diff != "" {
			t.Errorf("the references of %q (-want +got):\n%s", text, diff)
		}
		if _, whole := expr.Whole(text); whole != (len(want) == 1 && want[0].Source == text) {
			t.Errorf("Whole(%q) is %v, and its references are %v", text, whole, want)
		}
		marker := expr.Expander{MaxBytes: len(text), Lookup: func(expr.Reference) (plan.Value, error) { return plan.Text("#"), nil }}
		if got, err := marker.Text(text); err != nil || got != grammar.ReplaceAllString(text, "#") {
			t.Errorf("%q expands to %q, %v", text, got, err)
		}
	})
}
