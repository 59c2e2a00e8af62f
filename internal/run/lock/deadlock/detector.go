package deadlock

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonlisters "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	clients "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

// Detector is the state that the runs of one process share to find deadlocks.
type Detector struct {
	Tekton          tektonclients.Interface
	Runs            tektonlisters.CustomRunLister
	SemaphoreClient func(namespace string) clients.SemaphoreInterface
	Semaphores      listers.SemaphoreLister
	// Replay reads a run from its journal, which works whichever replica leads it. The result's Engine is nil if the run is not
	// Weft's, has not started, or has decisions to make that the journal does not show yet.
	Replay func(ctx context.Context, run *v1beta1.CustomRun) (RunState, error)
	Wake   func(run types.NamespacedName)

	snapshots snapshots

	mutex    sync.Mutex
	failures map[types.UID]pendingFailure
}

// RunState is a run whose records are all stored.
type RunState struct {
	Run          *v1beta1.CustomRun
	Engine       *engine.Run
	JournalBytes int
}

// waits returns what a run waits for, or false if it is in the middle of a step.
func (s RunState) waits() (engine.Waits, bool) {
	if s.Engine == nil {
		return engine.Waits{}, false
	}
	return s.Engine.Waits(func(kind string) bool { return kind == children.CustomRun || kind == children.PipelineRun })
}

// pendingFailure is the events that fail one run's deadlocked tickets, until that run takes them.
type pendingFailure struct {
	events  []engine.Event
	expires time.Time
}

// failVictims stores the failures of all the victims and wakes their runs, so that fifty child runs that wait for their parent's
// lock need not each search. A victim that another replica leads finds the deadlock by itself.
func (d *Detector) failVictims(found *knot, namespace string, now time.Time) {
	failures, victims := map[types.UID]pendingFailure{}, found.victims()
	for _, v := range victims {
		event := engine.Deadlocked{Ticket: v.ticket, Cycle: found.describe(v)}
		failures[v.run] = pendingFailure{append(failures[v.run].events, event), now.Add(confirmAfter)}
	}
	d.mutex.Lock()
	maps.DeleteFunc(d.failures, func(_ types.UID, old pendingFailure) bool { return now.After(old.expires) })
	if d.failures == nil {
		d.failures = map[types.UID]pendingFailure{}
	}
	maps.Copy(d.failures, failures)
	d.mutex.Unlock()
	for _, v := range victims {
		d.Wake(types.NamespacedName{Namespace: namespace, Name: v.name})
	}
}

func (d *Detector) takeFailures(run types.UID, now time.Time) []engine.Event {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	taken := d.failures[run]
	delete(d.failures, run)
	if now.After(taken.expires) {
		return nil
	}
	return taken.events
}
