package steer

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/pkg/apis/weft"
)

// Cancel returns the cancel command.
func Cancel(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel RUN",
		Short: "Stop a run, and then run its finally tasks",
	}
	abort := cmd.Flags().Bool("abort", false, "cancel finally too, and do not wait for pods to stop")
	return env.OnRun(cmd, 0, func(ctx context.Context, t runtree.Target) error {
		var patch runPatch
		patch.Spec.Status = v1beta1.CustomRunSpecStatusCancelled
		doing := "Cancelling"
		if *abort {
			patch, doing = annotation(weft.AbortAnnotation, "true"), "Aborting"
		}
		if err := applyPatch(ctx, t, patch); err != nil {
			return err
		}
		env.Printf("%s run %s.", doing, t.Run.Name)
		return nil
	})
}
