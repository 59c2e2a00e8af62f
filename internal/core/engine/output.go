package engine

import (
	"time"

	"weft.dev/weft/internal/core/plan"
)

// Output is what one step decided. Store Records before acting on anything else in it. The next step overwrites Records,
// Launches and Attempts, so copy any that must last.
type Output struct {
	Records  []Record
	Launches []Launch
	Cancels  []string
	// Postponed names the children that are no longer to be created.
	Postponed []string
	Requests  []plan.Request
	// Successes are to be stored in the cache. Writes have just begun or ended, and may invalidate cache entries.
	Successes []Success
	Writes    []Write
	Attempts  []ClosedAttempt
	// Wake is when to step again if nothing happens, or zero.
	Wake time.Time
}

// ClosedAttempt is a finished attempt of a node that is not a group. Launched is zero if it launched nothing.
type ClosedAttempt struct {
	Path                   string
	Outcome                plan.Outcome
	Ready, Launched, Ended time.Time
	// Last is set if no attempt follows.
	Last, Reused bool
}

// Launch is a child that must exist. UID is set if it is known to have been created.
type Launch struct {
	plan.Attempt
	Child plan.Child
	UID   string
	// Assignment is set for a call that a worker was given.
	Assignment *Assignment
	// Previous names the child of the node's previous attempt, if it had one.
	Previous string
	// At is when it was launched.
	At time.Time
	// Finally is set at any depth inside a group's Finally.
	Finally bool
	// Service is set if the engine needs a Ready event.
	Service bool
	// WasPostponed is set if the node's last launch could not be created.
	WasPostponed bool
}

func (o *Output) reset() {
	o.Records, o.Launches, o.Attempts = recycle(o.Records), recycle(o.Launches), recycle(o.Attempts)
	o.Cancels, o.Postponed, o.Requests, o.Successes, o.Writes = nil, nil, nil, nil, nil
}

// recycle empties a slice for the next step. It drops one that a burst made large, since every run would keep that memory.
func recycle[T any](list []T) []T {
	const mostKept = 256
	if cap(list) > mostKept {
		return nil
	}
	clear(list) // it can refer to large values
	return list[:0]
}
