package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
)

// watch shows progress until the target's node has ended, and then describes it.
func (env *app) watch(ctx context.Context, t target, options treeOptions) (*v1beta1.CustomRun, error) {
	var shown string
	return t.follow(ctx, func(n *node, over bool) error {
		height, onTerminal := terminalHeight(env.out)
		if err := t.readUnnamedWaits(ctx, n, 0); err != nil {
			return err
		}
		bar := progressBar(n.counts()) + "\n"
		if onTerminal || over {
			if err := t.readShown(ctx, n, options); err != nil {
				return err
			}
		}
		var text string
		switch {
		case onTerminal && over:
			text = erase(shown)
		case onTerminal:
			frame := firstLines(env.render(env.description(n, options)...), height-3) + "\n" + bar
			// With wrapping off, each line takes one row, so the next frame knows how many to erase.
			text, shown = erase(shown)+"\x1b[?7l"+frame+"\x1b[?7h", frame
		case bar != shown:
			text, shown = bar, bar
		}
		if over {
			text += env.render(env.description(n, options)...)
		}
		_, err := io.WriteString(env.out, text)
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

func progressBar(c counts) string {
	const width = 30
	filled := width * done(c.Counts) / max(c.Total, 1)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + " " + progress(c)
}
