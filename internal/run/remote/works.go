package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
)

var _ child.Kind = (*Hub)(nil)

var errNotInstalled = apierrors.NewBadRequest("Weft is not set up for other clusters; have its operator apply config/compat/ocm")

// Create sends a child to its cluster. Nothing else does, so it checks the current remote-targets, not those that the run
// started with.
func (h *Hub) Create(ctx context.Context, object plan.Object, createBy time.Time) (child.Status, error) {
	sent := object.(*children.Remote)
	runNamespace := sent.Object.(metav1.Object).GetNamespace()
	target, allowed := h.settings().RemoteTargets.Find(runNamespace, sent.Cluster)
	switch {
	case !h.group.Installed():
		return child.Status{}, errNotInstalled
	case !allowed:
		return child.Status{}, apierrors.NewBadRequest(fmt.Sprintf(
			"namespace %q may not send work to cluster %q; have Weft's operator allow it in remote-targets", runNamespace, sent.Cluster))
	}
	work, err := Work(sent, target)
	if err == nil {
		child.Protect(work, createBy)
		work, err = h.createWork(ctx, work)
	}
	if err != nil {
		return child.Status{}, err
	}
	return StatusOf(work), nil
}

// Get implements child.Kind.
func (h *Hub) Get(ctx context.Context, key child.Key) (child.Status, error) {
	work, err := h.works.ManifestWorks(key.Cluster).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return child.Status{}, err
	}
	return StatusOf(work), nil
}

// Cached implements child.Kind.
func (h *Hub) Cached(key child.Key) (child.Status, bool) {
	work, found, _ := h.cache().works.GetByKey(key.Cluster + "/" + key.Name) // an informer's store does not fail
	if !found {
		return child.Status{}, false
	}
	return StatusOf(work), true
}

// OwnedBy implements child.Kind. It ignores the namespace, because only the controller can write the label that it uses.
func (h *Hub) OwnedBy(_ string, run types.UID) []child.Status {
	return child.Indexed(h.cache().works, byRunUID, string(run), StatusOf)
}

// WithFinalizer implements child.Kind.
func (h *Hub) WithFinalizer(run types.NamespacedName) []child.Status {
	return child.Indexed(h.cache().works, child.ByFinalizer, run.String(), StatusOf)
}

// RunsWithFinalizers implements child.Kind.
func (h *Hub) RunsWithFinalizers() []types.NamespacedName {
	return child.IndexedRuns(h.cache().works, child.ByFinalizer)
}

// RemoveFinalizer implements child.Kind.
func (h *Hub) RemoveFinalizer(ctx context.Context, work child.Status) error {
	return kube.RemoveFinalizer(ctx, h.works.ManifestWorks(work.Cluster), work.ObjectMeta(), weft.ChildFinalizer)
}

// StopOrphan deletes the work, finished or not. The run does not wait for it, because its cluster may be offline.
func (h *Hub) StopOrphan(ctx context.Context, work child.Status) (wait bool, err error) {
	if work.Deleted {
		return false, nil
	}
	return false, h.Delete(ctx, work)
}

// Drain implements child.Kind. A run on another cluster goes on to its end.
func (*Hub) Drain(context.Context, child.Key) error { return nil }

// Label implements child.Kind. A work is gone before another replaces it.
func (*Hub) Label(context.Context, child.Key, map[string]string) error { return nil }

// Cancel adds spec.status to the manifest, which is all that Tekton lets change.
func (h *Hub) Cancel(ctx context.Context, key child.Key) error {
	work, err := h.works.ManifestWorks(key.Cluster).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil || StatusOf(work).Done() {
		return ignoreNotFound(err)
	}
	// The agent applies nothing before it has added its finalizer, and a run that it cannot create will confirm no cancel.
	if !slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer) || StatusOf(work).Failing.Reason == ReasonApplyFailed {
		return ignoreNotFound(h.works.ManifestWorks(key.Cluster).Delete(ctx, key.Name, *metav1.NewRVDeletionPrecondition(work.ResourceVersion)))
	}
	cancelled := map[string]string{
		children.TaskRun: tektonv1.TaskRunSpecStatusCancelled, children.PipelineRun: tektonv1.PipelineRunSpecStatusCancelled,
		children.CustomRun: string(v1beta1.CustomRunSpecStatusCancelled),
	}[work.Labels[labelKind]]
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}
	patch, _ := json.Marshal([]operation{ // plain structs always encode
		{"add", "/spec/workload/manifests/0/spec/status", cancelled},
		{"add", "/metadata/annotations/" + weft.GroupName + "~1cancelling", "true"},
	})
	_, err = h.works.ManifestWorks(key.Cluster).Patch(ctx, key.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return ignoreNotFound(err)
}

// Delete does not wait: the work stays until its cluster's agent has removed the run. It skips a work that keepRuns keeps.
func (h *Hub) Delete(ctx context.Context, work child.Status) error {
	if h.keeps(work) {
		return nil
	}
	return ignoreNotFound(h.works.ManifestWorks(work.Cluster).Delete(ctx, work.Name, metav1.DeleteOptions{}))
}

// keeps reports whether a work stays for the sake of its run's logs. The run cannot be
// orphaned instead, since the agent reads no new delete option once the work is complete.
func (h *Hub) keeps(work child.Status) bool {
	target, _ := h.settings().RemoteTargets.Find(work.RunNamespace, work.Cluster)
	return Ended(work) && (target.KeepRuns == config.KeepAll || target.KeepRuns == config.KeepFailed && work.Outcome.State == plan.Failed)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
