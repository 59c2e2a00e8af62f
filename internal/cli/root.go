// Package cli is the tkn-weft command. It reads journals and plans, so it has no code for any one kind.
package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/convert"
	"weft.dev/weft/internal/cli/offline"
)

// Main runs one command line, and returns its exit code.
func Main(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	return newApp(in, out, errOut, time.Now).main(ctx, args)
}

func (env *app) main(ctx context.Context, args []string) int {
	root := env.root()
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		env.warn("Error: %s", env.explain(err))
		return 1
	}
	return 0
}

func (env *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tkn-weft",
		Short: "Start, see, understand and steer Weft's runs",
		Long: `Start, see, understand and steer Weft's runs. On the PATH, this is also "tkn weft".

RUN is a CustomRun, a PipelineRun that holds one, or --last.
NODE is a path such as load[orders]/step, or load[#212] by index.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(env.in)
	root.SetOut(env.out)
	root.SetErr(env.errOut)
	env.addFlags(root)
	root.PersistentFlags().BoolVarP(&env.noColor, "no-color", "C", false, "print no colour, as NO_COLOR does")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Without a cluster:", offline.Validate(), offline.Plan(), convert.Command(env.now))
	group("See a run:", env.list(), env.describe(), env.logs(), env.why(), env.results(), env.report())
	group("Start and steer a run:", env.start(), env.cancel(), env.pause(), env.unpause(), env.scale(), env.retry(), env.approve(), env.reject())
	group("What runs share:", env.locks(), env.cache())
	return root
}
