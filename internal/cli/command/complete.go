package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/core/plain"
)

// completionPatience keeps a cluster that does not answer from freezing the shell.
const completionPatience = 5 * time.Second

func (env *app) completeRunAndNodes(last *bool, maxArgs int) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
		defer cancel()
		var candidates []string
		c, err := env.connect()
		switch name, rest := splitRun(args, *last); {
		case err != nil:
		case name == "" && !*last:
			candidates, err = c.runNames(ctx)
		case len(rest) < maxArgs:
			candidates, err = newReader(c).nodePaths(ctx, name, typed)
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

func (c *client) runNames(ctx context.Context) ([]string, error) {
	runs, err := c.outermostRuns(ctx)
	var names []string
	for _, run := range runs {
		names = append(names, run.Name)
	}
	return names, err
}

// nodePaths goes one level below what is typed, so that a big loop is offered only once it is named.
func (c *cluster) nodePaths(ctx context.Context, name, typed string) ([]string, error) {
	run, err := c.findRun(ctx, name)
	if err != nil {
		return nil, err
	}
	root, err := c.read(ctx, run)
	if err != nil {
		return nil, err
	}
	// The last step may be half typed, so any name stands in for it.
	if err := c.reach(ctx, root, typed+"-"); err != nil {
		return nil, err
	}
	var paths []string
	for n := range root.all {
		if n != root && strings.HasPrefix(typed, n.parent.path) {
			paths = append(paths, n.path)
		}
	}
	return paths, nil
}
