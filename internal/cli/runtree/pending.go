package runtree

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// A node is pending while its child cannot be created or its pod has not started. The journal counts most such nodes as running.

// mayOmitWaits reports whether a run may have pending nodes that its status does not name, or names by a clipped path.
func mayOmitWaits(details v1alpha1.RunDetails) bool {
	return len(details.Waiting) >= status.RoomForWaits(details) ||
		slices.ContainsFunc(details.Waiting, func(wait v1alpha1.NodeWait) bool { return IsClipped(wait.Path) })
}

// IsClipped reports whether a status may have cut the middle out of a text.
func IsClipped(text string) bool { return strings.Contains(text, "…") }

// pendingCreates has the nodes, by ID, whose child was launched or postponed and has no UID in the journal yet, with the type of that record.
type pendingCreates map[string]engine.RecordType

func (p pendingCreates) observe(record *engine.Record) {
	switch {
	case record.Type == engine.Launched, record.Postpones():
		p[record.Node] = record.Type
	case record.Type == engine.UIDStored, record.Type == engine.CallAssigned, record.Type == engine.Opened, record.Type == engine.AttemptEnded, record.Type == engine.Ended:
		delete(p, record.Node)
	}
}

// waitOf says why a node is pending, going by the run's status and journal.
func (r *ReplayedRun) waitOf(view *engine.View) v1alpha1.NodeWait {
	var last engine.AttemptView
	if len(view.Attempts) > 0 {
		last = view.Attempts[len(view.Attempts)-1]
	}
	// A worker's wait is under the path of the call that it was started for, which another worker may have taken since.
	launched := view.Running && last.Child != "" && last.Worker == "" || view.Waiting == engine.WaitsForWorker
	switch at := slices.IndexFunc(r.waits, func(wait v1alpha1.NodeWait) bool { return wait.Path == view.Path }); {
	case !launched && view.Outcome.State == "" && r.uncreated[view.ID] == engine.AttemptEnded:
		return v1alpha1.NodeWait{Reason: v1alpha1.WaitNotCreated}
	case launched && at >= 0:
		return r.waits[at]
	// The journal gets a child's UID shortly after the Create, so a missing one counts only if the status may have left the node out.
	case launched && r.omitsWaits && r.uncreated[view.ID] == engine.Launched:
		return v1alpha1.NodeWait{Reason: v1alpha1.WaitNotCreated}
	default:
		return v1alpha1.NodeWait{}
	}
}

// pendingReasons are Tekton's for a TaskRun whose pod cannot be created, or is in the phase Pending.
var pendingReasons = []string{"Pending", "ExceededResourceQuota", "ExceededNodeResources", "PullImageFailed"}

// podWait says why a TaskRun's pod is pending. It has no Reason if the pod is not.
func podWait(condition *apis.Condition) v1alpha1.NodeWait {
	if condition == nil || !condition.IsUnknown() || !slices.Contains(pendingReasons, condition.Reason) {
		return v1alpha1.NodeWait{}
	}
	return v1alpha1.NodeWait{Reason: v1alpha1.WaitPodPending, Message: condition.Message}
}

// PendingReason says why the node is pending, and has no Reason if it is not. A node whose child is a run is pending if that run's root is.
func (n *Node) PendingReason() v1alpha1.NodeWait {
	last := n.LastAttempt()
	switch inner := n.ChildRoots[last.Child]; {
	case n.Ended():
		return v1alpha1.NodeWait{}
	case inner != nil && n.Running:
		return inner.PendingReason()
	case n.hasPendingTask():
		return v1alpha1.NodeWait{}
	default:
		return n.Wait
	}
}

// hasPendingTask reports whether the node's wait is that of some task in its child, whose other tasks may be running.
func (n *Node) hasPendingTask() bool {
	kind := n.LastAttempt().Kind
	return n.Wait.Reason == v1alpha1.WaitPodPending && (kind == children.PipelineRun || kind == children.CustomRun)
}

// Pending reports whether the node's child cannot be created, or its pod has not started.
func (n *Node) Pending() bool { return n.PendingReason().Reason != "" }

// containsPending reports whether the node, or anything beneath it, is known to be pending.
func (n *Node) containsPending() bool {
	return !n.Ended() && (n.Pending() || n.Body().hasPendingTask() || slices.ContainsFunc(n.Subnodes, (*Node).containsPending))
}

// describePending says what a pending node waits for, as the end of a sentence that starts "waits for".
func describePending(n *Node) string {
	body := n.Body()
	switch wait, last := n.PendingReason(), body.LastAttempt(); {
	case !n.Ended() && body.hasPendingTask():
		return "a pod in its " + last.Kind + " to start" + output.Prefix(": ", podCause(body.Wait.Message))
	case wait.Reason == "":
		return ""
	case body.Waiting == engine.WaitsForWorker:
		return "a worker to start" + output.Prefix(": ", podCause(createCause(wait.Message)))
	case !body.Running:
		return createCause(body.Waiting)
	case wait.Reason == v1alpha1.WaitNotCreated:
		return "its " + last.Kind + " to be created" + output.Prefix(": ", createCause(wait.Message))
	case last.Kind == children.ManifestWork:
		return "its cluster to start it" + output.Prefix(": ", wait.Message)
	default:
		return "its pod to start" + output.Prefix(": ", podCause(wait.Message))
	}
}

var failedCreate = regexp.MustCompile(`waiting to create \w+ \S+: (\S+ "[^"]*" is forbidden: )?`)

// createCause drops the child's name, which a refused Create's message gives twice before the cause.
func createCause(message string) string { return failedCreate.ReplaceAllString(message, "") }

var podCondition = regexp.MustCompile(`pod status "\w+":"\w+"; message: ("(?:[^"\\]|\\.)+")`)

// podCause drops what Tekton puts around a pod's own message, which would fill a row of the tree.
func podCause(message string) string {
	return podCondition.ReplaceAllStringFunc(message, func(wrapped string) string {
		cause, _ := strconv.Unquote(podCondition.FindStringSubmatch(wrapped)[1]) // if that fails, the text is kept as it is
		return cmp.Or(cause, wrapped)
	})
}

// Counts counts a group's nodes by state. Unlike in the journal, pending nodes do not count as running.
type Counts struct {
	engine.Counts
	Pending int
}

// PartCounts counts the nodes in a group.
func (n *Node) PartCounts() Counts {
	body := n.Body()
	total := Counts{Counts: body.Counts}
	var visit func(*Node)
	visit = func(part *Node) {
		switch {
		case part.Ended():
		case part.Pending():
			total.Pending++
			if part.Running {
				total.Running--
			}
		// A child run and a PipelineRun's task each count as one, whatever is in them.
		case part == body || part.Body() == part && !part.IsTask:
			for _, beneath := range part.Subnodes {
				visit(beneath)
			}
		}
	}
	visit(body)
	return total
}
