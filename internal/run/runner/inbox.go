package runner

import (
	"sync"
	"time"

	"weft.dev/weft/internal/run/child"
)

// inbox holds what the informers have seen since the last pass. It keeps the
// status itself, for a child that finishes and is deleted between two passes.
type inbox struct {
	mutex sync.Mutex
	news
	// closedUntil lets the news of a wide run gather, so that one journal write serves many children.
	closedUntil time.Time
}

// News gathers for a moment after a completion, the longer the more children are live. So a chain's
// does not wait, and a window of any width can still turn over a thousand children a second.
const gatherPerChild, gatherAtMost = time.Millisecond, 250 * time.Millisecond

type news struct {
	seen []child.Status
	// completion is when the first completion among them was seen.
	completion time.Time
	// progressed names the children in which a task has ended.
	progressed []string
}

// Notify tells the runner of a child's add, completion or deletion. It gives how soon a pass would take that in.
func (r *Runner) Notify(status child.Status) time.Duration {
	now := r.cluster.Clock.Now()
	r.inbox.mutex.Lock()
	defer r.inbox.mutex.Unlock()
	r.inbox.seen = append(r.inbox.seen, status)
	if status.Done() && !status.Deleted && r.inbox.completion.IsZero() {
		r.inbox.completion = now
	}
	return r.inbox.closedUntil.Sub(now)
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

// take gives the news, or when to ask again for news that is still gathering.
func (i *inbox) take(now time.Time, live int) (taken news, again time.Time) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if now.Before(i.closedUntil) && len(i.seen)+len(i.progressed) > 0 {
		return news{}, i.closedUntil
	}
	if taken, i.news = i.news, (news{}); !taken.completion.IsZero() {
		i.closedUntil = now.Add(min(time.Duration(live-1)*gatherPerChild, gatherAtMost))
	}
	return taken, time.Time{}
}
