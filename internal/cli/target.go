package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/pkg/apis/weft"
)

// outermost selects the runs that no other run of Weft's started.
const outermost = "!" + weft.RunLabel

// target is the run that a command line names.
type target struct {
	*cluster
	run *v1beta1.CustomRun
	// args are those after RUN.
	args []string
}

// anyNumber is a limit on arguments that is never reached.
const anyNumber = 1 << 20

// onRun completes a command whose first argument is RUN, which at most maxArgs others follow.
func (a *app) onRun(command *cobra.Command, maxArgs int, do func(context.Context, target) error) *cobra.Command {
	last := command.Flags().BoolP("last", "L", false, "use the newest run, in place of RUN")
	command.ValidArgsFunction = a.completeRunAndNodes(last, maxArgs)
	command.RunE = func(command *cobra.Command, args []string) error {
		name, args := splitRun(args, *last)
		switch {
		case name == "" && !*last:
			return errors.New("name a run, or pass --last")
		case len(args) > maxArgs:
			return fmt.Errorf("too many arguments; write %s, where --last replaces RUN", command.Use)
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		run, err := c.findRun(command.Context(), name)
		if err != nil {
			return err
		}
		return do(command.Context(), target{c, run, args})
	}
	return command
}

func splitRun(args []string, last bool) (name string, rest []string) {
	if last || len(args) == 0 {
		return "", args
	}
	return args[0], args[1:]
}

// path is the NODE argument. Without one it is the root's, which is empty.
func (t target) path() string {
	if len(t.args) == 0 {
		return ""
	}
	return t.args[0]
}

// node reads the run, and gives the node that the command line names.
func (t target) node(ctx context.Context) (*node, error) {
	root, err := t.read(ctx, t.run)
	if err != nil {
		return nil, err
	}
	if err := t.reach(ctx, root, t.path()); err != nil {
		return nil, err
	}
	return root.find(t.path())
}

// findRun gives the CustomRun of that name, or the one in the PipelineRun of that name. No name is the newest.
func (c *cluster) findRun(ctx context.Context, name string) (*v1beta1.CustomRun, error) {
	if name == "" {
		runs, err := c.outermostRuns(ctx)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			return nil, fmt.Errorf("there is no run in namespace %q", c.namespace)
		}
		return c.newest(ctx, runs), nil
	}
	missing := fmt.Errorf("there is no run %q in namespace %q", name, c.namespace)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, missing
	}
	switch run, err := c.tekton.TektonV1beta1().CustomRuns(c.namespace).Get(ctx, name, metav1.GetOptions{}); {
	case err == nil && served(run):
		return run, nil
	case err == nil:
		return nil, fmt.Errorf("CustomRun %q is a %s, which Weft does not run", name, kindOf(run))
	case !isAbsent(err):
		return nil, err
	}

	parent, err := c.tekton.TektonV1().PipelineRuns(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if isAbsent(err) {
		return nil, missing
	}
	if err != nil {
		return nil, err
	}
	switch held, err := c.heldRuns(ctx, parent); {
	case err != nil:
		return nil, err
	case len(held) == 1:
		return held[0], nil
	case len(held) > 1:
		return nil, fmt.Errorf("PipelineRun %q holds %d runs; name one of %s", name, len(held), some(held, (*v1beta1.CustomRun).GetName))
	case parent.IsDone():
		return nil, fmt.Errorf("PipelineRun %q holds no run of Weft's", name)
	default:
		return nil, fmt.Errorf("PipelineRun %q has started no run of Weft's yet", name)
	}
}

// newest takes runs as listRuns sorts them. Creation times are whole seconds, so the journals settle a tie.
func (c *cluster) newest(ctx context.Context, runs []*v1beta1.CustomRun) *v1beta1.CustomRun {
	tied := slices.DeleteFunc(slices.Clone(runs), func(run *v1beta1.CustomRun) bool {
		return !run.CreationTimestamp.Equal(&runs[0].CreationTimestamp)
	})
	if len(tied) == 1 {
		return tied[0]
	}
	newest, latest := tied[0], time.Time{}
	for _, run := range tied {
		switch replayed, err := c.replay(ctx, run); {
		case err != nil: // a command that needs the journal says so itself
		case len(replayed.root.Attempts) > 0:
			if opened := replayed.root.Attempts[0].Opened; opened.After(latest) {
				newest, latest = run, opened
			}
		case !run.IsDone():
			return run // the controller has yet to see it
		}
	}
	return newest
}

// listRuns gives the runs that Weft serves, newest first.
func (c *cluster) listRuns(ctx context.Context, namespace, selector string) ([]*v1beta1.CustomRun, error) {
	list, err := c.tekton.TektonV1beta1().CustomRuns(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var runs []*v1beta1.CustomRun
	for i := range list.Items {
		if served(&list.Items[i]) {
			runs = append(runs, &list.Items[i])
		}
	}
	slices.SortFunc(runs, func(x, y *v1beta1.CustomRun) int {
		return cmp.Or(y.CreationTimestamp.Compare(x.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
	})
	return runs, nil
}

// ownedRuns gives the runs directly beneath an owner, whose name they carry in a label.
func (c *cluster) ownedRuns(ctx context.Context, owner metav1.Object, label string) ([]*v1beta1.CustomRun, error) {
	runs, err := c.listRuns(ctx, c.namespace, label+"="+owner.GetName())
	return slices.DeleteFunc(runs, func(run *v1beta1.CustomRun) bool { return !metav1.IsControlledBy(run, owner) }), err
}

// heldRuns gives the runs in a PipelineRun that people think of as runs.
func (c *cluster) heldRuns(ctx context.Context, parent metav1.Object) ([]*v1beta1.CustomRun, error) {
	runs, err := c.ownedRuns(ctx, parent, pipeline.PipelineRunLabelKey)
	return slices.DeleteFunc(runs, incidental), err
}

func (c *cluster) outermostRuns(ctx context.Context) ([]*v1beta1.CustomRun, error) {
	runs, err := c.listRuns(ctx, c.namespace, outermost)
	return slices.DeleteFunc(runs, incidental), err
}

// refresh reads a run again. Another of the same name does not count.
func (c *cluster) refresh(ctx context.Context, run *v1beta1.CustomRun) (*v1beta1.CustomRun, error) {
	fresh, err := c.tekton.TektonV1beta1().CustomRuns(c.namespace).Get(ctx, run.Name, metav1.GetOptions{})
	if isAbsent(err) || err == nil && fresh.UID != run.UID {
		return nil, fmt.Errorf("run %q was deleted", run.Name)
	}
	return fresh, err
}

func served(run *v1beta1.CustomRun) bool { return all.Kinds.CompilerFor(&run.Spec) != nil }

// incidental reports whether a run only steers the PipelineRun that made it.
func incidental(run *v1beta1.CustomRun) bool {
	return all.Kinds.Of(compile.TypeOf(&run.Spec)).CLI.Incidental && metav1.GetControllerOf(run) != nil
}

// some names the first few of a list.
func some[T any](items []T, name func(T) string) string {
	const most = 8
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, name(item))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-most)
	}
	return strings.Join(names, ", ")
}
