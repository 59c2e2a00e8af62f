package command

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
)

// CompletionTimeout keeps an unresponsive cluster from freezing the shell.
const CompletionTimeout = 5 * time.Second

func (env *Env) completeRunAndNodes(last *bool, maxArgs int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), CompletionTimeout)
		defer cancel()
		var candidates []string
		c, err := env.Connect()
		switch name, rest := SplitArgs(args, *last); {
		case err != nil:
		case name == "" && !*last:
			candidates, err = runNames(ctx, c)
		case len(rest) < maxArgs:
			candidates, err = nodePaths(ctx, runtree.NewReader(c), name, typed)
		}
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		var matches []string
		for _, candidate := range candidates {
			if strings.HasPrefix(candidate, typed) && candidate == plain.Text(candidate) {
				matches = append(matches, candidate)
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func runNames(ctx context.Context, c *cluster.Client) ([]string, error) {
	runs, err := c.TopLevelRuns(ctx)
	var names []string
	for _, run := range runs {
		names = append(names, run.Name)
	}
	return names, err
}

// nodePaths returns the paths one level below what is typed, so that a big loop's iterations are offered only once the loop is named.
func nodePaths(ctx context.Context, c *runtree.Reader, name, typed string) ([]string, error) {
	run, err := c.FindRun(ctx, name)
	if err != nil {
		return nil, err
	}
	root, err := c.Read(ctx, run)
	if err != nil {
		return nil, err
	}
	// The last step may be empty or half typed. The suffix makes it a missing one, so that its parent's tasks are loaded.
	if err := c.LoadPath(ctx, root, typed+"-"); err != nil {
		return nil, err
	}
	var paths []string
	for n := range root.All {
		if n != root && strings.HasPrefix(typed, n.Parent.FullPath) {
			paths = append(paths, n.FullPath)
		}
	}
	return paths, nil
}
