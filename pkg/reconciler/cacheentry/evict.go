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

// bytesPerEntry is Tekton's default limit on a TaskRun's results. An entry with larger results counts as several, so that the
// limit on entries also bounds memory.
const bytesPerEntry = 4096

// evict returns the entries of a namespace to delete, oldest first, and when the next of the remaining ones expires.
//
// The limit applies separately to the entries of unfinished runs. With one shared limit, a loop with more items than that would
// miss on its first items, and each new entry would evict the entry of an item that is still to come.
func evict(entries []*v1alpha1.CacheEntry, runs []*v1beta1.CustomRun, limit int, now time.Time) (evicted []*v1alpha1.CacheEntry, nextExpiry time.Time) {
	slices.SortFunc(entries, func(a, b *v1alpha1.CacheEntry) int {
		if order := b.Spec.Stored.Compare(a.Spec.Stored.Time); order != 0 {
			return order
		}
		return cmp.Compare(a.Name, b.Name)
	})
	index := indexRuns(runs)
	roomOfFinished, roomOfUnfinished := limit, limit
	for _, entry := range entries {
		room := &roomOfFinished
		if index.fromUnfinishedRun(entry) {
			room = &roomOfUnfinished
		}
		size, expires := 1+len(entry.Spec.Results)/bytesPerEntry, entry.Spec.Expires.Time
		if !now.Before(expires) || size > *room {
			evicted = append(evicted, entry)
			continue
		}
		*room -= size
		if nextExpiry.IsZero() || expires.Before(nextExpiry) {
			nextExpiry = expires
		}
	}
	slices.Reverse(evicted)
	return evicted, nextExpiry
}

func unfinished(run *v1beta1.CustomRun) bool {
	return !run.IsDone() && all.Kinds.CompilerFor(&run.Spec) != nil
}

// runIndex contains the runs of a namespace.
type runIndex struct {
	byName     map[string]*v1beta1.CustomRun
	unfinished map[types.UID]bool
	// since is when the oldest unfinished run was created.
	since time.Time
}

func indexRuns(runs []*v1beta1.CustomRun) runIndex {
	index := runIndex{byName: make(map[string]*v1beta1.CustomRun, len(runs)), unfinished: map[types.UID]bool{}}
	for _, run := range runs {
		index.byName[run.Name] = run
		if !unfinished(run) {
			continue
		}
		if len(index.unfinished) == 0 || run.CreationTimestamp.Time.Before(index.since) {
			index.since = run.CreationTimestamp.Time
		}
		index.unfinished[run.UID] = true
	}
	return index
}

// fromUnfinishedRun reports whether an entry was stored by an unfinished run, or by a descendant of one.
func (index runIndex) fromUnfinishedRun(entry *v1alpha1.CacheEntry) bool {
	if len(index.unfinished) == 0 || entry.Spec.Stored.Time.Before(index.since) {
		return false
	}
	run := index.byName[entry.Spec.Run]
	if run == nil {
		return true // it may be a child run that an unfinished parent has pruned
	}
	if entry.Spec.Stored.Time.Before(run.CreationTimestamp.Time) {
		return false // the entry is from an earlier run of the same name
	}
	for label := range run.Labels {
		if ancestor, ok := strings.CutPrefix(label, weft.BeneathLabelPrefix); ok && index.unfinished[types.UID(ancestor)] {
			return true
		}
	}
	return index.unfinished[run.UID]
}
