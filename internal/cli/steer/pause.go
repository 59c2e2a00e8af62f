package cli

import (
	"context"

	"github.com/spf13/cobra"

	"weft.dev/weft/pkg/apis/weft"
)

func (env *app) pause() *cobra.Command {
	return env.setPaused(&cobra.Command{
		Use:   "pause RUN",
		Short: "Start nothing more in a run, until unpause",
		Long:  "Start nothing more in a run, until unpause. What is running goes on, and so do deadlines.",
	}, "true", "Paused")
}

func (env *app) unpause() *cobra.Command {
	return env.setPaused(&cobra.Command{Use: "unpause RUN", Short: "Let a paused run go on"}, "", "Unpaused")
}

func (env *app) setPaused(command *cobra.Command, value, did string) *cobra.Command {
	return env.onRun(command, 0, func(ctx context.Context, t target) error {
		if err := t.set(ctx, annotation(weft.PausedAnnotation, value)); err != nil {
			return err
		}
		env.say("%s run %s.", did, t.run.Name)
		return nil
	})
}
