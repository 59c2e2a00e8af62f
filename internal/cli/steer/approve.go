package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (env *app) approve() *cobra.Command {
	return env.answer(&cobra.Command{
		Use:     "approve RUN [NODE]",
		Short:   "Approve a node that waits for a person",
		Example: "  tkn weft approve release -m 'the canary looks good'",
	}, v1alpha1.DecisionApprove, "Approved")
}

func (env *app) reject() *cobra.Command {
	return env.answer(&cobra.Command{
		Use:   "reject RUN [NODE]",
		Short: "Reject a node that waits for a person, which fails it",
	}, v1alpha1.DecisionReject, "Rejected")
}

func (env *app) answer(command *cobra.Command, decision v1alpha1.Decision, did string) *cobra.Command {
	command.Long = command.Short + ".\nNODE is needed only if several wait. The approver is whoever the cluster knows you as."
	comment := command.Flags().StringP("comment", "m", "", "becomes the node's comment result")
	return env.onRun(command, 1, func(ctx context.Context, t target) error {
		gate, err := t.gate(ctx)
		if err != nil {
			return err
		}
		created, err := t.weft.WeftV1alpha1().Approvals(t.namespace).Create(ctx, &v1alpha1.Approval{
			ObjectMeta: metav1.ObjectMeta{GenerateName: gate.Approval.Request + "-"},
			Spec:       v1alpha1.ApprovalSpec{Run: gate.run.Name, Request: gate.Approval.Request, Decision: decision, Comment: *comment},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		// The webhook has written who the API server took the user for.
		approver := created.Spec.Approver
		if !mayAnswer(approver, gate.Approval.Approval) {
			return fmt.Errorf("your answer will not count: you are %q, and %s waits for %s", approver.Name, gate.title(), approvers(gate.Approval.Approval))
		}
		env.say("%s %s as %s.", did, gate.title(), approver.Name)
		return nil
	})
}

// gate gives the one node, at or beneath the target's, that waits for a person.
func (t target) gate(ctx context.Context) (*node, error) {
	if err := stillRuns(t.run); err != nil {
		return nil, err
	}
	n, err := t.node(ctx)
	if err != nil {
		return nil, err
	}
	switch gates := n.where((*node).asks); len(gates) {
	case 0:
		return nil, fmt.Errorf("no approval is asked for: %s", verdict(n))
	case 1:
		return gates[0], nil
	default:
		return nil, fmt.Errorf("%d nodes wait for an approval; name one of %s", len(gates), some(gates, (*node).title))
	}
}

// mayAnswer foretells the engine's check, which is the one that decides.
func mayAnswer(who v1alpha1.Approver, gate plan.Approval) bool {
	inGroup := slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(gate.Groups, group) })
	return who.Name != "" && (len(gate.Users)+len(gate.Groups) == 0 || slices.Contains(gate.Users, who.Name) || inGroup)
}
