package cli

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

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// launchOptions are the flags of the commands that create a run.
type launchOptions struct {
	dryRun, wait, showLog bool
	output                *format
}

func (o *launchOptions) addFlags(command *cobra.Command, dryRun string) {
	flags := command.Flags()
	flags.BoolVar(&o.dryRun, "dry-run", false, dryRun)
	flags.BoolVar(&o.wait, "wait", false, "show progress until the new run has ended")
	flags.BoolVar(&o.showLog, "showlog", false, "show logs until the new run has ended")
	o.output = outputFlag(command, "name")
	command.MarkFlagsMutuallyExclusive("dry-run", "wait")
	command.MarkFlagsMutuallyExclusive("dry-run", "showlog")
}

// launch creates a CustomRun or a PipelineRun, and sees it to its end if it is asked to.
func (env *app) launch(ctx context.Context, c *client, run *unstructured.Unstructured, options launchOptions) error {
	run, err := c.resource(run.GroupVersionKind()).Create(ctx, run, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return err
	}

	switch {
	case options.output.name == "name":
		env.say("%s", run.GetName())
	case options.output.given():
		if err := env.printObject(options.output, run.Object); err != nil {
			return err
		}
	default:
		env.say("%s started: %s", run.GetKind(), run.GetName())
	}
	if options.output.given() {
		// What a script reads stays alone on standard output.
		env.out = env.errOut
	}
	switch {
	case !options.wait && !options.showLog:
		return nil
	case run.GetKind() == children.PipelineRun:
		return env.awaitPipelineRun(ctx, newReader(c), run.GetName(), options.showLog)
	default:
		started := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: run.GetName(), UID: run.GetUID()}}
		return env.awaitRun(ctx, target{cluster: newReader(c), run: started}, options.showLog)
	}
}

func (env *app) awaitRun(ctx context.Context, t target, showLog bool) (err error) {
	if showLog {
		t.run, err = env.followRunLogs(ctx, t)
	} else {
		t.run, err = env.watch(ctx, t, treeOptions{})
	}
	if err != nil {
		return err
	}
	return exitWith(t.run)
}

// awaitPipelineRun shows the logs of the whole PipelineRun, or the progress of each of Weft's runs in it in turn.
func (env *app) awaitPipelineRun(ctx context.Context, c *cluster, name string, showLog bool) error {
	if showLog {
		if err := env.followPipelineRunLogs(ctx, c, name); err != nil {
			return err
		}
	}
	watched := map[types.UID]bool{}
	return poll(ctx, func() (bool, error) {
		parent, err := c.tekton.TektonV1().PipelineRuns(c.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		held, err := c.heldRuns(ctx, parent)
		for _, run := range held {
			if err == nil && !showLog && !watched[run.UID] {
				watched[run.UID] = true
				_, err = env.watch(ctx, target{cluster: c, run: run}, treeOptions{})
			}
		}
		if condition := parent.Status.GetCondition(apis.ConditionSucceeded); err == nil && condition.IsFalse() {
			err = fmt.Errorf("PipelineRun %q failed: %s", name, condition.Message)
		}
		return parent.IsDone(), err
	})
}

// exitWith gives an error for a finished run that did not succeed.
func exitWith(run *v1beta1.CustomRun) error {
	switch outcome := outcomeOf(run); outcome.State {
	case plan.Succeeded:
		return nil
	case plan.Cancelled:
		return fmt.Errorf("run %q was cancelled", run.Name)
	default:
		return fmt.Errorf("run %q failed: %s", run.Name, cmp.Or(outcome.Message, outcome.Reason))
	}
}
