package apiserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/pkg/apis/weft"
)

// ownStoragePipeline has default storage, and a workspace of the size that is put in.
const ownStoragePipeline = `
platformSpec: {platforms: {kubernetes: {pipelineConfig: {workspace: {size: %s}}}}}
pipelineSpec:
  pipelineInfo: {name: storage}
  schemaVersion: 2.1.0
  components: {fetch: {executorLabel: fetch}, unpack: {executorLabel: unpack}, train: {executorLabel: train}}
  deploymentSpec:
    executors:
      fetch: {container: {image: busybox, command: [fetch, "{{$.pipeline_root}}"]}}
      unpack: {container: {image: busybox, command: [unpack, "{{$.workspace_path}}"]}}
      train: {container: {image: busybox, command: [train, "{{$.pipeline_root}}", "{{$.workspace_path}}"]}}
  root:
    dag:
      tasks:
        fetch: {componentRef: {name: fetch}}
        unpack: {componentRef: {name: unpack}}
        train: {componentRef: {name: train}, dependentTasks: [fetch, unpack]}
`

func newStorageWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.settings["kfp-launcher-image"], w.settings["kfp-transfer-image"] = "launcher", "transfer"
	return w
}

func (w *world) submitStorage(name, from, size string) {
	w.Helper()
	w.submit(fmt.Sprintf(ownStoragePipeline, size), func(run *v1beta1.CustomRun) {
		run.Name, run.Spec.CustomSpec.Kind = name, "KFPPipeline"
		if from != "" {
			metav1.SetMetaDataAnnotation(&run.ObjectMeta, weft.ResumeFromAnnotation, from)
		}
	})
}

// playStorage ends train in one way, lets the others succeed, and checks which tasks ran.
func (w *world) playStorage(name string, train ending, want ...string) {
	w.Helper()
	var ran []string
	w.eventually(name+" to end", func() bool {
		for _, child := range w.unfinished() {
			if ran = append(ran, pathOf(&child)); pathOf(&child) == "train" {
				w.end(&child, train)
			} else {
				w.end(&child, success)
			}
		}
		return w.runNamed(name).IsDone()
	})
	if slices.Sort(ran); !slices.Equal(ran, want) || w.runNamed(name).IsSuccessful() != (train == success) {
		w.Fatalf("%s ran %q, want %q; it ended as %+v", name, ran, want, conditionOf(w.runNamed(name)))
	}
}

