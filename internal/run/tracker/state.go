// Package tracker follows each child of a run from its launch until its outcome is stored and its pods have stopped.
//
// A child's State changes only through Apply, which is pure, and NextCall says which API call that state needs and when. A
// Tracker makes those calls, each under its child's own back-off, and feeds their results back as events.
//
//	Creating ──▶ Running ─────────────────────────┬─▶ Diagnosing ─▶ Terminating ─▶ Finished
//	   │            │                             │                      ▲            ▲
//	   ▼            ▼                             │                      │            │
//	Withdrawing ─▶ Cancelling ─▶ Cancelled ───────┘                      │            │
//	   │                            └─▶ Deleting, if it does not stop ───┘            │
//	   └─▶ if it never appears ───────────────────────────────────────────────────────┘
//
// A child skips the phases that it does not need. One that simply succeeds goes from Running to Finished.
//
// A Create is in flight while the API server may still store it although Weft has no answer, as after a lost connection.
// Much of this package keeps such a Create from running the same work a second time.
package tracker

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube/backoff"
	"weft.dev/weft/internal/run/child"
)

// Phase is where a child is in its life.
type Phase int

// The phases, in their order. From Deleting on, the child's outcome is decided.
const (
	// Creating: the launch is in the journal, and the child is not known to exist. The tracker sends a Create, again after
	// any transient error. The child is Running once it is seen, and Finished if it is refused.
	Creating Phase = iota
	// Withdrawing: the child was cancelled or refused while a Create was in flight. If the node ended now, the child could
	// appear beside a retry or a finally task. The tracker waits until that Create can no longer be stored, and cancels
	// the child if it does appear.
	Withdrawing
	// Running: the child exists and has not ended. The tracker waits for the informer, and reads the child itself only if
	// the informer lacks it or it is past its timeout.
	Running
	// Cancelling: the engine has cancelled the child, and the tracker has yet to patch its spec.status.
	Cancelling
	// Cancelled: the patch was accepted, and the tracker waits for the child to end. See cancelGraceOf for how long.
	Cancelled
	// Deleting: a cancel was refused or ignored, or a remote child went wrong in a way that no cancel ends. The tracker
	// deletes the child.
	Deleting
	// Diagnosing: the child has failed, and Tekton's message may lack the cause, such as an eviction. The tracker reads
	// the TaskRun's pod, or the PipelineRun's tasks, for at most diagnosisTimeout.
	Diagnosing
	// Terminating: the child has ended or was deleted, but its pods may still run, and a retry must not overlap them. The
	// tracker stops them and waits. For a remote child, it waits until the ManifestWork is gone.
	Terminating
	// Finished: the engine has the outcome. The collector takes the child over, to prune it and remove its finalizer.
	Finished
)

const (
	// timeoutMargin lets Tekton be the first to enforce a child's timeout, since its message says more.
	timeoutMargin = 10 * time.Second
	// startMargin replaces timeoutMargin for a child that Tekton has not started, since Tekton may be restarting or
	// behind.
	startMargin = 5 * time.Minute
	// cancelGrace is how long Tekton has to end a cancelled child. shortCancelGrace is for one that shows no sign of a controller.
	cancelGrace, shortCancelGrace = 30 * time.Second, 10 * time.Second
	// diagnosisTimeout bounds the wait for a pod or a task to show why a child failed.
	diagnosisTimeout = 10 * time.Second
	// postponeAfter is how long Creates must fail before the engine is told, and releases the child's locks for others. A
	// short outage, such as a webhook's restart, should not cost the child its turn.
	postponeAfter = 5 * time.Second
	// quietFor is the time between two checks that must both find nothing left of a deleted child.
	quietFor  = 2 * time.Second
	pollEvery = 500 * time.Millisecond
)

// State is all that is known of one child.
type State struct {
	Kind, Name string
	// Cluster is set for a child on another cluster.
	Cluster string
	// UID is empty until the child is known to exist.
	UID types.UID

	Phase Phase
	// Since is when the phase began.
	Since time.Time
	// Seen is the child's latest status.
	Seen child.Status
	// Outcome is what the engine will be told.
	Outcome plan.Outcome

	// Drainable is set for a PipelineRun that must be told if the run is stopped gracefully, and has not been told yet.
	Drainable bool
	// NeedsGet is set when the informer cannot be trusted about the child, so that it must be read from the API server.
	NeedsGet bool
	// CreateInFlightUntil is the latest time at which a Create may still be stored. It is set if one went unanswered, or
	// if an earlier leader may have sent one.
	CreateInFlightUntil time.Time
	// TimeoutFrom is when the child's own timeout began to count, by the controller's clock.
	TimeoutFrom time.Time
	// StoppingSince is when Weft began to wait for the child to stop.
	StoppingSince time.Time
	// QuietSince is when nothing of a deleted child was first found to be left.
	QuietSince time.Time

	Service ServiceState
	Link    LinkState
	Log     LogState

	Backoff backoff.Backoff
	// Waiting says what the child is waiting for, for the run's status.
	Waiting string
}

// Env is what a transition needs to know of the run.
type Env struct {
	Now time.Time
	Run types.UID
	// Aborted is set once the run must end without waiting for pods, and Draining once it has been stopped gracefully.
	Aborted, Draining bool
	// RemoteGrace is how long another cluster has to confirm a stop, or to recover from a failure.
	RemoteGrace time.Duration
	// FinallyTimeout is how much longer a whole run there has, once it has confirmed a cancel.
	FinallyTimeout time.Duration
	// LogsFull is set once the journal has no room for more logs.
	LogsFull bool
}

// Call is an API call that the tracker makes for a child.
type Call int

