package launcher_test

import (
	"os"
	"strings"
	"testing"

	"weft.dev/weft/internal/agent/workspacedir"
)

func TestAHiddenWorkspaceFolderIsExplained(t *testing.T) {
	if entries, _ := os.ReadDir(workspacedir.Path); len(entries) > 0 {
		t.Skip("this machine has files in " + workspacedir.Path)
	}
	for text, code := range map[string]int{
		`command: [/workspace/train]`:                                               127,
		`command: [sh, -c, "test -e /workspace/weights || exit 3"]`:                 3,
		`{command: [sh, -c, exit 1], env: [{name: PYTHONPATH, value: /workspace}]}`: 1,
	} {
		if ended := install(t, instruction(t, text)).run(); ended.code != code || !strings.HasSuffix(ended.failure, workspacedir.Hint) {
			t.Errorf("%s gave code %d and %q; want %d and the hint", text, ended.code, ended.failure, code)
		}
	}
}
