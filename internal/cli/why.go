package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func (a *app) why() *cobra.Command {
	command := &cobra.Command{
		Use:     "why RUN [NODE]",
		Short:   "Say why a node waits, was skipped, failed or was not reused",
		Example: "  tkn weft why nightly 'load[#212]'",
	}
	output := outputFlag(command)
	return a.onRun(command, 1, func(ctx context.Context, t target) error {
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
			out := whyOutput{Node: nodeAsOutput(n), Causes: []nodeOutput{}}
			for _, cause := range causes(n) {
				out.Causes = append(out.Causes, nodeAsOutput(cause))
			}
			return a.encode(output, out)
		}
		a.sayWhy(ctx, t.cluster, n)
		return nil
	})
}

// readCauses finds the pending pods that hold a node back, which a journal knows nothing of.
func (c *cluster) readCauses(ctx context.Context, n *node) error {
	found := causes(n)
	if len(found) == 0 {
		found = []*node{n}
	}
	if err := c.openPending(ctx, found); err != nil {
		return err
	}
	return c.readUnnamedWaits(ctx, &node{View: &engine.View{}, run: n.outermost(), parts: found}, mostTaskRunsRead)
}

func (a *app) sayWhy(ctx context.Context, c *cluster, n *node) {
	const mostCauses = 10
	a.say("%s", verdict(n))
	found, link := causes(n), "because"
	if n.state() == plan.Succeeded {
		link = "although"
	}
	for _, cause := range found[:min(len(found), mostCauses)] {
		if n.state() == plan.Cancelled && cause.parent != n.parent {
			a.say("  and %s", verdict(cause))
		} else {
			a.say("  %s %s", link, verdict(cause))
		}
	}
	if len(found) > mostCauses {
		a.say("  and %d more, which -o json lists", len(found)-mostCauses)
	}
	if len(n.Trusted) > 0 {
		a.say("Taken on trust: %s", n.trusted())
	}
	if n.NotReused != "" {
		a.say("It was not reused: %s", n.NotReused)
	}
	if !n.ended() {
		if last := len(n.Attempts) - 1; last >= 0 && n.Attempts[last].Outcome.State == plan.Failed {
			a.say("Attempt %d failed%s", last, grounds(n.Attempts[last].Outcome))
		}
		if word := c.childsWord(ctx, n); word != "" {
			a.say("Its TaskRun says: %s", word)
		}
		if note := outcomeOf(n.run.CustomRun).Message; note != "" {
			a.say("The run says: %s", note)
		}
	}
	if n.culprit() && n.lastAttempt().Child != "" {
		a.sayLastLines(ctx, c, n)
	}
}

func (a *app) sayLastLines(ctx context.Context, c *cluster, n *node) {
	const lines = 10
	switch tail, err := c.lastLines(ctx, n, lines); {
	case err != nil:
		a.say("Its log cannot be read: %s", a.explain(err))
	case tail != "":
		a.say("Its log ends:")
		for line := range strings.Lines(tail) {
			a.say("  %s", line)
		}
	}
}

// verdict says in one sentence how a node stands.
func verdict(n *node) string {
	var sentence string
	switch n.state() {
	case plan.Succeeded:
		sentence = "succeeded" + led(", reused from ", n.ReusedFrom) + led(": ", n.Outcome.Message)
	case plan.Failed:
		sentence = "failed"
		if len(n.Attempts) > 1 {
			sentence += fmt.Sprintf(" after %d attempts", len(n.Attempts))
		}
		sentence += led(" on cluster ", n.cluster()) + grounds(n.Outcome)
	case plan.Skipped:
		sentence = "was skipped" + grounds(n.Outcome)
	case plan.Cancelled:
		sentence = "was cancelled" + grounds(n.Outcome)
	case stateRunning:
		last := n.lastAttempt()
		sentence = "is running" + led(" as ", aboutChild(last)) + led(", and waits for ", pendingInWords(n))
	default:
		sentence = "waits for " + waitsFor(n)
	}
	if n.isGroup() && (n.Running || n.Outcome.State == plan.Succeeded) {
		sentence += " (" + progress(n.counts()) + ")"
	}
	return n.title() + " " + sentence
}

func grounds(outcome plan.Outcome) string {
	return strings.TrimPrefix(withReason(outcome.State, outcome.Reason), string(outcome.State)) + led(": ", outcome.Message)
}

// causes are the nodes at the far end of what made a node fail, be skipped or wait.
// Of one that succeeded, they are the failures that it tolerated.
func causes(n *node) []*node {
	if n.state() == plan.Succeeded {
		return n.where((*node).culprit)
	}
	var found []*node
	seen := map[*node]bool{}
	var trace func(*node)
	trace = func(from *node) {
		if seen[from] {
			return
		}
		seen[from] = true
		nearer := directCauses(from)
		if len(nearer) == 0 && from != n {
			found = append(found, from)
		}
		for _, cause := range nearer {
			trace(cause)
		}
	}
	trace(n)
	// A cancel is its own cause, but a finally that failed after it may have left something behind.
	if n.state() == plan.Cancelled {
		found = append(found, n.where((*node).culprit)...)
	}
	// What is stuck comes before what only takes its time.
	return slices.Concat(filter(found, (*node).holdsPending), filter(found, func(cause *node) bool { return !cause.holdsPending() }))
}

func directCauses(n *node) []*node {
	var siblings []*node
	if n.parent != nil {
		siblings = n.parent.parts
	}
	needs := func(sibling *node) bool { return slices.Contains(n.After, sibling.Name) }
	switch n.state() {
	case plan.Failed:
		return filter(n.parts, (*node).failed)
	case stateRunning:
		return filter(n.parts, (*node).underWay)
	case stateWaiting:
		if len(n.Attempts) > 0 {
			return nil
		}
		return filter(siblings, func(s *node) bool { return !s.ended() && (needs(s) || n.Final && !s.Final) })
	case plan.Skipped, plan.Cancelled:
		// A stop names the failure behind it, which need not be a dependency.
		return filter(siblings, func(s *node) bool {
			named := strings.Contains(n.Outcome.Message, fmt.Sprintf("%q", cmp.Or(s.Name, s.Key)))
			return s != n && named && (s.failed() || s.Outcome.State == plan.Skipped && needs(s))
		})
	default:
		return nil
	}
}

func filter(nodes []*node, keep func(*node) bool) []*node {
	var kept []*node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

// childsWord is what a running node's TaskRun says, which shows a pod that waits sooner than the run's status does, and unclipped.
func (c *cluster) childsWord(ctx context.Context, n *node) string {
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
