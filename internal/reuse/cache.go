package reuse

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
)

// Cache keeps successes as CacheEntries. It reads them from an index, so a look-up makes no request.
type Cache struct {
	client  versioned.Interface
	entries cache.Indexer
}

const bySubject = "weft.dev/subject"

// NewCache reads from the given index, which an informer or a single List fills.
func NewCache(client versioned.Interface, entries cache.Indexer) (*Cache, error) {
	err := entries.AddIndexers(cache.Indexers{bySubject: func(object any) ([]string, error) {
		entry := object.(*v1alpha1.CacheEntry)
		return []string{entry.Namespace + "/" + entry.Spec.Subject}, nil
	}})
	return &Cache{client, entries}, err
}

func subject(work engine.Work) string { return work.Cache.Subject + "/" + work.Path }

func cacheFingerprint(work engine.Work) plan.Fingerprint {
	fingerprint := without(work.Fingerprint, func(part string) bool { return work.Cache.IgnoreClaims && strings.HasPrefix(part, prefixClaim) })
	fingerprint[partCacheKey] = Hash(work.Cache.Key)
	// Iterations are work of their own, even where the item is no param.
	if keys := iterationSelector.FindAllString(work.Path, -1); len(keys) > 0 {
		fingerprint[partIteration] = Hash(keys)
	}
	return fingerprint
}

func (c *Cache) recall(namespace string, work engine.Work, now time.Time) engine.Recollection {
	fingerprint := cacheFingerprint(work)
	object, found, _ := c.entries.GetByKey(namespace + "/" + Hash(fingerprint)) // an index does not fail
	if !found {
		return engine.Recollection{Why: c.explainMiss(namespace, work, fingerprint)}
	}
	entry := object.(*v1alpha1.CacheEntry)
	if !now.Before(entry.Spec.Expires.Time) || now.Sub(entry.Spec.Stored.Time) >= work.Cache.TTL {
		return engine.Recollection{Why: "its cache entry has expired"}
	}
	results, err := plan.Parse(entry.Spec.Results)
	if err != nil || change(entry.Spec.Fingerprint, fingerprint) != "" {
		return engine.Recollection{Why: "its cache entry was altered"}
	}
	return engine.Recollection{Outcome: new(plan.Succeed(results.Fields)), Why: "the cache, stored by run " + entry.Spec.Run}
}

func (c *Cache) explainMiss(namespace string, work engine.Work, fingerprint plan.Fingerprint) string {
	objects, _ := c.entries.ByIndex(bySubject, namespace+"/"+subject(work)) // NewCache added the index
	var newest *v1alpha1.CacheEntry
	for _, object := range objects {
		if entry := object.(*v1alpha1.CacheEntry); newest == nil || newest.Spec.Stored.Before(&entry.Spec.Stored) {
			newest = entry
		}
	}
	if newest == nil {
		return "the cache has no entry for it"
	}
	return fmt.Sprintf("%s since run %s cached it", change(newest.Spec.Fingerprint, fingerprint), newest.Spec.Run)
}

// Store adds a success, or renews the entry that has its fingerprint.
func (c *Cache) Store(ctx context.Context, run metav1.Object, success engine.Success, now time.Time) error {
	fingerprint := cacheFingerprint(success.Work)
	entry := &v1alpha1.CacheEntry{
		ObjectMeta: metav1.ObjectMeta{Name: Hash(fingerprint), Namespace: run.GetNamespace()},
		Spec: v1alpha1.CacheEntrySpec{
			Subject: subject(success.Work), Run: run.GetName(), Fingerprint: fingerprint,
			Results: plan.MapOf(success.Outcome.Results).JSON(),
			Stored:  metav1.NewMicroTime(now), Expires: metav1.NewMicroTime(now.Add(success.Cache.TTL)),
		},
	}
	entries := c.client.WeftV1alpha1().CacheEntries(entry.Namespace)
	_, err := entries.Create(ctx, entry, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	old, err := entries.Get(ctx, entry.Name, metav1.GetOptions{})
	if err == nil {
		old.Spec = entry.Spec
		_, err = entries.Update(ctx, old, metav1.UpdateOptions{})
	}
	return err
}
