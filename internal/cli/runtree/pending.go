package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// A node is pending while its child cannot be created or its pod has not started. The journal counts most such nodes as running.

// mayOmitWaits reports whether a run may have pending nodes that its status does not name, or names by a clipped path.
func mayOmitWaits(details v1alpha1.RunDetails) bool {
	return len(details.Waiting) >= status.RoomForWaits(details) ||
		slices.ContainsFunc(details.Waiting, func(wait v1alpha1.NodeWait) bool { return isClipped(wait.Path) })
}

// isClipped reports whether a status may have cut the middle out of a text.
func isClipped(text string) bool { return strings.Contains(text, "…") }

// creations gives, by node ID, the record that launched a child or postponed one, where no UID has been recorded since.
func creations(records []engine.Record) map[string]engine.RecordType {
	open := map[string]engine.RecordType{}
	for i := range records {
		switch record := &records[i]; {
		case record.Type == engine.Launched, record.Postpones():
			open[record.Node] = record.Type
		case record.Type == engine.Bound, record.Type == engine.Opened, record.Type == engine.Rested, record.Type == engine.Ended:
			delete(open, record.Node)
		}
	}
	return open
}

// waitOf is what the run's status and journal say of a node.
func (r *replay) waitOf(view *engine.View) v1alpha1.NodeWait {
	launched := view.Running && len(view.Attempts) > 0 && view.Attempts[len(view.Attempts)-1].Child != ""
	switch at := slices.IndexFunc(r.waits, func(wait v1alpha1.NodeWait) bool { return wait.Path == view.Path }); {
	case !launched && view.Outcome.State == "" && r.uncreated[view.ID] == engine.Rested:
		return v1alpha1.NodeWait{Reason: v1alpha1.WaitNotCreated}
	case launched && at >= 0:
		return r.waits[at]
	// A UID is recorded a moment late, so its absence counts only where the status cannot tell.
	case launched && r.omitsWaits && r.uncreated[view.ID] == engine.Launched:
		return v1alpha1.NodeWait{Reason: v1alpha1.WaitNotCreated}
	default:
		return v1alpha1.NodeWait{}
	}
}

// pendingReasons are Tekton's for a TaskRun whose pod cannot be created, or is in the phase Pending.
var pendingReasons = []string{"Pending", "ExceededResourceQuota", "ExceededNodeResources", "PullImageFailed"}

// podWait reads a TaskRun's condition.
func podWait(condition *apis.Condition) v1alpha1.NodeWait {
	if condition == nil || !condition.IsUnknown() || !slices.Contains(pendingReasons, condition.Reason) {
		return v1alpha1.NodeWait{}
	}
	return v1alpha1.NodeWait{Reason: v1alpha1.WaitPodPending, Message: condition.Message}
}

// pendingFor says why the node is pending, and has no Reason if it is not. A run with one child is pending as that child is.
func (n *node) pendingFor() v1alpha1.NodeWait {
	last := n.lastAttempt()
	switch inner := n.inner[last.Child]; {
	case n.ended():
		return v1alpha1.NodeWait{}
	case inner != nil && n.Running:
		return inner.pendingFor()
	case n.waitsWithin():
		return v1alpha1.NodeWait{}
	default:
		return n.wait
	}
}

// waitsWithin reports whether the node's wait is that of some task in its child, whose other tasks may be running.
func (n *node) waitsWithin() bool {
	kind := n.lastAttempt().Kind
	return n.wait.Reason == v1alpha1.WaitPodPending && (kind == children.PipelineRun || kind == children.CustomRun)
}

func (n *node) pending() bool { return n.pendingFor().Reason != "" }

// holdsPending reports whether the node, or anything beneath it, is known to be pending.
func (n *node) holdsPending() bool {
	return !n.ended() && (n.pending() || n.body().waitsWithin() || slices.ContainsFunc(n.parts, (*node).holdsPending))
}

// pendingInWords completes "waits for".
func pendingInWords(n *node) string {
	body := n.body()
	switch wait, last := n.pendingFor(), body.lastAttempt(); {
	case !n.ended() && body.waitsWithin():
		return "a pod in its " + last.Kind + " to start" + led(": ", podCause(body.wait.Message))
	case wait.Reason == "":
		return ""
	case !body.Running:
		return createCause(body.Waiting)
	case wait.Reason == v1alpha1.WaitNotCreated:
		return "its " + last.Kind + " to be created" + led(": ", createCause(wait.Message))
	case last.Kind == children.ManifestWork:
		return "its cluster to start it" + led(": ", wait.Message)
	default:
		return "its pod to start" + led(": ", podCause(wait.Message))
	}
}

var failedCreate = regexp.MustCompile(`waiting to create \w+ \S+: (\S+ "[^"]*" is forbidden: )?`)

// createCause drops the child's name, which a refused Create's message gives twice before the cause.
func createCause(message string) string { return failedCreate.ReplaceAllString(message, "") }

var podCondition = regexp.MustCompile(`pod status "\w+":"\w+"; message: ("(?:[^"\\]|\\.)+")`)

// podCause drops what Tekton puts around a pod's own message, which would fill a row of the tree.
func podCause(message string) string {
	return podCondition.ReplaceAllStringFunc(message, func(wrapped string) string {
		cause, _ := strconv.Unquote(podCondition.FindStringSubmatch(wrapped)[1]) // if it does not unquote, it stands
		return cmp.Or(cause, wrapped)
	})
}

// counts are a group's, with the pending nodes apart from the running ones.
type counts struct {
	engine.Counts
	pending int
}

func (n *node) counts() counts {
	body := n.body()
	total := counts{Counts: body.Counts}
	var visit func(*node)
	visit = func(part *node) {
		switch {
		case part.ended():
		case part.pending():
			total.pending++
			if part.Running {
				total.Running--
			}
		// A child run and a PipelineRun's task each count as one, whatever is in them.
		case part == body || part.body() == part && !part.isTask:
			for _, beneath := range part.parts {
				visit(beneath)
			}
		}
	}
	visit(body)
	return total
}
