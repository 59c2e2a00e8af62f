package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

func (env *app) why() *cobra.Command {
	command := &cobra.Command{
		Use:     "why RUN [NODE]",
		Short:   "Say why a node waits, was skipped, failed or was not reused",
		Example: "  tkn weft why nightly 'load[#212]'",
	}
	output := outputFlag(command)
	return env.onRun(command, 1, func(ctx context.Context, t target) error {
		n, err := t.node(ctx)
		if err != nil {
			return err
		}
		if !n.ended() {
			if err := t.readCauses(ctx, n); err != nil {
				return err
			}
		}
		if output.given() {
			out := []nodeOutput{}
			for _, cause := range causes(n) {
				out = append(out, nodeAsOutput(cause))
			}
			return env.printCauses(output, nodeAsOutput(n), out)
		}
		env.sayWhy(ctx, t.cluster, n)
		return nil
	})
}

func (env *app) sayWhy(ctx context.Context, c *cluster, n *node) {
	const mostCauses = 10
	env.say("%s", verdict(n))
	found, link := causes(n), "because"
	if n.state() == plan.Succeeded {
		link = "although"
	}
	for _, cause := range found[:min(len(found), mostCauses)] {
		if n.state() == plan.Cancelled && cause.parent != n.parent {
			env.say("  and %s", verdict(cause))
		} else {
			env.say("  %s %s", link, verdict(cause))
		}
	}
	if len(found) > mostCauses {
		env.say("  and %d more, which -o json lists", len(found)-mostCauses)
	}
	if len(n.Trusted) > 0 {
		env.say("Taken on trust: %s", n.trusted())
	}
	if n.NotReused != "" {
		env.say("It was not reused: %s", n.NotReused)
	}
	if !n.ended() {
		if last := len(n.Attempts) - 1; last >= 0 && n.Attempts[last].Outcome.State == plan.Failed {
			env.say("Attempt %d failed%s", last, grounds(n.Attempts[last].Outcome))
		}
		if word := c.childsWord(ctx, n); word != "" {
			env.say("Its TaskRun says: %s", word)
		}
		if note := outcomeOf(n.run.CustomRun).Message; note != "" {
			env.say("The run says: %s", note)
		}
	}
	if n.culprit() && n.lastAttempt().Child != "" {
		env.sayLastLines(ctx, c, n)
	}
}

func (env *app) sayLastLines(ctx context.Context, c *cluster, n *node) {
	const lines = 10
	switch tail, err := c.lastLines(ctx, n, lines); {
	case err != nil:
		env.say("Its log cannot be read: %s", env.explain(err))
	case tail != "":
		env.say("Its log ends:")
		for line := range strings.Lines(tail) {
			env.say("  %s", line)
		}
	}
}

// childsWord is what a running node's TaskRun says, which shows a pod that waits sooner than the run's status does, and unclipped.
func (c *client) childsWord(ctx context.Context, n *node) string {
	last := n.lastAttempt()
	if !n.Running || n.pending() && !isClipped(n.wait.Message) || last.Kind != children.TaskRun {
		return ""
	}
	run, err := c.tekton.TektonV1().TaskRuns(c.namespace).Get(ctx, last.Child, metav1.GetOptions{})
	if err != nil {
		return "" // the rest of the answer stands without it
	}
	if condition := run.Status.GetCondition(apis.ConditionSucceeded); condition != nil {
		return phrases(": ", condition.Reason, condition.Message)
	}
	return ""
}
