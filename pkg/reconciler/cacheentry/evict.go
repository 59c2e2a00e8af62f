package cacheentry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// bytesPerEntry is what Tekton allows a TaskRun's results by default. Larger ones count as several entries, so the cap bounds memory too.
const bytesPerEntry = 4096

// evict gives the entries of a namespace to delete, oldest first, and when the first of the others expires.
//
// The entries of unfinished runs have a cap of their own. Under one cap, a loop longer than it would
// miss on its first items, and each miss would push out the entry of an item that is still to come.
func evict(entries []*v1alpha1.CacheEntry, runs []*v1beta1.CustomRun, limit int, now time.Time) (evicted []*v1alpha1.CacheEntry, nextExpiry time.Time) {
	slices.SortFunc(entries, func(a, b *v1alpha1.CacheEntry) int {
		if order := b.Spec.Stored.Compare(a.Spec.Stored.Time); order != 0 {
			return order
		}
		return cmp.Compare(a.Name, b.Name)
	})
	active := activityOf(runs)
	roomOfFinished, roomOfUnfinished := limit, limit
	for _, entry := range entries {
		room := &roomOfFinished
		if active.stored(entry) {
			room = &roomOfUnfinished
		}
		size, expires := 1+len(entry.Spec.Results)/bytesPerEntry, entry.Spec.Expires.Time
		if !now.Before(expires) || size > *room {
			evicted = append(evicted, entry)
			continue
		}
		if *room -= size; nextExpiry.IsZero() || expires.Before(nextExpiry) {
			nextExpiry = expires
		}
	}
	slices.Reverse(evicted)
	return evicted, nextExpiry
}

func unfinished(run *v1beta1.CustomRun) bool {
	return !run.IsDone() && all.Kinds.CompilerFor(&run.Spec) != nil
}

// activity is the runs of a namespace.
type activity struct {
	byName     map[string]*v1beta1.CustomRun
	unfinished map[types.UID]bool
	// since is when the oldest unfinished run was created.
	since time.Time
}

func activityOf(runs []*v1beta1.CustomRun) activity {
	a := activity{byName: make(map[string]*v1beta1.CustomRun, len(runs)), unfinished: map[types.UID]bool{}}
	for _, run := range runs {
		if a.byName[run.Name] = run; unfinished(run) {
			if a.unfinished[run.UID] = true; len(a.unfinished) == 1 || run.CreationTimestamp.Time.Before(a.since) {
				a.since = run.CreationTimestamp.Time
			}
		}
	}
	return a
}

// stored reports whether an entry is from an unfinished run, or from a run beneath one.
func (a activity) stored(entry *v1alpha1.CacheEntry) bool {
	if len(a.unfinished) == 0 || entry.Spec.Stored.Time.Before(a.since) {
		return false
	}
	run := a.byName[entry.Spec.Run]
	if run == nil {
		return true // it may be a child that its run has pruned
	}
	if entry.Spec.Stored.Time.Before(run.CreationTimestamp.Time) {
		return false // an earlier run had the name
	}
	for label := range run.Labels {
		if above, ok := strings.CutPrefix(label, weft.BeneathLabelPrefix); ok && a.unfinished[types.UID(above)] {
			return true
		}
	}
	return a.unfinished[run.UID]
}
