package plan

import "fmt"

func (WithLocks) body() {}

// WithLocks runs Then with a slot of each lock, and frees them when the attempt ends.
// The wait does not count against the node's timeout, except at the root.
type WithLocks struct {
	Locks []Lock
	Then  Body
}

// Lock is a Semaphore in the run's namespace.
type Lock struct {
	Name string
	// Limit, if set, is that of the Semaphore to create if there is none.
	Limit int
	// Policy is set for the lock of a concurrency group. That lock is created on demand, and goes to the oldest run first.
	Policy ConcurrencyPolicy
	// Key is that group's key.
	Key string
}

func (l Lock) String() string {
	if l.Policy != "" {
		return fmt.Sprintf("concurrency group %.100q", l.Key)
	}
	return fmt.Sprintf("Semaphore %q", l.Name)
}

// ConcurrencyPolicy is how a run treats the others of its concurrency group.
type ConcurrencyPolicy string

// The values of ConcurrencyPolicy.
const (
	Queue       ConcurrencyPolicy = "queue"
	CancelOlder ConcurrencyPolicy = "cancelOlder"
	SkipNew     ConcurrencyPolicy = "skipNew"
)

// ReasonDeadlock fails a node whose wait for a lock is part of a cycle.
const ReasonDeadlock = "Deadlock"
