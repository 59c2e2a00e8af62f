package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// Write is an execution that had claims mounted writable, and so may have changed their files. A cached task that only
// reads has a Write with no Mounts, which tells the cache that the task has started.
type Write struct {
	Origin
	// Key is the key of the node that wrote.
	Key string
	// Tasks are the tasks of the writer's run. The write is assumed to leave their files alone, and to replace the files
	// of its own earlier executions and of any other task.
	Tasks *TaskSet
	// Loop is nil outside a loop. Iterations are assumed to write separate files, but may replace those of an item that
	// is no longer in the loop.
	Loop   *Loop
	Mounts []plan.Mount
	// AnyFiles is set for clean-up and for a task of the parent pipeline, which may remove what any task left.
	AnyFiles bool
	// Cached is set if its success would go into the cache.
	Cached *Work
	// pod is set in place of the Origin's run, if nothing is known of the writer but its pod.
	pod string
	// unwatched is set if not even that is known: the write is any that may have happened while no pods were watched.
	unwatched bool
}

// UnwatchedWrite returns the write that a pod may have made to a claim, unseen, until some time.
func UnwatchedWrite(claim string, until Micros) *Write {
	write := PodWrite("unknown", plan.Mount{Claim: claim}, until)
	write.unwatched = true
	return write
}

// PodWrite returns the write of a pod that is not a task of a known run. It may have changed any file in the folder, even
// while a task was reading it.
func PodWrite(pod string, folder plan.Mount, ended Micros) *Write {
	return &Write{Origin: Origin{Execution: Execution{ID: DigestOf("pod", pod), Ended: ended}}, Mounts: []plan.Mount{folder}, AnyFiles: true, pod: pod}
}

// Files describes what a success read from claims or left on them.
type Files struct {
	// Definition is empty where the writes are known to be of the same Graph, as in a resume.
	Definition, Key string
	Mounts          []plan.Mount
	Execution
}

// WhyInvalidates says how the write may have changed the files, or returns "" if it cannot have.
func (w *Write) WhyInvalidates(files Files) string {
	at := slices.IndexFunc(w.Mounts, func(written plan.Mount) bool { return slices.ContainsFunc(files.Mounts, written.Overlaps) })
	since := files.Ended
	if w.pod != "" {
		since = cmp.Or(files.Began, files.Ended)
	}
	if at < 0 || w.Ended <= since || w.ID == files.ID {
		return ""
	}
	switch claim, sameTask := w.Mounts[at].Claim, TaskOf(files.Key) == TaskOf(w.Key); {
	case w.unwatched:
		return fmt.Sprintf("Weft could not watch pods for a while, until %s, so one may have written to claim %q since that success began", w.Ended.Time().Format(time.RFC3339), claim)
	case w.pod != "":
		return fmt.Sprintf("pod %s has had claim %q writable since that success began, at /%s; if it does not write there, mount that read-only or keep it to another subPath", w.pod, claim, w.Mounts[at].Path)
	case w.AnyFiles && w.Path == "":
		return fmt.Sprintf("%s had claim %q writable after that success, and may have replaced its files", w.Run, claim)
	case w.AnyFiles:
		return fmt.Sprintf("%s runs after that success, with claim %q writable; if it only reads there, set readOnly in its Task's workspaces", w.writer(), claim)
	case w.Key == files.Key, sameTask && !w.Loop.Has(files.Key):
		return fmt.Sprintf("run %s has since run it on the same path of claim %q; a subPath of its own would keep each one's files", w.Run, claim)
	case !w.Tasks.Has(files.Definition, files.Key):
		return fmt.Sprintf("%s, a run of another Graph or without this task, has since had the same path of claim %q writable; "+
			"if it does not write there, give it a subPath of its own, or set readOnly in its Task's workspaces", w.writer(), claim)
	default:
		return ""
	}
}

func (w *Write) writer() string {
	if w.Path == "" {
		return w.Run
	}
	return fmt.Sprintf("task %q of %s", w.Path, w.Run)
}

// Writes is an indexed set of writes. The zero value is empty.
type Writes struct {
	// byClaim contains the writes that have AnyFiles set, and byKey the others.
	byClaim, byKey map[string][]*Write
	// byLoop and byTasks group the writes of byKey, so that a search can skip a whole group at once.
	byLoop  map[string]*groupedWrites[*Loop]
	byTasks groupedWrites[*TaskSet]
}

