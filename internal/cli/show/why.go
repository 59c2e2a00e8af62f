package show

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/logs"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// Why returns the why command.
func Why(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "why RUN [NODE]",
		Short:   "Say why a node waits, was skipped, failed or was not reused",
		Example: "  tkn weft why nightly 'load[#212]'",
	}
	format := output.AddFlag(cmd)
	return env.OnRun(cmd, 1, func(ctx context.Context, t runtree.Target) error {
		n, err := t.Node(ctx)
		if err != nil {
			return err
		}
		if !n.Ended() {
			if err := t.LoadCauses(ctx, n); err != nil {
				return err
			}
		}
		if format.IsSet() {
			out := []output.Node{}
			for _, cause := range runtree.Causes(n) {
				out = append(out, nodeAsOutput(cause))
			}
			return env.PrintCauses(format, nodeAsOutput(n), out)
		}
		printWhy(ctx, env, t.Reader, n)
		return nil
	})
}

func printWhy(ctx context.Context, env *command.Env, c *runtree.Reader, n *runtree.Node) {
	const mostCauses = 10
	env.Printf("%s", runtree.Summary(n))
	found, link := runtree.Causes(n), "because"
	if n.State() == plan.Succeeded {
		link = "although"
	}
	for _, cause := range found[:min(len(found), mostCauses)] {
		if n.State() == plan.Cancelled && cause.Parent != n.Parent {
			env.Printf("  and %s", runtree.Summary(cause))
		} else {
			env.Printf("  %s %s", link, runtree.Summary(cause))
		}
	}
	if len(found) > mostCauses {
		env.Printf("  and %d more, which -o json lists", len(found)-mostCauses)
	}
	if len(n.Trusted) > 0 {
		env.Printf("Taken on trust: %s", n.TrustedText())
	}
	if n.NotReused != "" {
		env.Printf("It was not reused: %s", n.NotReused)
	}
	if !n.Ended() {
		if last := len(n.Attempts) - 1; last >= 0 && n.Attempts[last].Outcome.State == plan.Failed {
			env.Printf("Attempt %d failed%s", last, runtree.ReasonSuffix(n.Attempts[last].Outcome))
		}
		if message := taskRunMessage(ctx, c.Client, n); message != "" {
			env.Printf("Its TaskRun says: %s", message)
		}
		if note := runtree.OutcomeOf(n.Run.CustomRun).Message; note != "" {
			env.Printf("The run says: %s", note)
		}
	}
	hasLog := func(n *runtree.Node) bool { return n.IsRootFailure() && n.LastAttempt().Child != "" }
	if hasLog(n) || n.WasCancelledWithLog() {
		printLastLines(ctx, env, c, n, "Its log")
	} else if at := slices.IndexFunc(found, hasLog); at >= 0 && n.Failed() {
		printLastLines(ctx, env, c, found[at], "The log of "+found[at].Title())
	}
}

func printLastLines(ctx context.Context, env *command.Env, c *runtree.Reader, n *runtree.Node, subject string) {
	const lines = 10
	switch tail, err := logs.LastLines(ctx, c, n, lines); {
	case err != nil:
		env.Printf("%s cannot be read: %s", subject, env.Explain(err))
	case tail != "":
		env.Printf("%s ends:", subject)
		for line := range strings.Lines(tail) {
			env.Printf("  %s", line)
		}
	}
}

// taskRunMessage returns the condition of a running node's TaskRun. That reports a pending pod sooner than the run's status does, and in full.
func taskRunMessage(ctx context.Context, c *cluster.Client, n *runtree.Node) string {
	last := n.LastAttempt()
	if !n.Running || n.Pending() && !runtree.IsClipped(n.Wait.Message) || last.Kind != children.TaskRun {
		return ""
	}
	run, err := c.Tekton.TektonV1().TaskRuns(c.Namespace).Get(ctx, last.Child, metav1.GetOptions{})
	if err != nil {
		return "" // the rest of the answer is still useful
	}
	if condition := run.Status.GetCondition(apis.ConditionSucceeded); condition != nil {
		return output.Join(": ", condition.Reason, condition.Message)
	}
	return ""
}
