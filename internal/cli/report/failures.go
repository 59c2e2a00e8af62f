package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plan"
)

const (
	maxFailures = 50
	maxLogLines = 40
)

type failures struct {
	Count  int
	Listed []failure
	// Rest counts those that are not listed, by reason.
	Rest string
}

type failure struct{ Path, Facts, Message, Log string }

// listFailures leaves out a group that failed only because a part did.
func listFailures(root *node, logs map[string]string) failures {
	var f failures
	rest := map[string]int{}
	root.walk(func(n *node) {
		blamesPart := n.Outcome.Reason != plan.ReasonTimedOut && slices.Contains(statesOf(n.parts), failed)
		if n.state() != failed || blamesPart {
			return
		}
		f.Count++
		if f.Count > maxFailures {
			rest[text(cmp.Or(n.Outcome.Reason, failed.Word))]++
			return
		}
		f.Listed = append(f.Listed, failure{n.title(), facts(n), text(n.Outcome.Message), lastLines(logs[n.Path])})
	})
	var counts []string
	for _, reason := range slices.Sorted(maps.Keys(rest)) {
		counts = append(counts, fmt.Sprintf("%d %s", rest[reason], reason))
	}
	f.Rest = text(strings.Join(counts, ", "))
	return f
}

// listCancelled returns the first of the cancelled nodes that have a log.
func listCancelled(root *node, logs map[string]string) (listed []failure) {
	root.walk(func(n *node) {
		if log := logs[n.Path]; n.state() == cancelled && log != "" && len(listed) < maxFailures {
			listed = append(listed, failure{Path: n.title(), Facts: facts(n), Log: lastLines(log)})
		}
	})
	return listed
}

func facts(n *node) string {
	phrases := []string{n.Outcome.Reason}
	if n.tolerated {
		phrases[0] += ", tolerated"
	}
	if code := n.Outcome.ExitCode; code != 0 {
		phrases = append(phrases, fmt.Sprintf("exit code %d", code))
	}
	if len(n.Attempts) > 1 {
		phrases = append(phrases, fmt.Sprintf("%d attempts", len(n.Attempts)))
	}
	if last := len(n.Attempts) - 1; last >= 0 && n.Attempts[last].Child != "" {
		phrases = append(phrases, runtree.DescribeChild(n.Attempts[last]))
	}
	return text(strings.Join(phrases, " · "))
}

// colours are common in logs, and would be noise if they were spelled out.
var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)

func lastLines(log string) string {
	lines := strings.Split(strings.TrimRight(log, "\r\n"), "\n")
	lines = lines[max(0, len(lines)-maxLogLines):]
	for i, line := range lines {
		lines[i] = text(strings.ReplaceAll(colours.ReplaceAllString(line, ""), "\t", "    "))
	}
	return strings.Join(lines, "\n")
}
