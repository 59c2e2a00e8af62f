package children_test

import (
	"slices"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

func TestArgsReplaceTheImagesCommand(t *testing.T) {
	for name, c := range map[string]struct {
		answer        []byte
		command, args []string
	}{
		"after its entrypoint":                {[]byte(`{"spec": {"entrypoint": ["run"]}}`), []string{"run"}, []string{"a", "b"}},
		"with none":                           {[]byte(`{"spec": {}}`), []string{"a"}, []string{"b"}},
		"unless an older release never asked": {nil, nil, []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got tektonv1.Step
			written := tektonv1.TaskRunSpec{TaskSpec: &tektonv1.TaskSpec{Steps: []tektonv1.Step{{Image: "tool", Args: []string{"a", "b"}}}}}
			children.WithEntrypoint(&compile.Source{}, written, func(spec tektonv1.TaskRunSpec) plan.Body {
				got = spec.TaskSpec.Steps[0]
				return plan.Succeed(nil)
			}).(plan.Lookup).Then([][]byte{c.answer})
			if !slices.Equal(got.Command, c.command) || !slices.Equal(got.Args, c.args) {
				t.Errorf("the step has command %q and args %q, want %q and %q", got.Command, got.Args, c.command, c.args)
			}
		})
	}
}
