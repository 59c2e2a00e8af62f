package apiserver

import (
	"fmt"
	"sync/atomic"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
)

func (w *world) setTTL(child *tektonv1.TaskRun, ttl string) {
	w.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, weft.TTLAnnotation, ttl)
	_, err := w.taskRuns.Patch(w.Context(), child.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	w.must(err)
}

func TestChildrenExpireAfterTheirRunAndAcrossRestarts(t *testing.T) {
	w := newWorld(t)
	w.submit(`
tasks:
- {name: first, taskRef: {name: work}}
- {name: second, taskRef: {name: work}, runAfter: [first]}
- {name: kept, taskRef: {name: work}, runAfter: [second]}
`)
	var triedToDelete atomic.Bool
	controller := w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action != "DELETE taskruns" {
			return nil
		}
		triedToDelete.Store(true)
		return errConnectionLost
	}})
	for _, child := range []struct{ path, ttl string }{{"first", "0s"}, {"second", "3s"}, {"kept", "24h0m0s"}} {
		w.setTTL(w.awaitChild(child.path), child.ttl)
		if triedToDelete.Load() {
			t.Fatal("a child of an unfinished run was deleted")
		}
		w.finish(child.path, successWith(""))
	}
	w.awaitEnd("Succeeded", "3/3 done")
	w.eventually("a try at deleting first", triedToDelete.Load)

	controller.crash()
	w.start()
	w.eventually("two children to expire", func() bool { return len(w.children()) == 1 })
	if left := pathOf(&w.children()[0]); left != "kept" {
		t.Errorf("%s is left; want kept", left)
	}
	w.awaitEnd("Succeeded", "3/3 done")
	w.wantCreated("first", "second", "kept")
}
