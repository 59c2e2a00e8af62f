package report

import (
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// state has a sign and a word beside its colour.
type state struct {
	Word, Sign string
	// urgency decides which state stands for many.
	urgency int
}

var (
	succeeded = state{"succeeded", "✓", 0}
	skipped   = state{"skipped", "»", 1}
	waiting   = state{"waiting", "○", 2}
	cancelled = state{"cancelled", "⊘", 3}
	running   = state{"running", "►", 4}
	failed    = state{"failed", "✕", 5}
)

func stateOf(ended plan.State, isRunning bool) state {
	switch {
	case ended == plan.Succeeded:
		return succeeded
	case ended == plan.Failed:
		return failed
	case ended == plan.Skipped:
		return skipped
	case ended == plan.Cancelled:
		return cancelled
	case isRunning:
		return running
	default:
		return waiting
	}
}

func mostUrgent(states []state) state {
	most := succeeded
	for _, s := range states {
		if s.urgency > most.urgency {
			most = s
		}
	}
	return most
}

type stateCount struct {
	State state
	Count int
}

func nonzeroCounts(c engine.Counts) []stateCount {
	var nonzero []stateCount
	for _, t := range []stateCount{
		{succeeded, c.Succeeded}, {failed, c.Failed}, {running, c.Running}, {cancelled, c.Cancelled}, {skipped, c.Skipped},
		{waiting, c.Total - c.Succeeded - c.Failed - c.Running - c.Cancelled - c.Skipped},
	} {
		if t.Count > 0 {
			nonzero = append(nonzero, t)
		}
	}
	return nonzero
}

func countStates(states []state) []stateCount {
	by := map[state]int{}
	for _, s := range states {
		by[s]++
	}
	return nonzeroCounts(engine.Counts{
		Total: len(states), Succeeded: by[succeeded], Failed: by[failed], Running: by[running], Cancelled: by[cancelled], Skipped: by[skipped],
	})
}
