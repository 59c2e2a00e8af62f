package execution

import "testing"

func TestParse(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		valid bool
	}{
		"a DAG":               {"run.a-root/3f-a1", true},
		"an iteration":        {"loop/3f-a1/12", true},
		"the first iteration": {"loop/3f-a1/0", true},
		"an empty loop":       {"loop/3f-a1/empty", true},
		"a number from MLMD":  {"42", false},
		"nothing":             {"", false},
		"a namespace":         {"other/root/3f-a1", false},
		"a path":              {"../3f-a1", false},
		"a selector":          {"root/3f,a!=b", false},
		"a negative index":    {"loop/3f-a1/-1", false},
		"a vast index":        {"loop/3f-a1/99999999999999999999", false},
		"a newline":           {"root/3f-a1\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			id, err := Parse(c.text)
			if (err == nil) != c.valid || c.valid && id.String() != c.text {
				t.Errorf("Parse(%q) = %v, %v; want valid = %t", c.text, id, err, c.valid)
			}
		})
	}
}
