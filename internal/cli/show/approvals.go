package show

import (
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
)

// Approvals returns the approvals command.
func Approvals(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{Use: "approvals", Short: "List the nodes that wait for a person", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "list those of every namespace")
	format := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := env.Connect()
		if err != nil {
			return err
		}
		namespace := c.Namespace
		if *everywhere {
			namespace = metav1.NamespaceAll
		}
		approvals, err := ReadApprovals(cmd.Context(), c, namespace)
		switch {
		case err != nil:
			return err
		case format.IsSet():
			return env.PrintApprovals(format, approvals)
		case len(approvals) == 0:
			env.Warnf("Nothing waits for an approval.")
			return nil
		}
		t := &table.Table{}
		t.AddText("NAMESPACE", "RUN", "NODE", "APPROVERS", "MESSAGE")
		for _, a := range approvals {
			t.AddText(a.Namespace, a.Run, a.Path, a.Approvers, plain.Clip(plain.Text(a.Message), maxDetail))
		}
		return env.PrintTables(t)
	}
	return cmd
}

// ReadApprovals returns those that the runs' statuses list, which is the first ten of each.
func ReadApprovals(ctx context.Context, c *cluster.Client, namespace string) ([]output.Approval, error) {
	runs, err := c.ListRuns(ctx, namespace, "")
	approvals := []output.Approval{}
	for _, run := range runs {
		for _, request := range runtree.ApprovalsOf(run) {
			approvals = append(approvals, output.Approval{Namespace: run.Namespace, Run: run.Name, Path: request.Path, Approvers: request.Approvers, Message: request.Message})
		}
	}
	return approvals, err
}
