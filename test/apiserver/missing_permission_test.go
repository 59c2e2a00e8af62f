package apiserver

import (
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/injection"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/remotepipelinerun"
)

// denialOf returns the API server's own answer to a user who has no role, so that the tests depend on its real wording.
func (w *world) denialOf(resource schema.GroupVersionResource) error {
	w.Helper()
	config := rest.CopyConfig(adminConfig)
	config.Impersonate.UserName = "nobody"
	_, err := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(w.namespace).Get(w.Context(), "work", metav1.GetOptions{})
	if !apierrors.IsForbidden(err) {
		w.Fatalf("got %v, want Forbidden", err)
	}
	return err
}

func TestAMissingPermissionMakesTheRunWait(t *testing.T) {
	for action, resource := range map[string]string{createTaskRun: "taskruns", "GET tasks": "tasks"} {
		t.Run(resource, func(t *testing.T) {
			w := newWorld(t)
			controller := w.startWith(replicaOptions{fault: failing(action, w.denialOf(v1beta1.SchemeGroupVersion.WithResource(resource)))})
			w.submit(chain)
			w.awaitStatus(`cannot get resource "` + resource + `"`)
			controller.inject(nil)
			w.succeedAll()
			w.awaitEnd("Succeeded", "2/2 done")
		})
	}
}

func TestAMissingPermissionMakesACancelWait(t *testing.T) {
	w := newWorld(t)
	controller := w.startWith(replicaOptions{fault: failing("PATCH taskruns", w.denialOf(v1beta1.SchemeGroupVersion.WithResource("taskruns")))})
	w.submit(chain)
	w.awaitChild("first")
	w.cancel()
	w.awaitStatus(`cannot get resource "taskruns"`)
	controller.inject(nil)
	w.end(w.awaitCancelOf("first"), cancelled)
	w.awaitEnd("CustomRunCancelled", "")
}

func TestAMissingPermissionOfACompatFolderFailsTheNode(t *testing.T) {
	f, east, _ := newOfflineFleet(t)
	f.startWithFault(failing(createWork, f.denialOf(schema.GroupVersion(workv1.GroupVersion).WithResource("manifestworks"))))
	f.submit(east.on(oneAway))
	f.awaitEnd("ChildRefused", `cannot get resource "manifestworks"`)
}

func TestAMissingPermissionMakesARemotePipelineRunWait(t *testing.T) {
	f := newFleet(t, standInAgent)
	h := hub{f, f.join("east")}
	f.allow(h.spoke)
	f.maps = &liveMaps{settings: f.settings}
	controller := f.startWith(replicaOptions{
		watcher: f.maps, only: []injection.ControllerConstructor{customrun.NewController, remotepipelinerun.NewController},
		fault: failing(createCustomRun, f.denialOf(v1beta1.SchemeGroupVersion.WithResource("customruns"))),
	})
	h.submitRemote(oneTask)
	waiting := h.awaitRemote("CustomRunForbidden", `cannot get resource "customruns"`)
	h.settle()
	if later := h.awaitRemote("CustomRunForbidden", ""); later.ResourceVersion != waiting.ResourceVersion {
		t.Error("each try rewrites the status")
	}
	controller.inject(nil)
	h.awaitSent("")
}
