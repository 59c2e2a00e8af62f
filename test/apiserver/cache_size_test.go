package apiserver

import (
	"fmt"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	w.submit(cachedLoop(items, ""))
	for !w.run().IsDone() {
		before := made()
		w.succeedUntil("more children", func() bool { return made() > before || w.run().IsDone() })
	}
	w.awaitEntries(items)

	began := time.Now()
	w.submit(cachedLoop(items, ""), named("second"))
	w.awaitReason("second", "Succeeded")
	if t.Logf("the second run took %v", time.Since(began)); made() != items {
		t.Errorf("the two runs made %d TaskRuns, want %d", made(), items)
	}
}
