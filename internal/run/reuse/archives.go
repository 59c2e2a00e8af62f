package reuse

import (
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// LikelyArchives returns the archives in a store that the run may yet reuse: those of the run that it resumes, and then
// those of the cache entries of one subject, newest first.
func (f *Finder) LikelyArchives(store, subject string) (likely []archive.Reference) {
	if f.resumed != nil {
		for _, key := range slices.Sorted(maps.Keys(f.resumed.nodes)) {
			if success := f.resumed.nodes[key].success; success != nil && success.Store == store {
				likely = append(likely, archive.FindInResults(success.Outcome.Results)...)
			}
		}
	}
	entries := f.Cache.indexed(byStore, indexKey(f.Source.Namespace, fingerprint.Hash(store)))
	entries = slices.DeleteFunc(entries, func(entry *v1alpha1.CacheEntry) bool { return !strings.HasPrefix(entry.Spec.Subject, subject+"/") })
	slices.SortFunc(entries, func(a, b *v1alpha1.CacheEntry) int { return b.Spec.Stored.Compare(a.Spec.Stored.Time) })
	for _, entry := range entries {
		likely = append(likely, archive.FindInText(entry.Spec.Results)...)
	}
	return likely
}

func indexByStore(object any) ([]string, error) {
	entry := object.(*v1alpha1.CacheEntry)
	if store := entry.Spec.Fingerprint[agentstep.StorePart]; store != "" {
		return []string{indexKey(entry.Namespace, store)}, nil
	}
	return nil, nil
}
