package runner

import (
	"sync"
	"time"

	"weft.dev/weft/internal/child"
)

// inbox holds what the informers have seen since the last pass. It keeps the
// status itself, for a child that finishes and is deleted between two passes.
type inbox struct {
	mutex sync.Mutex
	news
}

type news struct {
	seen []child.Status
	// completion is when the first completion among them was seen.
	completion time.Time
	// progressed names the children in which a task has ended.
	progressed []string
}

// Notify tells the runner of a child's add, completion or deletion.
func (r *Runner) Notify(status child.Status) {
	r.inbox.mutex.Lock()
	defer r.inbox.mutex.Unlock()
	r.inbox.seen = append(r.inbox.seen, status)
	if status.Done() && !status.Deleted && r.inbox.completion.IsZero() {
		r.inbox.completion = r.cluster.Clock.Now()
	}
}

// NotifyOfTask tells the runner that a task has ended inside one of its children. It reports whether that may matter.
func (r *Runner) NotifyOfTask(child string) bool {
	if !r.heeds.Load() {
		return false
	}
	r.inbox.mutex.Lock()
	defer r.inbox.mutex.Unlock()
	r.inbox.progressed = append(r.inbox.progressed, child)
	return true
}

func (i *inbox) take() (taken news) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	taken, i.news = i.news, news{}
	return taken
}
