package engine

import "weft.dev/weft/internal/core/plan"

// maxLogBytes bounds the logs in one run's journal. It is enough for some hundreds of attempts.
const maxLogBytes = 2 << 20

// StepLog is the end of one step's log. It is stored, since Tekton deletes the pod of a task that times out or is cancelled.
type StepLog struct {
	// Task is set for a task inside a child PipelineRun.
	Task string `json:"task,omitempty"`
	Step string `json:"step"`
	Text string `json:"text"`
}

func logBytes(logs []StepLog) (size int) {
	for _, log := range logs {
		size += len(log.Text)
	}
	return size
}

// HasRoomForLogs reports whether it is still worth reading the log of a child that does not succeed.
func (r *Run) HasRoomForLogs() bool { return r.logBytes < maxLogBytes }

// logsToKeep returns an attempt's logs if they fit. Cancelled attempts get only half of the room, since one failure can
// cancel hundreds, whose logs say less than that of a later failure.
func (r *Run) logsToKeep(n *node, outcome plan.Outcome, logs []StepLog) []StepLog {
	room := maxLogBytes
	// A service that succeeded was cancelled too, and Tekton has deleted its pod.
	if outcome.State != plan.Failed {
		room /= 2
	}
	if outcome.State == plan.Succeeded && !n.Service || r.logBytes >= room {
		return nil
	}
	return logs
}
