package plan

import (
	"fmt"
	"time"
)

func (Hold) body()     {}
func (Reusable) body() {}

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

// Reusable lets a recorded success stand in for Then. Only a node's first attempt is looked up.
type Reusable struct {
	Fingerprint func() (Fingerprint, error)
	// Never keeps a resume from reusing it.
	Never bool
	// Cache, if set, shares its successes within the namespace.
	Cache *Cache
	// Stale, if set, says why a success that was found is of no use, or nothing if it is.
	Stale func(Outcome) string
	Then  Body
}

// Fingerprint holds a hash for each named thing that the work depends on, so that a miss can say what changed.
type Fingerprint map[string]string

// Cache is how a node's successes are shared.
type Cache struct {
	TTL time.Duration
	// Subject names the work across runs. It only helps to explain a miss.
	Subject string
	// Key is added to the fingerprint.
	Key          string
	IgnoreClaims bool
}
