package e2e

import (
	"context"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/config"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"weft.dev/weft/test/harness"
)

// setFeatureFlags changes Tekton's flags until the test and its subtests have ended. The test must not be parallel.
func setFeatureFlags(t *testing.T, flags map[string]string) {
	t.Helper()
	ns, ctx := harness.Cluster(t).NewNamespace(t), context.WithoutCancel(t.Context())
	configMaps := ns.Kube.CoreV1().ConfigMaps("tekton-pipelines")
	set := func(values map[string]*string) {
		patch, err := json.Marshal(map[string]map[string]*string{"data": values})
		ns.Check(err)
		stored, err := configMaps.Patch(ctx, "feature-flags", types.MergePatchType, patch, metav1.PatchOptions{})
		ns.Check(err)
		want, err := config.NewFeatureFlagsFromConfigMap(stored)
		ns.Check(err)
		ns.Check(waitFeatureFlags(ctx, ns, want))
	}
	current, err := configMaps.Get(ctx, "feature-flags", metav1.GetOptions{})
	ns.Check(err)
	before, after := map[string]*string{}, map[string]*string{}
	for key, value := range flags {
		before[key], after[key] = nil, &value
		if old, present := current.Data[key]; present {
			before[key] = &old
		}
	}
	t.Cleanup(func() { set(before) })
	set(after)
}

// waitFeatureFlags starts TaskRuns until one's provenance shows that Tekton's controller has these flags.
// They have no pods, since their ServiceAccount does not exist.
func waitFeatureFlags(ctx context.Context, ns *harness.Namespace, want *config.FeatureFlags) error {
	taskRuns := ns.Tekton.TektonV1().TaskRuns(ns.Name)
	var probe *tektonv1.TaskRun
	return wait.PollUntilContextTimeout(ctx, time.Second/4, ns.Timeout, true, func(ctx context.Context) (_ bool, err error) {
		if probe == nil || probe.IsDone() {
			probe, err = taskRuns.Create(ctx, &tektonv1.TaskRun{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"},
				Spec:       tektonv1.TaskRunSpec{ServiceAccountName: "none", TaskSpec: &tektonv1.TaskSpec{Steps: []tektonv1.Step{{Image: "busybox", Script: "true"}}}},
			}, metav1.CreateOptions{})
			return false, err
		}
		probe, err = taskRuns.Get(ctx, probe.Name, metav1.GetOptions{})
		return err == nil && probe.Status.Provenance != nil && reflect.DeepEqual(probe.Status.Provenance.FeatureFlags, want), err
	})
}