// groupedWrites keeps its lists in the order of their creation, so that a search always reports the same write.
type groupedWrites[K comparable] struct {
	keys  []K
	lists map[K][]*Write
}

func (g *groupedWrites[K]) add(key K, w *Write) {
	if g.lists == nil {
		g.lists = map[K][]*Write{}
	}
	if g.lists[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.lists[key] = append(g.lists[key], w)
}

// except returns the lists whose keys do not match. g may be nil.
func (g *groupedWrites[K]) except(matches func(K) bool) (lists [][]*Write) {
	for i := 0; g != nil && i < len(g.keys); i++ {
		if !matches(g.keys[i]) {
			lists = append(lists, g.lists[g.keys[i]])
		}
	}
	return lists
}

// Add puts a write in the set.
func (s *Writes) Add(w *Write) {
	if s.byKey == nil {
		*s = Writes{byClaim: map[string][]*Write{}, byKey: map[string][]*Write{}, byLoop: map[string]*groupedWrites[*Loop]{}}
	}
	if w.AnyFiles {
		for _, mount := range w.Mounts {
			s.byClaim[mount.Claim] = append(s.byClaim[mount.Claim], w)
		}
		return
	}
	task := TaskOf(w.Key)
	if s.byLoop[task] == nil {
		s.byLoop[task] = &groupedWrites[*Loop]{}
	}
	s.byKey[w.Key] = append(s.byKey[w.Key], w)
	s.byLoop[task].add(w.Loop, w)
	s.byTasks.add(w.Tasks, w)
}

func (s *Writes) whyInvalidated(files Files) string {
	if len(files.Mounts) == 0 {
		return ""
	}
	var candidates [][]*Write
	for _, mount := range files.Mounts {
		candidates = append(candidates, s.byClaim[mount.Claim])
	}
	candidates = slices.Concat(candidates, [][]*Write{s.byKey[files.Key]},
		s.byLoop[TaskOf(files.Key)].except(func(loop *Loop) bool { return loop.Has(files.Key) }),
		s.byTasks.except(func(tasks *TaskSet) bool { return tasks.Has(files.Definition, files.Key) }))
	for _, list := range candidates {
		for _, w := range list {
			if why := w.WhyInvalidates(files); why != "" {
				return why
			}
		}
	}
	return ""
}

// AllWrites lists the run's own writes, in no particular order.
func (r *Run) AllWrites() (all []*Write) {
	for _, lists := range []map[string][]*Write{r.writes.byClaim, r.writes.byKey} {
		for _, list := range lists {
			all = append(all, list...)
		}
	}
	return all
}

func (r *Run) beginWrites(n *node) {
	if n.reuse == nil {
		return
	}
	n.reuse.writes = nil
	begin := func(w *Write) {
		w.Origin, w.Key = r.originOf(n), n.key()
		n.reuse.writes = append(n.reuse.writes, w)
		r.writes.Add(w)
	}
	mounts, cached := plan.Writable(n.reuse.mounts), n.reuse.cached
	if len(mounts) > 0 || cached != nil && len(cached.Cache.ReliesOn(cached.Mounts)) > 0 {
		begin(&Write{Mounts: mounts, Tasks: r.enclosingTasks(n), Loop: enclosingLoop(n), AnyFiles: r.isCleanup(n), Cached: cached})
	}
	if len(n.reuse.cleaned) > 0 {
		begin(&Write{Mounts: n.reuse.cleaned, AnyFiles: true})
	}
	r.reportWrites(n)
}

// endWrites records when the node's writes ended. If the child never existed, their end is zero, so they invalidate nothing.
// An abort does not wait for pods, so it leaves them NotEnded.
func (r *Run) endWrites(n *node, ran bool) {
	for _, w := range n.writes() {
		switch {
		case !ran:
			w.Ended = 0
		case r.root.stop.Mode != plan.Abort:
			w.Ended = n.execution.Ended
		}
	}
	r.reportWrites(n)
}

func (r *Run) reportWrites(n *node) {
	for _, w := range n.writes() {
		r.out.Writes = append(r.out.Writes, *w)
	}
}

// writes returns the writes of the node's latest attempt.
func (n *node) writes() []*Write {
	if n.reuse == nil {
		return nil
	}
	return n.reuse.writes
}
