package children_test

import (
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

func TestAHiddenWorkspaceFolderIsExplained(t *testing.T) {
	for _, c := range []struct {
		step string
		code int
		want bool
	}{
		{`command: [/workspace/train]`, 1, true},
		{`args: [--data=/workspace]`, 3, true},
		{`workingDir: /workspace/app`, 3, true},
		{`env: [{name: PYTHONPATH, value: "/lib:/workspace"}]`, 3, true},
		{`command: [python, train.py]`, 2, true},
		{`command: [python, -m, trainer]`, 1, true},
		{`command: [./train]`, 1, true},
		{`command: [train]`, 127, true},
		{`args: [--epochs=3]`, 1, true},
		{`args: [--epochs=3]`, 3, false},
		{`command: [python, train.py]`, 1, false},
		{`command: [ls, /kfp-workspace, /data/workspace, /workspaces]`, 1, false},
		{`command: [/workspace/train]`, 0, false},
		{`{command: [sh, /workspace/train.sh], volumeMounts: [{name: code, mountPath: /workspace/}]}`, 2, false},
	} {
		var step tektonv1.Step
		if err := yaml.UnmarshalStrict([]byte(c.step), &step); err != nil {
			t.Fatal(err)
		}
		message := children.ExplainStep(step, plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed, ExitCode: c.code}).Message
		if strings.Contains(message, "/workspace") != c.want {
			t.Errorf("%s with the exit code %d gives %q", c.step, c.code, message)
		}
	}
}
