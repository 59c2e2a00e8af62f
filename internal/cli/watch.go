package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
)

// poll calls step until it is done. The controller writes a status at most once a second, so a watch would be no faster.
func poll(ctx context.Context, step func() (done bool, err error)) error {
	const interval, outage = 500 * time.Millisecond, 2 * time.Minute
	for lastAnswer := time.Now(); ; {
		switch done, err := step(); {
		case err == nil && done:
			return nil
		case err == nil:
			lastAnswer = time.Now()
		case !mayPass(err) || time.Since(lastAnswer) > outage:
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

// follow hands see the target's node as it changes, until it is over. It waits for a node that is yet to appear.
func (t target) follow(ctx context.Context, see func(n *node, over bool) error) (*v1beta1.CustomRun, error) {
	err := poll(ctx, func() (bool, error) {
		run, err := t.refresh(ctx, t.run)
		if err != nil {
			return false, err
		}
		t.run = run
		root, err := t.read(ctx, run)
		if err == nil {
			err = t.reach(ctx, root, t.path())
		}
		if err != nil {
			return false, err
		}
		n, err := root.find(t.path())
		if err != nil {
			if root.mayGain(t.path()) && !run.IsDone() {
				return false, nil
			}
			return false, err
		}
		over := run.IsDone() || n != root && n.ended()
		return over, see(n, over)
	})
	return t.run, err
}

// watch shows progress until the target's node has ended, and then describes it.
func (a *app) watch(ctx context.Context, t target, options treeOptions) (*v1beta1.CustomRun, error) {
	var shown string
	return t.follow(ctx, func(n *node, over bool) error {
		height, onTerminal := terminalHeight(a.out)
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
			frame := firstLines(a.render(a.description(n, options)...), height-3) + "\n" + bar
			// With wrapping off, each line takes one row, so the next frame knows how many to erase.
			text, shown = erase(shown)+"\x1b[?7l"+frame+"\x1b[?7h", frame
		case bar != shown:
			text, shown = bar, bar
		}
		if over {
			text += a.render(a.description(n, options)...)
		}
		_, err := io.WriteString(a.out, text)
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
