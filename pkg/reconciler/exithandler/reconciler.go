package exithandler

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/kube/wiring"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

const (
	finalizer   = "exithandler-finalizer"
	passTimeout = time.Minute
)

var (
	exitHandler  = metav1.TypeMeta{APIVersion: kfptekton.SchemeGroupVersion.String(), Kind: kfptekton.KindExitHandler}
	oldChildName = regexp.MustCompile(`^eh-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

type reconciler struct {
	knative.LeaderAwareFuncs
	group  *compat.Group
	tekton versioned.Interface
	runs   listers.CustomRunLister

	mutex sync.Mutex
	// children has the PipelineRun that each run's status first named. It is remembered because Weft rewrites the status
	// of an unfinished run.
	children map[types.UID]string
}

func hasOldFinalizer(run *v1beta1.CustomRun) bool {
	return slices.Contains(run.Finalizers, finalizer) && compile.TypeOf(&run.Spec) == exitHandler
}

func (r *reconciler) runsWithOldFinalizer() []types.NamespacedName {
	var keys []types.NamespacedName
	all, _ := r.runs.List(labels.Everything()) // a lister fails only on what is not an object
	for _, run := range all {
		if hasOldFinalizer(run) {
			keys = append(keys, wiring.Key(run))
		}
	}
	return keys
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.group.Installed() || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	run, err := r.runs.CustomRuns(name.Namespace).Get(name.Name)
	switch {
	case apierrors.IsNotFound(err), err == nil && !hasOldFinalizer(run):
		return nil
	case err != nil:
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	if err := r.adoptChild(ctx, run); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("giving the child of CustomRun %s an owner: %w", key, err)
	}
	if err := kube.RemoveFinalizer(ctx, r.tekton.TektonV1beta1().CustomRuns(run.Namespace), run, finalizer); err != nil {
		return fmt.Errorf("releasing %s of CustomRun %s: %w", finalizer, key, err)
	}
	return nil
}

// adoptChild makes the run an owner of its old PipelineRun. The finalizer existed to delete that, and now the garbage
// collector will.
func (r *reconciler) adoptChild(ctx context.Context, run *v1beta1.CustomRun) error {
	name := r.rememberChild(run)
	if name == "" {
		return nil
	}
	client := r.tekton.TektonV1().PipelineRuns(run.Namespace)
	child, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil || len(child.OwnerReferences) > 0 {
		return err
	}
	// This is not a controller reference, or Weft would treat the PipelineRun as a child that it started.
	owner := metav1.OwnerReference{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: tekton.CustomRunControllerName, Name: run.Name, UID: run.UID}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: child.ResourceVersion, OwnerReferences: []metav1.OwnerReference{owner}},
	})
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// rememberChild names the PipelineRun that kfp-tekton's controller started for a run, if it did, and remembers it.
func (r *reconciler) rememberChild(run *v1beta1.CustomRun) string {
	var fields struct {
		Child string `json:"childPipelineRun"`
	}
	named := run.Status.DecodeExtraFields(&fields) == nil && oldChildName.MatchString(fields.Child)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if named && r.children[run.UID] == "" {
		r.children[run.UID] = fields.Child
	}
	return r.children[run.UID]
}

func (r *reconciler) forget(run types.UID) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.children, run)
}
