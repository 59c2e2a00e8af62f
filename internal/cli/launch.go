package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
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
func (a *app) launch(ctx context.Context, c *cluster, run *unstructured.Unstructured, options launchOptions) error {
	run, err := c.resource(run.GroupVersionKind()).Create(ctx, run, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return err
	}

	switch {
	case options.output.name == "name":
		a.say("%s", run.GetName())
	case options.output.given():
		if err := a.encode(options.output, run.Object); err != nil {
			return err
		}
	default:
		a.say("%s started: %s", run.GetKind(), run.GetName())
	}
	if options.output.given() {
		// What a script reads stays alone on standard output.
		a.out = a.errOut
	}
	switch {
	case !options.wait && !options.showLog:
		return nil
	case run.GetKind() == children.PipelineRun:
		return a.awaitPipelineRun(ctx, c, run.GetName(), options.showLog)
	default:
		started := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: run.GetName(), UID: run.GetUID()}}
		return a.awaitRun(ctx, target{cluster: c, run: started}, options.showLog)
	}
}

func (a *app) awaitRun(ctx context.Context, t target, showLog bool) (err error) {
	if showLog {
		err = a.showLogs(ctx, t.cluster, func(ctx context.Context, reader *logReader) (err error) {
			t.run, err = t.follow(ctx, func(n *node, _ bool) error { return reader.node(ctx, n, "", nil) })
			return err
		})
	} else {
		t.run, err = a.watch(ctx, t, treeOptions{})
	}
	if err != nil {
		return err
	}
	return exitWith(t.run)
}

// showLogs only warns of a log that cannot be read, since the exit code is the run's.
func (a *app) showLogs(ctx context.Context, c *cluster, search func(context.Context, *logReader) error) error {
	reader := c.newLogReader(logOptions{follow: true, prefix: true}, a.out, a.warn)
	err := reader.during(ctx, func(ctx context.Context) error { return search(ctx, reader) })
	if err != nil && errors.Is(err, reader.unread) {
		a.warn("%s", a.explain(err))
		return nil
	}
	return err
}

// awaitPipelineRun shows the logs of the whole PipelineRun, or the progress of each of Weft's runs in it in turn.
func (a *app) awaitPipelineRun(ctx context.Context, c *cluster, name string, showLog bool) error {
	if showLog {
		err := a.showLogs(ctx, c, func(ctx context.Context, reader *logReader) error {
			return poll(ctx, func() (bool, error) { return reader.pipelineRun(ctx, name, logPlace{}) })
		})
		if err != nil {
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
				_, err = a.watch(ctx, target{cluster: c, run: run}, treeOptions{})
			}
		}
		if condition := parent.Status.GetCondition(apis.ConditionSucceeded); err == nil && condition.IsFalse() {
			err = fmt.Errorf("PipelineRun %q failed: %s", name, condition.Message)
		}
		return parent.IsDone(), err
	})
}