func (w *world) claims() []corev1.PersistentVolumeClaim {
	w.Helper()
	list, err := w.kube.CoreV1().PersistentVolumeClaims(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return list.Items
}

// wantOwners takes a line for each claim, deleted or not: its name without the hash, and its owners.
func (w *world) wantOwners(want ...string) {
	w.Helper()
	var got []string
	for _, claim := range w.claims() {
		line := claim.Name[:strings.LastIndex(claim.Name, "-")] + ":"
		for _, owner := range claim.OwnerReferences {
			line += " " + owner.Name
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("the claims (-want +got):\n%s", diff)
	}
}

func (w *world) failFirstRun() {
	w.Helper()
	w.submitStorage(runName, "", "1Gi")
	w.playStorage(runName, failure, "fetch", "train", "unpack")
	w.wantOwners("nightly-artifacts: nightly", "nightly-workspace: nightly")
}

func TestAChainOfResumesKeepsOneSetOfClaims(t *testing.T) {
	w := newStorageWorld(t)
	w.start()
	w.failFirstRun()
	w.submitStorage("second", runName, "1Gi")
	w.playStorage("second", failure, "train")
	w.wantOwners("nightly-artifacts: nightly second", "nightly-workspace: second")

	// No garbage collector runs here, so this does what it would to a claim with an owner left.
	w.must(w.runs.Delete(w.Context(), runName, metav1.DeleteOptions{}))
	_, err := w.kube.CoreV1().PersistentVolumeClaims(w.namespace).Patch(w.Context(), w.claims()[0].Name, types.JSONPatchType,
		[]byte(`[{"op": "remove", "path": "/metadata/ownerReferences/0"}]`), metav1.PatchOptions{})
	w.must(err)
	w.submitStorage("third", "second", "1Gi")
	w.playStorage("third", success, "train")
	w.wantOwners("nightly-artifacts: second third")

	// The workspace has been freed, so what wrote there runs again.
	w.submitStorage("fourth", "third", "1Gi")
	w.playStorage("fourth", success, "train", "unpack")
	w.wantOwners("nightly-artifacts: second third fourth")
}

// `tkn weft retry --dry-run` asks in the name of the finished run.
func TestAForecastTakesNoClaim(t *testing.T) {
	w := newStorageWorld(t)
	w.start()
	w.failFirstRun()
	run, before := w.run(), w.claims()
	request, err := json.Marshal(runclaim.Takeover{
		From:  compile.Identity{Name: run.Name, UID: run.UID},
		Specs: map[runclaim.Purpose]corev1.PersistentVolumeClaimSpec{runclaim.ForArtifacts: before[0].Spec, runclaim.ForWorkspace: before[1].Spec},
	})
	w.must(err)
	resolver := resolve.Resolver{Handlers: all.Kinds.Handlers, Dynamic: dynamic.NewForConfigOrDie(adminConfig), Journals: func(string) journal.Store { return w.journals }}
	answer, err := resolver.Answer(w.Context(), run, plan.Request{Kind: runclaim.TakeoverLookup.Kind, Name: string(request)})
	w.must(err)
	if want := fmt.Sprintf(`{"artifacts":%q,"workspace":%q}`, before[0].Name, before[1].Name); string(answer) != want {
		t.Errorf("got %s, want %s", answer, want)
	}
	if diff := cmp.Diff(before, w.claims()); diff != "" {
		t.Errorf("the claims changed:\n%s", diff)
	}
}

func TestOnlyOneResumeGetsAWorkspace(t *testing.T) {
	w := newStorageWorld(t)
	w.start()
	w.failFirstRun()
	w.submitStorage("one", runName, "1Gi")
	w.playStorage("one", failure, "train")
	w.submitStorage("other", runName, "1Gi")
	w.playStorage("other", failure, "train", "unpack")
	w.wantOwners("nightly-artifacts: nightly one other", "nightly-workspace: one", "other-workspace: other")
}

func TestAResumeThatWantsMoreRoomGetsANewWorkspace(t *testing.T) {
	w := newStorageWorld(t)
	w.start()
	w.failFirstRun()
	w.submitStorage("second", runName, "2Gi")
	w.playStorage("second", failure, "train", "unpack")
	w.wantOwners("nightly-artifacts: nightly second", "nightly-workspace: nightly", "second-workspace: second")
}

func TestAResumeThatIsRefusedTheClaimsMakesItsOwn(t *testing.T) {
	w := newStorageWorld(t)
	controller := w.start()
	w.failFirstRun()
	controller.inject(failing("PATCH persistentvolumeclaims", apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), "", errors.New("a policy says no"))))
	w.submitStorage("second", runName, "1Gi")
	w.playStorage("second", failure, "fetch", "train", "unpack")
	w.wantOwners("nightly-artifacts: nightly", "nightly-workspace: nightly", "second-artifacts: second", "second-workspace: second")
}

func TestAResumeThatBeganOnItsOwnClaimStaysThere(t *testing.T) {
	w := newStorageWorld(t)
	controller := w.start()
	w.failFirstRun()
	controller.crash()
	w.submitStorage("second", runName, "1Gi")
	run, own := w.runNamed("second"), w.claims()[1]
	own.ObjectMeta = children.Owned(&compile.Source{Name: run.Name, UID: run.UID}, runclaim.ForWorkspace.ClaimName(compile.Identity{Name: run.Name, UID: run.UID}))
	_, err := w.kube.CoreV1().PersistentVolumeClaims(w.namespace).Create(w.Context(), &own, metav1.CreateOptions{})
	w.must(err)
	w.start()
	w.playStorage("second", failure, "train", "unpack")
	w.wantOwners("nightly-artifacts: nightly second", "nightly-workspace: nightly", "second-workspace: second")
}

