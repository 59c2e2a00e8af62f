package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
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

// steer patches a run that has not finished. The patch holds only if the run is still as decide saw it.
func (c *client) steer(ctx context.Context, run *v1beta1.CustomRun, decide func(*v1beta1.CustomRun) (runPatch, error)) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // a busy run's status changes every second
	return retry.RetryOnConflict(backoff, func() error {
		fresh, err := c.refresh(ctx, run)
		if err != nil {
			return err
		}
		if err := stillRuns(fresh); err != nil {
			return err
		}
		patch, err := decide(fresh)
		if err != nil {
			return err
		}
		patch.Metadata.ResourceVersion = fresh.ResourceVersion
		data, err := json.Marshal(patch)
		if err == nil {
			_, err = c.tekton.TektonV1beta1().CustomRuns(c.namespace).Patch(ctx, run.Name, types.MergePatchType, data, metav1.PatchOptions{})
		}
		return err
	})
}

// set is steer for a patch that does not depend on the run.
func (t target) set(ctx context.Context, patch runPatch) error {
	return t.steer(ctx, t.run, func(*v1beta1.CustomRun) (runPatch, error) { return patch, nil })
}

func stillRuns(run *v1beta1.CustomRun) error {
	if run.IsDone() {
		return fmt.Errorf("run %q has already ended, as %s", run.Name, outcomeOf(run).State)
	}
	return nil
}
