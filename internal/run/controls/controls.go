// Package controls reads what users ask of a running CustomRun: a cancel, Weft's annotations, and a stop of its parent.
package controls

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Given is the controls as they are written on the CustomRun. It is comparable, so the caller can tell whether they changed.
type Given struct {
	Cancelled                         bool
	CancelMessage                     v1beta1.CustomRunSpecStatusMessage
	Paused, Parallelism, Retry, Abort string
}

// Of reads a run's controls.
func Of(run *v1beta1.CustomRun) Given {
	return Given{
		Cancelled:     run.IsCancelled(),
		CancelMessage: run.Spec.StatusMessage,
		Paused:        run.Annotations[weft.PausedAnnotation],
		Parallelism:   run.Annotations[weft.ParallelismAnnotation],
		Retry:         run.Annotations[weft.RetryAnnotation],
		Abort:         run.Annotations[weft.AbortAnnotation],
	}
}

// Aborted reports whether the run must end without waiting for anything more than it has to.
func (g Given) Aborted() bool { return g.Abort == "true" }

// Events turns the controls into events, and describes the malformed ones that it ignored.
func (g Given) Events() (events []engine.Event, ignored []string) {
	ignore := func(annotation, value, remedy string) {
		ignored = append(ignored, fmt.Sprintf("ignoring %s %.60q: write %s", annotation, value, remedy))
	}
	for _, flag := range [][2]string{{weft.PausedAnnotation, g.Paused}, {weft.AbortAnnotation, g.Abort}} {
		if value := flag[1]; value != "" && value != "true" && value != "false" {
			ignore(flag[0], value, `"true" or "false"`)
		}
	}
	if g.Cancelled {
		events = append(events, engine.StopRun{Stop: cancelledWith(g.CancelMessage)})
	}
	if g.Aborted() {
		events = append(events, engine.StopRun{Stop: plan.Stop{Mode: plan.Abort, State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "the run was aborted"}})
	}

	bounds, ok := ParseParallelism(g.Parallelism)
	if !ok {
		ignore(weft.ParallelismAnnotation, g.Parallelism, "20 or load=20")
	}
	events = append(events, engine.Controls{Paused: g.Paused == "true", Parallelism: bounds})

	if id, paths, _ := strings.Cut(g.Retry, ":"); id != "" && !strings.Contains(id, "[") && len(SplitList(paths)) > 0 {
		events = append(events, engine.Retry{ID: id, Paths: SplitList(paths)})
	} else if g.Retry != "" {
		ignore(weft.RetryAnnotation, g.Retry, "ID:PATH, as in 1:load[orders]")
	}
	return events, ignored
}

func cancelledWith(message v1beta1.CustomRunSpecStatusMessage) plan.Stop {
	stop := plan.Stop{Mode: plan.Cancel, State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: cmp.Or(string(message), "the run was cancelled")}
	if message == v1beta1.CustomRunCancelledByPipelineTimeoutMsg {
		stop.Reason = plan.ReasonTimedOut
	}
	return stop
}

// ParseParallelism reads the annotation into bounds by path. The run's own path is empty.
func ParseParallelism(text string) (map[string]int, bool) {
	bounds := map[string]int{}
	for _, entry := range SplitList(text) {
		equals := strings.LastIndex(entry, "=")
		bound, err := strconv.Atoi(strings.TrimSpace(entry[equals+1:]))
		if err != nil || bound < 0 {
			return nil, false
		}
		bounds[strings.TrimSpace(entry[:max(equals, 0)])] = bound
	}
	return bounds, true
}

// SplitList returns the texts between commas. A comma inside brackets is part of a key.
func SplitList(list string) []string {
	var entries []string
	start, lastClose, inKey := 0, strings.LastIndex(list, "]"), false
	for i, c := range list + "," {
		switch {
		case c == '[' && i < lastClose:
			inKey = true
		case c == ']':
			inKey = false
		case c == ',' && !inKey:
			if one := strings.TrimSpace(list[start:i]); one != "" {
				entries = append(entries, one)
			}
			start = i + 1
		}
	}
	return entries
}
