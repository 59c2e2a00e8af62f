package cli

import (
	"context"

	"github.com/spf13/cobra"

	"weft.dev/weft/pkg/apis/weft"
)

func (a *app) pause() *cobra.Command {
	return a.setPaused(&cobra.Command{
		Use:   "pause RUN",
		Short: "Start nothing more in a run, until unpause",
		Long:  "Start nothing more in a run, until unpause. What is running goes on, and so do deadlines.",
	}, "true", "Paused")
}

func (a *app) unpause() *cobra.Command {
	return a.setPaused(&cobra.Command{Use: "unpause RUN", Short: "Let a paused run go on"}, "", "Unpaused")
}

func (a *app) setPaused(command *cobra.Command, value, did string) *cobra.Command {
	return a.onRun(command, 0, func(ctx context.Context, t target) error {
		if err := t.set(ctx, annotation(weft.PausedAnnotation, value)); err != nil {
			return err
		}
		a.say("%s run %s.", did, t.run.Name)
		return nil
	})
}
