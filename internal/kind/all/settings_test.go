package all_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
)

type ofKinds struct {
	KFP   executor.Settings
	Loop  pipelineloop.Settings
	Keptn keptn.Settings
}

func expectSettings(t *testing.T, settings config.Settings, want ofKinds) {
	t.Helper()
	if diff := cmp.Diff(want, ofKinds{executor.Config.In(settings), pipelineloop.Config.In(settings), keptn.Config.In(settings)}); diff != "" {
		t.Error(diff)
	}
}

func TestTheSettingsOfKinds(t *testing.T) {
	parsed, err := config.Parse(map[string]string{
		"kfp-launcher-image": "launcher", "kfp-transfer-image": "transfer", "kfp-inline-bytes": "11", "kfp-manage-claims": "true",
		"loop-parallelism": "12", "loop-iteration-limit": "13",
		"keptn-deno-image": "deno", "keptn-python-image": "python", "keptn-namespace": "",
	}, all.Kinds.Settings...)
	if err != nil {
		t.Fatal(err)
	}
	want := ofKinds{
		executor.Settings{InlineBytes: 11, ManageClaims: true},
		pipelineloop.Settings{Parallelism: 12, IterationLimit: 13},
		keptn.Settings{DenoImage: "deno", PythonImage: "python"},
	}
	expectSettings(t, parsed, want)

	t.Run("are read back from a journal", func(t *testing.T) {
		var stored config.Settings
		data, err := json.Marshal(parsed)
		if err == nil {
			err = json.Unmarshal(data, &stored)
		}
		if err != nil {
			t.Fatal(err)
		}
		expectSettings(t, stored, want)
	})
	t.Run("keep their values through an upgrade, but for the images", func(t *testing.T) {
		var stored config.Settings
		if err := json.Unmarshal([]byte(`{"kfpLauncherImage": "old", "kfpInlineBytes": 5, "loopParallelism": 2, "loopIterationLimit": 3}`), &stored); err != nil {
			t.Fatal(err)
		}
		stored.Upgrade(parsed)
		if stored.LauncherImage != "launcher" || stored.TransferImage != "transfer" {
			t.Errorf("the images are %q and %q; want the present ones", stored.LauncherImage, stored.TransferImage)
		}
		expectSettings(t, stored, ofKinds{
			executor.Settings{InlineBytes: 5},
			pipelineloop.Settings{Parallelism: 2, IterationLimit: 3},
			keptn.Config.Defaults,
		})
	})
}
