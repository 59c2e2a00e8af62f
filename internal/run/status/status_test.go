package status

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func TestCondition(t *testing.T) {
	busy := engine.Counts{Total: 1000, Succeeded: 409, Failed: 3, Running: 20}
	const progress = "412/1000 done, 20 running, 3 failed"
	done := engine.Counts{Total: 4, Succeeded: 1, Failed: 1, Cancelled: 1, Skipped: 1}
	for name, test := range map[string]struct {
		summary         engine.Summary
		notes           []string
		status          corev1.ConditionStatus
		reason, message string
	}{
		"running": {summary: engine.Summary{Counts: busy}, status: "Unknown", reason: "Running", message: progress},
		"waiting": {
			summary: engine.Summary{Counts: busy}, notes: []string{"waiting for 100% of quota"},
			status: "Unknown", reason: "Running", message: progress + "; waiting for 100% of quota",
		},
		"paused": {summary: engine.Summary{Counts: busy, Paused: true}, status: "Unknown", reason: "Paused", message: progress},
		"stopping": {
			summary: engine.Summary{Counts: busy, InFinally: true, Stop: plan.Stop{Mode: plan.Drain, Message: "load failed"}},
			status:  "Unknown", reason: "Stopping", message: progress + "; stopping: load failed; running finally",
		},
		"succeeded": {
			summary: engine.Summary{Counts: engine.Counts{Total: 2, Succeeded: 2}, Outcome: plan.Succeed(nil)},
			status:  "True", reason: "Succeeded", message: "2/2 done",
		},
		"failed": {
			summary: engine.Summary{Counts: done, Outcome: plan.Fail(plan.ReasonFailed, "load failed")},
			status:  "False", reason: "Failed", message: "4/4 done, 1 failed, 1 cancelled, 1 skipped; load failed",
		},
		"invalid": {
			summary: engine.Summary{Counts: engine.Counts{Total: 1, Failed: 1}, Outcome: plan.Fail(plan.ReasonInvalid, "a cycle")},
			status:  "False", reason: "ValidationFailed", message: "a cycle",
		},
		"timed out": {
			summary: engine.Summary{Outcome: plan.Fail(plan.ReasonTimedOut, "timed out after 1h")},
			status:  "False", reason: "CustomRunTimedOut", message: "timed out after 1h",
		},
		"cancelled by the parent's timeout": {
			summary: engine.Summary{Counts: done, Outcome: plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonTimedOut, Message: "the parent timed out"}},
			status:  "False", reason: "CustomRunCancelled", message: "the parent timed out",
		},
		"terminal escapes": {
			summary: engine.Summary{Outcome: plan.Fail(plan.ReasonFailed, "a\x1b[2Jb\rc")},
			status:  "False", reason: "Failed", message: "a [2Jb c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			status := Build(Report{Summary: test.summary, Notes: test.notes, Started: noon}, noon.Add(time.Minute))
			if len(status.Conditions) != 1 {
				t.Fatalf("conditions are %+v, want Succeeded alone", status.Conditions)
			}
			got := status.Conditions[0]
			if got.Status != test.status || got.Reason != test.reason || got.Message != test.message {
				t.Errorf("got %s %s %q, want %s %s %q", got.Status, got.Reason, got.Message, test.status, test.reason, test.message)
			}
			if !status.StartTime.Time.Equal(noon) || (status.CompletionTime == nil) != got.IsUnknown() {
				t.Errorf("started %v and completed %v", status.StartTime, status.CompletionTime)
			}
		})
	}
}

func TestResultsAreSortedAndWhole(t *testing.T) {
	long := strings.Repeat("x", 20_000)
	outcome := plan.Succeed(map[string]plan.Value{"b": plan.Text(long), "a": plan.Text("1\t2")})
	want := []v1beta1.CustomRunResult{{Name: "a", Value: "1\t2"}, {Name: "b", Value: long}}
	if diff := cmp.Diff(want, Build(Report{Summary: engine.Summary{Outcome: outcome}}, noon).Results); diff != "" {
		t.Error(diff)
	}
}

func TestStatusStaysSmall(t *testing.T) {
	for name, unit := range map[string]string{
		"plain": "x", "escaped in JSON": `<"\&>`, "newlines": "\n", "control": "\x00\x1b\u2028", "four-byte": "𝔴", "not UTF-8": "\xff",
	} {
		t.Run(name, func(t *testing.T) {
			text := strings.Repeat(unit, 5000)
			failed := plan.Outcome{State: plan.Failed, Reason: text, Message: text}
			const most = math.MaxInt32
			report := Report{Started: noon, Notes: []string{text, text}, JournalBytes: most, Summary: engine.Summary{
				Counts: engine.Counts{Total: most, Running: most, Succeeded: most, Failed: most, Skipped: most, Cancelled: most},
				Stop:   plan.Stop{Mode: plan.Cancel, Message: text}, Notice: text,
			}}
			for range 10 {
				report.Failures = append(report.Failures, engine.Failure{Path: text, Outcome: failed})
				report.Retries = append(report.Retries, engine.PastAttempt{Outcome: failed, Start: noon, End: noon})
				report.Approvals = append(report.Approvals, engine.OpenApproval{
					Path: text, Request: strings.Repeat("r", 63), Approval: plan.Approval{Message: text, Users: []string{text}, Groups: []string{text}},
				})
			}
			report.Postponed = report.Failures
			// Waits take the room that failures leave.
			for ; len(report.Failures) > 0; report.Failures = report.Failures[1:] {
				for _, report.Outcome = range []plan.Outcome{{}, failed} {
					status := Build(report, noon)
					encoded, err := json.Marshal(status)
					if err != nil || len(encoded) >= 16<<10 || !utf8.ValidString(status.Conditions[0].Message) {
						t.Errorf("the status takes %d bytes, or is not text: %v", len(encoded), err)
					}
				}
			}
		})
	}
}

func TestClipKeepsBothEnds(t *testing.T) {
	got := Clip("task load"+strings.Repeat("/step", 100)+": out of memory", 60)
	if !strings.HasPrefix(got, "task load") || !strings.HasSuffix(got, "out of memory") || len(got) > 60 {
		t.Errorf("got %q", got)
	}
}
