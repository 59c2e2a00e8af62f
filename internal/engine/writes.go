package engine

import (
	"fmt"
	"slices"

	"weft.dev/weft/internal/plan"
)

// Write is an execution that had claims writable.
type Write struct {
	Origin
	Began Micros
	// Key is its node's.
	Key string
	// Loop is nil outside one. Its iterations are taken to have files of their own, but to replace those of an item that it lacks.
	Loop   *Loop
	Mounts []plan.Mount
	// AnyFiles is set for clean-up and for a task of the parent pipeline, which may remove what others left.
	// Any other task is taken to replace only what it wrote itself, in an earlier execution.
	AnyFiles bool
	// Cached is set if its success would go into the cache.
	Cached *Work
}

// Undoes says how the write may have changed the files of a node's success, or nothing if it cannot have.
func (w *Write) Undoes(key string, mounts []plan.Mount, success Execution) string {
	const undoneBy = "%s runs after that success, with claim %q writable; if it only reads there, set readOnly in its Task's workspaces"
	if w.Ended <= success.Ended || w.ID == success.ID || !w.AnyFiles && w.Key != key && (w.Loop.Has(key) || TaskOf(key) != TaskOf(w.Key)) {
		return ""
	}
	at := slices.IndexFunc(w.Mounts, func(written plan.Mount) bool { return slices.ContainsFunc(mounts, written.Overlaps) })
	switch {
	case at < 0:
		return ""
	case !w.AnyFiles:
		return fmt.Sprintf("run %s has since run it on the same path of claim %q; a subPath of its own would keep each one's files", w.Run, w.Mounts[at].Claim)
	case w.Path == "":
		return fmt.Sprintf(undoneBy, w.Run, w.Mounts[at].Claim)
	default:
		return fmt.Sprintf(undoneBy, fmt.Sprintf("task %q of %s", w.Path, w.Run), w.Mounts[at].Claim)
	}
}

// Writes is a set of them. The zero value is empty.
type Writes struct {
	// byKey holds those that replace only their own files, and byClaim the others.
	byKey, byClaim map[string][]*Write
	// byTask holds those of byKey again, in a list for each loop.
	byTask map[string][]*[]*Write
	lists  map[taskInLoop]*[]*Write
}

type taskInLoop struct {
	task string
	loop *Loop
}

// Add puts a write in the set.
func (s *Writes) Add(w *Write) {
	if s.byKey == nil {
		*s = Writes{map[string][]*Write{}, map[string][]*Write{}, map[string][]*[]*Write{}, map[taskInLoop]*[]*Write{}}
	}
	if w.AnyFiles {
		for _, mount := range w.Mounts {
			s.byClaim[mount.Claim] = append(s.byClaim[mount.Claim], w)
		}
		return
	}
	s.byKey[w.Key] = append(s.byKey[w.Key], w)
	at := taskInLoop{TaskOf(w.Key), w.Loop}
	if s.lists[at] == nil {
		s.lists[at] = &[]*Write{}
		s.byTask[at.task] = append(s.byTask[at.task], s.lists[at])
	}
	*s.lists[at] = append(*s.lists[at], w)
}

func (s *Writes) undoing(key string, mounts []plan.Mount, success Execution) string {
	if len(mounts) == 0 {
		return ""
	}
	var suspects [][]*Write
	for _, mount := range mounts {
		suspects = append(suspects, s.byClaim[mount.Claim])
	}
	suspects = append(suspects, s.byKey[key])
	for _, list := range s.byTask[TaskOf(key)] {
		if !(*list)[0].Loop.Has(key) {
			suspects = append(suspects, *list)
		}
	}
	for _, list := range suspects {
		for _, w := range list {
			if why := w.Undoes(key, mounts, success); why != "" {
				return why
			}
		}
	}
	return ""
}

func (r *Run) beginWrites(n *node) {
	if n.recalled == nil {
		return
	}
	n.recalled.writes = nil
	begin := func(w *Write) {
		w.Origin, w.Began, w.Key = r.originOf(n), MicrosOf(r.now), n.key()
		n.recalled.writes = append(n.recalled.writes, w)
		r.writes.Add(w)
	}
	if mounts := plan.Writable(n.recalled.mounts); len(mounts) > 0 {
		begin(&Write{Mounts: mounts, Loop: loopAround(n), AnyFiles: r.cleansUp(n), Cached: n.recalled.cached})
	}
	if len(n.recalled.cleaned) > 0 {
		begin(&Write{Mounts: n.recalled.cleaned, AnyFiles: true})
	}
	r.reportWrites(n)
}

// endWrites takes them back if the node's child never existed.
func (r *Run) endWrites(n *node, ran bool) {
	for _, w := range n.writes() {
		if w.Ended = 0; ran {
			w.Ended = n.execution.Ended
		}
	}
	if ran {
		r.reportWrites(n)
	}
}

func (r *Run) reportWrites(n *node) {
	for _, w := range n.writes() {
		r.out.Writes = append(r.out.Writes, *w)
	}
}

// writes gives those of the node's latest attempt.
func (n *node) writes() []*Write {
	if n.recalled == nil {
		return nil
	}
	return n.recalled.writes
}
