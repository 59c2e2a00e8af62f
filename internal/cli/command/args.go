package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/runtree"
)

// AnyNumber is a limit on arguments that is never reached.
const AnyNumber = 1 << 20

// OnRun completes a command whose first argument is RUN, which at most maxArgs others follow.
func (env *Env) OnRun(cmd *cobra.Command, maxArgs int, do func(context.Context, runtree.Target) error) *cobra.Command {
	last := cmd.Flags().BoolP("last", "L", false, "use the newest run, in place of RUN")
	cmd.ValidArgsFunction = env.completeRunAndNodes(last, maxArgs)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, args := SplitArgs(args, *last)
		switch {
		case name == "" && !*last:
			return errors.New("name a run, or pass --last")
		case len(args) > maxArgs:
			return fmt.Errorf("too many arguments; write %s, where --last replaces RUN", cmd.Use)
		}
		c, err := env.Connect()
		if err != nil {
			return err
		}
		reader := runtree.NewReader(c)
		run, err := reader.FindRun(cmd.Context(), name)
		if err != nil {
			return err
		}
		return do(cmd.Context(), runtree.Target{Reader: reader, Run: run, Args: args})
	}
	return cmd
}

// SplitArgs separates RUN from the arguments after it. With --last there is no RUN.
func SplitArgs(args []string, last bool) (name string, rest []string) {
	if last || len(args) == 0 {
		return "", args
	}
	return args[0], args[1:]
}
