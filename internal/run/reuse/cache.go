package reuse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
)

// Cache stores successes as CacheEntries. It reads them from an index, so finding one makes no request.
type Cache struct {
	client versioned.Interface
	// Both views show this process's updates before the informer does. written also shows the entries that it created.
	// Those may have been deleted since, so a hit is only taken from entries.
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

// NoEntry is why a cached task runs the first time.
const NoEntry = "the cache has no entry for it"

func subject(work *engine.Work) string { return work.Cache.Subject + "/" + work.Path }

// The parts that the cache adds to a fingerprint. Their names are stored, and are what a miss reports as changed.
const (
	partCacheKey  = "cache.key"
	partIteration = "the iteration"
	partWritten   = "what earlier tasks wrote to its claim"
)

// cacheView returns the work as the cache compares it. Unlike in a resume, upstream tasks count only through the params
// that they pass and the claims that they write.
func cacheView(work *engine.Work) *engine.Work {
	parts := plan.Fingerprint{}
	maps.Copy(parts, work.Fingerprint)
	for part := range parts {
		if work.Cache.IgnoreClaims && fingerprint.IsClaim(part) {
			parts[part] = "ignored"
		}
	}
	parts[partCacheKey] = fingerprint.Hash(work.Cache.Key)
	// Each iteration gets its own entry, even if the item is not passed as a param.
	if keys := engine.Selectors(work.Key); len(keys) > 0 {
		parts[partIteration] = fingerprint.Hash(keys)
	}
	if work.Written != 0 {
		parts[partWritten] = fingerprint.Hash(work.Written)
	}
	return &engine.Work{
		Path: work.Path, Key: work.Key, Definition: work.Definition, Cache: work.Cache, Never: cmp.Or(work.Never, work.Cache.Unusable),
		Description: plan.Description{Fingerprint: parts, Mounts: work.Cache.ReliesOn(work.Mounts)},
	}
}

func hasWritableMounts(cached *engine.Work) bool { return len(plan.Writable(cached.Mounts)) > 0 }

// entryName names the CacheEntry for some work. A task that writes to a claim has one entry for those folders, whatever
// its inputs, since each execution replaces the files of the last.
func entryName(cached *engine.Work) string {
	switch {
	case hasWritableMounts(cached):
		return fingerprint.Hash([]string{cached.Key, fingerprint.Hash(plan.Writable(cached.Mounts))})
	case len(cached.Mounts) > 0:
		// A task that only reads leaves partWritten out of the name. Its entry for the new files then replaces that for the old ones.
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

// findSuccess returns a cache hit for the work, or the reason for the miss.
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
		return engine.Match{Success: success, Why: "the cache, stored by run " + entry.Spec.Run, Trusted: vouchedByKey(work)}
	}
	return engine.Match{Why: why}
}

// WhyUnusable says why an entry can be no hit, apart from its age, or returns "".
func WhyUnusable(entry *v1alpha1.CacheEntry, pods *podwrites.Watcher) string {
	success := engine.Success{Origin: originOf(&entry.Spec)}
	success.Mounts = mountsOf(&entry.Spec)
	return cmp.Or(entry.Spec.Unusable, success.WhyNotReusable(&success.Work, pods.LastWrites(entry.Namespace, success.Mounts)))
}

func mountsOf(entry *v1alpha1.CacheEntrySpec) (mounts []plan.Mount) {
	for _, mount := range entry.Mounts {
		mounts = append(mounts, plan.Mount(mount))
	}
	return mounts
}

// vouchedByKey names the files that a hit did not check, because the author's cache.key stands for them.
func vouchedByKey(work *engine.Work) (trusted []string) {
	if !work.Cache.ExplicitKey || work.Cache.IgnoreClaims {
		return nil
	}
	for _, mount := range work.Mounts {
		if mount.ReadOnly {
			trusted = append(trusted, fmt.Sprintf("the files on claim %q, for which its cache.key stands", mount.Claim))
		}
	}
	return slices.Compact(trusted)
}

// whyUnverifiable says why a fingerprint with an unknown part cannot be cached, or returns "".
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
	if entry.Started != nil {
		origin.Began = engine.MicrosOf(entry.Started.Time)
	}
	id, err := strconv.ParseUint(entry.Execution, executionBase, 64)
	// An entry of an earlier release has neither field.
	origin.ID = engine.Digest(id)
	if err != nil {
		origin.ID = engine.DigestOf(entry.Run, entry.Subject, entry.Stored.UTC().String())
		_, origin.Path, _ = strings.Cut(entry.Subject, "/")
	}
	return origin
}

func (c *Cache) explainMiss(namespace string, cached *engine.Work) string {
	objects, _ := c.entries.ByIndex(bySubject, namespace+"/"+subject(cached)) // NewCache added the index
	var newest *v1alpha1.CacheEntry
	for _, object := range objects {
		if entry := object.(*v1alpha1.CacheEntry); entry.Spec.Unusable == "" && (newest == nil || newest.Spec.Stored.Before(&entry.Spec.Stored)) {
			newest = entry
		}
	}
	if newest != nil {
		if change := cached.Fingerprint.Change(newest.Spec.Fingerprint); change != "" {
			return fmt.Sprintf("%s since run %s cached it", change, newest.Spec.Run)
		}
	}
	return NoEntry
}
