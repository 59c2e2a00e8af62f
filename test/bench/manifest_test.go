package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const deploymentFile = "../../config/500-controller.yaml"

func TestSplitControllerDiffersOnlyInItsOrdinal(t *testing.T) {
	want := readWorkload[appsv1.Deployment](t, deploymentFile).Spec.Template
	got := readWorkload[appsv1.StatefulSet](t, "../../config-optional/split-controller.yaml").Spec.Template
	container := &got.Spec.Containers[0]
	container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, "STATEFUL_") })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the StatefulSet's pod is not the Deployment's (-want +got):\n%s", diff)
	}
}

func TestPeersHaveWeftsRateLimits(t *testing.T) {
	env := readWorkload[appsv1.Deployment](t, deploymentFile).Spec.Template.Spec.Containers[0].Env
	for name, limit := range map[string]int{"KUBE_API_QPS": qps, "KUBE_API_BURST": burst} {
		if !slices.Contains(env, corev1.EnvVar{Name: name, Value: fmt.Sprint(limit)}) {
			t.Errorf("Weft's %s is not %d", name, limit)
		}
	}
}
