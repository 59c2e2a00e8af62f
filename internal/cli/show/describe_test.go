package show

import (
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestReuseIsShown(t *testing.T) {
	for want, view := range map[string]engine.View{
		"nightly-1":          {Name: "load", Path: "load", Outcome: plan.Succeed(nil), ReusedFrom: "nightly-1"},
		"param date changed": {Name: "load", Path: "load", Outcome: plan.Succeed(nil), NotReused: "param date changed"},
	} {
		root := runtree.NewNode(&runtree.ReplayedRun{CustomRun: &v1beta1.CustomRun{}}, &engine.View{Parts: []*engine.View{&view}}, nil, "")
		var why strings.Builder
		env := command.NewEnv(nil, &why, nil, time.Now)
		printWhy(t.Context(), env, nil, root.Subnodes[0])
		for place, text := range map[string]string{
			"why":      why.String(),
			"the tree": env.RenderTables(describeTables(env, root, runtree.Options{})...),
			"the node": env.RenderTables(describeTables(env, root.Subnodes[0], runtree.Options{})...),
		} {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", place, want, text)
			}
		}
	}
}
