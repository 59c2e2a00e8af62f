package artifacts

import (
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/helper"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
)

func pruneCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete the archives that nothing names any more",
		Long: `Delete the namespace's archives that no run, cache entry, trigger or definition
names. It spares whatever was written since the oldest unfinished run began, so
it is safe while runs go on. It leaves KFP's artifacts, which are plain files.`,
		Args: cobra.NoArgs,
	}
	store, options := addStoreFlag(cmd), addPodFlags(cmd)
	age := cmd.Flags().Duration("older-than", 24*time.Hour, "spare what was written more recently, such as 168h for a week")
	dryRun := cmd.Flags().Bool("dry-run", false, "list what would be deleted, and delete nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if *age < 0 {
			return errors.New("--older-than is negative; write an age such as 24h")
		}
		c, err := env.Connect()
		if err != nil {
			return err
		}
		// A bucket cuts its times to whole seconds.
		used := usage{named: map[archive.Reference]bool{}, since: env.Now().Add(-*age).Truncate(time.Second)}
		request := helper.Request{Prune: &artifactstore.PruneOptions{DryRun: *dryRun}}
		if request.Store, err = storeOrDefault(ctx, c, *store); err != nil {
			return err
		}
		pod, err := newHelperPod(ctx, env, runtree.NewReader(c), *options, request)
		if err == nil {
			err = used.read(ctx, c)
		}
		if err != nil {
			return err
		}
		request.Prune.Keep, request.Prune.Before = slices.Collect(maps.Keys(used.named)), used.since
		return pod.call(ctx, nil, func(response helper.Response, _ io.Reader) error {
			printPruned(env, response.Pruned, *dryRun)
			if used.unfinished != "" {
				env.Warnf("Run %s has not ended, so all that was written since it began was spared.", used.unfinished)
			}
			return nil
		})
	}
	return cmd
}

func printPruned(env *command.Env, pruned []artifactstore.Pruned, dryRun bool) {
	verb, bytes := "deleted", int64(0)
	if dryRun {
		verb = "to delete"
	}
	for _, archive := range pruned {
		bytes += archive.Size
		if dryRun {
			env.Printf("%s", archive.Reference)
		}
	}
	env.Printf("Archives %s: %d (%s).", verb, len(pruned), output.Bytes(bytes))
}
