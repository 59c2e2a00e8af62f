// Package steer contains the commands that change a run: cancel, pause, unpause, scale, retry, approve and reject.
package steer

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/runtree"
)

// runPatch is a merge patch of a CustomRun's controls.
type runPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
		// A nil value removes the annotation.
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Status v1beta1.CustomRunSpecStatus `json:"status"`
	} `json:"spec,omitzero"`
}

// annotation sets one annotation, or removes it if the value is empty.
func annotation(key, value string) runPatch {
	var patch runPatch
	patch.Metadata.Annotations = map[string]*string{key: nil}
	if value != "" {
		patch.Metadata.Annotations[key] = &value
	}
	return patch
}

// patchRun patches a run that has not finished. If the run changes after decide saw it, decide is called again.
func patchRun(ctx context.Context, c *cluster.Client, run *v1beta1.CustomRun, decide func(*v1beta1.CustomRun) (runPatch, error)) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // a busy run's status changes every second
	return retry.RetryOnConflict(backoff, func() error {
		fresh, err := c.Refresh(ctx, run)
		if err != nil {
			return err
		}
		if err := checkRunning(fresh); err != nil {
			return err
		}
		patch, err := decide(fresh)
		if err != nil {
			return err
		}
		patch.Metadata.ResourceVersion = fresh.ResourceVersion
		data, err := json.Marshal(patch)
		if err == nil {
			_, err = c.Tekton.TektonV1beta1().CustomRuns(c.Namespace).Patch(ctx, run.Name, types.MergePatchType, data, metav1.PatchOptions{})
		}
		return err
	})
}

// applyPatch is patchRun for a patch that does not depend on the run.
func applyPatch(ctx context.Context, t runtree.Target, patch runPatch) error {
	return patchRun(ctx, t.Client, t.Run, func(*v1beta1.CustomRun) (runPatch, error) { return patch, nil })
}

func checkRunning(run *v1beta1.CustomRun) error {
	if run.IsDone() {
		return fmt.Errorf("run %q has already ended, as %s", run.Name, runtree.OutcomeOf(run).State)
	}
	return nil
}
