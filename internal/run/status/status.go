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
	"unicode"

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
	// ReasonNewerJournal holds a run that a later release started.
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
	// Revision is not shown, but a new one is written even if the counts are the same,
	// since those who read the journal do so again only when the run has changed.
	Revision int
	Format   Format
	// Children is set only for a Dialect that ListsChildren.
	Children []engine.LatestChild
}

// Format is the wording that the users of another project's kind depend on. Any of it may be left out.
type Format struct {
	// Reason rewords the condition's reason.
	Reason func(reason string, run Report) string
	// Progress replaces the counts in the message.
	Progress func(engine.Counts) string
	// Details gives a struct that embeds Weft's extraFields.
	Details func(v1alpha1.RunDetails, Report) any
	// ListsChildren asks for Report.Children, which would otherwise be most of the cost of a pass.
	ListsChildren bool
	// NoResults keeps the outcome's results out of the status.
	NoResults bool
}

func (d Format) reword(condition *apis.Condition, run Report) {
	if d.Reason != nil {
		condition.Reason = d.Reason(condition.Reason, run)
	}
}

func (d Format) progress(counts engine.Counts) string {
	if d.Progress != nil {
		return d.Progress(counts)
	}
	return progress(counts)
}

// Build gives the status at a moment.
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

func details(report Report) v1alpha1.RunDetails {
	details := v1alpha1.RunDetails{Counts: v1alpha1.Counts(report.Counts), JournalBytes: report.JournalBytes}
	for _, failure := range report.Failures {
		details.Failures = append(details.Failures, v1alpha1.NodeFailure{
			Path: Clip(failure.Path, maxPath), Reason: Clip(failure.Outcome.Reason, maxReason), Message: Clip(failure.Outcome.Message, maxDetail),
		})
	}
	for _, open := range report.Approvals {
		approvers := slices.Clone(open.Users)
		for _, group := range open.Groups {
			approvers = append(approvers, "group "+group)
		}
		details.Approvals = append(details.Approvals, v1alpha1.ApprovalRequest{
			Path: Clip(open.Path, maxPath), Request: open.Request, Message: Clip(open.Message, maxDetail),
			Approvers: Clip(cmp.Or(strings.Join(approvers, ", "), "anyone"), maxPath),
		})
	}
	details.Waiting = waiting(report, RoomForWaits(details))
	return details
}

// RoomForWaits is how many waits a status lists beside its failures and approvals.
func RoomForWaits(details v1alpha1.RunDetails) int {
	const most, entries = 5, 20
	return min(most, (entries-len(details.Failures)-len(details.Approvals))/2)
}

func waiting(report Report, room int) (listed []v1alpha1.NodeWait) {
	all := slices.Clip(report.Waiting)
	for _, node := range report.Postponed {
		all = append(all, v1alpha1.NodeWait{Path: node.Path, Reason: v1alpha1.WaitNotCreated, Message: node.Outcome.Message})
	}
	for _, wait := range all[:min(len(all), room)] {
		listed = append(listed, v1alpha1.NodeWait{Path: Clip(wait.Path, maxPath), Reason: wait.Reason, Message: Clip(wait.Message, maxWait)})
	}
	return listed
}

// Clip bounds the size that text takes as JSON, and takes out what a terminal would act on.
// It cuts the middle, since a nested failure's cause is at the end.
func Clip(text string, size int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
	if runesThatFit(slices.All(runes), size) == len(runes) {
		return string(runes)
	}
	head, tail := runesThatFit(slices.All(runes), size/2), runesThatFit(slices.Backward(runes), size/2-len("…"))
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
}

// runesThatFit counts the runes that fit in size bytes of JSON.
func runesThatFit(runes func(func(int, rune) bool), size int) int {
	count := 0
	for _, r := range runes {
		encoded, _ := json.Marshal(string(r))
		if size -= len(encoded) - len(`""`); size < 0 {
			break
		}
		count++
	}
	return count
}

// Details reads a run's extraFields. A run that Weft has not reported on has none.
func Details(run *v1beta1.CustomRun) v1alpha1.RunDetails {
	var details v1alpha1.RunDetails
	_ = run.Status.DecodeExtraFields(&details) // anything else there is not Weft's
	return details
}
