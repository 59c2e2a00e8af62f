// Package engine decides what a run does next. It does no I/O, and time is an argument.
//
// The caller passes events to [Run.Step] and gets an [Output]: records to store in the journal, then children to
// create or cancel. Every decision is a [Record], and only applying a record changes what the run remembers. After a
// restart, [Restore] applies the stored records again and decides nothing, so a journal stays valid when the scheduling
// logic changes.
//
// # From a finished child to the next one
//
//  1. Step handles a [Finished] event (event.go), and reviewAttempt emits an Ended record (attempt.go).
//  2. Applying that record calls partEnded (group.go), which puts each sibling that is now ready on the worklist.
//  3. Step calls advance (attempt.go) for each node on the worklist. A ready node gets an Opened record, and the
//     plan's Start returns its body.
//  4. If the body is a plan.Child, launchOrQueue (slots.go) waits for a free slot and emits a Launched record.
//     Applying it adds the child to Output.Launches.
//
// A function named applyX changes state for one type of record. It also runs during a replay, so it never emits a record.
//
// # Terms
//
// A node is a task, a loop iteration or the run itself. A group is a node that contains other nodes, which are its
// parts. An attempt is one try of a node, and its body says what that try does. A child is a Kubernetes object that an
// attempt creates, such as a TaskRun. A slot is one unit of a group's parallelism. A ticket is an attempt's request for
// its locks. A claim is a PersistentVolumeClaim.
//
// # Reuse
//
// A node need not run if an earlier success did the same work. That success may come from an earlier attempt of the
// node's group (keep.go), or from a resumed run or the cache (reuse.go). [Success.WhyNotReusable] decides in all three
// cases. It requires the same fingerprint, the same upstream work (lineage.go), and no later write to the claims that
// the node mounts (writes.go).
package engine
