package reuse

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func specOf(cached *engine.Work, origin engine.Origin, at engine.Micros) *v1alpha1.CacheEntrySpec {
	spec := &v1alpha1.CacheEntrySpec{
		Subject: subject(cached), Run: origin.Run, Path: origin.Path, Fingerprint: cached.Fingerprint, Results: "{}",
		Execution: strconv.FormatUint(uint64(origin.ID), executionBase),
		Stored:    metav1.NewMicroTime(at.Time()), Expires: metav1.NewMicroTime(at.Time().Add(cached.Cache.TTL)),
	}
	for _, mount := range cached.Mounts {
		spec.Mounts = append(spec.Mounts, v1alpha1.CacheMount(mount))
	}
	if len(spec.Mounts) > 0 {
		spec.Definition, spec.Node, spec.Started = cached.Definition, cached.Key, new(metav1.NewMicroTime(origin.Began.Time()))
	}
	return spec
}

// store adds a success. If the task mounts a claim, the success is stored only if no other write has touched the entry
// since markStarted.
func (c *Cache) store(ctx context.Context, namespace string, success *engine.Success, unusable string) error {
	cached := cacheView(&success.Work)
	if cached.Never != "" || whyUnverifiable(cached.Fingerprint) != "" {
		return nil
	}
	spec := specOf(cached, success.Origin, success.Origin.Ended)
	spec.Results, spec.Unusable = plan.MapOf(success.Outcome.Results).JSON(), unusable
	// The controller keeps every entry in memory, and etcd stores 1.5 MiB, in which the results are quoted once more.
	const mostResultBytes = 512 << 10
	if size := len(spec.Results); size > mostResultBytes {
		spec.Results, spec.Unusable = "{}", fmt.Sprintf("its results take %d bytes, and a cache entry has room for %d; pass them as outputs", size, mostResultBytes)
	}
	return c.update(ctx, namespace, entryName(cached), func(old *v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec {
		// Two runs of the same read-only task share the entry that the first of them marked.
		untouched := old != nil && (old.Execution == spec.Execution || isSharedStart(old, cached) && !old.Stored.After(success.Origin.Began.Time()))
		if len(cached.Mounts) > 0 && !untouched {
			return nil
		}
		return spec
	})
}

// recordWrite invalidates the entries that a write affects, when it begins and when it ends. It changes about limit
// entries at most, and returns how many. If it reached the limit, call it again.
func (c *Cache) recordWrite(ctx context.Context, namespace string, write *engine.Write, known removedItemEntries, limit int, now time.Time) (changed int, err error) {
	if write.Cached != nil && write.Ended == engine.NotEnded {
		if changed, err = c.markStarted(ctx, namespace, write); err != nil {
			return changed, err
		}
	}
	for _, mount := range write.Mounts {
		for _, entry := range c.candidates(namespace, mount, write, known) {
			if changed >= limit || invalidated(&entry.Spec, write, now) == nil {
				continue
			}
			// The list may be older than this run's own changes.
			if current := entryIn(c.written, namespace, entry.Name); current == nil || invalidated(&current.Spec, write, now) == nil {
				continue
			}
			changed++
			err := c.update(ctx, namespace, entry.Name, func(old *v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec { return invalidated(old, write, now) })
			if err != nil {
				return changed, err
			}
		}
	}
	return changed, nil
}

// markStarted marks the entry of a cached task as unusable before the task mounts a claim. Other runs then get no hit for
// files that it may replace. If another write happens while it runs, that changes the entry, and store notices.
func (c *Cache) markStarted(ctx context.Context, namespace string, write *engine.Write) (changed int, err error) {
	cached := cacheView(write.Cached)
	if len(cached.Mounts) == 0 {
		return 0, nil
	}
	spec := specOf(cached, write.Origin, write.Began)
	spec.Unusable = fmt.Sprintf("run %s has since begun it on the same path of claim %q, and left no success that counts", write.Run, cached.Mounts[0].Claim)
	err = c.update(ctx, namespace, entryName(cached), func(old *v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec {
		// After a restart the entry may already be marked by this execution, or changed by an overlapping write. Leave it then.
		if old != nil && (old.Execution == spec.Execution || old.Stored.After(spec.Stored.Time) || isSharedStart(old, cached)) {
			return nil
		}
		changed = 1
		return spec
	})
	return changed, err
}

// isSharedStart reports whether an entry was marked by another start of the same read-only work, and no write has invalidated it since.
func isSharedStart(entry *v1alpha1.CacheEntrySpec, cached *engine.Work) bool {
	return !hasWritableMounts(cached) && entry.Execution != "" && entry.Unusable != "" && maps.Equal(entry.Fingerprint, cached.Fingerprint)
}

// invalidated returns an entry as it must be after a write, or nil if the write does not affect it.
func invalidated(entry *v1alpha1.CacheEntrySpec, write *engine.Write, now time.Time) *v1alpha1.CacheEntrySpec {
	if entry == nil || entry.Execution == "" {
		return nil
	}
	why := write.WhyInvalidates(engine.Files{Definition: entry.Definition, Key: entry.Node, Mounts: mountsOf(entry), Execution: originOf(entry).Execution})
	if why == "" {
		return nil
	}
	left := entry.DeepCopy()
	left.Unusable, left.Execution, left.Results, left.Stored = why, "", "{}", metav1.NewMicroTime(now)
	return left
}

// update writes the spec that next returns, and retries on conflicts. next gets nil if there is no entry, and returns nil
// to write nothing.
func (c *Cache) update(ctx context.Context, namespace, name string, next func(*v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec) error {
	const mostRaces = 3
	entry := entryIn(c.written, namespace, name).DeepCopy()
	for races := 0; ; races++ {
		err := c.createOrUpdate(ctx, namespace, name, entry, next)
		if raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err); !raced || races == mostRaces {
			return err
		}
		entry, err = c.client.WeftV1alpha1().CacheEntries(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			entry = nil
		case err != nil:
			return err
		}
	}
}

// createOrUpdate makes one try of update. If the cluster refuses the entry, as under a full quota, it leaves no entry at
// all, which only costs a miss.
func (c *Cache) createOrUpdate(ctx context.Context, namespace, name string, old *v1alpha1.CacheEntry, next func(*v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec) (err error) {
	entries, entry := c.client.WeftV1alpha1().CacheEntries(namespace), &v1alpha1.CacheEntry{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}}
	var spec *v1alpha1.CacheEntrySpec
	if old != nil {
		entry, spec = old, &old.Spec
	}
	spec = next(spec)
	if spec == nil {
		return nil
	}
	entry.Spec = *spec
	if old == nil {
		entry, err = entries.Create(ctx, entry, metav1.CreateOptions{})
	} else {
		entry, err = entries.Update(ctx, entry, metav1.UpdateOptions{})
	}
	switch refused := apierrors.IsForbidden(err) && !kube.IsMissingPermission(err) || apierrors.IsInvalid(err); {
	case err == nil:
		c.entries.Mutation(entry)
		c.written.Mutation(entry)
	case refused && old == nil:
		logging.FromContext(ctx).Warnw("The cache refused an entry", zap.String("subject", spec.Subject), zap.Error(err))
		return nil
	case refused:
		return entries.Delete(ctx, name, metav1.DeleteOptions{})
	}
	return err
}
