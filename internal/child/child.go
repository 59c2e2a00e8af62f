// Package child creates, observes and cancels each kind of object that a plan can run.
package child

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Status is all that Weft needs to know of a child.
type Status struct {
	Kind    string
	Name    string
	UID     types.UID
	Created time.Time
	// Owner is the CustomRun that controls the child, if one does.
	Owner Owner
	Away
	// Within is set, in place of Owner, for a task of a PipelineRun that is beneath a run.
	Within Within
	// Tasks are a PipelineRun's own: those that a when skipped and, once it has finished, those that began.
	Tasks []plan.Task

	// Outcome has a State once the child has finished.
	Outcome plan.Outcome
	// PodsMayLive is set where Tekton finishes a child before its pods have stopped.
	PodsMayLive bool
	// Stopping names the pod that Tekton then stops, if the child is a TaskRun and Tekton knows of one.
	Stopping string
	// Suspect names the pod of a failed step, which may know more of the cause than Tekton says.
	Suspect string
	// Deleted is set from the moment that deletion begins.
	Deleted bool
	// Cancelling is set once the child has been told to stop.
	Cancelling bool
	// Unserved is set for a custom task that no controller has picked up.
	Unserved bool
	// TTL, if set, is how long the child is kept after its run has finished.
	TTL *time.Duration
	// TTLOnSuccess and TTLOnFailure replace it for a run that ends so.
	TTLOnSuccess, TTLOnFailure *time.Duration
}

// Owner identifies a CustomRun in the child's namespace.
type Owner struct {
	Name string
	UID  types.UID
}

// Away is set for a child on another cluster.
type Away struct {
	// Place is that cluster, and Home the namespace of the child's run.
	Place, Home string
	// Instance identifies the run that was made there, once there is one.
	Instance string
}

// Within places a grandchild.
type Within struct {
	Run, PipelineRun, Task string
}

// Done reports whether the child has finished.
func (s Status) Done() bool { return s.Outcome.State != "" }

// Kind is what the runner does with the children of one kind.
type Kind interface {
	Create(ctx context.Context, object plan.Object) (Status, error)
	// Get reads from the API server, and Cached from the informer.
	Get(ctx context.Context, namespace, name string) (Status, error)
	Cached(namespace, name string) (Status, bool)
	// OwnedBy lists a run's children, or a PipelineRun's tasks, from the informer.
	// The namespace is the owner's: an object in any other can name that UID too.
	OwnedBy(namespace string, owner types.UID) []Status
	// Label succeeds for a child that is gone.
	Label(ctx context.Context, namespace, name string, labels map[string]string) error
	// Cancel succeeds for a child that has finished or is gone.
	Cancel(ctx context.Context, namespace, name string) error
	Delete(ctx context.Context, namespace string, child Status) error
}

// Watched is a Kind with an informer.
type Watched interface {
	Kind
	Informer() cache.SharedIndexInformer
	// StatusOf reads one of the informer's objects.
	StatusOf(object any) Status
}

// client is the part of a generated client that every kind has.
type client[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// tektonKind serves any of Tekton's run types.
type tektonKind[T metav1.Object] struct {
	name     string
	client   func(namespace string) client[T]
	informer cache.SharedIndexInformer
	observe  func(T, *Status)
	// cancelled is the value of spec.status that cancels.
	cancelled string
}

const byOwner = "weft.dev/owner"

// watch indexes the informer by owner, and has it keep only what trim leaves.
func (k *tektonKind[T]) watch(trim func(T)) (Watched, error) {
	err := k.informer.SetTransform(func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			typed.SetManagedFields(nil)
			ttls := ttlAnnotations(typed)
			owner, within := ownerOf(typed), withinOf(typed)
			if trim(typed); typed.GetAnnotations() == nil {
				typed.SetAnnotations(ttls)
			}
			switch {
			case typed.GetLabels() != nil:
			case owner.Name != "":
				typed.SetLabels(map[string]string{weft.RunLabel: owner.Name})
			case within.Run != "":
				typed.SetLabels(map[string]string{weft.RunLabel: within.Run, tekton.PipelineTaskLabelKey: within.Task})
			}
		}
		return object, nil
	})
	if err != nil {
		return nil, fmt.Errorf("trimming the %s informer: %w", k.name, err)
	}
	return k, k.informer.AddIndexers(cache.Indexers{byOwner: func(object any) ([]string, error) {
		typed := object.(T)
		if owner := metav1.GetControllerOfNoCopy(typed); owner != nil {
			return []string{typed.GetNamespace() + "/" + string(owner.UID)}, nil
		}
		return nil, nil
	}})
}

