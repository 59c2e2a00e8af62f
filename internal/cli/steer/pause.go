package steer

import (
	"context"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/pkg/apis/weft"
)

// Pause returns the pause command.
func Pause(env *command.Env) *cobra.Command {
	return pauseCommand(env, &cobra.Command{
		Use:   "pause RUN",
		Short: "Start nothing more in a run, until unpause",
		Long:  "Start nothing more in a run, until unpause. What is running goes on, and so do deadlines.",
	}, "true", "Paused")
}

// Unpause returns the unpause command.
func Unpause(env *command.Env) *cobra.Command {
	return pauseCommand(env, &cobra.Command{Use: "unpause RUN", Short: "Let a paused run go on"}, "", "Unpaused")
}

func pauseCommand(env *command.Env, cmd *cobra.Command, value, verb string) *cobra.Command {
	return env.OnRun(cmd, 0, func(ctx context.Context, t runtree.Target) error {
		if err := applyPatch(ctx, t, annotation(weft.PausedAnnotation, value)); err != nil {
			return err
		}
		env.Printf("%s run %s.", verb, t.Run.Name)
		return nil
	})
}
