package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// anyNumber is a limit on arguments that is never reached.
const anyNumber = 1 << 20

// onRun completes a command whose first argument is RUN, which at most maxArgs others follow.
func (env *app) onRun(command *cobra.Command, maxArgs int, do func(context.Context, target) error) *cobra.Command {
	last := command.Flags().BoolP("last", "L", false, "use the newest run, in place of RUN")
	command.ValidArgsFunction = env.completeRunAndNodes(last, maxArgs)
	command.RunE = func(command *cobra.Command, args []string) error {
		name, args := splitRun(args, *last)
		switch {
		case name == "" && !*last:
			return errors.New("name a run, or pass --last")
		case len(args) > maxArgs:
			return fmt.Errorf("too many arguments; write %s, where --last replaces RUN", command.Use)
		}
		c, err := env.connect()
		if err != nil {
			return err
		}
		reader := newReader(c)
		run, err := reader.findRun(command.Context(), name)
		if err != nil {
			return err
		}
		return do(command.Context(), target{cluster: reader, run: run, args: args})
	}
	return command
}

func splitRun(args []string, last bool) (name string, rest []string) {
	if last || len(args) == 0 {
		return "", args
	}
	return args[0], args[1:]
}