// ownerOf needs the label to agree with the reference. Anyone can write either,
// but the admission policy children.weft.dev keeps the pair for the controller.
func ownerOf(object metav1.Object) Owner {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil && ref.Kind == children.CustomRun && ref.Name == object.GetLabels()[weft.RunLabel] {
		return Owner{ref.Name, ref.UID}
	}
	return Owner{}
}

func withinOf(object metav1.Object) Within {
	labels := object.GetLabels()
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil && ref.Kind == children.PipelineRun && labels[weft.RunLabel] != "" {
		return Within{Run: labels[weft.RunLabel], PipelineRun: ref.Name, Task: labels[tekton.PipelineTaskLabelKey]}
	}
	return Within{}
}

func (k *tektonKind[T]) Informer() cache.SharedIndexInformer { return k.informer }

func (k *tektonKind[T]) StatusOf(object any) Status {
	typed := object.(T)
	status := Status{
		Kind:    k.name,
		Name:    typed.GetName(),
		UID:     typed.GetUID(),
		Created: typed.GetCreationTimestamp().Time,
		Owner:   ownerOf(typed),
		Within:  withinOf(typed),
		Deleted: typed.GetDeletionTimestamp() != nil,
	}
	status.readTTLs(typed)
	k.observe(typed, &status)
	return status
}

func (k *tektonKind[T]) Create(ctx context.Context, object plan.Object) (Status, error) {
	typed := object.(T)
	created, err := k.client(typed.GetNamespace()).Create(ctx, typed, metav1.CreateOptions{})
	if err != nil {
		return Status{}, err
	}
	return k.StatusOf(created), nil
}

func (k *tektonKind[T]) Get(ctx context.Context, namespace, name string) (Status, error) {
	object, err := k.client(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Status{}, err
	}
	return k.StatusOf(object), nil
}

func (k *tektonKind[T]) Cached(namespace, name string) (Status, bool) {
	object, found, _ := k.informer.GetStore().GetByKey(namespace + "/" + name) // an informer's store does not fail
	if !found {
		return Status{}, false
	}
	return k.StatusOf(object), true
}

func (k *tektonKind[T]) OwnedBy(namespace string, owner types.UID) []Status {
	objects, _ := k.informer.GetIndexer().ByIndex(byOwner, namespace+"/"+string(owner)) // watch added the index
	owned := make([]Status, len(objects))
	for i, object := range objects {
		owned[i] = k.StatusOf(object)
	}
	return owned
}

func (k *tektonKind[T]) Cancel(ctx context.Context, namespace, name string) error {
	patch := fmt.Appendf(nil, `{"spec":{"status":%q}}`, k.cancelled)
	_, err := k.client(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if Refused(err) {
		// Tekton's webhook refuses to cancel what has finished.
		var live Status
		if live, _ = k.Get(ctx, namespace, name); live.Done() {
			return nil
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (k *tektonKind[T]) Label(ctx context.Context, namespace, name string, labels map[string]string) error {
	_, err := k.client(namespace).Patch(ctx, name, types.MergePatchType, metadataPatch(metav1.ObjectMeta{Labels: labels}), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func metadataPatch(meta metav1.ObjectMeta) []byte {
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: meta}) // API types always encode
	return patch
}

func (k *tektonKind[T]) Delete(ctx context.Context, namespace string, child Status) error {
	err := k.client(namespace).Delete(ctx, child.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &child.UID},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// OutcomeOf reads the Succeeded condition of a TaskRun or a PipelineRun that is known by no more than that.
func OutcomeOf(kind string, condition *apis.Condition) plan.Outcome {
	if !condition.IsTrue() && !condition.IsFalse() {
		return plan.Outcome{}
	}
	if kind == children.PipelineRun {
		return outcomeOf(condition, pipelineRunReasons)
	}
	outcome := outcomeOf(condition, taskRunReasons)
	if outcome.State == plan.Succeeded {
		outcome.Message = ""
	}
	return outcome
}

// outcomeOf reads a Succeeded condition. reasons maps the kind's own words to those that all kinds share.
func outcomeOf(condition *apis.Condition, reasons map[string]string) plan.Outcome {
	const maxMessage = 1000
	if condition == nil || condition.IsUnknown() {
		return plan.Outcome{}
	}
	outcome := plan.Succeed(nil)
	if condition.IsFalse() {
		outcome = plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed}
		if shared, ok := reasons[condition.Reason]; ok {
			outcome.Reason = shared
		}
	}
	outcome.Message = strings.ToValidUTF8(condition.Message[:min(len(condition.Message), maxMessage)], "")
	if condition.Reason != outcome.Reason {
		outcome.ChildReason = condition.Reason
	}
	return outcome
}
