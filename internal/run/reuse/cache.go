package reuse

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
)

// Cache keeps successes as CacheEntries. It reads them from an index, so a look-up makes no request.
type Cache struct {
	client versioned.Interface
	// entries shows this process's updates at once. written shows its new entries too, which may have been deleted since.
	entries, written cache.MutationCache
	index            cache.Indexer
}

// NewCache reads from the given index, which an informer or a single List fills.
func NewCache(client versioned.Interface, entries cache.Indexer) (*Cache, error) {
	const longestLag = time.Minute
	err := entries.AddIndexers(entryIndexers)
	view := func(includeAdds bool) cache.MutationCache {
		return cache.NewIntegerResourceVersionMutationCache(klog.Background(), entries, entries, longestLag, includeAdds)
	}
	return &Cache{client, view(false), view(true), entries}, err
}

func subject(work *engine.Work) string { return work.Cache.Subject + "/" + work.Path }

// The parts that the cache adds to a fingerprint. Their names are stored, and are what a miss reports as changed.
const (
	partCacheKey  = "cache.key"
	partIteration = "the iteration"
	partWritten   = "what earlier tasks wrote to its claim"
)

// cacheView gives work as the cache sees it. What it depends on counts only through its params and its claims.
func cacheView(work *engine.Work) *engine.Work {
	parts := plan.Fingerprint{}
	maps.Copy(parts, work.Fingerprint)
	for part := range parts {
		if work.Cache.IgnoreClaims && fingerprint.IsClaim(part) {
			parts[part] = "ignored"
		}
	}
	parts[partCacheKey] = fingerprint.Hash(work.Cache.Key)
	// Iterations are work of their own, even where the item is not a param.
	if keys := engine.Selectors(work.Key); len(keys) > 0 {
		parts[partIteration] = fingerprint.Hash(keys)
	}
	if work.Written != 0 {
		parts[partWritten] = fingerprint.Hash(work.Written)
	}
	return &engine.Work{
		Path: work.Path, Key: work.Key, Definition: work.Definition, Cache: work.Cache, Never: work.Never,
		Description: plan.Description{Fingerprint: parts, Mounts: work.Cache.ReliesOn(work.Mounts)},
	}
}

func hasWritableMounts(cached *engine.Work) bool { return len(plan.Writable(cached.Mounts)) > 0 }

// entryName gives a node one entry for the folders that it writes, as each execution replaces the files of the last.
func entryName(cached *engine.Work) string {
	switch {
	case hasWritableMounts(cached):
		return fingerprint.Hash([]string{cached.Key, fingerprint.Hash(plan.Writable(cached.Mounts))})
	case len(cached.Mounts) > 0:
		// What it read before those files were written again must not stay beside what it read after.
		return fingerprint.Hash([]string{fingerprint.Hash(cached.Fingerprint.Without(func(part string) bool { return part == partWritten })), fingerprint.Hash(cached.Mounts)})
	default:
		return fingerprint.Hash(cached.Fingerprint)
	}
}

func entryIn(view cache.MutationCache, namespace, name string) *v1alpha1.CacheEntry {
	object, _, _ := view.GetByKey(namespace + "/" + name) // an index does not fail
	entry, _ := object.(*v1alpha1.CacheEntry)
	return entry
}

func (c *Cache) findSuccess(namespace string, work *engine.Work, now time.Time, since ...*engine.Writes) engine.Match {
	cached := cacheView(work)
	if why := cmp.Or(cached.Never, whyUnverifiable(cached.Fingerprint)); why != "" {
		return engine.Match{Why: why}
	}
	entry := entryIn(c.entries, namespace, entryName(cached))
	if entry == nil {
		return engine.Match{Why: c.explainMiss(namespace, cached)}
	}
	results, err := plan.Parse(entry.Spec.Results)
	success := &engine.Success{Outcome: plan.Succeed(results.Fields), Origin: originOf(&entry.Spec)}
	success.Fingerprint = entry.Spec.Fingerprint
	why, change := success.WhyNotReusable(cached, since...), cached.Fingerprint.Change(success.Fingerprint)
	switch {
	case change != "" && hasWritableMounts(cached):
		why = fmt.Sprintf("%s since run %s, whose files are now on claim %q", change, entry.Spec.Run, plan.Writable(cached.Mounts)[0].Claim)
	case change != "" && len(cached.Mounts) > 0:
		why = fmt.Sprintf("%s since run %s cached it", change, entry.Spec.Run)
	case entry.Spec.Unusable != "":
		why = entry.Spec.Unusable
	case !now.Before(entry.Spec.Expires.Time) || now.Sub(entry.Spec.Stored.Time) >= work.Cache.TTL:
		why = "its cache entry has expired"
	case err != nil || change != "" || whyUnverifiable(success.Fingerprint) != "":
		why = "its cache entry was altered"
	case why == "":
		return engine.Match{Success: success, Why: "the cache, stored by run " + entry.Spec.Run}
	}
	return engine.Match{Why: why}
}

// lastWrite gives what the entry of a cached task tells of its folders now. A long resume read the other runs only at its start.
func (c *Cache) lastWrite(namespace string, work *engine.Work) *engine.Writes {
	var last engine.Writes
	if len(plan.Writable(work.Cache.ReliesOn(work.Mounts))) == 0 {
		return &last
	}
	cached := cacheView(work)
	if entry := entryIn(c.entries, namespace, entryName(cached)); entry != nil && entry.Spec.Execution != "" {
		last.Add(&engine.Write{Origin: originOf(&entry.Spec), Key: work.Key, Mounts: plan.Writable(cached.Mounts)})
	}
	return &last
}

func whyUnverifiable(parts plan.Fingerprint) string {
	switch unknown := parts.Unknowns(nil); {
	case len(unknown) == 0:
		return ""
	case fingerprint.IsImageDigest(unknown[0]):
		return unknown[0] + " cannot be learned, so the cache cannot vouch for it; give a fixed tag or a digest, or set a cache key"
	default:
		return unknown[0] + " cannot be read, so the cache cannot vouch for it; name a commit, a digest or an object of this namespace"
	}
}

const executionBase = 36

func originOf(entry *v1alpha1.CacheEntrySpec) engine.Origin {
	origin := engine.Origin{Run: entry.Run, Path: entry.Path, Execution: engine.Execution{Ended: engine.MicrosOf(entry.Stored.Time)}}
	id, err := strconv.ParseUint(entry.Execution, executionBase, 64)
	// An entry of an earlier release has neither field.
	if origin.ID = engine.Digest(id); err != nil {
		origin.ID = engine.DigestOf(entry.Run, entry.Subject, entry.Stored.UTC().String())
		_, origin.Path, _ = strings.Cut(entry.Subject, "/")
	}
	return origin
}

func (c *Cache) explainMiss(namespace string, cached *engine.Work) string {
	objects, _ := c.entries.ByIndex(bySubject, namespace+"/"+subject(cached)) // NewCache added the index
	var newest *v1alpha1.CacheEntry
	for _, object := range objects {
		if entry := object.(*v1alpha1.CacheEntry); newest == nil || newest.Spec.Stored.Before(&entry.Spec.Stored) {
			newest = entry
		}
	}
	if newest != nil {
		if change := cached.Fingerprint.Change(newest.Spec.Fingerprint); change != "" {
			return fmt.Sprintf("%s since run %s cached it", change, newest.Spec.Run)
		}
	}
	return "the cache has no entry for it"
}
