package deadlock

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// A snapshot is used for freshFor even if the run has changed, and for keptFor if it has not.
const freshFor, keptFor = 3 * time.Second, 5 * time.Minute

// snapshot is what a CustomRun or a PipelineRun was last seen waiting for.
type snapshot struct {
	taken time.Time
	// unfinished is set for a PipelineRun, and the other fields for a CustomRun.
	unfinished []engine.ChildRef

	waits engine.Waits
	// stable is set if waits stays true until the journal grows or the controls change.
	stable       bool
	journalBytes int
	controls     controls.Given
}

type snapshotKey struct {
	kind, namespace, name string
	uid                   types.UID
}

// snapshots saves API calls. A run that this process leads stores its own snapshot. Any other is read once, for all the runs
// that wait for it.
type snapshots struct {
	mutex  sync.Mutex
	byKey  map[snapshotKey]snapshot
	pruned time.Time
}

func (s RunState) key() snapshotKey { return snapshotKey{kind: children.CustomRun, uid: s.Run.UID} }

func (s *snapshots) get(key snapshotKey) snapshot {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.byKey[key]
}

func (s *snapshots) put(key snapshotKey, taken snapshot, now time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byKey == nil {
		s.byKey = map[snapshotKey]snapshot{}
	}
	if now.Sub(s.pruned) > keptFor {
		maps.DeleteFunc(s.byKey, func(_ snapshotKey, old snapshot) bool { return now.Sub(old.taken) > keptFor })
		s.pruned = now
	}
	taken.taken = now
	s.byKey[key] = taken
}

func (s *snapshots) store(state RunState, taken snapshot, now time.Time) {
	taken.journalBytes, taken.controls = state.JournalBytes, controls.Of(state.Run)
	s.put(state.key(), taken, now)
}

// isCurrent reports whether a run's snapshot is no older than state.
func (s *snapshots) isCurrent(state RunState) bool {
	known := s.get(state.key())
	return known.stable && known.journalBytes >= state.JournalBytes && known.controls == controls.Of(state.Run)
}

// cachedReader reads the informers' caches and the snapshots, and the API server only to renew a snapshot.
type cachedReader struct {
	live liveReader
	now  time.Time
}

func (r cachedReader) semaphore(_ context.Context, name string) (*v1alpha1.Semaphore, error) {
	semaphore, err := r.live.Semaphores.Semaphores(r.live.namespace).Get(name)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return semaphore, nil
}

func (r cachedReader) customRun(ctx context.Context, name string) (runWaits, error) {
	run, err := r.live.Runs.CustomRuns(r.live.namespace).Get(name)
	if err != nil || run.IsDone() || run.DeletionTimestamp != nil {
		return runWaits{}, ignoreNotFound(err)
	}
	snapshots, reported := &r.live.snapshots, RunState{Run: run, JournalBytes: status.Details(run).JournalBytes}
	if known := snapshots.get(reported.key()); r.now.Sub(known.taken) < freshFor || snapshots.isCurrent(reported) {
		return runWaits{run.UID, known.waits}, nil
	}
	state, err := r.live.Replay(ctx, run)
	if err != nil {
		return runWaits{}, err
	}
	waits, stable := state.waits()
	snapshots.store(state, snapshot{waits: waits, stable: stable}, r.now)
	return runWaits{run.UID, waits}, nil
}

func (r cachedReader) pipelineRun(ctx context.Context, name string) ([]engine.ChildRef, error) {
	key := snapshotKey{kind: children.PipelineRun, namespace: r.live.namespace, name: name}
	if known := r.live.snapshots.get(key); r.now.Sub(known.taken) < freshFor {
		return known.unfinished, nil
	}
	unfinished, err := r.live.pipelineRun(ctx, name)
	if err == nil {
		r.live.snapshots.put(key, snapshot{unfinished: unfinished}, r.now)
	}
	return unfinished, err
}
