package steer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Approve returns the approve command.
func Approve(env *command.Env) *cobra.Command {
	return approvalCommand(env, &cobra.Command{
		Use:     "approve RUN [NODE]",
		Short:   "Approve a node that waits for a person",
		Example: "  tkn weft approve release -m 'the canary looks good'\n  tkn weft approve release -p replicas=5",
	}, v1alpha1.DecisionApprove, "Approved")
}

// Reject returns the reject command.
func Reject(env *command.Env) *cobra.Command {
	return approvalCommand(env, &cobra.Command{
		Use:   "reject RUN [NODE]",
		Short: "Reject a node that waits for a person, which fails it",
	}, v1alpha1.DecisionReject, "Rejected")
}

func approvalCommand(env *command.Env, cmd *cobra.Command, decision v1alpha1.Decision, verb string) *cobra.Command {
	cmd.Long = cmd.Short + ".\nNODE is needed only if several wait. The approver is whoever the cluster knows you as."
	comment := cmd.Flags().StringP("comment", "m", "", "becomes the node's comment result")
	request := cmd.Flags().String("request", "", "answer only if the node still waits under this request, of the run's status")
	var flags []string
	if decision == v1alpha1.DecisionApprove {
		cmd.Flags().StringArrayVarP(&flags, "param", "p", nil, "NAME=VALUE for one of the approval's params")
	}
	return env.OnRun(cmd, 1, func(ctx context.Context, t runtree.Target) error {
		gate, err := findApproval(ctx, t)
		if err != nil {
			return err
		}
		if *request != "" && *request != gate.Approval.Request {
			return fmt.Errorf("%s has asked again since; read what it asks now, and answer that", gate.Title())
		}
		var params []v1alpha1.ApprovalParam
		if decision == v1alpha1.DecisionApprove {
			if params, err = approvalParams(gate.Approval.Approval, flags); err != nil {
				return fmt.Errorf("%s: %w", gate.Title(), err)
			}
		}
		created, err := t.Weft.WeftV1alpha1().Approvals(t.Namespace).Create(ctx, &v1alpha1.Approval{
			ObjectMeta: metav1.ObjectMeta{GenerateName: gate.Approval.Request + "-"},
			Spec:       v1alpha1.ApprovalSpec{Run: gate.Run.Name, Request: gate.Approval.Request, Decision: decision, Comment: *comment, Params: params},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		// The webhook has set the approver to the authenticated user.
		approver := created.Spec.Approver
		if !mayApprove(approver, gate.Approval.Approval) {
			return fmt.Errorf("your answer will not count: you are %q, and %s waits for %s", approver.Name, gate.Title(), runtree.Approvers(gate.Approval.Approval))
		}
		env.Printf("%s %s as %s.", verb, gate.Title(), approver.Name)
		return nil
	})
}

// approvalParams reads each -p with its param's type, and refuses what the controller would ignore.
func approvalParams(gate plan.Approval, flags []string) (params []v1alpha1.ApprovalParam, _ error) {
	types := map[string]tektonv1.ParamType{}
	for _, param := range gate.Params {
		types[param.Name] = children.ToTekton(plan.Value{Kind: param.Kind}).Type
	}
	given := map[string]plan.Value{}
	for _, flag := range flags {
		name, text, ok := strings.Cut(flag, "=")
		if !ok {
			return nil, fmt.Errorf("--param %q: write NAME=VALUE", flag)
		}
		value, err := offline.ParseParam(text, nil, v1beta1.ParamValue{Type: v1beta1.ParamType(types[name])})
		if err != nil {
			return nil, fmt.Errorf("--param %q: %w", name, err)
		}
		param := v1alpha1.ApprovalParam{Name: name, Value: value.StringVal}
		switch value.Type {
		case tektonv1.ParamTypeArray:
			param.Array = &value.ArrayVal
		case tektonv1.ParamTypeObject:
			param.Object = &value.ObjectVal
		}
		params, given[name] = append(params, param), children.FromTekton(value)
	}
	if _, err := gate.Values(given); err != nil {
		return nil, fmt.Errorf("%w (-p NAME=VALUE gives one)", err)
	}
	return params, nil
}

// findApproval returns the one node, at or beneath the target's, that waits for an approval.
func findApproval(ctx context.Context, t runtree.Target) (*runtree.Node, error) {
	if err := checkRunning(t.Run); err != nil {
		return nil, err
	}
	n, err := t.Node(ctx)
	if err != nil {
		return nil, err
	}
	switch gates := n.Select((*runtree.Node).AwaitsApproval); len(gates) {
	case 0:
		return nil, fmt.Errorf("no approval is asked for: %s", runtree.Summary(n))
	case 1:
		return gates[0], nil
	default:
		return nil, fmt.Errorf("%d nodes wait for an approval; name one of %s", len(gates), output.JoinFirst(gates, (*runtree.Node).Title))
	}
}

// mayApprove repeats the engine's check, so that the user learns at once that an answer will be ignored.
func mayApprove(who v1alpha1.Approver, gate plan.Approval) bool {
	inGroup := slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(gate.Groups, group) })
	return who.Name != "" && (len(gate.Users)+len(gate.Groups) == 0 || slices.Contains(gate.Users, who.Name) || inGroup)
}
