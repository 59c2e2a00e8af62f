package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// launchOrQueue launches a child, or queues it for its locks, if each enclosing group has a slot for it.
// Unless it was served from a queue, it does not pass those that wait.
func (r *Run) launchOrQueue(n *node, served bool) {
	// This comes before the queue for locks, which the abandoned attempt may hold for ever.
	if r.launchesOf(n).abandoned {
		r.conclude(n, plan.Fail(plan.ReasonAbandoned, "an earlier attempt was abandoned and may still run, so no other starts; start a new run"))
		return
	}
	if r.park(n) {
		return
	}
	for pool := n.parent; pool != nil; pool = pool.parent {
		if r.full(pool) || !served && len(pool.group.queue) > 0 {
			pool.group.queue = append(pool.group.queue, n)
			r.stall(n, pool)
			r.schedule(pool)
			return
		}
	}
	if n.needsSlot() {
		r.emit(n, Record{Type: Queued})
	} else {
		r.launchChild(n)
	}
}

func (r *Run) full(pool *node) bool {
	slots := pool.group.Slots
	if pool.group.Item == nil {
		slots = r.bound(pool, slots)
	}
	return slots > 0 && pool.group.running >= slots
}

// serveQueue gives a free slot to the child that has waited longest.
func (r *Run) serveQueue(pool *node) bool {
	g := pool.group
	if len(g.queue) == 0 || r.full(pool) {
		return false
	}
	n := g.queue[0]
	if len(g.queue) == 1 {
		g.queue = g.queue[:0] // a loop queues one child at a time, and can use the room again
	} else {
		g.queue = g.queue[1:]
	}
	r.schedule(pool)
	_, isChild := n.body.(plan.Child)
	if (isChild || n.needsSlot() && n.ticket == nil) && n.stalledOn == pool && n.mayStart() {
		r.unstall(n)
		r.launchOrQueue(n, true)
	}
	return true
}

// stall keeps the loops between n and top from expanding further while n waits.
func (r *Run) stall(n, top *node) {
	if n.stalledOn != nil {
		return
	}
	n.stalledOn = top
	for above := n; above != top; {
		above = above.parent
		above.group.stalled++
	}
}

func (r *Run) unstall(n *node) {
	top := n.stalledOn
	if top == nil {
		return
	}
	n.stalledOn = nil
	for above := n; above != top; {
		above = above.parent
		if above.group.stalled--; above.group.stalled == 0 && above.group.Item != nil {
			r.schedule(above)
		}
	}
}

func (r *Run) applyLaunched(n *node, name, place string) {
	n.child, n.begun, n.launched = name, true, millis(r.now)
	if n.firstLaunched == 0 {
		n.firstLaunched = n.launched
	}
	r.live[name] = n
	r.beginExecution(n)
	r.commence(n)
	past := r.launchesOf(n)
	*past = launches{count: past.count + 1, last: name, previous: past.last, place: place, postponements: past.postponements}
	switch body := n.body.(type) {
	case plan.Gate:
		r.openGate(n, body)
	case plan.Child:
		r.holdSlots(n, +1)
		r.limit(n, body.Timeout)
		r.out.Launches = append(r.out.Launches, r.launchOf(n))
		r.noteLatest(n)
	}
}

func (r *Run) release(n *node) {
	if n.runsChild() {
		r.holdSlots(n, -1)
	} else if at := slices.Index(r.approvals, n); at >= 0 {
		r.approvals = slices.Delete(r.approvals, at, at+1)
	}
	delete(r.live, n.child)
	n.launches.uid = ""
	n.child, n.launched = "", 0
}

func (r *Run) holdSlots(n *node, change int) {
	r.counts.Running += change
	if n.body.(plan.Child).Target != (plan.Target{}) {
		r.load[n.launches.place] += change
	}
	for pool := n.parent; pool != nil; pool = pool.parent {
		pool.group.running += change
		if len(pool.group.queue) > 0 {
			r.schedule(pool)
		}
	}
}

// launches are a node's over the whole run, through every attempt of its groups.
type launches struct {
	count          int
	last, previous string
	// place and uid are those of the last.
	place, uid string
	abandoned  bool
	// postponements counts the launches that were taken back because the child could not be created.
	postponements int32
}

// launchesOf gives the node's launches, which it shares with the discarded nodes of the same id.
func (r *Run) launchesOf(n *node) *launches {
	if n.launches == nil {
		n.launches = r.dropped[n.id]
	}
	if n.launches == nil {
		n.launches = &launches{}
	}
	return n.launches
}

func (r *Run) launchOf(n *node) Launch {
	attempt := plan.Attempt{Name: n.child, Path: n.path(), Number: n.tries.Total, Cluster: n.launches.place}
	if n.recalled != nil {
		attempt.Digests = n.recalled.digests
	}
	return Launch{
		Attempt: attempt, Child: n.body.(plan.Child), UID: n.launches.uid, Previous: n.launches.previous, At: n.launched.Time(),
		Finally: n.inFinally(), WasPostponed: n.outcome.Reason == plan.ReasonPostponed,
	}
}

// childName is a readable prefix and a hash. The hash counts the node's
// launches over the whole run, so no retry, at any level, repeats a name.
func (r *Run) childName(n *node) string {
	const maxName, hashBytes, maxTask = 63, 6, 24
	serial := r.launchesOf(n).count
	child, _ := n.body.(plan.Child)
	hashed := make([]byte, 0, 128)
	for _, field := range []string{r.config.UID, "\x00", n.id, "\x00", strconv.Itoa(serial)} {
		hashed = append(hashed, field...)
	}
	sum := sha256.Sum256(hashed)
	if child.Name != nil {
		if name := child.Name(serial, hex.EncodeToString(sum[:])); name != "" {
			return name
		}
	}

	named, suffix := n, make([]byte, 0, maxName)
	if n.iteration {
		named = n.parent
	}
	if named.Name != "" {
		suffix = append(append(suffix, '-'), shorten(named.Name, maxTask)...)
	}
	if n.iteration {
		suffix = strconv.AppendInt(append(suffix, '-'), int64(n.index), 10)
	}
	suffix = hex.AppendEncode(append(suffix, '-'), sum[:hashBytes])
	return shorten(r.config.Name, maxName-len(suffix)) + string(suffix)
}

func shorten(name string, length int) string {
	return strings.TrimRight(name[:min(len(name), length)], "-.")
}
