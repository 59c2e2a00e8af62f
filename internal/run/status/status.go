// Package status turns a run's summary into the status of its CustomRun, and writes it.
package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The reasons of a run that has not finished.
const (
	ReasonRunning  = "Running"
	ReasonPaused   = "Paused"
	ReasonStopping = "Stopping"
	// ReasonNewerJournal is that of a run which a later release started, and which waits for an upgrade.
	ReasonNewerJournal = "JournalVersionUnknown"
)

// These keep a status under 16 KiB beside its results, with every list full.
const (
	maxMessage = 2000
	maxDetail  = 200
	maxPath    = 160
	maxReason  = 60
	// The cause of a wait is often in the middle of a scheduler's or a quota's long message.
	maxWait = 2 * maxDetail
)

// Report is all that goes into a status.
type Report struct {
	engine.Summary
	Started time.Time
	// Notes say what the run waits for, or has had to ignore.
	Notes []string
	// Waiting lists the nodes whose child is launched and cannot start.
	Waiting []v1alpha1.NodeWait
	// Reason, if set, replaces that of a run that has not finished.
	Reason       string
	JournalBytes int
	// Revision is not shown, but a change of it forces a write even if the counts are the same. Readers of the journal
	// watch the CustomRun, and only read again when that changes.
	Revision int
	Format   Format
	// CloudEvent is that of v1alpha1.RunDetails.
	CloudEvent bool
	// Children is set only for a Format that has ListsChildren.
	Children []engine.LatestChild
}

// Build returns the status at a moment.
func Build(report Report, now time.Time) v1beta1.CustomRunStatus {
	status := attemptStatus(report.Outcome, report.Started, now)
	condition := &status.Conditions[0]
	parts := []string{report.Format.progress(report.Counts)}
	if report.Outcome.State == "" {
		condition.Reason = cmp.Or(report.Reason, runningReason(report.Summary))
		parts = slices.Concat(parts, activity(report.Summary), report.Notes)
	} else {
		parts = finalMessage(report.Summary, parts[0])
	}
	condition.Message = Clip(strings.Join(parts, "; "), maxMessage)

	if report.Format.NoResults {
		report.Outcome.Results = nil
	}
	for _, name := range slices.Sorted(maps.Keys(report.Outcome.Results)) {
		status.Results = append(status.Results, v1beta1.CustomRunResult{Name: name, Value: report.Outcome.Results[name].String()})
	}
	const maxRetries = 5
	for _, past := range report.Retries[max(0, len(report.Retries)-maxRetries):] {
		retried := attemptStatus(past.Outcome, past.Start, past.End)
		report.Format.reword(&retried.Conditions[0], Report{Summary: engine.Summary{Outcome: past.Outcome}})
		status.RetriesStatus = append(status.RetriesStatus, retried)
	}
	report.Format.reword(condition, report)
	var extra any = details(report)
	if extend := report.Format.Details; extend != nil {
		extra = extend(details(report), report)
	}
	status.ExtraFields.Raw, _ = json.Marshal(extra) // plain structs always encode
	return status
}

func attemptStatus(outcome plan.Outcome, start, now time.Time) v1beta1.CustomRunStatus {
	at := metav1.NewTime(now).Rfc3339Copy()
	condition := apis.Condition{
		Type: apis.ConditionSucceeded, Status: corev1.ConditionUnknown, LastTransitionTime: apis.VolatileTime{Inner: at},
		Reason: finalReason(outcome), Message: Clip(outcome.Message, maxDetail),
	}
	var status v1beta1.CustomRunStatus
	status.StartTime = new(metav1.NewTime(start).Rfc3339Copy())
	switch outcome.State {
	case "":
	case plan.Succeeded:
		condition.Status, status.CompletionTime = corev1.ConditionTrue, &at
	default:
		condition.Status, status.CompletionTime = corev1.ConditionFalse, &at
	}
	status.Conditions = duckv1.Conditions{condition}
	return status
}

func finalReason(outcome plan.Outcome) string {
	switch {
	case outcome.State == plan.Cancelled && outcome.Reason != plan.ReasonSuperseded:
		return v1beta1.CustomRunReasonCancelled.String()
	case outcome.Reason == plan.ReasonTimedOut:
		return v1beta1.CustomRunReasonTimedOut.String()
	default:
		return Clip(cmp.Or(outcome.ChildReason, outcome.Reason), maxReason)
	}
}

func finalMessage(summary engine.Summary, progress string) []string {
	outcome := summary.Outcome
	switch {
	case outcome.Message == "":
		return []string{progress}
	case summary.Counts.Total <= 1, outcome.State == plan.Cancelled:
		return []string{outcome.Message}
	default:
		return []string{progress, outcome.Message}
	}
}

func runningReason(summary engine.Summary) string {
	switch {
	case summary.Paused:
		return ReasonPaused
	case summary.Stop.Mode != plan.Continue:
		return ReasonStopping
	default:
		return ReasonRunning
	}
}

func progress(counts engine.Counts) string {
	text := fmt.Sprintf("%d/%d done", counts.Succeeded+counts.Failed+counts.Skipped+counts.Cancelled, counts.Total)
	for _, count := range []struct {
		n    int
		word string
	}{{counts.Running, "running"}, {counts.Failed, "failed"}, {counts.Cancelled, "cancelled"}, {counts.Skipped, "skipped"}} {
		if count.n > 0 {
			text += fmt.Sprintf(", %d %s", count.n, count.word)
		}
	}
	return text
}

func activity(summary engine.Summary) []string {
	var notes []string
	if summary.Stop.Mode != plan.Continue {
		notes = append(notes, "stopping: "+strings.TrimSuffix(summary.Stop.Message, "."))
	}
	if summary.InFinally {
		notes = append(notes, "running finally")
	}
	if len(summary.Approvals) > 0 {
		notes = append(notes, fmt.Sprintf("waiting for approval of %q", summary.Approvals[0].Path))
	}
	if len(summary.Postponed) > 0 {
		notes = append(notes, summary.Postponed[0].Outcome.Message)
	}
	if len(summary.UnmatchedPaths) > 0 {
		notes = append(notes, fmt.Sprintf("weft.dev/parallelism names %q, where there is no loop or graph so far", summary.UnmatchedPaths[0]))
	}
	if summary.Notice != "" {
		notes = append(notes, summary.Notice)
	}
	return notes
}
