package report

import (
	"slices"
	"sort"
)

// markCritical marks the chain that set a node's length: the part that ended last,
// then whatever that one was last kept waiting for, and so on, at every depth.
func (n *node) markCritical() {
	n.critical = true
	byEnd := slices.DeleteFunc(slices.Clone(n.parts), func(part *node) bool { return part.end.IsZero() })
	slices.SortStableFunc(byEnd, func(a, b *node) int { return a.end.Compare(b.end) })
	if len(byEnd) == 0 {
		return
	}
	byName := map[string]*node{}
	for _, part := range n.parts {
		byName[part.Name] = part
	}
	for part := byEnd[len(byEnd)-1]; part != nil; part = part.cause {
		part.markCritical()
		if n.IsLoop || part.Final || part.queued() > 0 && lastBefore(part, byEnd, true) != nil {
			part.cause = lastBefore(part, byEnd, !n.IsLoop && !part.Final)
		} else {
			part.cause = lastDependency(part, byName)
		}
	}
}

// lastBefore returns the sibling whose end freed a slot for a part. With whileQueued,
// only one that ended after the part was ready counts.
func lastBefore(part *node, byEnd []*node, whileQueued bool) *node {
	i := sort.Search(len(byEnd), func(i int) bool { return byEnd[i].end.After(part.start) })
	for _, sibling := range slices.Backward(byEnd[:i]) {
		if whileQueued && !sibling.end.After(part.Attempts[0].Opened) {
			break
		}
		// One that took no time at that same instant, as a reused one does, delayed nothing.
		if sibling.start.Before(part.start) {
			return sibling
		}
	}
	return nil
}

// lastDependency looks through the dependencies that were skipped, which take no time.
func lastDependency(part *node, byName map[string]*node) *node {
	var last *node
	seen := map[string]bool{}
	for names := slices.Clone(part.After); len(names) > 0; names = names[1:] {
		switch other := byName[names[0]]; {
		case other == nil || seen[other.Name] || other.critical:
		case other.end.IsZero():
			names = append(names, other.After...)
		case !other.end.After(part.start) && (last == nil || other.end.After(last.end)):
			last = other
		}
		seen[names[0]] = true
	}
	return last
}
