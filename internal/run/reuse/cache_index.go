package reuse

import (
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The indexes of CacheEntries. All but bySubject and byStore contain only the entries that a write could invalidate, once for each of
// their mounts. A loop of 10,000 items reports 20,000 writes, so each must find its entries without visiting the others.
const (
	bySubject = "weft.dev/subject"
	byStore   = "weft.dev/store"
	byClaim   = "weft.dev/claim"
	byNode    = "weft.dev/node"
	byTask    = "weft.dev/task"
	// byFolder has a task's entries under their folder, and byAncestor under each folder around that.
	byFolder   = "weft.dev/folder"
	byAncestor = "weft.dev/ancestor"
)

var entryIndexers = cache.Indexers{
	bySubject: func(object any) ([]string, error) {
		entry := object.(*v1alpha1.CacheEntry)
		return []string{entry.Namespace + "/" + entry.Spec.Subject}, nil
	},
	byStore:  indexByStore,
	byClaim:  indexOfMounts(func(m indexedMount) []string { return []string{m.claim} }),
	byNode:   indexOfMounts(func(m indexedMount) []string { return []string{indexKey(m.claim, m.node)} }),
	byTask:   indexOfMounts(func(m indexedMount) []string { return []string{m.task} }),
	byFolder: indexOfMounts(func(m indexedMount) []string { return []string{indexKey(m.task, m.folder)} }),
	byAncestor: indexOfMounts(func(m indexedMount) (keys []string) {
		for _, ancestor := range ancestorsOf(m.folder) {
			keys = append(keys, indexKey(m.task, ancestor))
		}
		return keys
	}),
}

// indexedMount is one mount of an entry, as index keys. claim includes the namespace, and task includes claim and the definition.
type indexedMount struct{ claim, node, task, folder string }

func indexKey(parts ...string) string { return strings.Join(parts, "\n") }

func indexOfMounts(keysOf func(indexedMount) []string) cache.IndexFunc {
	return func(object any) (keys []string, _ error) {
		entry := object.(*v1alpha1.CacheEntry)
		if entry.Spec.Execution == "" {
			return nil, nil
		}
		for _, mount := range entry.Spec.Mounts {
			claim := entry.Namespace + "/" + mount.Claim
			task := indexKey(claim, entry.Spec.Definition, engine.TaskOf(entry.Spec.Node))
			keys = append(keys, keysOf(indexedMount{claim, entry.Spec.Node, task, mount.Path})...)
		}
		return keys, nil
	}
}

// ancestorsOf returns "a" and "" for "a/b".
func ancestorsOf(folder string) (ancestors []string) {
	for folder != "" {
		parent, _ := path.Split(folder)
		folder = strings.TrimSuffix(parent, "/")
		ancestors = append(ancestors, folder)
	}
	return ancestors
}

func (c *Cache) indexed(index, key string) (entries []*v1alpha1.CacheEntry) {
	objects, _ := c.written.ByIndex(index, key) // NewCache added the index
	for _, object := range objects {
		entries = append(entries, object.(*v1alpha1.CacheEntry))
	}
	return entries
}

// removedItemEntries remembers, for each loop of one run, the entries of the items that are no longer in that loop.
// Listing them again for every iteration would be too slow.
type removedItemEntries map[taskInLoop][]*v1alpha1.CacheEntry

type taskInLoop struct {
	task string
	loop *engine.Loop
}

// candidates returns the entries that a write to one folder could invalidate.
func (c *Cache) candidates(namespace string, mount plan.Mount, write *engine.Write, known removedItemEntries) []*v1alpha1.CacheEntry {
	claim := namespace + "/" + mount.Claim
	if write.AnyFiles {
		return c.indexed(byClaim, claim)
	}
	candidates := c.indexed(byNode, indexKey(claim, write.Key))
	for _, task := range c.index.ListIndexFuncValues(byTask) {
		rest, onClaim := strings.CutPrefix(task, claim+"\n")
		switch definition, name, _ := strings.Cut(rest, "\n"); {
		case !onClaim:
		case !write.Tasks.Has(definition, name):
			candidates = append(candidates, c.overlapping(task, mount.Path)...)
		case name == engine.TaskOf(write.Key):
			at := taskInLoop{task, write.Loop}
			if _, listed := known[at]; !listed || write.Loop == nil {
				known[at] = slices.DeleteFunc(c.indexed(byTask, task), func(entry *v1alpha1.CacheEntry) bool {
					return entry.Spec.Node == write.Key || write.Loop.Has(entry.Spec.Node)
				})
			}
			candidates = append(candidates, known[at]...)
		}
	}
	return candidates
}

// overlapping returns a task's entries whose folder is this one, contains it, or is inside it.
func (c *Cache) overlapping(task, folder string) []*v1alpha1.CacheEntry {
	entries := c.indexed(byAncestor, indexKey(task, folder))
	for _, around := range append(ancestorsOf(folder), folder) {
		entries = append(entries, c.indexed(byFolder, indexKey(task, around))...)
	}
	return entries
}
