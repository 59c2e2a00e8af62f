package managedjob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	tektonv1beta1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	listersv1 "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1"
	listersv1beta1 "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/run/journal"
	runstatus "weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/jobsmanager"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/client/clientset/versioned"
)

var kind = v1beta1.SchemeGroupVersion.WithKind(v1beta1.Kind)

const (
	passTimeout = time.Minute
	// requeueDelay is the wait for a cache to fill or catch up, or for children to go.
	requeueDelay = time.Second
)

type reconciler struct {
	knative.LeaderAwareFuncs
	clock    clock.PassiveClock
	group    *compat.Group
	objects  *compat.Cache[jobprogress.Object]
	client   dynamic.NamespaceableResourceInterface
	tekton   tekton.Interface
	weft     versioned.Interface
	runs     listersv1beta1.CustomRunLister
	taskRuns listersv1.TaskRunLister
	reporter *reporter
}

func (r *reconciler) Reconcile(ctx context.Context, name string) error {
	parsed, err := cache.ParseObjectName(name)
	key := parsed.AsNamespacedName()
	if err != nil || !r.IsLeaderFor(key) || !r.group.Installed() {
		return controller.NewSkipKey(name)
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	object, err := r.objects.Get(key)
	switch {
	case apierrors.IsNotFound(err):
		r.reporter.forget(key)
		return nil
	case err != nil:
	case object.DeletionTimestamp != nil:
		err = r.finalize(ctx, object)
	default:
		began := r.clock.Now()
		defer func() { r.reporter.recordPass(object, r.clock.Since(began)) }()
		err = r.advance(ctx, object)
	}
	if errors.Is(err, compat.ErrNotReady) || apierrors.IsConflict(err) {
		return controller.NewRequeueAfter(requeueDelay)
	}
	return err
}

func (r *reconciler) advance(ctx context.Context, object *jobprogress.Object) error {
	if object.Status.Final() {
		return r.recordEnd(ctx, object, object.Status) // it may have finished under an earlier release
	}
	if status := recordedEnd(object); status != "" && object.Status != v1beta1.Running {
		return r.setStatus(ctx, object, status)
	}
	run, err := r.runs.CustomRuns(object.Namespace).Get(object.RunName())
	if err != nil || !metav1.IsControlledBy(run, object) {
		if object.Status != v1beta1.Running && object.Annotations[jobsmanager.TemplateAnnotation] == "true" {
			return nil
		}
		// Only a live read proves that there is no run.
		run, err = r.tekton.TektonV1beta1().CustomRuns(object.Namespace).Get(ctx, object.RunName(), metav1.GetOptions{})
	}
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err == nil && metav1.IsControlledBy(run, object):
		return r.follow(ctx, object, run)
	case object.Status == v1beta1.Running:
		return r.end(ctx, object, v1beta1.Aborted, fmt.Sprintf("CustomRun %q was deleted, or another operator began the work; create the ManagedJob again to run it", object.RunName()))
	case err == nil:
		r.reporter.event(object, corev1.EventTypeWarning, reasonWaiting, "CustomRun %q exists and is not this ManagedJob's; delete it, or use another name", run.Name)
		return controller.NewRequeueAfter(5 * requeueDelay)
	default:
		return r.start(ctx, object)
	}
}

func (r *reconciler) start(ctx context.Context, object *jobprogress.Object) error {
	// The cached object may be stale, and have run already. This write then fails with a conflict, even if it changes
	// nothing.
	if err := r.setFinalizer(ctx, object, true); err != nil {
		return err
	}
	_, err := r.tekton.TektonV1beta1().CustomRuns(object.Namespace).Create(ctx, runOf(object), metav1.CreateOptions{})
	switch {
	case kube.IsRefused(err):
		return r.end(ctx, object, v1beta1.Failed, "the cluster refused its CustomRun: "+err.Error())
	case kube.IsMissingPermission(err):
		// A ManagedJob's status is one word, so an event shows the cause.
		r.reporter.event(object, corev1.EventTypeWarning, reasonWaiting, "waiting to create its CustomRun: %v", err)
		return err
	case err != nil:
		return err
	default:
		return r.setStatus(ctx, object, v1beta1.Running)
	}
}

