package customrun

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func served(run *v1beta1.CustomRun) bool { return all.Kinds.CompilerFor(&run.Spec) != nil }

// runEvents passes the add, cancel, controls, end and deletion of Weft's own runs, and resyncs of unfinished ones.
func runEvents(enqueue func(types.NamespacedName)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			if run := object.(*v1beta1.CustomRun); served(run) && (!run.IsDone() || hasRemoteFinalizer(run)) {
				enqueue(wiring.Key(run))
			}
		},
		UpdateFunc: func(oldObject, newObject any) {
			old, run := oldObject.(*v1beta1.CustomRun), newObject.(*v1beta1.CustomRun)
			replaced := old.UID != run.UID || served(old) != served(run)
			ending := old.IsDone() != run.IsDone() || (old.DeletionTimestamp == nil) != (run.DeletionTimestamp == nil)
			resync := old.ResourceVersion == run.ResourceVersion
			controlsChanged := controls.Of(old) != controls.Of(run)
			if (served(old) || served(run)) && (replaced || ending || !run.IsDone() && (resync || controlsChanged)) {
				enqueue(wiring.Key(run))
			}
		},
		DeleteFunc: func(object any) {
			if run, ok := wiring.Unwrap(object).(*v1beta1.CustomRun); ok && served(run) {
				enqueue(wiring.Key(run))
			}
		},
	}
}

// childEvents passes the add, completion and deletion of a run's children to notify, the start and end of a step that Weft added,
// and the end of a task inside a child PipelineRun. It drops all other updates. The run need not be in the cache.
func childEvents(statusOf func(any) child.Status, notify func(owner types.NamespacedName, status child.Status)) cache.ResourceEventHandler {
	pass := func(status child.Status) {
		switch namespace := status.RunNamespace; {
		case status.Owner.UID != "":
			notify(types.NamespacedName{Namespace: namespace, Name: status.Owner.Name}, status)
		case status.Run != "" && status.HasFinalizer():
			notify(types.NamespacedName{Namespace: namespace, Name: status.Run}, status)
		case status.Inner.Run != "" && status.Done() && !status.Deleted:
			notify(types.NamespacedName{Namespace: namespace, Name: status.Inner.Run}, status)
		}
	}
	deleted := func(object any) {
		object = wiring.Unwrap(object)
		if object != nil {
			status := statusOf(object)
			status.Deleted, status.Finalizers = true, nil // the event has the object as it was before its last update
			pass(status)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { pass(statusOf(object)) },
		UpdateFunc: func(oldObject, newObject any) {
			old, status := statusOf(oldObject), statusOf(newObject)
			if old.UID != status.UID {
				deleted(oldObject)
			}
			if isTransition(old, status) {
				pass(status)
			}
		},
		DeleteFunc: deleted,
	}
}

func isTransition(old, status child.Status) bool {
	return old.UID != status.UID || old.Done() != status.Done() || old.Deleted != status.Deleted || old.Owner != status.Owner ||
		old.Instance != status.Instance || old.Failing.State != status.Failing.State || len(old.Tasks) != len(status.Tasks) ||
		old.AgentStep() != status.AgentStep() || old.EndedSidecar != status.EndedSidecar || old.Progress != status.Progress
}

// approvalEvents passes new Approvals, which never change.
func approvalEvents(enqueue func(types.NamespacedName)) cache.ResourceEventHandler {
	added := func(object any) {
		approval := object.(*v1alpha1.Approval)
		enqueue(types.NamespacedName{Namespace: approval.Namespace, Name: approval.Spec.Run})
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: added, UpdateFunc: func(old, object any) {
		if old.(metav1.Object).GetUID() != object.(metav1.Object).GetUID() {
			added(object)
		}
	}}
}

// definitionEvents passes new definitions, for the runs that were created first.
func definitionEvents(defined func(namespace string)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{AddFunc: func(object any) { defined(object.(metav1.Object).GetNamespace()) }}
}
