package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestReuseIsShown(t *testing.T) {
	for want, view := range map[string]engine.View{
		"nightly-1":          {Name: "load", Path: "load", Outcome: plan.Succeed(nil), ReusedFrom: "nightly-1"},
		"param date changed": {Name: "load", Path: "load", Outcome: plan.Succeed(nil), NotReused: "param date changed"},
	} {
		root := newNode(&replay{CustomRun: &v1beta1.CustomRun{}}, &engine.View{Parts: []*engine.View{&view}}, nil, "")
		var why strings.Builder
		env := newApp(nil, &why, nil, time.Now)
		env.sayWhy(t.Context(), nil, root.parts[0])
		for place, text := range map[string]string{
			"why":      why.String(),
			"the tree": env.render(env.description(root, treeOptions{})...),
			"the node": env.render(env.description(root.parts[0], treeOptions{})...),
		} {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", place, want, text)
			}
		}
	}
}
