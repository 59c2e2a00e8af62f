package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (f *loopsFile) letPodsWatchRuns() { f.ns.ApplyFiles("../../examples/any-sequencer/rbac.yaml") }

// applyCoreObjects applies the ConfigMaps and claims that start leaves to kubectl.
func (f *loopsFile) applyCoreObjects() {
	for _, object := range f.objects() {
		if object.GetAPIVersion() == "v1" {
			f.ns.ApplyObjects(object)
		}
	}
}

// provideBucket stands in for the storage class kfp-csi-s3. The file makes a claim for each PipelineRun, and
// expects them all to show the same files, so each of these volumes leads to one ordinary claim's directory.
func (f *loopsFile) provideBucket() {
	const pipelineRuns = 1 + 2 + 2*2
	ctx, volumes := f.t.Context(), f.ns.Kube.CoreV1().PersistentVolumes()
	f.ns.Apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bucket}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 2Gi}}}`)
	var bucket *corev1.PersistentVolume
	f.ns.Eventually("the bucket's volume", func() (bool, error) {
		claim, err := f.ns.Kube.CoreV1().PersistentVolumeClaims(f.ns.Name).Get(ctx, "bucket", metav1.GetOptions{})
		if err != nil || claim.Spec.VolumeName == "" {
			return false, err
		}
		bucket, err = volumes.Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		return true, err
	})
	for i := range pipelineRuns {
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(f.ns.Name, "-", i)}, Spec: bucket.Spec}
		volume.Spec.ClaimRef, volume.Spec.StorageClassName = nil, "kfp-csi-s3"
		volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		_, err := volumes.Create(ctx, volume, metav1.CreateOptions{})
		f.ns.Check(err)
		f.t.Cleanup(func() {
			if err := volumes.Delete(context.WithoutCancel(ctx), volume.Name, metav1.DeleteOptions{}); err != nil {
				f.t.Error(err)
			}
		})
	}
}

var (
	thirdPartyKind = regexp.MustCompile(`\b(FETCHER|VariableStore)\b`)
	// storedVariables is what the stand-in for VariableStore gives.
	storedVariables = []int{7, 8}
)

// answerThirdPartyTasks stands in for two controllers until a PipelineRun ends. Each of their runs succeeds.
func (f *loopsFile) answerThirdPartyTasks(pipelineRun string) {
	ctx, customRuns := f.t.Context(), f.ns.Tekton.TektonV1beta1().CustomRuns(f.ns.Name)
	variables, err := json.Marshal(storedVariables)
	f.ns.Check(err)
	f.ns.Eventually("PipelineRun "+pipelineRun+" to finish", func() (bool, error) {
		time.Sleep(time.Second) // A list is costly.
		runs, err := customRuns.List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for _, run := range runs.Items {
			switch {
			case run.IsDone():
				continue
			case run.Spec.CustomSpec != nil && run.Spec.CustomSpec.Kind == "VariableStore":
				run.Status.Results = []v1beta1.CustomRunResult{{Name: "env-variables", Value: string(variables)}}
			case run.Spec.CustomRef == nil || run.Spec.CustomRef.Kind != "FETCHER":
				continue
			}
			run.Status.MarkCustomRunSucceeded("Succeeded", "")
			if _, err := customRuns.UpdateStatus(ctx, &run, metav1.UpdateOptions{}); err != nil && !apierrors.IsConflict(err) {
				return false, err
			}
		}
		top, err := f.ns.Tekton.TektonV1().PipelineRuns(f.ns.Name).Get(ctx, pipelineRun, metav1.GetOptions{})
		return err == nil && top.IsDone(), err
	})
}
