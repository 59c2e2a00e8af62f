package executor_test

import (
	"testing"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

func TestAnOutputAtAFixedURIIsNewEachTime(t *testing.T) {
	component := task{component: makesModel}.job(t).Component
	model := func(attempt string) string {
		result := `{"base": "s3://b/run/train/` + attempt + `", "artifacts": {"model": [{"uri": "s3://b/latest"}]}}`
		return executor.Outputs(component, plan.Succeed(map[string]plan.Value{protocol.ResultName: plan.Text(result)})).Results["model"].JSON()
	}
	if first, second := model("1"), model("2"); first == second || first != model("1") {
		t.Errorf("two attempts give %s and %s", first, second)
	}
}
