// Package lock acquires and releases the slots of Semaphores. Each attempt of a task that needs locks has a ticket, which waits
// in a Semaphore's queue and then becomes one of its holders. A concurrency group is a Semaphore with one slot. The status alone
// says who has a slot, and changes by compare-and-swap, so any replica may write it.
//
// The status lists only the front of the queue, so a write costs the same however many tickets wait. The rest are the Overflow:
// each is listed in an annotation of its own CustomRun.
package lock

import (
	"errors"
	"sync"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/typed/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/run/lock/deadlock"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	clients "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

// Manager is one controller's access to the Semaphores. Before use, call AddIndexes and add OverflowEvents to the CustomRun
// informer.
type Manager struct {
	Client func(namespace string) clients.SemaphoreInterface
	// Semaphores, Runs and Graphs are the informers' caches.
	Semaphores, Runs cache.Indexer
	Graphs           listers.GraphLister

	// RunClient and Deadlocks are needed only for Sync and CheckDeadlock.
	RunClient func(namespace string) tektonclients.CustomRunInterface
	Deadlocks *deadlock.Detector

	overflow Overflow
	// reservedSince has, by UID, when this process first reserved a slot for a started run that has not joined its group.
	reservedSince sync.Map
}

// ForRun returns the object that manages the locks of one run.
func (m *Manager) ForRun(source *compile.Source) *RunLocks {
	return &RunLocks{manager: m, source: source, written: map[string]*v1alpha1.Semaphore{}}
}

// ByRun is the name of an index of Semaphores by the UIDs of the runs in them.
const ByRun = "weft.dev/run-uid"

// AddIndexes adds the indexes that no other controller of this process has added.
func (m *Manager) AddIndexes() error {
	return errors.Join(addIndex(m.Semaphores, ByRun, runUIDs), addIndex(m.Runs, startingIndex, namespaceIfStarting))
}

func addIndex(indexer cache.Indexer, name string, index cache.IndexFunc) error {
	if _, added := indexer.GetIndexers()[name]; added {
		return nil
	}
	return indexer.AddIndexers(cache.Indexers{name: index})
}

func runUIDs(object any) ([]string, error) {
	var uids []string
	for _, ticket := range Tickets(object.(*v1alpha1.Semaphore)) {
		uids = append(uids, string(ticket.RunUID))
	}
	return uids, nil
}

// semaphoresOf lists the cached Semaphores that have a ticket of a run.
func (m *Manager) semaphoresOf(run types.UID) []*v1alpha1.Semaphore {
	objects, _ := m.Semaphores.ByIndex(ByRun, string(run)) // the index exists
	semaphores := make([]*v1alpha1.Semaphore, len(objects))
	for i, object := range objects {
		semaphores[i] = object.(*v1alpha1.Semaphore)
	}
	return semaphores
}

func (m *Manager) cachedSemaphore(key types.NamespacedName) *v1alpha1.Semaphore {
	object, _, _ := m.Semaphores.GetByKey(key.String()) // an informer's store does not fail
	semaphore, _ := object.(*v1alpha1.Semaphore)
	return semaphore
}

// cachedRun returns a ticket's run from the cache, or nil. A run of the same name with another UID does not count.
func (m *Manager) cachedRun(namespace string, ticket v1alpha1.Ticket) *v1beta1.CustomRun {
	object, _, _ := m.Runs.GetByKey(namespace + "/" + ticket.Run) // an informer's store does not fail
	if run, ok := object.(*v1beta1.CustomRun); ok && run.UID == ticket.RunUID {
		return run
	}
	return nil
}

func unfinished(run *v1beta1.CustomRun) bool { return !run.IsDone() && run.DeletionTimestamp == nil }