// The calls.
const (
	NoCall Call = iota
	Create
	Get
	Drain
	Cancel
	Delete
	Diagnose
	Dial
	ReadLogs
	Probe
	// GiveUp stops waiting for another cluster, and needs no request.
	GiveUp
)

// NextCall returns the call that the child needs next, and the earliest time for it.
// The pods of a Terminating child are listed for the whole run at once, so it needs none.
func (s State) NextCall(env Env) (Call, time.Time) {
	call, due := s.callOfPhase(env)
	if s.Log.Due && s.keepsLogs(env) {
		call, due = ReadLogs, s.Since
	}
	if s.NeedsGet {
		call, due = Get, s.Since
	}
	if due.Before(s.Backoff.Until) {
		due = s.Backoff.Until
	}
	if at := s.giveUpAt(env); !at.IsZero() && (call == NoCall || !due.Before(at)) {
		return GiveUp, at
	}
	return call, due
}

func (s State) callOfPhase(env Env) (Call, time.Time) {
	switch s.Phase {
	case Creating:
		return Create, s.Since
	case Withdrawing:
		return Get, s.CreateInFlightUntil
	case Running:
		if env.Draining && s.Drainable {
			return Drain, s.Since
		}
		return s.callWhileRunning(env)
	case Cancelling:
		return Cancel, s.Since
	case Cancelled:
		return getAt(s.unresponsiveAt(env))
	case Deleting:
		return Delete, s.Since
	case Diagnosing:
		return Diagnose, s.Since
	case Terminating:
		if s.isRemote() {
			return Get, s.Since
		}
	case Finished:
	}
	return NoCall, time.Time{}
}

// callWhileRunning returns the first that is due of a look at the timeout, a read of the logs ahead of that, a dial and a probe.
func (s State) callWhileRunning(env Env) (Call, time.Time) {
	call, due := getAt(earliest(s.overdueAt(env), s.workEndsAt()))
	if at := s.logsAt(env); !at.IsZero() && (call == NoCall || at.Before(due)) {
		call, due = ReadLogs, at
	}
	if s.needsDial() && (call == NoCall || due.After(env.Now)) {
		return Dial, s.Since
	}
	if s.Service == Starting && (call == NoCall || due.After(env.Now)) {
		return Probe, s.Since
	}
	return call, due
}

func getAt(due time.Time) (Call, time.Time) {
	if due.IsZero() {
		return NoCall, due
	}
	return Get, due
}

// overdueAt returns when a running child has outlived its timeout, or a remote child has been failing for RemoteGrace.
// Zero means never.
func (s State) overdueAt(env Env) time.Time {
	switch {
	case s.Seen.Failing.State != "":
		return s.Since.Add(env.RemoteGrace)
	case s.Seen.Timeout > 0 && s.Seen.Started.IsZero():
		return s.TimeoutFrom.Add(s.Seen.Timeout + startMargin)
	case s.Seen.Timeout > 0:
		return s.TimeoutFrom.Add(s.Seen.Timeout + timeoutMargin)
	default:
		return time.Time{}
	}
}

// unresponsiveAt is when a cancelled child has had long enough to end. It is zero for never.
func (s State) unresponsiveAt(env Env) time.Time {
	grace := cancelGraceOf(s.Seen, env.Aborted)
	if grace == 0 {
		return time.Time{}
	}
	if overdue := s.overdueAt(env); !overdue.IsZero() && !s.Since.Before(overdue) {
		grace = shortCancelGrace // Tekton has missed the timeout already
	}
	return s.Since.Add(grace)
}

// cancelGraceOf is how long a cancelled child has to end before it is deleted, or zero if it is awaited without limit.
// Tekton never ends a TaskRun whose status is too large to store, and nothing ends a custom task that no controller serves.
func cancelGraceOf(seen child.Status, aborted bool) time.Duration {
	switch {
	case seen.Cluster != "":
		return 0
	case seen.Kind != children.CustomRun:
		return cancelGrace
	case seen.Unserved, aborted:
		return shortCancelGrace
	default:
		return 0 // it may be running its finally
	}
}

// giveUpAt returns when to stop waiting for a remote child to stop, so that an offline cluster cannot block a cancel. An
// abort waits only until the cancel has been tried once. Zero means never.
func (s State) giveUpAt(env Env) time.Time {
	switch cancelNotTried := s.Phase == Cancelling && s.Backoff.Delay == 0; {
	case !s.isRemote() || s.UID == "" || s.StoppingSince.IsZero() || s.Phase == Finished:
		return time.Time{}
	case env.Aborted && !cancelNotTried:
		return s.StoppingSince
	case s.Seen.Stopping && s.Phase == Cancelled:
		return s.StoppingSince.Add(env.RemoteGrace + cmp.Or(env.FinallyTimeout, time.Hour))
	default:
		return s.StoppingSince.Add(env.RemoteGrace)
	}
}

// isLost reports whether the child was deleted before it finished.
func (s State) isLost() bool { return s.Outcome.Reason == plan.ReasonChildLost }

// finalizerBlocksDeletion reports whether Weft's finalizer must be removed before the child can finish. Tekton ignores an
// unfinished child that is being deleted, so that will never have an outcome. And for a deleted ManifestWork, its
// disappearance is the only sign that its run has stopped.
func (s State) finalizerBlocksDeletion() bool {
	return s.Phase == Terminating && s.Seen.Deleted && s.Seen.HasFinalizer() && (!s.Seen.Done() || s.isRemote())
}

// isRemote reports whether the child runs on another cluster. Weft cannot see its pods, and its cluster may be offline.
func (s State) isRemote() bool { return s.Cluster != "" }

func (s State) ref() child.Ref { return child.Ref{Kind: s.Kind, Name: s.Name} }

func (s State) subject() string { return s.Kind + " " + s.Name }
