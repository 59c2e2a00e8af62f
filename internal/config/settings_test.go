package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/configmap"

	"weft.dev/weft/internal/config"
)

func TestEachKeySetsItsField(t *testing.T) {
	got, err := config.Parse(map[string]string{
		"parallelism": "0", "finally-timeout": "2m", "definition-grace": "3s", "keep-succeeded": "4", "embed-tasks": "false",
		"max-nodes": "5", "max-depth": "6", "max-value-bytes": "7", "max-journal-bytes": "8", "max-cache-entries": "10", "max-cel-cost": "9",
		"remote-grace": "14s", "remote-targets": "[{namespace: team, clusters: [edge]}]",
		"kfp-launcher-image": "launcher", "kfp-transfer-image": "transfer", "kfp-storage-secret": "store", "kfp-fs-group": "0",
		"kfp-artifacts-size": "1Gi", "kfp-artifacts-class": "fast", "kfp-artifacts-access-mode": "ReadWriteMany",
		"max-artifact-bytes": "15", "max-artifact-files": "16",
	})
	want := config.Settings{
		FinallyTimeout: 2 * time.Minute, DefinitionGrace: 3 * time.Second, KeepSucceeded: 4,
		MaxNodes: 5, MaxDepth: 6, MaxValueBytes: 7, MaxJournalBytes: 8, MaxCacheEntries: 10, MaxCELCost: 9,
		RemoteGrace: 14 * time.Second, RemoteTargets: config.Targets{{Namespace: "team", Clusters: []string{"edge"}}},
		Agent: config.Agent{
			LauncherImage: "launcher", TransferImage: "transfer", StorageSecret: "store",
			ArtifactsSize: "1Gi", ArtifactsClass: "fast", ArtifactsAccessMode: "ReadWriteMany", MaxArtifactBytes: 15, MaxArtifactFiles: 16,
		},
	}
	if err != nil || !cmp.Equal(got, want, cmpopts.IgnoreUnexported(want)) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestBadValuesAreRefusedByKey(t *testing.T) {
	for key, value := range map[string]string{
		"parallelism": "-1", "max-nodes": "0", "max-value-bytes": "1Mi", "finally-timeout": "60", "embed-tasks": "maybe",
	} {
		t.Run(key, func(t *testing.T) {
			if _, err := config.Parse(map[string]string{key: value}); err == nil || !strings.Contains(err.Error(), key) {
				t.Errorf("%q gave %v; want an error that names the key", value, err)
			}
		})
	}
}

func TestWatchKeepsTheLastValidSettings(t *testing.T) {
	watcher := &configmap.ManualWatcher{}
	latest := config.Watch(watcher, zap.NewNop().Sugar())
	for _, step := range []struct {
		data map[string]string
		want int
	}{
		{map[string]string{"parallelism": "7"}, 7},
		{map[string]string{"parallelism": "many"}, 7},
		{nil, config.Defaults().Parallelism},
	} {
		watcher.OnChange(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: config.MapName}, Data: step.data})
		if got := latest().Parallelism; got != step.want {
			t.Errorf("after %v, parallelism is %d; want %d", step.data, got, step.want)
		}
	}
}

func TestWatchWarnsOfUnknownKeys(t *testing.T) {
	for name, test := range map[string]struct {
		data map[string]string
		want string
	}{
		"known keys": {map[string]string{"parallelism": "7", "remote-targets": "[]", "_example": "# a comment"}, ""},
		"two slips":  {map[string]string{"parallelism": "7", "max_nodes": "1", "embed-task": "false"}, `{"keys":["embed-task","max_nodes"]}`},
	} {
		t.Run(name, func(t *testing.T) {
			var warnings strings.Builder
			logger := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{}), zapcore.AddSync(&warnings), zap.WarnLevel))
			watcher := &configmap.ManualWatcher{}
			latest := config.Watch(watcher, logger.Sugar())
			watcher.OnChange(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: config.MapName}, Data: test.data})
			if got := strings.TrimSpace(warnings.String()); got != test.want {
				t.Errorf("the warnings are %q, want %q", got, test.want)
			}
			if got := latest().Parallelism; got != 7 {
				t.Errorf("parallelism is %d, want 7", got)
			}
		})
	}
}
