package child

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/pkg/apis/weft"
)

// RemoteFinalizer keeps a run in existence until its ManifestWorks have been deleted. They are in other namespaces, so
// they cannot have the run as their owner.
const RemoteFinalizer = weft.GroupName + "/remote-children"

// RemoteCreateInFlight reports whether a run that has ended, or is being deleted, may have left the Create of a
// ManifestWork in flight.
func RemoteCreateInFlight(run *v1beta1.CustomRun, now time.Time) bool {
	if !slices.Contains(run.Finalizers, RemoteFinalizer) {
		return false
	}
	ended := run.Status.CompletionTime
	return !run.IsDone() || controls.Of(run).Aborted() && ended != nil && now.Before(ended.Add(MaxCreateInFlight))
}

// AddRunFinalizer adds RemoteFinalizer to a run.
func (c Core) AddRunFinalizer(ctx context.Context, namespace string, owner Owner) error {
	runs := c.Tekton.TektonV1beta1().CustomRuns(namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		run, err := runs.Get(ctx, owner.Name, metav1.GetOptions{})
		switch {
		case err != nil:
			return err
		case run.UID != owner.UID || run.DeletionTimestamp != nil:
			return errors.New("the run is being deleted")
		case slices.Contains(run.Finalizers, RemoteFinalizer):
			return nil
		default:
			_, err = kube.SetFinalizer(ctx, runs, run, RemoteFinalizer, true)
			return err
		}
	})
}

// RemoveRunFinalizer removes RemoteFinalizer from a run, unless the run has changed since it was read.
func (c Core) RemoveRunFinalizer(ctx context.Context, run *v1beta1.CustomRun) error {
	_, err := kube.SetFinalizer(ctx, c.Tekton.TektonV1beta1().CustomRuns(run.Namespace), run, RemoteFinalizer, false)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
