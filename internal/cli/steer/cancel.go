package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/pkg/apis/weft"
)

func (env *app) cancel() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel RUN",
		Short: "Stop a run, and then run its finally tasks",
	}
	abort := command.Flags().Bool("abort", false, "cancel finally too, and do not wait for pods to stop")
	return env.onRun(command, 0, func(ctx context.Context, t target) error {
		var patch runPatch
		patch.Spec.Status = v1beta1.CustomRunSpecStatusCancelled
		doing := "Cancelling"
		if *abort {
			patch, doing = annotation(weft.AbortAnnotation, "true"), "Aborting"
		}
		if err := t.set(ctx, patch); err != nil {
			return err
		}
		env.say("%s run %s.", doing, t.run.Name)
		return nil
	})
}
