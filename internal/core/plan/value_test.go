package plan_test

import (
	"testing"

	"weft.dev/weft/internal/core/plan"
)

func TestValuesKeepTheirText(t *testing.T) {
	for written, want := range map[string]string{
		`20200219`:                       `20200219`,
		`123456789012345678901234567890`: `123456789012345678901234567890`,
		`1.10`:                           `1.10`,
		`"a \"b\" <c>"`:                  `a "b" <c>`,
		` [ 1e3, null, true, "<&>" ] `:   `[1e3,null,true,"<&>"]`,
		`{"b": {}, "a": []}`:             `{"a":[],"b":{}}`,
	} {
		value, err := plan.Parse(written)
		if err != nil || value.String() != want {
			t.Errorf("Parse(%s) gives %s, %v; want %s", written, value, err, want)
		}
	}
}

func TestParseTakesOneDocument(t *testing.T) {
	for _, text := range []string{``, `[1] [2]`, `[a]`} {
		if value, err := plan.Parse(text); err == nil {
			t.Errorf("Parse(%q) gives %s, want an error", text, value)
		}
	}
}
