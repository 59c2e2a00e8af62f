package remote

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
)

// DeleteWorks deletes the works of a run that has finished, and with all, those that keepRuns keeps too.
// It reads live, since none may be missed, and reports whether any was kept.
func (h *Hub) DeleteWorks(ctx context.Context, run types.UID, all bool) (kept bool, err error) {
	works, err := h.list(ctx, weft.RunUIDLabel+"="+string(run))
	for _, work := range works {
		switch {
		case work.Deleted:
		case !all && h.keeps(work):
			kept = true
		default:
			err = errors.Join(err, ignoreNotFound(h.works.ManifestWorks(work.Cluster).Delete(ctx, work.Name, metav1.DeleteOptions{})))
		}
	}
	return kept, err
}

// RunsWithWorks lists the names of the runs, existing or not, that have cached works which are not being deleted.
func (h *Hub) RunsWithWorks() []types.NamespacedName {
	return child.IndexedRuns(h.cache().works, byRunName)
}

// RunUIDsWithWorks returns the UIDs of the runs of one name that have such works.
func (h *Hub) RunUIDsWithWorks(run types.NamespacedName) []types.UID {
	works, _ := h.cache().works.ByIndex(byRunName, run.String()) // the index exists
	var uids []types.UID
	for _, work := range works {
		if uid := types.UID(work.(metav1.Object).GetLabels()[weft.RunUIDLabel]); !slices.Contains(uids, uid) {
			uids = append(uids, uid)
		}
	}
	return uids
}

// HasLiveWorks reports whether a work of a run, or of any run nested in it, may still be running. It checks the namespace
// too, because a run in any namespace can copy the label and pass it to its works.
func (c Client) HasLiveWorks(ctx context.Context, namespace string, run types.UID) (bool, error) {
	works, err := c.list(ctx, weft.BeneathLabelPrefix+string(run)+","+labelRunNamespace+"="+namespace)
	return slices.ContainsFunc(works, func(work child.Status) bool { return !Ended(work) }), err
}

// list finds nothing once OCM or config/compat/ocm has been removed, so that their absence does not block a run's
// deletion.
func (c Client) list(ctx context.Context, selector string) ([]child.Status, error) {
	if !c.group.Installed() {
		return nil, nil
	}
	list, err := c.works.ManifestWorks(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	works := make([]child.Status, len(list.Items))
	for i := range works {
		works[i] = StatusOf(&list.Items[i])
	}
	return works, nil
}
