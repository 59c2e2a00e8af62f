package tracker

import (
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Report is what the run's status says of its children.
type Report struct {
	// NotCreated counts the children that the engine counts as running, but that do not exist yet.
	NotCreated int
	// Waiting lists the nodes whose work cannot start, in the order of their launch.
	Waiting []v1alpha1.NodeWait
	// Notes describe one waiting child of each phase, and any failure of a pod list or a cleanup.
	Notes []string
}

// Report describes the children as they stand.
func (t *Tracker) Report() Report {
	report := Report{NotCreated: len(t.creates)}
	noted := map[Phase]bool{}
	for _, e := range inOrder(t.waiting) {
		note, path := e.Waiting, e.launch.Path
		switch {
		case e.Phase == Creating:
			report.Waiting = append(report.Waiting, v1alpha1.NodeWait{Path: path, Reason: v1alpha1.WaitNotCreated, Message: note})
		case e.Phase == Running && e.Seen.Progress != "":
			note = child.InnerTask{Task: path}.Describe("on cluster " + e.Cluster + ": " + e.Seen.Progress)
		case e.pending.message != "":
			report.Waiting = append(report.Waiting, v1alpha1.NodeWait{Path: path, Reason: v1alpha1.WaitPodPending, Message: e.pending.String()})
			note = "waiting for a pod to start: " + child.InnerTask{Task: path}.Describe(e.pending.String())
		}
		if e.Phase <= Withdrawing && e.queueItem.queue != &t.creates {
			report.NotCreated++
		}
		if !noted[e.Phase] && note != "" {
			noted[e.Phase], report.Notes = true, append(report.Notes, note)
		}
	}
	for _, failure := range []string{t.pods.failure, t.collector.failure} {
		if failure != "" {
			report.Notes = append(report.Notes, failure)
		}
	}
	return report
}
