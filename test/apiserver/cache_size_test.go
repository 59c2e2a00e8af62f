package apiserver

import (
	"fmt"
	"os"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

func cachedLoop(items int, rest string) string {
	return fmt.Sprintf(`tasks: [{name: load, taskRef: {name: work}, forEach: {range: {to: %d}}, cache: {key: v1}, %s}]`, items, rest)
}

func (w *world) awaitEntries(want int) {
	w.Helper()
	w.eventually(fmt.Sprint(want, " cache entries"), func() bool {
		entries, err := weftAPI().CacheEntries(w.namespace).List(w.Context(), metav1.ListOptions{})
		w.must(err)
		return len(entries.Items) == want
	})
}

func TestALoopsMissesDoNotEvictItsLaterHits(t *testing.T) {
	w := newWorld(t)
	w.settings["max-cache-entries"] = "2"
	w.start()
	loop := cachedLoop(4, "parallelism: 1")
	w.submit(loop)
	w.succeedAll()
	w.awaitEntries(2)

	w.submit(loop, named("second"))
	w.finish("load[1]", success)
	w.awaitEntries(3)
	time.Sleep(2 * time.Second) // for the sweep that the new entry asks for
	w.succeedUntil("the second run to end", func() bool { return w.runNamed("second").IsDone() })
	w.wantCreated("load[1]", "load[2]", "load[3]", "load[4]", "load[1]", "load[2]")
	w.awaitEntries(2)
}

func TestACachedLoopOfTenThousandIsAllHits(t *testing.T) {
	const items = 10_000
	if os.Getenv("WEFT_SLOW") == "" {
		t.Skip("it creates 10,000 TaskRuns, which takes minutes; run make test-large-cache")
	}
	w := newWorld(t)
	w.start()
	made := func() int {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		return len(w.created)
	}
	none, err := w.taskRuns.List(t.Context(), metav1.ListOptions{})
	w.must(err)
	// A list of the children for each few that end would take most of the time.
	changes, err := watchtools.NewRetryWatcherWithContext(t.Context(), none.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: w.taskRuns.Watch})
	w.must(err)
	w.submit(cachedLoop(items, ""))
	for ended := 0; ended < items; {
		change, open := <-changes.ResultChan()
		if !open {
			t.Fatalf("the watch ended after %d children", ended)
		}
		if change.Type != watch.Added {
			continue
		}
		w.end(change.Object.(*tektonv1.TaskRun), success)
		if ended++; ended%1000 == 0 {
			t.Logf("%d children have ended", ended)
		}
	}
	changes.Stop()
	w.awaitEnd("Succeeded", "")
	w.awaitEntries(items)

	began := time.Now()
	w.submit(cachedLoop(items, ""), named("second"))
	w.awaitReason("second", "Succeeded")
	if t.Logf("the second run took %v", time.Since(began)); made() != items {
		t.Errorf("the two runs made %d TaskRuns, want %d", made(), items)
	}
}
