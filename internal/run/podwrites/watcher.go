// Package podwrites follows the pods that mount a PersistentVolumeClaim writable. A run reports its own tasks' writes. This
// finds the others, which no run would report: those of a native Pipeline, a Job or a notebook, and of a task whose run was
// deleted while it worked.
//
// A pod may be deleted long before a success is reused, so the last write to each folder is kept in the claim's ClaimHistory.
// After a restart, the events that were missed are replayed (replay.go) from a checkpoint (checkpoint.go).
package podwrites

import (
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Watcher answers from informers' caches, and makes no request.
type Watcher struct {
	clock           clock.PassiveClock
	pods            cache.Indexer
	histories, runs cache.Store

	// behind is set while the events of a broken watch have yet to be replayed.
	behind atomic.Bool

	mutex sync.Mutex
	// departed has the writes of pods that have left the index, for each claim that has a ClaimHistory.
	departed map[types.NamespacedName][]v1alpha1.ClaimPod
	// unwatchedUntil is the end of the last time for which this process could not learn what pods did.
	unwatchedUntil *metav1.MicroTime
}

const byClaim = "weft.dev/claim"

// Indexers are those that the pods' cache needs.
var Indexers = cache.Indexers{byClaim: func(object any) (keys []string, _ error) {
	for _, claim := range object.(*pod).indexedClaims() {
		keys = append(keys, claim.String())
	}
	return keys, nil
}}

// New returns a Watcher of pods that have been through its Transform, of ClaimHistories and of CustomRuns.
func New(clock clock.PassiveClock, pods cache.Indexer, histories, runs cache.Store) *Watcher {
	return &Watcher{clock: clock, pods: pods, histories: histories, runs: runs, departed: map[types.NamespacedName][]v1alpha1.ClaimPod{}}
}

// Recorded returns a Watcher that knows only what these histories list.
func Recorded(histories []v1alpha1.ClaimHistory) *Watcher {
	store := cache.NewStore(cache.MetaNamespaceKeyFunc)
	for i := range histories {
		_ = store.Add(&histories[i]) // an object always has a key
	}
	return New(clock.RealClock{}, cache.NewIndexer(cache.MetaNamespaceKeyFunc, Indexers), store, nil)
}

// indexedClaims is empty for a run's pod that has ended. There can be thousands, and the run has reported each.
func (p *pod) indexedClaims() (claims []types.NamespacedName) {
	for _, mount := range p.mounts {
		if p.run == "" || p.ended == nil {
			claims = append(claims, types.NamespacedName{Namespace: p.Namespace, Name: mount.Claim})
		}
	}
	return slices.Compact(claims)
}

func (p *pod) writesTo(claim string, ended *metav1.MicroTime) (writes []v1alpha1.ClaimPod) {
	for _, mount := range p.mounts {
		if mount.Claim == claim {
			writes = append(writes, v1alpha1.ClaimPod{Name: p.Name, UID: p.UID, Path: mount.Path, Ended: ended})
		}
	}
	return writes
}

// Transform is the pod informer's cache.TransformFunc. An end that happens while it watches gets this process's time, which
// is the clock that a success's times are from, and is exact.
func (w *Watcher) Transform(object any) (any, error) {
	from, isPod := object.(*corev1.Pod)
	if !isPod {
		return object, nil
	}
	p := summarize(from)
	if len(p.mounts) == 0 || p.ended == nil {
		return p, nil
	}
	stored, _, _ := w.pods.Get(p) // an index does not fail
	if before, known := stored.(*pod); known && before.UID == p.UID {
		if p.ended = before.ended; p.ended == nil {
			p.ended = w.now()
		}
	}
	return p, nil
}

func (w *Watcher) now() *metav1.MicroTime {
	return new(metav1.NewMicroTime(engine.MicrosOf(w.clock.Now()).Time()))
}

// isUnreported reports whether no run will report the pod's write.
func (w *Watcher) isUnreported(p *pod) bool {
	// A pod that has no node yet has written nothing, and may never get one.
	if p.run == "" || !p.scheduled {
		return p.scheduled
	}
	object, found, _ := w.runs.GetByKey(p.Namespace + "/" + p.run)
	if !found {
		return true
	}
	run := object.(metav1.Object)
	return run.GetDeletionTimestamp() != nil || !slices.Contains(p.beneath, run.GetUID())
}

func (w *Watcher) podsOn(claim types.NamespacedName) (pods []*pod) {
	objects, _ := w.pods.ByIndex(byClaim, claim.String()) // it has the Indexers
	for _, object := range objects {
		pods = append(pods, object.(*pod))
	}
	return pods
}

// seen returns the unreported writes to a claim that this process knows of.
func (w *Watcher) seen(claim types.NamespacedName) (writes []v1alpha1.ClaimPod) {
	for _, p := range w.podsOn(claim) {
		if w.isUnreported(p) {
			writes = append(writes, p.writesTo(claim.Name, p.ended)...)
		}
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return append(writes, w.departed[claim]...)
}

// History returns a claim's ClaimHistory, or nil. It must not be changed.
func (w *Watcher) History(claim types.NamespacedName) *v1alpha1.ClaimHistory {
	object, _, _ := w.histories.GetByKey(claim.String())
	history, _ := object.(*v1alpha1.ClaimHistory)
	return history
}

// Record adds to a ClaimHistory what this process knows of pods.
func (w *Watcher) Record(history *v1alpha1.ClaimHistory) {
	history.Spec.Pods = compact(merge(history.Spec.Pods, w.seen(wiring.Key(history)), w.now()))
	history.Spec.UnwatchedUntil = w.unwatchedUntilOf(history)
}

// Unrecorded lists the claims whose ClaimHistory lacks something that would be lost with this process.
func (w *Watcher) Unrecorded() (claims []types.NamespacedName) {
	for _, object := range w.histories.List() {
		stored := object.(*v1alpha1.ClaimHistory)
		next := &v1alpha1.ClaimHistory{ObjectMeta: stored.ObjectMeta, Spec: stored.Spec}
		if w.Record(next); !equality.Semantic.DeepEqual(&next.Spec, &stored.Spec) {
			claims = append(claims, wiring.Key(stored))
		}
	}
	return claims
}

// unwatchedUntilOf leaves out a gap from before the history was made, when no task had mounted its claim.
func (w *Watcher) unwatchedUntilOf(history *v1alpha1.ClaimHistory) *metav1.MicroTime {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	own, stored := w.unwatchedUntil, history.Spec.UnwatchedUntil
	if own == nil || own.Time.Before(history.CreationTimestamp.Time) || stored != nil && own.Before(stored) {
		return stored
	}
	return own
}

// MayStillWrite reports whether a run has a pod that has a claim writable, or will once it has a node.
func (w *Watcher) MayStillWrite(claim types.NamespacedName, run types.UID) bool {
	return slices.ContainsFunc(w.podsOn(claim), func(p *pod) bool { return slices.Contains(p.beneath, run) })
}

// LastWrites returns the last unreported write to each of the folders.
func (w *Watcher) LastWrites(namespace string, folders []plan.Mount) *engine.Writes {
	var last engine.Writes
	var gaps []*engine.Write
	for _, folder := range folders {
		claim := types.NamespacedName{Namespace: namespace, Name: folder.Claim}
		var recorded []v1alpha1.ClaimPod
		if history := w.History(claim); history != nil {
			recorded = history.Spec.Pods
			until := w.unwatchedUntilOf(history)
			if w.behind.Load() {
				until = w.now()
			}
			if until != nil {
				gaps = append(gaps, engine.UnwatchedWrite(folder.Claim, engine.MicrosOf(until.Time)))
			}
		}
		var latest *v1alpha1.ClaimPod
		for _, write := range merge(recorded, w.seen(claim), nil) {
			if folder.Overlaps(plan.Mount{Claim: folder.Claim, Path: write.Path}) && (latest == nil || endOf(write) > endOf(*latest)) {
				latest = new(write)
			}
		}
		if latest != nil {
			last.Add(engine.PodWrite(latest.Name, plan.Mount{Claim: folder.Claim, Path: latest.Path}, endOf(*latest)))
		}
	}
	// A pod that is known makes the better explanation, so these come last.
	for _, gap := range gaps {
		last.Add(gap)
	}
	return &last
}
