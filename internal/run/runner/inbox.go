package runner

import (
	"sync"
	"time"

	"weft.dev/weft/internal/run/child"
)

// inbox collects what the informers have seen since the last pass. It keeps each status, and not just a name, because a
// child may finish and be deleted between two passes.
type inbox struct {
	mutex sync.Mutex
	observations
	// batchUntil delays the next take, so that one journal write covers the completions of many children.
	batchUntil time.Time
}

// After a completion, later events are batched for a time that grows with the number of live children. A chain of tasks is
// not delayed at all, and a loop of any width can still finish a thousand children a second.
const batchPerChild, maxBatchDelay = time.Millisecond, 250 * time.Millisecond

type observations struct {
	statuses []child.Status
	// firstCompletion is when the first completion among them was seen.
	firstCompletion time.Time
	// progressed names the children in which a task has ended.
	progressed []string
}

// Notify tells the runner that a child was added, has reached a step of the agent, has finished or was deleted. It returns how long to wait before the next
// pass.
func (r *Runner) Notify(status child.Status) time.Duration {
	now := r.cluster.Clock.Now()
	r.inbox.mutex.Lock()
	defer r.inbox.mutex.Unlock()
	r.inbox.statuses = append(r.inbox.statuses, status)
	if status.Done() && !status.Deleted && r.inbox.firstCompletion.IsZero() {
		r.inbox.firstCompletion = now
	}
	return r.inbox.batchUntil.Sub(now)
}

// FollowsTasks reports whether the run's plan reacts to the tasks inside its child PipelineRuns.
func (r *Runner) FollowsTasks() bool { return r.followsTasks.Load() }

// NotifyOfTask tells the runner that a task has ended inside one of its children.
func (r *Runner) NotifyOfTask(child string) {
	r.inbox.mutex.Lock()
	defer r.inbox.mutex.Unlock()
	r.inbox.progressed = append(r.inbox.progressed, child)
}

// take empties the inbox. During a batch it returns nothing, and the time at which the batch ends.
func (i *inbox) take(now time.Time, live int) (taken observations, again time.Time) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if now.Before(i.batchUntil) && len(i.statuses)+len(i.progressed) > 0 {
		return observations{}, i.batchUntil
	}
	taken, i.observations = i.observations, observations{}
	if !taken.firstCompletion.IsZero() {
		i.batchUntil = now.Add(min(time.Duration(live-1)*batchPerChild, maxBatchDelay))
	}
	return taken, time.Time{}
}
