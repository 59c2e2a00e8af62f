package reuse

import (
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// LikelyArchives returns the outputs in a store that the run may yet reuse: those of the run that it resumes, and then
// those of the cache entries of one subject, newest first.
func (f *Finder) LikelyArchives(store, subject string) (likely []data.Stored) {
	if f.resumed != nil {
		for _, key := range slices.Sorted(maps.Keys(f.resumed.nodes)) {
			if success := f.resumed.nodes[key].success; success != nil && success.Store == store {
				likely = append(likely, data.StoredIn(success.Outcome.Results)...)
			}
		}
	}
	entries := slices.Concat(f.Cache.indexed(byStore, indexKey(f.Source.Namespace, fingerprint.Hash(store))), f.Cache.indexed(byStore, f.Source.Namespace))
	entries = slices.DeleteFunc(entries, func(entry *v1alpha1.CacheEntry) bool { return !strings.HasPrefix(entry.Spec.Subject, subject+"/") })
	slices.SortFunc(entries, func(a, b *v1alpha1.CacheEntry) int { return b.Spec.Stored.Compare(a.Spec.Stored.Time) })
	for _, entry := range entries {
		results, _ := plan.Parse(entry.Spec.Results) // an entry that was altered is never a hit
		likely = append(likely, data.StoredIn(results.Fields)...)
	}
	return likely
}

// indexByStore has an entry with plain files under its namespace alone, since its fingerprint does not name the store.
func indexByStore(object any) ([]string, error) {
	entry := object.(*v1alpha1.CacheEntry)
	switch store := entry.Spec.Fingerprint[agentstep.StorePart]; {
	case store != "":
		return []string{indexKey(entry.Namespace, store)}, nil
	case strings.Contains(entry.Spec.Results, data.FolderResult):
		return []string{entry.Namespace}, nil
	default:
		return nil, nil
	}
}
