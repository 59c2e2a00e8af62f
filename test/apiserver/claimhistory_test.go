package apiserver

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func TestAClaimHistoryEndsWhatVanished(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
	w.submit(`tasks: [{name: build, taskSpec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],
  steps: [{image: busybox, script: build, volumeMounts: [{name: v, mountPath: /v, subPath: out}]}]}}]`)
	w.create(`{apiVersion: v1, kind: Pod, metadata: {name: notebook}, spec: {nodeName: node, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],
  containers: [{name: c, image: busybox, volumeMounts: [{name: v, mountPath: /v}]}]}}`)
	await := func(what string, runEnded, podEnded bool) (spec v1alpha1.ClaimHistorySpec) {
		w.eventually(what, func() bool {
			history, err := weftAPI().ClaimHistories(w.namespace).Get(t.Context(), "data", metav1.GetOptions{})
			spec = history.Spec
			return err == nil && len(spec.Writers) == 1 && len(spec.Pods) == 1 && (spec.Writers[0].Ended != nil) == runEnded && (spec.Pods[0].Ended != nil) == podEnded
		})
		return spec
	}
	await("both writers", false, false)
	w.must(w.runs.Delete(t.Context(), runName, metav1.DeleteOptions{}))
	if spec := await("the run's end", true, false); spec.Writers[0].Path != "out" {
		t.Errorf("the run wrote to %q", spec.Writers[0].Path)
	}

	first.crash()
	w.must(w.kube.CoreV1().Pods(w.namespace).Delete(t.Context(), "notebook", *metav1.NewDeleteOptions(0)))
	w.start()
	await("the pod's end", true, true)
}

func TestAPodThatCameAndWentDuringARestartIsSeen(t *testing.T) {
	w := newWorld(t)
	leases, lease := w.kube.CoordinationV1().Leases(systemNamespace), "weft-pod-watch."+w.namespace
	history := func() v1alpha1.ClaimHistorySpec {
		stored, err := weftAPI().ClaimHistories(w.namespace).Get(t.Context(), "data", metav1.GetOptions{})
		w.must(err)
		return stored.Spec
	}
	first := w.start()
	w.create(`{apiVersion: weft.dev/v1alpha1, kind: ClaimHistory, metadata: {name: data}, spec: {}}`)
	w.eventually("a checkpoint", func() bool { _, err := leases.Get(t.Context(), lease, metav1.GetOptions{}); return err == nil })
	first.crash()
	w.create(`{apiVersion: v1, kind: Pod, metadata: {name: etl}, spec: {nodeName: node, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],
  containers: [{name: c, image: busybox, volumeMounts: [{name: v, mountPath: /v}]}]}}`)
	w.must(w.kube.CoreV1().Pods(w.namespace).Delete(t.Context(), "etl", *metav1.NewDeleteOptions(0)))
	second := w.start()
	w.eventually("the pod's write", func() bool { return len(history().Pods) == 1 })
	if got := history(); got.Pods[0].Name != "etl" || got.Pods[0].Ended == nil || got.UnwatchedUntil != nil {
		t.Fatalf("after a restart that could be replayed, the history is %+v", got)
	}

	// As after etcd was restored from a backup.
	second.crash()
	_, err := leases.Patch(t.Context(), lease, types.MergePatchType, []byte(`{"metadata":{"annotations":{"weft.dev/recorded-until":"999999999999"}}}`), metav1.PatchOptions{})
	w.must(err)
	w.start()
	w.eventually("the gap", func() bool { return history().UnwatchedUntil != nil })
}
