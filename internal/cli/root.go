// Package cli is the tkn-weft command. It reads journals and plans, so it has no code for any one kind.
package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/convert"
	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/core/plain"
)

// app is what the commands share.
type app struct {
	connection
	in          io.Reader
	out, errOut io.Writer
	noColor     bool
	now         func() time.Time
}

// Main runs one command line, and gives its exit code.
func Main(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	return (&app{in: in, out: out, errOut: errOut, now: time.Now}).main(ctx, args)
}

func (a *app) main(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		a.warn("Error: %s", a.explain(err))
		return 1
	}
	return 0
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tkn-weft",
		Short: "Start, see, understand and steer Weft's runs",
		Long: `Start, see, understand and steer Weft's runs. On the PATH, this is also "tkn weft".

RUN is a CustomRun, a PipelineRun that holds one, or --last.
NODE is a path such as load[orders]/step, or load[#212] by index.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	a.addFlags(root)
	root.PersistentFlags().BoolVarP(&a.noColor, "no-color", "C", false, "print no colour, as NO_COLOR does")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Without a cluster:", offline.Validate(), offline.Plan(), convert.Command(a.now))
	group("See a run:", a.list(), a.describe(), a.logs(), a.why(), a.results(), a.report())
	group("Start and steer a run:", a.start(), a.cancel(), a.pause(), a.unpause(), a.scale(), a.retry(), a.approve(), a.reject())
	group("What runs share:", a.locks(), a.cache())
	return root
}

// say prints one line, which may hold a run's text.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.out, plain.Text(fmt.Sprintf(format, args...)))
}

// warn is say for standard error.
func (a *app) warn(format string, args ...any) {
	fmt.Fprintln(a.errOut, plain.Text(fmt.Sprintf(format, args...)))
}
