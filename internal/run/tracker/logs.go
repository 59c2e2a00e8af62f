package tracker

import (
	"context"
	"slices"
	"strings"
	"time"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube/backoff"
	"weft.dev/weft/internal/run/child"
)

const (
	// logLead is how long before a timeout the log is read. Tekton counts from a start that it has cut to whole seconds.
	logLead = 2 * time.Second
	// maxLogs bounds the steps whose logs are kept for one attempt.
	maxLogs = 4
)

// LogState is the end of the logs of a child that does not succeed. Tekton deletes the pod of a TaskRun that times out or
// is cancelled, and the kubelet removes the logs within a second. So they are read just before either, and again after any failure.
type LogState struct {
	// Wanted is set for a child whose pods are on this cluster. Due is set when the logs must be read before anything else is done.
	Wanted, Due bool
	// ReadAt is when they were last read.
	ReadAt time.Time
	// InnerDeadline is when the next of the tasks inside a PipelineRun times out.
	InnerDeadline time.Time
	Tails         []engine.StepLog
}

func (s State) keepsLogs(env Env) bool { return s.Log.Wanted && !env.LogsFull && !env.Aborted }

// logsAt returns when to read the logs of a running child ahead of a timeout. Zero means never.
func (s State) logsAt(env Env) (at time.Time) {
	deadlines := []time.Time{s.Log.InnerDeadline}
	if s.Seen.Timeout > 0 {
		deadlines = append(deadlines, s.TimeoutFrom.Add(s.Seen.Timeout))
	}
	for _, deadline := range deadlines {
		if ahead := deadline.Add(-logLead); s.keepsLogs(env) && ahead.After(s.Log.ReadAt) {
			at = earliest(at, ahead)
		}
	}
	return at
}

// LogsRead carries the end of each log that was asked for. A Text is empty if the log could not be read.
type LogsRead struct{ Tails []engine.StepLog }

func (e LogsRead) apply(t *transition) {
	t.Log.Due, t.Log.ReadAt, t.Backoff = false, t.Now, backoff.Backoff{}
	var tails []engine.StepLog
	for _, tail := range e.Tails {
		if tail.Text != "" {
			tails = append(tails, tail)
		}
	}
	// Keep what was read before of a task whose pod has gone since.
	for _, earlier := range t.Log.Tails {
		sameTask := func(tail engine.StepLog) bool { return tail.Task == earlier.Task }
		readAgain := slices.ContainsFunc(e.Tails, func(tail engine.StepLog) bool { return sameTask(tail) && tail.Text != "" })
		if !readAgain && (len(e.Tails) == 0 || slices.ContainsFunc(e.Tails, sameTask)) {
			tails = append(tails, earlier)
		}
	}
	t.Log.Tails = tails[:min(len(tails), maxLogs)]
}

// InnerDeadlineSeen says when the next of the tasks inside a PipelineRun times out. It is zero if none can.
type InnerDeadlineSeen struct{ At time.Time }

func (e InnerDeadlineSeen) apply(t *transition) { t.Log.InnerDeadline = e.At }

func (t *Tracker) innerDeadlineOf(e *entry) (next time.Time) {
	for _, task := range t.Owned(t.namespace, e.UID) {
		if deadline := task.Started.Add(task.Timeout); task.Timeout > 0 && deadline.Add(-logLead).After(e.Log.ReadAt) {
			next = earliest(next, deadline)
		}
	}
	return next
}

// logRead is a read in the background, with the tasks and steps that it is of.
type logRead struct {
	background[[]string]
	tails []engine.StepLog
}

func (t *Tracker) readLogs(ctx context.Context, e *entry) {
	texts, done := e.logRead.poll(t.Clock.Now(), func() <-chan []string {
		var containers []child.Container
		e.logRead.tails, containers = t.stepsToRead(e)
		if len(containers) == 0 {
			none := make(chan []string)
			close(none)
			return none
		}
		return t.Pods.ReadLogs(ctx, t.namespace, containers)
	})
	if !done {
		t.apply(e, StillCalling{e.logRead.since})
		return
	}
	for i, text := range texts {
		e.logRead.tails[i].Text = text
	}
	t.apply(e, LogsRead{e.logRead.tails})
}

// stepsToRead returns the step that each TaskRun is at, or failed in, and any that failed before it with onError: continue.
// A service has its sidecars too.
func (t *Tracker) stepsToRead(e *entry) (tails []engine.StepLog, containers []child.Container) {
	runs := []child.Status{e.Seen}
	// No event says that a TaskRun has gone on to its next step.
	if cached, found := e.kind.Cached(t.keyOf("", e.Name)); found && cached.UID == e.UID && !e.Seen.Done() {
		runs[0] = cached
	}
	if e.Kind == children.PipelineRun {
		runs = t.Owned(t.namespace, e.UID)
		// The tasks that failed come first, since they are the cause.
		rank := map[plan.State]int{plan.Failed: -1}
		slices.SortStableFunc(runs, func(a, b child.Status) int { return rank[a.AsTask().State] - rank[b.AsTask().State] })
	}
	for _, run := range runs {
		wanted := []string{run.Steps.Continued, run.Steps.Current}
		if e.Service != NoService {
			wanted = append(wanted, run.Sidecars...)
		}
		for _, container := range wanted {
			if container != "" && run.Steps.Pod != "" && len(tails) < maxLogs {
				tails = append(tails, engine.StepLog{Task: run.Inner.Task, Step: strings.TrimPrefix(container, child.StepPrefix)})
				containers = append(containers, child.Container{Pod: run.Steps.Pod, Name: container})
			}
		}
	}
	return tails, containers
}
