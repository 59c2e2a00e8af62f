// Package remove is the delete command.
package remove

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/retention"
)

var states = []string{"succeeded", "failed", "cancelled"}

type options struct {
	selector         string
	states           []string
	olderThan        time.Duration
	all, yes, dryRun bool
}

// Command returns the delete command.
func Command(env *command.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     "delete [RUN...]",
		Aliases: []string{"rm"},
		Short:   "Delete finished runs, by name, label, status or age",
		Long: `Delete finished runs, with their tasks, pods and own claims. It lists them and
asks first. A run must match every flag that is given.

A run that something still needs, as a resume in flight does, is kept.`,
		Example: "  tkn weft delete nightly-7\n  tkn weft delete --status succeeded --older-than 168h --dry-run",
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := o.check(names); err != nil {
				return err
			}
			c, err := env.Connect()
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), env, c, names)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.selector, "label", "l", "", "only the runs that match a label selector")
	flags.StringSliceVar(&o.states, "status", nil, "only the runs that ended as one of: "+strings.Join(states, ", "))
	flags.Func("older-than", "only the runs that ended at least this `duration` ago, such as 168h", func(text string) (err error) {
		if o.olderThan, err = time.ParseDuration(text); err != nil {
			return errors.New("write hours, minutes and seconds, such as 168h for a week")
		}
		return nil
	})
	flags.BoolVar(&o.all, "all", false, "all finished runs of the namespace")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&o.dryRun, "dry-run", false, "list the runs, and delete nothing")
	return cmd
}

func (o options) check(names []string) error {
	for _, state := range o.states {
		if !slices.Contains(states, strings.ToLower(state)) {
			return fmt.Errorf("--status is %q; use one of: %s", state, strings.Join(states, ", "))
		}
	}
	switch filtered := strings.TrimSpace(o.selector) != "" || len(o.states) > 0 || o.olderThan > 0; {
	case o.olderThan < 0:
		return errors.New("--older-than is negative")
	case len(names) > 0 && o.all:
		return errors.New("--all goes with no names; leave one out")
	case slices.Contains(names, ""):
		return errors.New("a run's name is empty")
	case len(names) == 0 && !filtered && !o.all:
		return errors.New("name the runs, or pass --label, --status, --older-than or --all")
	default:
		return nil
	}
}

func (o options) run(ctx context.Context, env *command.Env, c *cluster.Client, names []string) error {
	runs, err := o.choose(ctx, c, names, env.Now())
	if err != nil {
		return err
	}
	if runs, err = withoutNeeded(ctx, env, c, runs, len(names) > 0); err != nil {
		return err
	}
	if len(runs) == 0 {
		env.Warnf("No runs to delete in namespace %q.", c.Namespace)
		return nil
	}
	if err := env.PrintTables(listing(runs, env.Now())); err != nil || o.dryRun {
		return err
	}
	if !o.yes {
		env.Warnf("Delete these runs (%d) from namespace %q? [y/N]", len(runs), c.Namespace)
		answer, _ := bufio.NewReader(env.In).ReadString('\n') // no answer is a no
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("nothing was deleted; answer y, or pass --yes")
		}
		// A resume may have begun while the question stood.
		if runs, err = withoutNeeded(ctx, env, c, runs, len(names) > 0); err != nil {
			return err
		}
	}
	for i, run := range runs {
		err := c.Tekton.TektonV1beta1().CustomRuns(c.Namespace).Delete(ctx, run.Name, *metav1.NewPreconditionDeleteOptions(string(run.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s, after %d others: %w", run.Name, i, err)
		}
	}
	env.Printf("Runs deleted: %d.", len(runs))
	return nil
}

func (o options) choose(ctx context.Context, c *cluster.Client, names []string, now time.Time) (runs []*v1beta1.CustomRun, _ error) {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return nil, fmt.Errorf("--label: %w", err)
	}
	if len(names) == 0 {
		runs, err = c.TopLevelRuns(ctx)
		runs = slices.DeleteFunc(runs, func(run *v1beta1.CustomRun) bool { return !run.IsDone() })
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		run, err := runtree.NewReader(c).FindRun(ctx, name)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return slices.DeleteFunc(runs, func(run *v1beta1.CustomRun) bool {
		_, ended := runtree.SpanOf(run)
		hasState := func(state string) bool { return strings.EqualFold(state, string(runtree.OutcomeOf(run).State)) }
		return !selector.Matches(labels.Set(run.Labels)) || len(o.states) > 0 && !slices.ContainsFunc(o.states, hasState) ||
			o.olderThan > 0 && (ended.IsZero() || now.Sub(ended) < o.olderThan)
	}), err
}

// withoutNeeded leaves out the runs that must be kept. For one that was named, that is an error.
func withoutNeeded(ctx context.Context, env *command.Env, c *cluster.Client, chosen []*v1beta1.CustomRun, named bool) (free []*v1beta1.CustomRun, _ error) {
	runs, runsErr := c.ListRuns(ctx, c.Namespace, "")
	parents, parentsErr := c.Tekton.TektonV1().PipelineRuns(c.Namespace).List(ctx, metav1.ListOptions{})
	configs, configsErr := c.Weft.WeftV1alpha1().RunConfigurations(c.Namespace).List(ctx, metav1.ListOptions{})
	if err := cmp.Or(runsErr, parentsErr, configsErr); err != nil {
		return nil, err
	}
	// A run may be needed only while another of the chosen exists. It then comes after that.
	var usage retention.Usage
	for chosen = slices.Clone(chosen); ; {
		usage = retention.UsageOf(runs, pointers(parents.Items), pointers(configs.Items))
		freed := map[types.UID]bool{}
		for _, run := range chosen {
			if usage.WhyKept(run) == "" {
				free, freed[run.UID] = append(free, run), true
			}
		}
		if len(freed) == 0 {
			break
		}
		isFreed := func(run *v1beta1.CustomRun) bool { return freed[run.UID] }
		runs, chosen = slices.DeleteFunc(runs, isFreed), slices.DeleteFunc(chosen, isFreed)
	}
	for _, run := range chosen {
		if named {
			return nil, fmt.Errorf("nothing was deleted, as run %q must be kept: %s", run.Name, usage.WhyKept(run))
		}
		env.Warnf("Keeping %s: %s.", run.Name, usage.WhyKept(run))
	}
	return free, nil
}

func pointers[T any](items []T) (all []*T) {
	for i := range items {
		all = append(all, &items[i])
	}
	return all
}

func listing(runs []*v1beta1.CustomRun, now time.Time) *table.Table {
	t := &table.Table{}
	t.AddText("NAME", "KIND", "STATUS", "ENDED", "NOTE")
	for _, run := range runs {
		_, ended := runtree.SpanOf(run)
		var note string
		if parent := compile.PipelineRunOf(run); parent != nil {
			note = "its PipelineRun " + parent.Name + " stays"
		}
		t.AddText(run.Name, runtree.KindOf(run), string(runtree.OutcomeOf(run).State), duration.HumanDuration(now.Sub(ended))+" ago", note)
	}
	return t
}
