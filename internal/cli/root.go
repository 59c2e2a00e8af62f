// Package cli is the tkn-weft command. It only lists the commands, which are in the packages beneath it:
//
//   - offline (validate, plan) and convert work on files, with no cluster. preview draws a plan.
//   - show (list, describe, why, results, report) and logs print a run. report draws the HTML page.
//   - start creates a run, steer changes one, and resume creates a copy of a finished one. launch creates the run and waits for it.
//   - backfill asks a RunConfiguration for the runs of past times, and remove deletes finished runs.
//   - locks, cache and artifacts show what the runs of a namespace share. compare sets runs side by side.
//   - ui serves the same as web pages, and doctor checks a cluster.
//
// The commands build on four packages. cluster connects to the API server, runtree reads a run into a tree of nodes,
// output prints, and command has their Env and the RUN argument.
//
// The CLI reads journals and plans, which are the same for every kind. What only one kind needs is in its kind.CLI.
package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/artifacts"
	"weft.dev/weft/internal/cli/backfill"
	"weft.dev/weft/internal/cli/cache"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/compare"
	"weft.dev/weft/internal/cli/convert"
	"weft.dev/weft/internal/cli/doctor"
	"weft.dev/weft/internal/cli/locks"
	"weft.dev/weft/internal/cli/logs"
	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/cli/remove"
	"weft.dev/weft/internal/cli/show"
	"weft.dev/weft/internal/cli/start"
	"weft.dev/weft/internal/cli/steer"
	"weft.dev/weft/internal/cli/ui"
)

// Main runs one command line, and returns its exit code.
func Main(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	return execute(ctx, command.NewEnv(in, out, errOut, time.Now), args)
}

func execute(ctx context.Context, env *command.Env, args []string) int {
	root := rootCommand(env)
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		env.Warnf("Error: %s", env.Explain(err))
		return 1
	}
	return 0
}

func rootCommand(env *command.Env) *cobra.Command {
	root := &cobra.Command{
		Use:   "tkn-weft",
		Short: "Start, see, understand and steer Weft's runs",
		Long: `Start, see, understand and steer Weft's runs. On the PATH, this is also "tkn weft".

RUN is a CustomRun, a PipelineRun that holds one, or --last.
NODE is a path such as load[orders]/step, or load[#212] by index.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(env.In)
	root.SetOut(env.Out)
	root.SetErr(env.ErrOut)
	env.AddFlags(root)
	root.PersistentFlags().BoolVarP(&env.NoColor, "no-color", "C", false, "print no colour, as NO_COLOR does")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Without a cluster:", offline.Validate(), offline.Plan(), convert.Command(env.Now))
	group("See a run:", show.List(env), show.Describe(env), logs.Command(env), show.Why(env), show.Results(env), show.Report(env),
		compare.Command(env), show.Approvals(env), ui.Command(env))
	group("Start and steer a run:", start.Command(env), start.Trigger(env), backfill.Command(env),
		steer.Cancel(env), steer.Pause(env), steer.Unpause(env), steer.Scale(env), steer.Retry(env), steer.Approve(env), steer.Reject(env), remove.Command(env))
	group("What runs share:", locks.Command(env), cache.Command(env), artifacts.Command(env))
	group("The installation:", doctor.Command(env), doctor.Version(env))
	return root
}
