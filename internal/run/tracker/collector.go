package tracker

import (
	"context"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/backoff"
	"weft.dev/weft/internal/run/child"
)

// FinishedChild is what the tracker remembers of a child that has finished.
type FinishedChild struct {
	// UID is empty if it was never seen.
	UID types.UID
	// Task is its node's path without selectors, which a loop's iterations share.
	Task unique.Handle[string]
	// prunable is set once it is listed for pruning, and collected once its deletion has been queued or seen.
	prunable, collected bool
}

// collector cleans up the children whose outcomes are in the journal. It prunes (deletes) the oldest beyond
// keep-succeeded, deletes those on other clusters, and removes the finalizer of any that is being deleted.
type collector struct {
	*scope
	finished          map[string]FinishedChild
	succeeded, failed prunable

	// A child must not vanish before its outcome is stored. So a task waits in unreported until the engine's next step, in
	// storing until the journal write, and only then in tasks for its turn.
	unreported, storing []*cleanupTask
	tasks               queue[*cleanupTask]
	added               int
	// failure says why the last call failed.
	failure string
}

type action int

const (
	// markPrunable makes no call.
	markPrunable action = iota
	cancel
	deleteChild
	removeFinalizer
)

type cleanupTask struct {
	action  action
	child   child.Status
	backoff backoff.Backoff
}

// add takes over a child whose outcome the engine is about to get.
func (c *collector) add(s State, task string) {
	c.finished[s.Name] = FinishedChild{UID: s.UID, Task: unique.Make(task)}
	// A child that was never seen is cleaned up by observe, if the informer ever shows it.
	if s.Seen.UID != "" {
		c.observe(s.Seen)
	}
}

// observe handles the status of an object that is not a live child. If it is not a finished child either, a newer leader
// may have created it, so it is left alone.
func (c *collector) observe(seen child.Status) {
	own, finished := c.finished[seen.Name]
	switch {
	case !finished || seen.Owner.UID != c.run.UID || own.collected && own.UID == seen.UID:
		return
	case seen.Deleted:
		c.afterStore(removeFinalizer, seen)
	case seen.Cluster != "":
		c.afterStore(deleteChild, seen)
	case own.UID != seen.UID && !seen.Done() && !seen.Cancelling:
		// A Create was stored after its attempt had ended. Older releases sent Creates with no deadline.
		c.afterStore(cancel, seen)
		return
	// This is the child's end. A new leader may see it only now, although the journal has it already.
	case own.UID == seen.UID && seen.Done() && !own.prunable:
		own.prunable = true
		c.finished[seen.Name] = own
		c.afterStore(markPrunable, seen)
		return
	default:
		return
	}
	c.markCollected(seen)
}

func (c *collector) markCollected(seen child.Status) {
	if own := c.finished[seen.Name]; own.UID == seen.UID {
		c.finished[seen.Name] = FinishedChild{UID: own.UID, Task: own.Task, collected: true}
	}
}

// afterStore adds a task that runs only after the next journal write.
func (c *collector) afterStore(action action, seen child.Status) {
	seen.Outcome.Results, seen.Outcome.Tasks, seen.Tasks = nil, nil, nil
	c.unreported = append(c.unreported, &cleanupTask{action: action, child: seen})
}

func (c *collector) markReported() {
	c.storing, c.unreported = append(c.storing, c.unreported...), nil
}

func (c *collector) markStored() {
	for _, stored := range c.storing {
		seen := stored.child
		task, kept := c.finished[seen.Name].Task, prunableChild{Ref: child.Ref{Kind: seen.Kind, Name: seen.Name}, uid: seen.UID, finalizers: seen.Finalizers}
		switch {
		case stored.action != markPrunable:
			c.enqueue(stored)
		case seen.Outcome.State == plan.Succeeded:
			c.succeeded.add(task, kept)
		default:
			c.failed.add(task, kept)
		}
	}
	c.storing = nil
	for c.succeeded.count > c.settings.KeepSucceeded {
		oldest, _ := c.succeeded.take(func(child.Ref) bool { return true })
		c.prune(oldest)
	}
}

// pruneOldest deletes one finished child that matches, a succeeded one if it can, and reports whether there was one.
func (c *collector) pruneOldest(matches func(child.Ref) bool) bool {
	for _, list := range []*prunable{&c.succeeded, &c.failed} {
		if oldest, found := list.take(func(ref child.Ref) bool { return matches(ref) && !c.finished[ref.Name].collected }); found {
			c.prune(oldest)
			return true
		}
	}
	return false
}

func (c *collector) prune(f prunableChild) {
	if c.finished[f.Name].collected {
		return
	}
	seen := child.Status{Kind: f.Kind, Name: f.Name, UID: f.uid, RunNamespace: c.namespace, Finalizers: f.finalizers}
	c.markCollected(seen)
	c.enqueue(&cleanupTask{action: deleteChild, child: seen})
}

func (c *collector) enqueue(added *cleanupTask) {
	due := c.Clock.Now()
	if added.action == removeFinalizer {
		if !added.child.HasFinalizer() {
			return
		}
		if due.Before(c.createsInFlightUntil) {
			due = c.createsInFlightUntil
		}
	}
	c.added++
	(&item[*cleanupTask]{value: added, order: c.added}).moveTo(&c.tasks, due)
}

// next is when the collector has work, or zero.
func (c *collector) next() time.Time {
	if len(c.unreported) > 0 {
		return c.Clock.Now()
	}
	return c.tasks.next()
}

// sync makes the calls that are due, and reports whether more are. It stops at a failure, which the next calls would likely share.
func (c *collector) sync(ctx context.Context) (more bool) {
	// Pruning a child takes a Delete and a finalizer patch, and must keep up with the Creates of a fast loop.
	for range 2 * CallsPerSync {
		due := c.tasks.dueBy(c.Clock.Now())
		if due == nil {
			return false
		}
		current := due.value
		if err := c.call(ctx, current); err != nil {
			current.backoff = current.backoff.Failed(c.Clock.Now())
			c.failure = waitingTo(ctx, "clean up "+current.child.Kind+" "+current.child.Name, err)
			due.moveTo(&c.tasks, current.backoff.Until)
			return false
		}
		c.failure = ""
		due.moveTo(nil, time.Time{})
		if current.action == deleteChild {
			c.enqueue(&cleanupTask{action: removeFinalizer, child: current.child})
		}
	}
	return true
}

func (c *collector) call(ctx context.Context, due *cleanupTask) (err error) {
	kind := c.Children[due.child.Kind]
	switch due.action {
	case removeFinalizer:
		return kind.RemoveFinalizer(ctx, due.child)
	case cancel:
		err = kind.Cancel(ctx, due.child.Key())
	case deleteChild:
		err = kind.Delete(ctx, due.child)
	case markPrunable:
	}
	if kube.IsRefused(err) {
		return nil
	}
	return err
}
