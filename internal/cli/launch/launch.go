// Package launch creates the run that start or retry has built, or asks its RunConfiguration to, and waits for it to end.
package launch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/logs"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/cli/show"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// Options are the flags of the commands that create a run.
type Options struct {
	DryRun, Wait, ShowLog bool
	Output                *output.Format
}

// AddFlags adds the flags to a command. dryRun is the help of --dry-run.
func (o *Options) AddFlags(cmd *cobra.Command, dryRun string) {
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, dryRun)
	flags.BoolVar(&o.Wait, "wait", false, "show progress until the new run has ended")
	flags.BoolVar(&o.ShowLog, "showlog", false, "show logs until the new run has ended")
	o.Output = output.AddFlag(cmd, "name")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "showlog")
}

// Create creates a CustomRun or a PipelineRun, and waits for it to end if the options ask for that.
func Create(ctx context.Context, env *command.Env, c *cluster.Client, run *unstructured.Unstructured, options Options) error {
	run, err := c.Resource(run.GroupVersionKind()).Create(ctx, run, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return err
	}
	return announce(ctx, env, c, run, options)
}

// announce prints a run that has been created, and waits for it to end if the options ask for that.
func announce(ctx context.Context, env *command.Env, c *cluster.Client, run *unstructured.Unstructured, options Options) error {
	switch {
	case options.Output.Name == "name":
		env.Printf("%s", run.GetName())
	case options.Output.IsSet():
		if err := env.PrintObject(options.Output, run.Object); err != nil {
			return err
		}
	default:
		env.Printf("%s started: %s", run.GetKind(), run.GetName())
	}
	if options.Output.IsSet() {
		// Progress and logs go to standard error, so that a script can parse standard output.
		env.Out = env.ErrOut
	}
	switch {
	case !options.Wait && !options.ShowLog:
		return nil
	case run.GetKind() == children.PipelineRun:
		return awaitPipelineRun(ctx, env, runtree.NewReader(c), run.GetName(), options.ShowLog)
	default:
		started := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: run.GetName(), UID: run.GetUID()}}
		return awaitRun(ctx, env, runtree.Target{Reader: runtree.NewReader(c), Run: started}, options.ShowLog)
	}
}

func awaitRun(ctx context.Context, env *command.Env, t runtree.Target, showLog bool) (err error) {
	if showLog {
		t.Run, err = logs.FollowRun(ctx, env, t)
	} else {
		t.Run, err = show.Watch(ctx, env, t, runtree.Options{})
	}
	if err != nil {
		return err
	}
	return outcomeError(t.Run)
}

// awaitPipelineRun shows the logs of the whole PipelineRun, or the progress of each of Weft's runs in it in turn.
func awaitPipelineRun(ctx context.Context, env *command.Env, c *runtree.Reader, name string, showLog bool) error {
	if showLog {
		if err := logs.FollowPipelineRun(ctx, env, c, name); err != nil {
			return err
		}
	}
	watched := map[types.UID]bool{}
	return cluster.Poll(ctx, func() (bool, error) {
		parent, err := c.Tekton.TektonV1().PipelineRuns(c.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		held, err := c.RunsInPipelineRun(ctx, parent)
		for _, run := range held {
			if err == nil && !showLog && !watched[run.UID] {
				watched[run.UID] = true
				_, err = show.Watch(ctx, env, runtree.Target{Reader: c, Run: run}, runtree.Options{})
			}
		}
		if condition := parent.Status.GetCondition(apis.ConditionSucceeded); err == nil && condition.IsFalse() {
			err = fmt.Errorf("PipelineRun %q failed: %s", name, condition.Message)
		}
		return parent.IsDone(), err
	})
}

// outcomeError returns an error for a finished run that did not succeed.
func outcomeError(run *v1beta1.CustomRun) error {
	switch outcome := runtree.OutcomeOf(run); outcome.State {
	case plan.Succeeded:
		return nil
	case plan.Cancelled:
		return fmt.Errorf("run %q was cancelled", run.Name)
	default:
		return fmt.Errorf("run %q failed: %s", run.Name, cmp.Or(outcome.Message, outcome.Reason))
	}
}
