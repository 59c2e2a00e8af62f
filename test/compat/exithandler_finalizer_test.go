package compat

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

func TestExitHandlerFinalizerIsReleased(t *testing.T) {
	t.Parallel()
	const oldName = "eh-0b7e5c1a-3f52-4d0e-9a41-6c2d8e7f9b10"
	for name, c := range map[string]struct {
		status                    corev1.ConditionStatus
		child                     string
		deleting, pruned, adopted bool
		ownedByAnother            bool
	}{
		"finished":                {status: corev1.ConditionTrue, child: oldName, adopted: true},
		"running":                 {status: corev1.ConditionUnknown, child: oldName, adopted: true},
		"being deleted":           {status: corev1.ConditionUnknown, child: oldName, deleting: true, adopted: true},
		"its child is gone":       {status: corev1.ConditionFalse, child: oldName, pruned: true},
		"its child has an owner":  {status: corev1.ConditionTrue, child: oldName, ownedByAnother: true},
		"it names some other run": {status: corev1.ConditionTrue, child: "release"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := harness.Cluster(t).NewNamespace(t)
			runs, children := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name), ns.Tekton.TektonV1().PipelineRuns(ns.Name)
			var owners []types.UID
			if !c.pruned {
				ns.Apply(fmt.Sprintf(`{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: %s}, spec: {status: PipelineRunPending, pipelineRef: {name: clean-up}}}`, c.child))
			}
			if c.ownedByAnother {
				owners = append(owners, ns.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: keeper}}`)[0].GetUID())
				ns.PatchPipelineRun(c.child, fmt.Sprintf(`metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: keeper, uid: %q}]}`, owners[0]))
			}

			// The run is of another kind until it is as the old controller left it.
			ns.Apply(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: old, finalizers: [test.weft.dev/keep, exithandler-finalizer]}
spec:
  customRef: {apiVersion: test.weft.dev/v1, kind: ExitHandler, name: clean-up}`)
			status := fmt.Sprintf(`{"status": {"conditions": [{"type": "Succeeded", "status": %q, "lastTransitionTime": "2024-01-01T00:00:00Z"}], "extraFields": {"childPipelineRun": %q}}}`, c.status, c.child)
			run, err := runs.Patch(t.Context(), "old", types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
			ns.Check(err)
			if c.deleting {
				ns.Check(runs.Delete(t.Context(), "old", metav1.DeleteOptions{}))
			}
			ns.PatchCustomRun("old", "spec: {customRef: {apiVersion: custom.tekton.dev/v1alpha1}}")

			ns.Eventually("the finalizer to be released, and no other", func() (bool, error) {
				return slices.Equal(ns.CustomRun("old").Finalizers, []string{"test.weft.dev/keep"}), nil
			})
			if c.adopted {
				owners = append(owners, run.UID)
			}
			if !c.pruned {
				child, err := children.Get(t.Context(), c.child, metav1.GetOptions{})
				ns.Check(err)
				var got []types.UID
				for _, owner := range child.OwnerReferences {
					got = append(got, owner.UID)
				}
				if diff := cmp.Diff(owners, got); diff != "" {
					t.Errorf("the child's owners differ (-want +got):\n%s", diff)
				}
			}

			ns.Check(runs.Delete(t.Context(), "old", metav1.DeleteOptions{}))
			ns.PatchCustomRun("old", "metadata: {finalizers: null}")
			if c.adopted {
				ns.Eventually("the child to go with its run", func() (bool, error) {
					if _, err := children.Get(t.Context(), c.child, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
						return false, err
					}
					return true, nil
				})
			}
		})
	}
}
