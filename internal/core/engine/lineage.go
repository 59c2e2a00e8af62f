package engine

import (
	"cmp"
	"iter"
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// lineage stands for some work and for all that it depends on. It is never stored: a replay derives it.
type lineage struct {
	digest Digest
	// ended is the newest end in it.
	ended Micros
	// writers tells which of that work could write where. It is shared between nodes, so never change it.
	writers []writer
}

type writer struct {
	plan.Mount
	digest Digest
}

// lineageUnion adds lineages up. Their order does not count, so a loop may list its items in another.
type lineageUnion struct {
	lineage
	// distinct is nil while all have the same writers, as they mostly do.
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

// sum gives one writer for each folder. Past a few, as after a loop with a subPath for each item, it gives one for each claim.
func (u *lineageUnion) sum() lineage {
	const mostFolders = 16
	if u.distinct == nil {
		return u.lineage
	}
	folders := map[plan.Mount]Digest{}
	for w := range u.distinct {
		folders[w.Mount] += w.digest
	}
	sum := lineage{digest: u.digest, ended: u.ended}
	for folder, digest := range folders {
		at := slices.IndexFunc(sum.writers, func(w writer) bool { return len(folders) > mostFolders && w.Claim == folder.Claim })
		if at < 0 {
			sum.writers = append(sum.writers, writer{folder, digest})
			continue
		}
		wide := &sum.writers[at]
		wide.Mount, wide.digest = wide.CommonAncestor(folder), wide.digest+digest
	}
	return sum
}

// writtenTo stands for the work in the lineage that could write to any of the mounts. It is zero if there is none.
func (l lineage) writtenTo(mounts []plan.Mount) (digest Digest) {
	for _, w := range l.writers {
		if slices.ContainsFunc(mounts, w.Overlaps) {
			digest += w.digest
		}
	}
	return digest
}

// upstream gives the siblings whose work the node builds on.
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

// firstSucceededAnyOf gives the sibling in AnyOf that succeeded first, in whichever run its work was done.
func (n *node) firstSucceededAnyOf() (first *node) {
	for _, at := range n.dependencies[len(n.After):] {
		other := n.sibling(at)
		if other.phase == ended && other.outcome.State == plan.Succeeded && (first == nil || other.lineage.ended < first.lineage.ended) {
			first = other
		}
	}
	return first
}

// deferJoin lets a node's other alternatives be looked up before it, as its earlier success may rest on one of those.
func (r *Run) deferJoin(n *node) bool {
	if len(n.AnyOf) < 2 || n.deferred || n.scheduled {
		return false
	}
	if first := n.firstSucceededAnyOf(); first == nil || first.lineage.ended >= MicrosOf(r.now) {
		return false
	}
	n.deferred, n.scheduled = true, true
	r.worklist = slices.Insert(r.worklist, 0, n)
	return true
}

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

// finishLineage adds the node's own work, as it ends. Clean-up runs every time, so only its fingerprint counts.
func (n *node) finishLineage() {
	if n.phase != open {
		n.inheritLineage()
	}
	whole := lineageUnion{lineage: n.lineage}
	own := lineage{digest: n.execution.ID, ended: n.execution.Ended}
	if n.inFinally() {
		own = lineage{digest: cmp.Or(n.reuse, &reuseState{}).cleanup}
	}
	if n.group != nil {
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
