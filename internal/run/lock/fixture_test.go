package lock

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonfake "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/fake"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftfake "weft.dev/weft/pkg/client/clientset/versioned/fake"
)

const namespace = "team"

var epoch = time.Date(2030, time.January, 31, 2, 0, 0, 0, time.UTC)

// fixture is a Manager on fake clients. It stands in for the informers and the runner: after each write it
// updates the caches, calls the Manager's event handlers, and syncs only the runs that those enqueue.
type fixture struct {
	*testing.T
	manager *Manager
	runs    map[int]*testRun
	queue   []int
	// granted lists the runs in the order that their tickets were granted.
	granted []int
}

// testRun has one ticket. Its name is a number, and a lower number is an older run.
type testRun struct {
	locks    *RunLocks
	ticket   engine.Ticket
	released bool
	// state is "granted", "released", or the message that says why the run waits or was stopped.
	state string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	m := &Manager{
		Client:     weftfake.NewSimpleClientset().WeftV1alpha1().Semaphores,
		RunClient:  tektonfake.NewSimpleClientset().TektonV1beta1().CustomRuns,
		Semaphores: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}),
		Runs:       cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}),
	}
	f := &fixture{T: t, manager: m, runs: map[int]*testRun{}}
	f.must(m.AddIndexes())
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) createSemaphore(name string, limit int) {
	_, err := f.manager.Client(namespace).Create(f.Context(), &v1alpha1.Semaphore{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)},
		Spec:       v1alpha1.SemaphoreSpec{Limit: limit},
	}, metav1.CreateOptions{})
	f.must(err)
	f.drain()
}

func (f *fixture) semaphore(name string) *v1alpha1.Semaphore {
	semaphore, err := f.manager.Client(namespace).Get(f.Context(), name, metav1.GetOptions{})
	f.must(err)
	return semaphore
}

func (f *fixture) editSemaphore(name string, edit func(*v1alpha1.Semaphore)) {
	semaphore := f.semaphore(name)
	edit(semaphore)
	semaphore.Generation++
	_, err := f.manager.Client(namespace).Update(f.Context(), semaphore, metav1.UpdateOptions{})
	f.must(err)
	f.drain()
}

func (f *fixture) customRun(id int) *v1beta1.CustomRun {
	run, err := f.manager.RunClient(namespace).Get(f.Context(), strconv.Itoa(id), metav1.GetOptions{})
	f.must(err)
	return run
}

// request creates a run with a ticket for these locks.
func (f *fixture) request(id int, locks ...plan.Lock) {
	name := strconv.Itoa(id)
	run := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}}
	_, err := f.manager.RunClient(namespace).Create(f.Context(), run, metav1.CreateOptions{})
	f.must(err)
	f.must(f.manager.Runs.Add(run))
	f.runs[id] = &testRun{
		locks:  f.manager.ForRun(&compile.Source{Namespace: namespace, Name: name, UID: run.UID, Seniority: fmt.Sprintf("%06d", id)}),
		ticket: engine.Ticket{Number: 1, Locks: locks, Since: epoch.Add(time.Duration(id) * time.Second)},
	}
	f.drain(id)
}

// release closes a run's ticket.
func (f *fixture) release(id int) {
	f.runs[id].released, f.runs[id].state = true, "released"
	f.drain(id)
}

// drain syncs these runs, and then those that the event handlers enqueue, until there are none.
func (f *fixture) drain(ids ...int) {
	f.queue = append(f.queue, ids...)
	f.deliverSemaphores()
	for len(f.queue) > 0 {
		id := f.queue[0]
		f.queue = f.queue[1:]
		f.sync(id)
		f.deliverRun(id)
		f.deliverSemaphores()
	}
}

func (f *fixture) sync(id int) {
	run := f.runs[id]
	var open []engine.Ticket
	if !run.released {
		open = append(open, run.ticket)
	}
	result, err := run.locks.Sync(f.Context(), f.customRun(id), open, 1, epoch)
	f.must(err)
	if result.Waiting != "" {
		run.state = result.Waiting
	}
	for _, event := range result.Events {
		switch event := event.(type) {
		case engine.Granted:
			run.ticket.Granted, run.state = true, "granted"
			f.granted = append(f.granted, id)
		case engine.StopRun:
			// A stopped run that was never granted closes its ticket at once. Any other keeps its slot until it is released.
			run.released, run.state = !run.ticket.Granted, event.Stop.Reason+": "+event.Stop.Message
		}
	}
}

func (f *fixture) enqueue(run types.NamespacedName) {
	id, err := strconv.Atoi(run.Name)
	f.must(err)
	f.queue = append(f.queue, id)
}

func (f *fixture) deliverRun(id int) {
	run := f.customRun(id)
	old, _, err := f.manager.Runs.Get(run)
	f.must(err)
	f.must(f.manager.Runs.Update(run))
	f.manager.OverflowEvents(func(_, _ types.NamespacedName) {}).OnUpdate(old, run)
}

func (f *fixture) deliverSemaphores() {
	list, err := f.manager.Client(namespace).List(f.Context(), metav1.ListOptions{})
	f.must(err)
	handler := f.manager.SemaphoreEvents(f.enqueue)
	for _, semaphore := range list.Items {
		old := f.manager.cachedSemaphore(keyOf(&semaphore))
		f.must(f.manager.Semaphores.Update(&semaphore))
		if old == nil {
			handler.OnAdd(&semaphore, false)
		} else if !equality.Semantic.DeepEqual(old, &semaphore) {
			handler.OnUpdate(old, &semaphore)
		}
	}
}

// expectStatus compares a Semaphore's holders and queue with text such as "1 2 | 3".
func (f *fixture) expectStatus(name, want string) {
	f.Helper()
	status := f.semaphore(name).Status
	if got := strings.TrimSpace(runNames(status.Holders) + " | " + runNames(status.Queue)); got != want || status.Held != len(status.Holders) {
		f.Errorf("%s has %q with held: %d; want %q", name, got, status.Held, want)
	}
}

func (f *fixture) expectStates(want map[int]string) {
	f.Helper()
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if got := f.runs[id].state; got != want[id] {
			f.Errorf("run %d: got %q, want %q", id, got, want[id])
		}
	}
}

func (f *fixture) expectGranted(want []int) {
	f.Helper()
	if !slices.Equal(f.granted, want) {
		f.Errorf("granted %v, want %v", f.granted, want)
	}
}

func runNames(tickets []v1alpha1.Ticket) string {
	var names []string
	for _, ticket := range tickets {
		names = append(names, ticket.Run)
	}
	return strings.Join(names, " ")
}
