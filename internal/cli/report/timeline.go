package report

import (
	"fmt"
	"slices"
	"time"
)

// What the timeline lists before it folds.
const (
	maxRows       = 300
	maxTasks      = 40
	maxIterations = 10
	maxBars       = 100
	maxIndent     = 6
)

type timeline struct {
	Ticks []tick
	Rows  []row

	start  time.Time
	length time.Duration
}

type tick struct{ At, Label string }

type row struct {
	target
	Label, Tooltip string
	Indent         int
	State          state
	Critical       bool
	// Folded marks a row that stands for many nodes, and Group one whose parts do the work.
	Folded, Group bool
	Bars          []bar
	Took, Queued  string
}

// bar has its place in percent of the run's length.
type bar struct {
	X, Width string
	// Class is queued, critical or a state.
	Class string
}

func newTimeline(root *node, start, end time.Time) timeline {
	t := timeline{start: start, length: max(end.Sub(start), time.Millisecond)}
	step := tickStep(t.length)
	// A label needs room to the right of its tick.
	for at := time.Duration(0); at < t.length-t.length/16; at += step {
		t.Ticks = append(t.Ticks, tick{t.percent(at), duration(at)})
	}
	if len(root.parts) == 0 {
		t.add(root, 0)
		t.Rows[0].Label = root.title()
	}
	t.addParts(root, 0)
	return t
}

func tickStep(length time.Duration) time.Duration {
	const maxTicks = 8
	for _, unit := range []time.Duration{time.Millisecond, 100 * time.Millisecond, time.Second, time.Minute, time.Hour} {
		for _, times := range []time.Duration{1, 2, 5, 10, 30} {
			if length <= maxTicks*times*unit && (unit != 100*time.Millisecond || times < 10) {
				return times * unit
			}
		}
	}
	return (length / maxTicks).Round(24 * time.Hour)
}

func (t *timeline) percent(d time.Duration) string {
	return fmt.Sprintf("%.2f%%", 100*float64(d)/float64(t.length))
}

func (t *timeline) bar(s span, class string) bar {
	// Even an instant gets a sliver.
	width := min(max(s.to.Sub(s.from), t.length/400), t.length)
	return bar{t.percent(min(max(s.from.Sub(t.start), 0), t.length-width)), t.percent(width), class}
}

func (t *timeline) addParts(group *node, indent int) {
	limit := maxTasks
	if group.IsLoop {
		limit = maxIterations
	}
	kept, folded := mostRelevant(group.parts, limit)
	if !group.IsLoop {
		kept = slices.SortedStableFunc(slices.Values(kept), byStart)
	}
	for _, part := range kept {
		t.add(part, indent)
		// Iterations are alike, so only a few, and those that failed or are critical, show their parts.
		const few = 3
		if len(t.Rows) < maxRows && (!group.IsLoop || len(kept) <= few || part.hasFailure() || part.critical) {
			t.addParts(part, min(indent+1, maxIndent))
		}
	}
	if len(folded) > 0 {
		t.addFolded(folded, indent)
	}
	if group.Unexpanded > 0 {
		rest := group.partStates()[len(group.parts)]
		t.Rows = append(t.Rows, row{Label: fmt.Sprintf("%d not started", group.Unexpanded), Indent: indent, State: rest, Folded: true})
	}
}

// byStart puts what never started last.
func byStart(a, b *node) int {
	if a.start.IsZero() || b.start.IsZero() {
		return b.start.Compare(a.start)
	}
	return a.start.Compare(b.start)
}

func (t *timeline) add(n *node, indent int) {
	r := row{Label: n.label(), Tooltip: n.tooltip(), Indent: indent, State: n.state(), Critical: n.critical, Group: n.isGroup(), target: target{path: n.Path}}
	for _, s := range n.spans[max(0, len(n.spans)-maxBars):] {
		if s.queued {
			r.Bars = append(r.Bars, t.bar(s, "queued"))
			continue
		}
		r.Bars = append(r.Bars, t.bar(s, s.state.Word))
		if n.critical && !r.Group {
			r.Bars = append(r.Bars, t.bar(s, "critical"))
		}
	}
	if n.took() > 0 {
		r.Took = duration(n.took())
	}
	if n.queued() > 0 {
		r.Queued = duration(n.queued())
	}
	t.Rows = append(t.Rows, r)
}

// addFolded shows when any of the nodes was queued, at work, or on the critical path.
func (t *timeline) addFolded(nodes []*node, indent int) {
	states := statesOf(nodes)
	r := row{
		Label: fmt.Sprintf("%d more", len(nodes)), Tooltip: formatCounts(countStates(states)),
		Indent: indent, State: mostUrgent(states), Folded: true,
	}
	layers := map[string][]span{}
	var longest, longestQueued time.Duration
	for _, n := range nodes {
		longest, longestQueued = max(longest, n.took()), max(longestQueued, n.queued())
		r.Critical = r.Critical || n.critical
		for _, s := range n.spans {
			class := s.state.Word
			if s.queued {
				class = "queued"
			} else if n.critical {
				layers["critical"] = append(layers["critical"], s)
			}
			layers[class] = append(layers[class], s)
		}
	}
	for _, class := range []string{"queued", succeeded.Word, waiting.Word, cancelled.Word, running.Word, failed.Word, "critical"} {
		for _, s := range merged(layers[class], t.length/maxBars) {
			r.Bars = append(r.Bars, t.bar(s, class))
		}
	}
	if longest > 0 {
		r.Took = "≤ " + duration(longest)
	}
	if longestQueued > 0 {
		r.Queued = "≤ " + duration(longestQueued)
	}
	t.Rows = append(t.Rows, r)
}

// merged joins the spans that overlap, or that are no further apart than gap.
func merged(spans []span, gap time.Duration) []span {
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	var joined []span
	for _, s := range spans {
		if last := len(joined) - 1; last < 0 || s.from.Sub(joined[last].to) > gap {
			joined = append(joined, s)
		} else if s.to.After(joined[last].to) {
			joined[last].to = s.to
		}
	}
	return joined
}
