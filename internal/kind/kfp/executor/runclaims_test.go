package executor_test

import (
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/pkg/apis/weft"
)

func TestACleanupRunTakesOverNoClaims(t *testing.T) {
	for name, test := range map[string]struct {
		memberOf, cleanup string
		wantLookup        bool
	}{
		"an ordinary task":     {memberOf: tektonv1.PipelineTasks, wantLookup: true},
		"a finally task":       {memberOf: tektonv1.PipelineFinallyTasks},
		"under a finally task": {memberOf: tektonv1.PipelineTasks, cleanup: "true"},
	} {
		t.Run(name, func(t *testing.T) {
			run := executor.Run{Source: &compile.Source{
				Labels:      map[string]string{tekton.MemberOfLabelKey: test.memberOf},
				Annotations: map[string]string{weft.ResumeFromAnnotation: "first", compile.CleanupAnnotation: test.cleanup},
				Settings:    config.Defaults(),
			}}
			body := run.TakeOver(func(runclaim.Taken) plan.Body { return plan.Succeed(nil) })
			if _, isLookup := body.(plan.Lookup); isLookup != test.wantLookup {
				t.Errorf("the body is a %T; want a look-up: %t", body, test.wantLookup)
			}
		})
	}
}