func TestClaimsChangeHandsAndGoAcrossCrashes(t *testing.T) {
	w := newStorageWorld(t)
	controller := w.start()
	w.failFirstRun()
	crashAfter := func(action string, provoke func()) {
		var acted atomic.Bool
		controller.inject(func(request call, send func() int) error {
			if request.action != action {
				return nil
			}
			send()
			acted.Store(true)
			return errConnectionLost
		})
		provoke()
		w.eventually(action, acted.Load)
		controller.crash()
		controller = w.start()
	}
	crashAfter("PATCH persistentvolumeclaims", func() { w.submitStorage("second", runName, "1Gi") })
	crashAfter("DELETE persistentvolumeclaims", func() { w.finish("train", success) })
	w.playStorage("second", success)
	w.wantOwners("nightly-artifacts: nightly second")
}

func TestAWorkspaceThatAnotherPodMountsKeepsItsProtection(t *testing.T) {
	w := newStorageWorld(t)
	w.start()
	w.submitStorage(runName, "", "1Gi")
	w.awaitChild("fetch")
	w.awaitChild("unpack")
	w.create(`{apiVersion: v1, kind: Pod, metadata: {name: copy}, spec: {containers: [{name: copy, image: busybox}],
  volumes: [{name: files, persistentVolumeClaim: {claimName: ` + w.claims()[1].Name + `}}]}}`)
	w.playStorage(runName, success, "fetch", "train", "unpack")
	w.awaitEnd("Succeeded", `pod "copy" still mounts`)
	w.wantOwners("nightly-artifacts: nightly", "nightly-workspace: nightly")
}

func TestControllerCanChangeOnlyARunsOwnClaims(t *testing.T) {
	w := newWorld(t)
	const (
		label = `labels: {weft.dev/run: nightly}`
		owner = `ownerReferences: [{apiVersion: tekton.dev/v1beta1, kind: CustomRun, name: nightly, uid: uid-1}]`
	)
	claims, dryRun := kubernetes.NewForConfigOrDie(controllerConfig).CoreV1().PersistentVolumeClaims(w.namespace), []string{metav1.DryRunAll}
	for name, c := range map[string]struct {
		metadata      string
		patch, delete bool
	}{
		"own-workspace-0123456789":        {label + ", " + owner, true, true},
		"own-artifacts-0123456789":        {label + ", " + owner, true, false},
		"of-a-template-0123456789":        {label + ", " + owner, false, false},
		"orphaned-workspace-0123456789":   {label, false, false},
		"unlabelled-workspace-0123456789": {owner, false, false},
		"of-createpvc":                    {`annotations: {weft.dev/created-for: uid-1}`, false, false},
		"data":                            {`labels: {}`, false, false},
	} {
		w.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, ` + c.metadata + `},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Mi}}}}`)
		patch := func(text string) error {
			_, err := claims.Patch(w.Context(), name, types.MergePatchType, []byte(text), metav1.PatchOptions{DryRun: dryRun})
			return err
		}
		want := func(what string, allowed bool, request func() error) {
			w.Helper()
			// A policy takes effect a moment after it is stored.
			w.eventually(fmt.Sprintf("%s of %s to be allowed: %t", what, name, allowed), func() bool {
				err := request()
				return allowed && err == nil || !allowed && apierrors.IsForbidden(err) && strings.Contains(err.Error(), "claims.weft.dev")
			})
		}
		want("a change to the spec", false, func() error { return patch(`{"spec": {"volumeName": "another"}}`) })
		want("a label", c.patch, func() error { return patch(`{"metadata": {"labels": {"weft.dev/run": "another"}}}`) })
		want("deletion", c.delete, func() error { return claims.Delete(w.Context(), name, metav1.DeleteOptions{DryRun: dryRun}) })
	}

	// The optional role adds what createpvc made, and nothing else.
	w.allowDeletingClaims()
	w.eventually("the role to reach the policy", func() bool {
		return claims.Delete(w.Context(), "of-createpvc", metav1.DeleteOptions{DryRun: dryRun}) == nil
	})
	for _, name := range []string{"data", "own-artifacts-0123456789"} {
		if err := claims.Delete(w.Context(), name, metav1.DeleteOptions{DryRun: dryRun}); !apierrors.IsForbidden(err) {
			w.Errorf("with the optional role, deleting %s gave %v", name, err)
		}
	}
}
