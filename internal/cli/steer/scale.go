package cli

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

	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/pkg/apis/weft"
)

// asDefined, in place of a number, takes back an earlier scale.
const asDefined = "default"

func (env *app) scale() *cobra.Command {
	return env.onRun(&cobra.Command{
		Use:   "scale RUN [NODE] PARALLELISM",
		Short: "Change the parallelism of a run, a loop or a nested graph",
		Long: `Change the parallelism of a run, a loop or a nested graph. Lowering it cancels
nothing. 0 is unlimited, and "default" goes back to the definition's.`,
		Example: "  tkn weft scale nightly 20\n  tkn weft scale nightly load 5",
	}, 2, func(ctx context.Context, t target) error { return env.scaleNode(ctx, t) })
}

func (env *app) scaleNode(ctx context.Context, t target) error {
	if len(t.args) == 0 {
		return errors.New("give the parallelism, as in: scale RUN 20")
	}
	wanted := t.args[len(t.args)-1]
	t.args = t.args[:len(t.args)-1]
	bound, err := strconv.Atoi(wanted)
	if wanted != asDefined && (err != nil || bound < 0) {
		return fmt.Errorf("%q is no parallelism; give a number from 0, which is unlimited, or %q", wanted, asDefined)
	}
	if err := stillRuns(t.run); err != nil {
		return err
	}
	n, err := t.node(ctx)
	switch {
	case err != nil:
		return err
	case n.ended():
		return fmt.Errorf("%s has already ended", n.title())
	case n.isTask && n.body() == n:
		return fmt.Errorf("%s is a task of a PipelineRun; only a loop or a graph that it has started can be scaled", n.title())
	case !n.isGroup() && !n.lastAttempt().Launched.IsZero():
		return fmt.Errorf("%s is no loop or graph, so it has no parallelism", n.title())
	}

	group := n.body()
	err = t.steer(ctx, group.run.CustomRun, func(run *v1beta1.CustomRun) (runPatch, error) {
		// What cannot be parsed has no effect, so nothing is lost with it.
		bounds := map[string]int{}
		given, _ := controls.ParseParallelism(controls.Of(run).Parallelism)
		maps.Copy(bounds, given)
		delete(bounds, group.Path)
		bounds[group.ID] = bound
		if wanted == asDefined {
			delete(bounds, group.ID)
		}
		return annotation(weft.ParallelismAnnotation, formatParallelism(bounds)), nil
	})
	switch {
	case err != nil:
	case n.isGroup() || n.parent == nil:
		env.say("The parallelism of %s is now %s.", n.title(), wanted)
	default:
		// What a task is shows only once it has begun.
		env.say("%s has not begun. If it is a loop or a nested graph of this run, its parallelism will be %s.", n.title(), wanted)
	}
	return err
}

func formatParallelism(bounds map[string]int) string {
	var entries []string
	for _, path := range slices.Sorted(maps.Keys(bounds)) {
		entries = append(entries, phrases("=", path, strconv.Itoa(bounds[path])))
	}
	return strings.Join(entries, ",")
}
