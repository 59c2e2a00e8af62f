package engine

import (
	"cmp"
	"iter"
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// lineage identifies the executions that a node builds on: those of its dependencies, of theirs, and so on. If build runs
// again, the lineage of a test after it changes, so the test's old success is not reused even with the same params. A
// lineage is not stored in the journal. A replay computes it again.
type lineage struct {
	digest Digest
	// ended is when the last of those executions ended.
	ended Micros
	// writers lists the folders that those executions had writable. The slice is shared between nodes, so never change it.
	writers []writer
}

// writer is a folder of a claim, with a hash of the executions that could write to it.
type writer struct {
	plan.Mount
	digest Digest
}

// lineageUnion merges lineages. Their order does not matter, so a loop may list its items in a different order in the next run.
type lineageUnion struct {
	lineage
	// distinct is nil while all of the merged lineages have the same writers, which is the usual case.
	distinct map[writer]bool
}

func (u *lineageUnion) add(other lineage) {
	u.digest, u.ended = u.digest+other.digest, max(u.ended, other.ended)
	switch {
	case len(other.writers) == 0 || u.distinct == nil && slices.Equal(u.writers, other.writers):
		return
	case len(u.writers) == 0:
		u.writers = other.writers
		return
	case u.distinct == nil:
		u.distinct = map[writer]bool{}
	}
	for _, writers := range [2][]writer{u.writers, other.writers} {
		for _, w := range writers {
			u.distinct[w] = true
		}
	}
}

// sum returns the merged lineage, with one writer for each folder. If there are many folders, as after a loop with a
// subPath for each item, it returns one writer for each claim instead.
func (u *lineageUnion) sum() lineage {
	const maxFolders = 16
	if u.distinct == nil {
		return u.lineage
	}
	folders := map[plan.Mount]Digest{}
	for w := range u.distinct {
		folders[w.Mount] += w.digest
	}
	sum := lineage{digest: u.digest, ended: u.ended}
	for folder, digest := range folders {
		at := slices.IndexFunc(sum.writers, func(w writer) bool { return len(folders) > maxFolders && w.Claim == folder.Claim })
		if at < 0 {
			sum.writers = append(sum.writers, writer{folder, digest})
			continue
		}
		wide := &sum.writers[at]
		wide.Mount, wide.digest = wide.CommonAncestor(folder), wide.digest+digest
	}
	return sum
}

// writtenTo returns a hash of the executions in the lineage that could write to any of the mounts, or zero if there are none.
func (l lineage) writtenTo(mounts []plan.Mount) (digest Digest) {
	for _, w := range l.writers {
		if slices.ContainsFunc(mounts, w.Overlaps) {
			digest += w.digest
		}
	}
	return digest
}

// upstream returns the siblings whose work the node builds on: all in After, and the first in AnyOf to succeed.
func (n *node) upstream() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, at := range n.dependencies[:len(n.After)] {
			if !yield(n.sibling(at)) {
				return
			}
		}
		if first := n.firstSucceededAnyOf(); first != nil {
			yield(first)
		}
	}
}

// firstSucceededAnyOf returns the sibling in AnyOf that succeeded first. A reused success counts with its original time.
func (n *node) firstSucceededAnyOf() (first *node) {
	for _, at := range n.dependencies[len(n.After):] {
		other := n.sibling(at)
		if (other.phase == ended || other.service == serving) && other.outcome.State == plan.Succeeded && (first == nil || other.lineage.ended < first.lineage.ended) {
			first = other
		}
	}
	return first
}

// shouldDeferJoin reports whether a node with several AnyOf siblings became ready through a reused success. In the earlier
// run another of them may have succeeded first. The node's own success then depends on that one, so it must be checked first.
func (r *Run) shouldDeferJoin(n *node) bool {
	if len(n.AnyOf) < 2 || n.deferred || n.scheduled {
		return false
	}
	first := n.firstSucceededAnyOf()
	return first != nil && first.lineage.ended < MicrosOf(r.now)
}

// deferJoin moves a node to the bottom of the worklist, once.
func (r *Run) deferJoin(n *node) {
	n.deferred, n.scheduled = true, true
	r.worklist = slices.Insert(r.worklist, 0, n)
}

// inputLineage merges the lineages of the node's parent and of its upstream siblings.
func (n *node) inputLineage() lineage {
	if n.parent == nil {
		return lineage{}
	}
	inputs := lineageUnion{lineage: n.parent.lineage}
	for dependency := range n.upstream() {
		inputs.add(dependency.lineage)
	}
	return inputs.sum()
}

func (n *node) inheritLineage() {
	n.lineage = n.inputLineage()
	n.inputs = n.lineage.digest
}

// finishLineage adds the node's own work to its lineage when it ends. A clean-up task runs every time, so its fingerprint
// is added instead of its execution. Otherwise nothing after a graph with a finally could ever be reused.
func (n *node) finishLineage() {
	// A service gets here twice: when it is ready, and at its end.
	if n.phase != open || n.Service {
		n.inheritLineage()
	}
	cachedWhole := n.group != nil && n.reuse != nil
	if cachedWhole {
		n.execution = n.executionOfParts()
	}
	whole := lineageUnion{lineage: n.lineage}
	own := lineage{digest: n.execution.ID, ended: n.execution.Ended}
	if n.Service {
		own.ended = n.execution.Began
	}
	if n.inFinally() {
		own = lineage{digest: cmp.Or(n.reuse, &reuseState{}).cleanup}
	}
	if n.group != nil && !cachedWhole {
		for _, part := range n.group.parts {
			whole.add(part.lineage)
		}
	} else if n.reuse != nil && own.digest != 0 {
		for _, mount := range plan.Writable(n.reuse.mounts) {
			whole.add(lineage{writers: []writer{{mount, own.digest.with(0)}}})
		}
	}
	whole.add(own)
	n.lineage = whole.sum()
	n.lineage.digest = n.inputs.with(n.lineage.digest).with(DigestOf(string(n.outcome.State)))
}

// executionOfParts stands for a group that is cached as a whole. What follows the group then builds on the same work,
// whether its parts ran, a resume reused them, or the cache had all of it.
func (n *node) executionOfParts() Execution {
	var parts Digest
	for _, part := range n.group.parts {
		parts += part.lineage.digest
	}
	return Execution{ID: parts.with(0), Began: MicrosOf(n.opened.Time()), Ended: MicrosOf(n.closed.Time())}
}
