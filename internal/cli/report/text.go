package report

import (
	"fmt"
	"strings"
	"time"

	"weft.dev/weft/internal/core/plain"
)

// text makes one bounded line of a run's text, with its control characters spelled out.
func text(s string) string {
	const maxText = 600
	return plain.Clip(plain.Text(s), maxText)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(time.Second / 10).String()
	case d < time.Hour:
		return strings.Replace(d.Round(time.Second).String(), "m0s", "m", 1)
	default:
		return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
	}
}

func formatCounts(tallies []stateCount) string {
	phrases := make([]string, len(tallies))
	for i, t := range tallies {
		phrases[i] = fmt.Sprintf("%d %s", t.Count, t.State.Word)
	}
	return strings.Join(phrases, ", ")
}
