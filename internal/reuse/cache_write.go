package reuse

import (
	"context"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func specOf(cached *engine.Work, origin engine.Origin, at engine.Micros) *v1alpha1.CacheEntrySpec {
	spec := &v1alpha1.CacheEntrySpec{
		Subject: subject(cached), Run: origin.Run, Path: origin.Path, Fingerprint: cached.Fingerprint, Results: "{}",
		Execution: strconv.FormatUint(uint64(origin.ID), executionBase),
		Stored:    metav1.NewMicroTime(at.Time()), Expires: metav1.NewMicroTime(at.Time().Add(cached.Cache.TTL)),
	}
	for _, mount := range cached.Mounts {
		spec.Node, spec.Mounts = cached.Key, append(spec.Mounts, v1alpha1.CacheMount(mount))
	}
	return spec
}

// store adds a success. One that wrote to a claim is stored only if nothing has touched the entry that begin made for it.
func (c *Cache) store(ctx context.Context, namespace string, success *engine.Success) error {
	cached := asCached(&success.Work)
	if unprovable(cached.Fingerprint) != "" {
		return nil
	}
	spec := specOf(cached, success.Origin, success.Origin.Ended)
	spec.Results = plan.MapOf(success.Outcome.Results).JSON()
	return c.change(ctx, namespace, entryName(cached), func(old *v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec {
		if writes(cached) && (old == nil || old.Execution != spec.Execution) {
			return nil
		}
		return spec
	})
}

// note tells the cache that a write has begun or ended. It changes at most limit entries, and says how many: call it again if that is all.
func (c *Cache) note(ctx context.Context, namespace string, write *engine.Write, limit int, now time.Time) (changed int, err error) {
	if write.Cached != nil && write.Ended == engine.NotEnded {
		if changed, err = c.begin(ctx, namespace, write); err != nil {
			return changed, err
		}
	}
	for _, mount := range write.Mounts {
		key := namespace + "/" + mount.Claim
		if !write.AnyFiles {
			key += "/" + write.Key
		}
		objects, _ := c.written.ByIndex(byClaim, key) // NewCache added the index
		for _, object := range objects {
			entry := object.(*v1alpha1.CacheEntry)
			if changed >= limit || undone(&entry.Spec, write, now) == nil {
				continue
			}
			changed++
			err := c.change(ctx, namespace, entry.Name, func(old *v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec { return undone(old, write, now) })
			if err != nil {
				return changed, err
			}
		}
	}
	return changed, nil
}

// begin takes the entry of a cached task that is about to write, so that no other run trusts or stores files that it may replace.
func (c *Cache) begin(ctx context.Context, namespace string, write *engine.Write) (changed int, err error) {
	cached := asCached(write.Cached)
	if !writes(cached) {
		return 0, nil
	}
	spec := specOf(cached, write.Origin, write.Began)
	spec.Unusable = fmt.Sprintf("run %s has since begun it on the same path of claim %q, and left no success that counts", write.Run, write.Mounts[0].Claim)
	err = c.change(ctx, namespace, entryName(cached), func(old *v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec {
		// After a restart the entry is its own already, or has been changed by a write that overlaps this one.
		if old != nil && (old.Execution == spec.Execution || old.Stored.After(spec.Stored.Time)) {
			return nil
		}
		changed = 1
		return spec
	})
	return changed, err
}

// undone gives an entry as a write leaves it, or nil if that is as it was.
func undone(entry *v1alpha1.CacheEntrySpec, write *engine.Write, now time.Time) *v1alpha1.CacheEntrySpec {
	if entry == nil || entry.Execution == "" {
		return nil
	}
	var mounts []plan.Mount
	for _, mount := range entry.Mounts {
		mounts = append(mounts, plan.Mount(mount))
	}
	why := write.Undoes(entry.Node, mounts, originOf(entry).Execution)
	if why == "" {
		return nil
	}
	left := entry.DeepCopy()
	left.Unusable, left.Execution, left.Results, left.Stored = why, "", "{}", metav1.NewMicroTime(now)
	return left
}

// change writes what next makes of an entry, which is nil if there is none. If next gives nil, it writes nothing.
func (c *Cache) change(ctx context.Context, namespace, name string, next func(*v1alpha1.CacheEntrySpec) *v1alpha1.CacheEntrySpec) error {
	const mostRaces = 3
	entries, entry := c.client.WeftV1alpha1().CacheEntries(namespace), entryIn(c.written, namespace, name).DeepCopy()
	for races := 0; ; races++ {
		var err error
		if entry == nil {
			spec := next(nil)
			if spec == nil {
				return nil
			}
			entry, err = entries.Create(ctx, &v1alpha1.CacheEntry{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}, Spec: *spec}, metav1.CreateOptions{})
		} else {
			spec := next(&entry.Spec)
			if spec == nil {
				return nil
			}
			entry.Spec = *spec
			entry, err = entries.Update(ctx, entry, metav1.UpdateOptions{})
		}
		if err == nil {
			c.entries.Mutation(entry)
			c.written.Mutation(entry)
			return nil
		}
		if raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err); !raced || races == mostRaces {
			return err
		}
		switch entry, err = entries.Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			entry = nil
		case err != nil:
			return err
		}
	}
}
