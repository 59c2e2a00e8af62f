package managedjob

import (
	"context"
	"errors"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	listersv1 "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/jobsmanager"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	weftfake "weft.dev/weft/pkg/client/clientset/versioned/fake"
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

func TestTheJournalIsReplayedOnlyWhenItHasGrown(t *testing.T) {
	object := &jobprogress.Object{ObjectMeta: nightly.ObjectMeta, Status: v1beta1.Running}
	object.Spec.Raw = []byte(`{"groups": [{"name": "g", "jobs": [{"name": "a", "image": "i", "command": ["true"]}]}]}`)
	run, client := runOf(object), weftfake.NewSimpleClientset()
	run.Namespace, run.UID = object.Namespace, "run"
	// A journal tells a stored segment from a new one by its resourceVersion, which the fake does not set.
	client.PrependReactor("create", "journals", func(action clienttesting.Action) (bool, runtime.Object, error) {
		action.(clienttesting.CreateAction).GetObject().(metav1.Object).SetResourceVersion("1")
		return false, nil, nil
	})
	stored, _, err := journal.Load(t.Context(), client.WeftV1alpha1().Journals(run.Namespace), run, 0)
	if err != nil {
		t.Fatal(err)
	}
	write := func(batch journal.Batch) {
		if err := errors.Join(stored.Append(batch), stored.Flush(t.Context())); err != nil {
			t.Fatal(err)
		}
	}
	r := &reconciler{weft: client, reporter: observe(t).reporter}
	expectReads := func(when string, journalBytes, want int) {
		client.ClearActions()
		run.Status = status.Build(status.Report{JournalBytes: journalBytes, Notes: []string{when}}, noon)
		if err := r.follow(t.Context(), object, run); err != nil {
			t.Fatal(err)
		}
		if got := len(client.Actions()); got != want {
			t.Errorf("%s: the journal was read %d times, want %d", when, got, want)
		}
	}
	write(journal.Batch{Source: &compile.Source{Compiler: compile.Version, Name: run.Name, Spec: run.Spec, Settings: config.Defaults()}})
	expectReads("at first", 0, 1)
	expectReads("when the status catches up with what was replayed", stored.Stored(), 0)
	expectReads("when only the message changes", stored.Stored(), 0)
	write(journal.Batch{})
	expectReads("when the journal has grown", stored.Stored(), 1)
}
