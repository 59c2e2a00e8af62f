package show

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
)

// Watch shows progress until the target's node has ended, and then describes it.
func Watch(ctx context.Context, env *command.Env, t runtree.Target, options runtree.Options) (*v1beta1.CustomRun, error) {
	var shown string
	return t.Follow(ctx, func(n *runtree.Node, finished bool) error {
		height, onTerminal := output.TerminalHeight(env.Out)
		if err := t.LoadUnlistedWaits(ctx, n, 0); err != nil {
			return err
		}
		bar := progressBar(n.PartCounts()) + "\n"
		if onTerminal || finished {
			if err := t.LoadForDisplay(ctx, n, options); err != nil {
				return err
			}
		}
		var text string
		switch {
		case onTerminal && finished:
			text = erase(shown)
		case onTerminal:
			frame := firstLines(env.RenderTables(describeTables(env, n, options)...), height-3) + "\n" + bar
			// With wrapping off, each line takes one row, so the next frame knows how many to erase.
			text, shown = erase(shown)+"\x1b[?7l"+frame+"\x1b[?7h", frame
		case bar != shown:
			text, shown = bar, bar
		}
		if finished {
			text += env.RenderTables(describeTables(env, n, options)...)
		}
		_, err := io.WriteString(env.Out, text)
		return err
	})
}

func erase(frame string) string {
	if frame == "" {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\x1b[J", strings.Count(frame, "\n"))
}

func firstLines(text string, most int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[:min(len(lines), max(most, 0))], "")
}

func progressBar(c runtree.Counts) string {
	const width = 30
	filled := width * runtree.CountDone(c.Counts) / max(c.Total, 1)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + " " + runtree.Progress(c)
}
