package child

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
)

// Approvals finds the answers that people have given to a run.
type Approvals struct {
	client  versioned.Interface
	indexer cache.Indexer
}

const byRun = "weft.dev/run"

// NewApprovals indexes the informer by run.
func NewApprovals(client versioned.Interface, informer cache.SharedIndexInformer) (*Approvals, error) {
	err := informer.AddIndexers(cache.Indexers{byRun: func(object any) ([]string, error) {
		approval := object.(*v1alpha1.Approval)
		return []string{approval.Namespace + "/" + approval.Spec.Run}, nil
	}})
	return &Approvals{client, informer.GetIndexer()}, err
}

// For lists a run's Approvals, oldest first.
func (a *Approvals) For(run *v1beta1.CustomRun) []*v1alpha1.Approval {
	objects, _ := a.indexer.ByIndex(byRun, run.Namespace+"/"+run.Name) // NewApprovals added the index
	approvals := make([]*v1alpha1.Approval, len(objects))
	for i, object := range objects {
		approvals[i] = object.(*v1alpha1.Approval)
	}
	slices.SortFunc(approvals, func(x, y *v1alpha1.Approval) int {
		return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
	})
	return approvals
}

// Adopt makes the run the owner of an Approval, so that they are deleted together.
func (a *Approvals) Adopt(ctx context.Context, run *v1beta1.CustomRun, approval *v1alpha1.Approval) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		OwnerReferences: []metav1.OwnerReference{children.OwnerReference(run.Name, run.UID)},
	}})
	if err == nil {
		_, err = a.client.WeftV1alpha1().Approvals(run.Namespace).Patch(ctx, approval.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
