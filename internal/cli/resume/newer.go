package cli

import (
	"context"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
)

// spareNewer refuses a resume that would cancel a newer run. The copy is the newest of its
// concurrency group, so under cancelOlder an old commit would take the place of a new one.
func (env *app) spareNewer(ctx context.Context, t target, parent *tektonv1.PipelineRun) error {
	runs, err := t.startedAgain(ctx, parent)
	if err != nil {
		return err
	}
	for _, run := range runs {
		switch newer, group, err := t.newestBeside(ctx, run); {
		case journal.IsUnreadable(err) && outcomeOf(run).Reason != plan.ReasonSuperseded:
		case err != nil:
			return fmt.Errorf("cannot tell whether a copy of run %q would cancel a newer run: %s; pass --cancel-newer to go ahead", run.Name, env.explain(err))
		case newer == nil || slices.ContainsFunc(runs, func(own *v1beta1.CustomRun) bool { return own.UID == newer.UID }):
		case newer.IsDone():
			env.warn("Run %s is newer in %s and has ended, so the older work now comes after it.", newer.Name, group)
		default:
			return fmt.Errorf("a copy of run %q would cancel the newer run %q in %s; wait for that one to end, or pass --cancel-newer", run.Name, newer.Name, group)
		}
	}
	return nil
}

// startedAgain gives the runs that a resume makes copies of: its own or its PipelineRun's, and those beneath them that did not succeed.
func (t target) startedAgain(ctx context.Context, parent *tektonv1.PipelineRun) (runs []*v1beta1.CustomRun, err error) {
	outermost := []*v1beta1.CustomRun{t.run}
	if parent != nil {
		if outermost, err = t.heldRuns(ctx, parent); err != nil {
			return nil, err
		}
	}
	for _, run := range outermost {
		beneath, err := t.listRuns(ctx, t.namespace, weft.BeneathLabelPrefix+string(run.UID))
		if err != nil {
			return nil, err
		}
		runs = append(append(runs, run), slices.DeleteFunc(beneath, (*v1beta1.CustomRun).IsSuccessful)...)
	}
	return runs, nil
}

// newestBeside gives the newest run of a run's cancelOlder group, which may be the run itself, or nil.
func (c *client) newestBeside(ctx context.Context, run *v1beta1.CustomRun) (*v1beta1.CustomRun, plan.Lock, error) {
	group, err := c.concurrencyGroup(ctx, run)
	if err != nil || group.Policy != plan.CancelOlder {
		return nil, group, err
	}
	var newest *v1beta1.CustomRun
	semaphore, err := c.weft.WeftV1alpha1().Semaphores(c.namespace).Get(ctx, group.Name, metav1.GetOptions{})
	if err == nil && semaphore.Status.Newest != nil {
		newest, err = c.tekton.TektonV1beta1().CustomRuns(c.namespace).Get(ctx, semaphore.Status.Newest.Run, metav1.GetOptions{})
		if err == nil && newest.UID == semaphore.Status.Newest.RunUID {
			return newest, group, nil
		}
	}
	if isAbsent(err) {
		err = nil
	}
	return nil, group, err
}

// concurrencyGroup plays a run's journal as far as its joining a group. A run that joined none gives the zero Lock.
func (c *client) concurrencyGroup(ctx context.Context, run *v1beta1.CustomRun) (plan.Lock, error) {
	_, past, err := journal.Load(ctx, c.weft.WeftV1alpha1().Journals(run.Namespace), run, status.Details(run).JournalBytes)
	if err != nil {
		return plan.Lock{}, err
	}
	joined := slices.IndexFunc(past.Records, func(record engine.Record) bool { return record.Type == engine.Queued && record.Node == "" })
	if joined < 0 {
		return plan.Lock{}, nil
	}
	past.Records = past.Records[:joined+1]
	played, err := past.Replay(all.Kinds.CompilerFor(&run.Spec), engine.Hooks{})
	if err != nil {
		return plan.Lock{}, err
	}
	if tickets, _ := played.Tickets(); len(tickets) > 0 && len(tickets[0].Locks) > 0 {
		return tickets[0].Locks[0], nil
	}
	return plan.Lock{}, nil
}
