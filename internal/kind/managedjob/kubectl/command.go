// Package kubectl is what the CLI does when it is installed as kubectl-managedjob: the original operator's plugin.
package kubectl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weft.dev/weft/internal/core/plain"
)

const programName = "kubectl-managedjob"

// Invoked reports whether a program's path has the plugin's name.
func Invoked(program string) bool {
	return strings.TrimSuffix(filepath.Base(program), ".exe") == programName
}

type plugin struct {
	kubeconfig, namespace string
	noColor               bool
	out                   io.Writer
}

// Main runs one command line, and returns its exit code.
func Main(ctx context.Context, args []string, out, errOut io.Writer) int {
	p := &plugin{out: out}
	root := &cobra.Command{Use: programName, Short: "Show ManagedJobs", SilenceErrors: true, SilenceUsage: true}
	flags := root.PersistentFlags()
	flags.StringVarP(&p.namespace, "namespace", "n", "default", "the namespace")
	flags.StringVar(&p.kubeconfig, "kubeconfig", "", "the kubeconfig file, in place of $KUBECONFIG and ~/.kube/config")
	flags.BoolVar(&p.noColor, "no-color", false, "print no colour, as NO_COLOR does")
	root.AddCommand(p.visualize(), p.list(), p.status())
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(errOut)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(errOut, "Error:", plain.Text(err.Error()))
		return 1
	}
	return 0
}

func (p *plugin) onTerminal() bool {
	file, isFile := p.out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func (p *plugin) palette() palette {
	return palette{coloured: p.onTerminal() && !p.noColor && os.Getenv("NO_COLOR") == ""}
}

func (p *plugin) command(use, short string, args cobra.PositionalArgs, do func(context.Context, *cluster, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(command *cobra.Command, args []string) error {
		c, err := connect(p.kubeconfig, p.namespace)
		if err != nil {
			return err
		}
		return do(command.Context(), c, args)
	}}
}

func oneName(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one ManagedJob")
	}
	return nil
}

func (p *plugin) visualize() *cobra.Command {
	var watch bool
	var interval time.Duration
	command := p.command("visualize NAME", "Draw a ManagedJob's groups and jobs", oneName, func(ctx context.Context, c *cluster, args []string) error {
		if interval <= 0 {
			return fmt.Errorf("--interval is %s; write a duration such as 2s", interval)
		}
		for shown := ""; ; {
			object, workflow, err := c.read(ctx, args[0])
			if err != nil {
				return err
			}
			if text := p.palette().tree(object, workflow); text != shown {
				p.show(text, watch, shown == "")
				shown = text
			}
			if !watch || object.Status.Final() {
				return nil
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(interval):
			}
		}
	})
	command.Flags().BoolVarP(&watch, "watch", "w", false, "draw it again until it ends")
	command.Flags().DurationVar(&interval, "interval", 2*time.Second, "the time between looks, with --watch")
	return command
}

func (p *plugin) show(text string, watch, first bool) {
	const clearScreen = "\x1b[H\x1b[2J"
	if watch && p.onTerminal() {
		text = clearScreen + text
	} else if !first {
		text = "\n" + text
	}
	fmt.Fprint(p.out, text)
}

func (p *plugin) list() *cobra.Command {
	return p.command("list", "List the ManagedJobs", cobra.NoArgs, func(ctx context.Context, c *cluster, _ []string) error {
		objects, err := c.list(ctx)
		if err != nil {
			return err
		}
		if len(objects) == 0 {
			fmt.Fprintf(p.out, "There is no ManagedJob in namespace %q.\n", p.namespace)
			return nil
		}
		fmt.Fprint(p.out, p.palette().table(objects))
		return nil
	})
}

func (p *plugin) status() *cobra.Command {
	return p.command("status NAME", "Count a ManagedJob's jobs by status", oneName, func(ctx context.Context, c *cluster, args []string) error {
		object, workflow, err := c.read(ctx, args[0])
		if err == nil {
			fmt.Fprint(p.out, p.palette().summary(object, workflow))
		}
		return err
	})
}
