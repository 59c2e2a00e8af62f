package logs

import (
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/engine"
)

// printKept prints the last lines that the journal has of a pod whose log cannot be read. gone says what is missing.
func (r *Collector) printKept(gone string, at location) error {
	if len(at.kept) == 0 {
		r.warnf("%s of %s is gone", gone, at)
		return nil
	}
	r.warnf("%s of %s is gone, so only its last lines are left", gone, at)
	return r.printStepLogs(at.kept, at)
}

func (r *Collector) printStepLogs(logs []engine.StepLog, at location) error {
	for _, log := range logs {
		lines := slices.Collect(strings.Lines(log.Text))
		if r.tail != nil {
			lines = lines[max(0, len(lines)-int(*r.tail)):]
		}
		step := at
		step.path = runtree.JoinPath(at.path, log.Task)
		if err := r.printLines(strings.NewReader(strings.Join(lines, "")), fmt.Sprintf("[%s : %s] ", step, log.Step)); err != nil {
			return err
		}
	}
	return nil
}

// keptOf returns the logs that the journal has of an attempt. Those of a PipelineRun's task are with that PipelineRun's node.
func keptOf(n *runtree.Node, attempt engine.AttemptView) []engine.StepLog {
	if !n.IsTask || n.Name == "" {
		return attempt.Logs
	}
	return keptOfTask(n.Parent.Parent.LastAttempt().Logs, n.Name)
}

func keptOfTask(logs []engine.StepLog, task string) (kept []engine.StepLog) {
	for _, log := range logs {
		if log.Task == task {
			kept = append(kept, engine.StepLog{Step: log.Step, Text: log.Text})
		}
	}
	return kept
}
