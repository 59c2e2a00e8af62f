package managedjob

import (
	"context"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	listersv1 "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/jobsmanager"
)

// listOnce is a source whose watch has no events, and so no initial ones.
type listOnce struct{ *cache.ListWatch }

func (listOnce) IsWatchListSemanticsUnSupported() bool { return true }

// The informer is shared with the CustomRun controller, which has it drop most labels.
func TestChildrenAreFoundInTheTrimmedInformer(t *testing.T) {
	taskRun := tektonv1.TaskRun{ObjectMeta: children.Owned(&compile.Source{Name: "nightly", Namespace: "etl", UID: "uid-1"}, "nightly-main-load")}
	taskRun.Labels[jobsmanager.WorkflowLabel] = "nightly"
	informer := cache.NewSharedIndexInformer(listOnce{&cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &tektonv1.TaskRunList{Items: []tektonv1.TaskRun{taskRun}}, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
	}}, &tektonv1.TaskRun{}, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	if _, err := child.TaskRuns(nil, informer); err != nil {
		t.Fatal(err)
	}
	go informer.RunWithContext(t.Context())
	cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced)

	r := &reconciler{taskRuns: listersv1.NewTaskRunLister(informer.GetIndexer())}
	for name, want := range map[string]bool{"nightly": true, "weekly": false} {
		if got := r.hasChildren(&jobprogress.Object{ObjectMeta: metav1.ObjectMeta{Namespace: "etl", Name: name}}); got != want {
			t.Errorf("%s has children: %t, want %t", name, got, want)
		}
	}
}