// runOf embeds the spec, so that a later edit changes nothing.
func runOf(object *jobprogress.Object) *tektonv1beta1.CustomRun {
	return &tektonv1beta1.CustomRun{
		ObjectMeta: metav1.ObjectMeta{
			Name:   object.RunName(),
			Labels: map[string]string{jobsmanager.WorkflowLabel: object.RunName(), excludeFromBackup: "true"},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: object.Name, UID: object.UID, Controller: new(true),
			}},
		},
		Spec: tektonv1beta1.CustomRunSpec{CustomSpec: &tektonv1beta1.EmbeddedCustomRunSpec{
			TypeMeta: runtime.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind},
			Metadata: tektonv1beta1.PipelineTaskMetadata{Annotations: map[string]string{jobsmanager.NameAnnotation: object.Name}},
			Spec:     object.Spec,
		}},
	}
}

func (r *reconciler) follow(ctx context.Context, object *jobprogress.Object, run *tektonv1beta1.CustomRun) error {
	// Progress comes from a replay of the whole journal, so skip it unless the journal has grown or the run has ended.
	if !run.IsDone() && r.reporter.isCurrent(object, run.UID, runstatus.Details(run).JournalBytes) {
		return r.setStatus(ctx, object, v1beta1.Running)
	}
	workflow, err := jobprogress.Read(ctx, r.weft.WeftV1alpha1().Journals(run.Namespace), object, run)
	_, damaged := errors.AsType[*journal.DamagedError](err)
	switch {
	case err == nil:
		r.reporter.progress(object, run.UID, workflow)
	case !damaged || !run.IsDone():
		return err
	}
	switch {
	case !run.IsDone():
		return r.setStatus(ctx, object, v1beta1.Running)
	case run.IsSuccessful():
		return r.end(ctx, object, v1beta1.Succeeded, "every job succeeded")
	case workflow.Cancelled:
		return r.end(ctx, object, v1beta1.Aborted, run.Status.GetCondition(apis.ConditionSucceeded).Message)
	default:
		return r.end(ctx, object, v1beta1.Failed, run.Status.GetCondition(apis.ConditionSucceeded).Message)
	}
}

func (r *reconciler) end(ctx context.Context, object *jobprogress.Object, status v1beta1.Status, message string) error {
	if err := r.recordEnd(ctx, object, status); err != nil {
		return err
	}
	if err := r.setStatus(ctx, object, status); err != nil {
		return err
	}
	r.reporter.ended(object, message)
	return nil
}

// finalize deletes the run, and removes the object's finalizer once Kubernetes has deleted the run's children.
func (r *reconciler) finalize(ctx context.Context, object *jobprogress.Object) error {
	if !slices.Contains(object.Finalizers, jobsmanager.Finalizer) {
		return nil
	}
	runs := r.tekton.TektonV1beta1().CustomRuns(object.Namespace)
	switch run, err := runs.Get(ctx, object.RunName(), metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		if r.hasChildren(object) {
			return controller.NewRequeueAfter(requeueDelay)
		}
	case err != nil:
		return err
	case metav1.IsControlledBy(run, object) && !slices.Contains(object.Finalizers, metav1.FinalizerOrphanDependents):
		err := runs.Delete(ctx, run.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &run.UID}})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		return controller.NewRequeueAfter(requeueDelay)
	}
	if err := r.setFinalizer(ctx, object, false); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (r *reconciler) hasChildren(object *jobprogress.Object) bool {
	selector := labels.Set{weft.RunLabel: object.RunName()}.AsSelector() // the informer keeps no other label
	taskRuns, _ := r.taskRuns.TaskRuns(object.Namespace).List(selector)  // a lister fails only on what is not an object
	return slices.ContainsFunc(taskRuns, func(taskRun *tektonv1.TaskRun) bool { return metav1.GetControllerOf(taskRun) != nil })
}

// conditionalPatch is a merge patch that fails if the object has changed since it was read. It cannot touch the spec.
type conditionalPatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Status v1beta1.Status `json:"status,omitempty"`
}

func (r *reconciler) setFinalizer(ctx context.Context, object *jobprogress.Object, present bool) error {
	patched, err := kube.SetFinalizer(ctx, r.client.Namespace(object.Namespace), object, jobsmanager.Finalizer, present)
	if err != nil {
		return err
	}
	object.ResourceVersion = patched.GetResourceVersion()
	return nil
}

func (r *reconciler) setStatus(ctx context.Context, object *jobprogress.Object, status v1beta1.Status) error {
	if object.Status == status {
		return nil
	}
	object.Status = status
	return r.patch(ctx, object, conditionalPatch{Status: status}, "status")
}

func (r *reconciler) patch(ctx context.Context, object *jobprogress.Object, c conditionalPatch, subresource ...string) error {
	c.Metadata.ResourceVersion = object.ResourceVersion
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	patched, err := r.client.Namespace(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	if err != nil {
		return err
	}
	object.ResourceVersion = patched.GetResourceVersion()
	return nil
}
