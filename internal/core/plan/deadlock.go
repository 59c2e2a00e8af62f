package plan

// ReasonDeadlock fails a node whose wait for a lock is part of a cycle.
const ReasonDeadlock = "Deadlock"
