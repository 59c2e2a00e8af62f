package tracker

import (
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/run/child"
)

// prunableChild has only what a deletion needs, because a run may have a hundred thousand children.
type prunableChild struct {
	child.Ref
	uid        types.UID
	finalizers []string
	// order counts the children that became prunable before it.
	order int
}

// prunable lists finished children by task, oldest first. A loop's iterations count as one task.
type prunable struct {
	byTask       map[unique.Handle[string]][]prunableChild
	count, added int
}

func (p *prunable) add(task unique.Handle[string], finished prunableChild) {
	if p.byTask == nil {
		p.byTask = map[unique.Handle[string]][]prunableChild{}
	}
	finished.order = p.added
	p.byTask[task] = append(p.byTask[task], finished)
	p.count, p.added = p.count+1, p.added+1
}

// take removes the oldest child that matches, of the task that has the most. So a loop of thousands does not cost the few
// tasks around it their logs.
func (p *prunable) take(matches func(child.Ref) bool) (taken prunableChild, found bool) {
	var from unique.Handle[string]
	var at, most int
	for task, list := range p.byTask {
		if len(list) < most {
			continue
		}
		first := slices.IndexFunc(list, func(finished prunableChild) bool { return matches(finished.Ref) })
		if first >= 0 && (len(list) > most || list[first].order < taken.order) {
			taken, found, from, at, most = list[first], true, task, first, len(list)
		}
	}
	if !found {
		return taken, false
	}
	p.count--
	switch list := p.byTask[from]; {
	case len(list) == 1:
		delete(p.byTask, from)
	case at == 0:
		p.byTask[from] = list[1:]
	default:
		p.byTask[from] = slices.Delete(list, at, at+1)
	}
	return taken, true
}
