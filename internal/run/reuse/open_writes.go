package reuse

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
)

// openWrites has the writes of this process's runs that have begun and not ended. A write marks the cache entries that
// exist when it begins and ends. But a reader may begin and end in between, and the writer may be deleted before it ends.
type openWrites struct {
	mutex sync.Mutex
	byRun map[types.UID]*writesOfRun
}

type writesOfRun struct {
	namespace string
	writes    map[writeKey]*engine.Write
	// stoppedBy is set once this process no longer follows the run. Its pods are taken to have stopped by then.
	stoppedBy time.Time
}

// writeKey tells apart the two writes of a child that has a finally task inside it.
type writeKey struct {
	execution engine.Digest
	anyFiles  bool
}

// observe notes that a write has begun or ended.
func (o *openWrites) observe(source *compile.Source, write *engine.Write) {
	if len(write.Mounts) == 0 {
		return
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	run := o.byRun[source.UID]
	if run == nil || !run.stoppedBy.IsZero() {
		run = &writesOfRun{namespace: source.Namespace, writes: map[writeKey]*engine.Write{}}
		o.byRun[source.UID] = run
	}
	if key := (writeKey{write.ID, write.AnyFiles}); write.Ended == engine.NotEnded {
		kept := *write
		kept.Cached = nil // it refers to the whole run
		run.writes[key] = &kept
	} else if delete(run.writes, key); len(run.writes) == 0 {
		delete(o.byRun, source.UID)
	}
}

// ForgetRun says that this process will not see a run's open writes end, as when the run was deleted.
func (c *Cache) ForgetRun(uid types.UID, now time.Time) {
	// Twice a pod's default terminationGracePeriodSeconds.
	const stopping = time.Minute
	// Only a reader that began before stoppedBy needs the writes, and few readers take longer than this.
	const kept = 24 * time.Hour
	o := &c.open
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if run := o.byRun[uid]; run != nil && run.stoppedBy.IsZero() {
		run.stoppedBy = now.Add(stopping)
	}
	maps.DeleteFunc(o.byRun, func(_ types.UID, run *writesOfRun) bool {
		return !run.stoppedBy.IsZero() && now.Sub(run.stoppedBy) > kept
	})
}

// whyInvalidated says which open write of another run may have changed a success's files, or returns "".
func (o *openWrites) whyInvalidated(source *compile.Source, files engine.Files, began time.Time) string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for uid, run := range o.byRun {
		if uid == source.UID || run.namespace != source.Namespace || !run.stoppedBy.IsZero() && run.stoppedBy.Before(began) {
			continue
		}
		for _, write := range run.writes {
			if why := write.WhyInvalidates(files); why != "" {
				return why
			}
		}
	}
	return ""
}
