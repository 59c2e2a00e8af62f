package steer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/pkg/apis/weft"
)

// defaultParallelism, in place of a number, undoes an earlier scale.
const defaultParallelism = "default"

// Scale returns the scale command.
func Scale(env *command.Env) *cobra.Command {
	return env.OnRun(&cobra.Command{
		Use:   "scale RUN [NODE] PARALLELISM",
		Short: "Change the parallelism of a run, a loop or a nested graph",
		Long: `Change the parallelism of a run, a loop or a nested graph. Lowering it cancels
nothing. 0 is unlimited, and "default" goes back to the definition's. If the run
or the task has workers, this sets their number too.`,
		Example: "  tkn weft scale nightly 20\n  tkn weft scale nightly load 5",
	}, 2, func(ctx context.Context, t runtree.Target) error { return scaleNode(ctx, env, t) })
}

func scaleNode(ctx context.Context, env *command.Env, t runtree.Target) error {
	if len(t.Args) == 0 {
		return errors.New("give the parallelism, as in: scale RUN 20")
	}
	wanted := t.Args[len(t.Args)-1]
	t.Args = t.Args[:len(t.Args)-1]
	bound, err := strconv.Atoi(wanted)
	if wanted != defaultParallelism && (err != nil || bound < 0) {
		return fmt.Errorf("%q is no parallelism; give a number from 0, which is unlimited, or %q", wanted, defaultParallelism)
	}
	if err := checkRunning(t.Run); err != nil {
		return err
	}
	n, err := t.Node(ctx)
	switch {
	case err != nil:
		return err
	case n.Ended():
		return fmt.Errorf("%s has already ended", n.Title())
	case n.IsTask && n.Body() == n:
		return fmt.Errorf("%s is a task of a PipelineRun; only a loop or a graph that it has started can be scaled", n.Title())
	case !n.IsGroup() && !n.LastAttempt().Launched.IsZero():
		return fmt.Errorf("%s is no loop or graph, so it has no parallelism", n.Title())
	}

	group := n.Body()
	err = patchRun(ctx, t.Client, group.Run.CustomRun, func(run *v1beta1.CustomRun) (runPatch, error) {
		// The controller ignores an annotation that it cannot parse, so it is safe to overwrite.
		bounds := map[string]int{}
		given, _ := controls.ParseParallelism(controls.Of(run).Parallelism)
		maps.Copy(bounds, given)
		delete(bounds, group.Path)
		bounds[group.ID] = bound
		if wanted == defaultParallelism {
			delete(bounds, group.ID)
		}
		return annotation(weft.ParallelismAnnotation, formatParallelism(bounds)), nil
	})
	if wanted == "0" {
		wanted = "unlimited, for workers too; to start nothing, use pause"
	}
	switch {
	case err != nil:
	case n.IsGroup() || n.Parent == nil:
		env.Printf("The parallelism of %s is now %s.", n.Title(), wanted)
	default:
		// Until a task has begun, the journal does not say whether it is a loop.
		env.Printf("%s has not begun. If it is a loop or a nested graph of this run, its parallelism will be %s.", n.Title(), wanted)
	}
	return err
}

func formatParallelism(bounds map[string]int) string {
	var entries []string
	for _, path := range slices.Sorted(maps.Keys(bounds)) {
		entries = append(entries, output.Join("=", path, strconv.Itoa(bounds[path])))
	}
	return strings.Join(entries, ",")
}
