package plan

import "fmt"

func (Hold) body() {}

// Hold runs Then with a slot of each lock, and frees them when the attempt ends.
// The wait does not count against the node's timeout, except at the root.
type Hold struct {
	Locks []Lock
	Then  Body
}

// Lock is a Semaphore in the run's namespace.
type Lock struct {
	Name string
	// Rivalry is set for the lock of a concurrency group, which is made on demand and served by age.
	Rivalry Rivalry
	// Key is that group's key.
	Key string
}

func (l Lock) String() string {
	if l.Rivalry != "" {
		return fmt.Sprintf("concurrency group %.100q", l.Key)
	}
	return fmt.Sprintf("Semaphore %q", l.Name)
}

// Rivalry is how a run treats the others of its concurrency group.
type Rivalry string

// The values of Rivalry.
const (
	Queue       Rivalry = "queue"
	CancelOlder Rivalry = "cancelOlder"
	SkipNew     Rivalry = "skipNew"
)
