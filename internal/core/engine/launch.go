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
func (r *Run) launchOrQueue(n *node, fromQueue bool) {
	// This comes before the queue for locks, which the abandoned attempt may hold for ever.
	if r.launchesOf(n).abandoned {
		r.finishAttempt(n, plan.Fail(plan.ReasonAbandoned, "an earlier attempt was abandoned and may still run, so no other starts; start a new run"))
		return
	}
	if r.park(n) {
		return
	}
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		if r.isFull(ancestor) || !fromQueue && len(ancestor.group.queue) > 0 {
			ancestor.group.queue = append(ancestor.group.queue, n)
			r.markBlocked(n, ancestor)
			r.schedule(ancestor)
			return
		}
	}
	if n.needsSlot() {
		r.emit(n, Record{Type: Queued})
	} else {
		r.launchChild(n)
	}
}

func (r *Run) isFull(ancestor *node) bool {
	slots := ancestor.group.Slots
	if ancestor.group.Item == nil {
		slots = r.parallelismOf(ancestor, slots)
	}
	return slots > 0 && ancestor.group.running >= slots
}

// serveQueue gives a free slot to the child that has waited longest.
func (r *Run) serveQueue(ancestor *node) bool {
	g := ancestor.group
	if len(g.queue) == 0 || r.isFull(ancestor) {
		return false
	}
	n := g.queue[0]
	if len(g.queue) == 1 {
		g.queue = g.queue[:0] // a loop queues one child at a time, and can use the room again
	} else {
		g.queue = g.queue[1:]
	}
	r.schedule(ancestor)
	_, isChild := n.body.(plan.Child)
	if (isChild || n.needsSlot() && n.ticket == nil) && n.blockedIn == ancestor && n.mayStart() {
		r.clearBlocked(n)
		r.launchOrQueue(n, true)
	}
	return true
}

// markBlocked keeps the loops between n and top from expanding further while n waits.
func (r *Run) markBlocked(n, top *node) {
	if n.blockedIn != nil {
		return
	}
	n.blockedIn = top
	for ancestor := n; ancestor != top; {
		ancestor = ancestor.parent
		ancestor.group.blocked++
	}
}

func (r *Run) clearBlocked(n *node) {
	top := n.blockedIn
	if top == nil {
		return
	}
	n.blockedIn = nil
	for ancestor := n; ancestor != top; {
		ancestor = ancestor.parent
		if ancestor.group.blocked--; ancestor.group.blocked == 0 && ancestor.group.Item != nil {
			r.schedule(ancestor)
		}
	}
}

func (r *Run) applyLaunched(n *node, name, cluster string) {
	n.child, n.started, n.launched = name, true, millis(r.now)
	if n.firstLaunched == 0 {
		n.firstLaunched = n.launched
	}
	r.live[name] = n
	r.beginExecution(n)
	r.markGroupsStarted(n)
	past := r.launchesOf(n)
	*past = launchHistory{count: past.count + 1, last: name, previous: past.last, cluster: cluster, postponements: past.postponements}
	switch body := n.body.(type) {
	case plan.Gate:
		r.openGate(n, body)
	case plan.Child:
		r.adjustSlots(n, +1)
		r.armTimeout(n, body.Timeout)
		r.out.Launches = append(r.out.Launches, r.launchOf(n))
		r.trackLatest(n)
	}
}

func (r *Run) forgetChild(n *node) {
	if n.runsChild() {
		r.adjustSlots(n, -1)
	} else if at := slices.Index(r.approvals, n); at >= 0 {
		r.approvals = slices.Delete(r.approvals, at, at+1)
	}
	delete(r.live, n.child)
	n.launches.uid = ""
	n.child, n.launched = "", 0
}

func (r *Run) adjustSlots(n *node, change int) {
	r.counts.Running += change
	if n.body.(plan.Child).Target != (plan.Target{}) {
		r.childrenByCluster[n.launches.cluster] += change
	}
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		ancestor.group.running += change
		if len(ancestor.group.queue) > 0 {
			r.schedule(ancestor)
		}
	}
}

// launchHistory are a node's over the whole run, through every attempt of its groups.
type launchHistory struct {
	count          int
	last, previous string
	// cluster and uid are those of the last.
	cluster, uid string
	abandoned    bool
	// postponements counts the launches that were taken back because the child could not be created.
	postponements int32
}

// launchesOf gives the node's launches, which it shares with the discarded nodes of the same id.
func (r *Run) launchesOf(n *node) *launchHistory {
	if n.launches == nil {
		n.launches = r.discardedLaunches[n.id]
	}
	if n.launches == nil {
		n.launches = &launchHistory{}
	}
	return n.launches
}

func (r *Run) launchOf(n *node) Launch {
	attempt := plan.Attempt{Name: n.child, Path: n.path(), Number: n.tries.Total, Cluster: n.launches.cluster}
	if n.reuse != nil {
		attempt.Digests = n.reuse.digests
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
