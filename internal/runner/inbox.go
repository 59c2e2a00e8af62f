package runner

import (
	"sync"

	"weft.dev/weft/internal/child"
)

// inbox holds what the informers have seen since the last pass. It keeps the
// status itself, for a child that finishes and is deleted between two passes.
type inbox struct {
	mutex sync.Mutex
	seen  []child.Status
}

// Notify tells the runner of a child's add, completion or deletion.
func (r *Runner) Notify(status child.Status) {
	r.inbox.mutex.Lock()
	defer r.inbox.mutex.Unlock()
	r.inbox.seen = append(r.inbox.seen, status)
}

func (i *inbox) take() []child.Status {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	seen := i.seen
	i.seen = nil
	return seen
}
