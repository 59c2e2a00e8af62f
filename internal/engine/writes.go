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
	Key    string
	Mounts []plan.Mount
	// AnyFiles is set for clean-up and for a task of the parent pipeline, which may remove what others left.
	// Any other task is taken to replace only what it wrote itself, in an earlier execution.
	AnyFiles bool
	// Cached is set if its success would go into the cache.
	Cached *Work
}

// Undoes says how the write may have changed the files of a node's success, or nothing if it cannot have.
func (w *Write) Undoes(key string, mounts []plan.Mount, success Execution) string {
	const undoneBy = "%s runs after it with claim %q writable; if that task only reads there, make its workspace readOnly"
	if w.Ended <= success.Ended || w.ID == success.ID || !w.AnyFiles && w.Key != key {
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
}

// Add puts a write in the set.
func (s *Writes) Add(w *Write) {
	if s.byKey == nil {
		s.byKey, s.byClaim = map[string][]*Write{}, map[string][]*Write{}
	}
	if !w.AnyFiles {
		s.byKey[w.Key] = append(s.byKey[w.Key], w)
		return
	}
	for _, mount := range w.Mounts {
		s.byClaim[mount.Claim] = append(s.byClaim[mount.Claim], w)
	}
}

func (s *Writes) undoing(key string, mounts []plan.Mount, success Execution) string {
	for _, mount := range mounts {
		for _, suspects := range [2][]*Write{s.byClaim[mount.Claim], s.byKey[key]} {
			for _, w := range suspects {
				if why := w.Undoes(key, mounts, success); why != "" {
					return why
				}
			}
		}
	}
	return ""
}

func (r *Run) beginWrite(n *node) {
	if n.recalled == nil {
		return
	}
	if mounts := plan.Writable(n.recalled.mounts); len(mounts) > 0 {
		n.recalled.write = &Write{Origin: r.originOf(n), Began: MicrosOf(r.now), Key: n.key(), Mounts: mounts, AnyFiles: r.cleansUp(n), Cached: n.recalled.cached}
		r.writes.Add(n.recalled.write)
		r.reportWrite(n)
	}
}

// endWrite takes the write back if its child never existed.
func (r *Run) endWrite(n *node, ran bool) {
	if n.recalled == nil || n.recalled.write == nil {
		return
	}
	if n.recalled.write.Ended = 0; ran {
		n.recalled.write.Ended = n.execution.Ended
		r.reportWrite(n)
	}
}

func (r *Run) reportWrite(n *node) {
	if n.recalled != nil && n.recalled.write != nil {
		r.out.Writes = append(r.out.Writes, *n.recalled.write)
	}
}
