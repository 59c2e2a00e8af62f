package resume

import (
	"context"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
)

// checkNoNewerRun refuses a resume that would cancel a newer run. The copy would be the newest of its
// concurrency group, so under cancelOlder the run of an old commit would cancel that of a new one.
func checkNoNewerRun(ctx context.Context, env *command.Env, t runtree.Target, parent *tektonv1.PipelineRun) error {
	runs, err := runsToCopy(ctx, t, parent)
	if err != nil {
		return err
	}
	for _, run := range runs {
		switch newer, group, err := newestInGroup(ctx, t.Client, run); {
		case journal.IsUnreadable(err) && runtree.OutcomeOf(run).Reason != plan.ReasonSuperseded:
		case err != nil:
			return fmt.Errorf("cannot tell whether a copy of run %q would cancel a newer run: %s; pass --cancel-newer to go ahead", run.Name, env.Explain(err))
		case newer == nil || slices.ContainsFunc(runs, func(own *v1beta1.CustomRun) bool { return own.UID == newer.UID }):
		case newer.IsDone():
			env.Warnf("Run %s is newer in %s and has ended, so the older work now comes after it.", newer.Name, group)
		default:
			return fmt.Errorf("a copy of run %q would cancel the newer run %q in %s; wait for that one to end, or pass --cancel-newer", run.Name, newer.Name, group)
		}
	}
	return nil
}

// runsToCopy returns the runs that a resume makes copies of: its own or its PipelineRun's, and those beneath them that did not succeed.
func runsToCopy(ctx context.Context, t runtree.Target, parent *tektonv1.PipelineRun) (runs []*v1beta1.CustomRun, err error) {
	outermost := []*v1beta1.CustomRun{t.Run}
	if parent != nil {
		if outermost, err = t.RunsInPipelineRun(ctx, parent); err != nil {
			return nil, err
		}
	}
	for _, run := range outermost {
		beneath, err := t.ListRuns(ctx, t.Namespace, weft.BeneathLabelPrefix+string(run.UID))
		if err != nil {
			return nil, err
		}
		runs = append(append(runs, run), slices.DeleteFunc(beneath, (*v1beta1.CustomRun).IsSuccessful)...)
	}
	return runs, nil
}

// newestInGroup returns the newest run of a run's cancelOlder group, which may be the run itself, or nil.
func newestInGroup(ctx context.Context, c *cluster.Client, run *v1beta1.CustomRun) (*v1beta1.CustomRun, plan.Lock, error) {
	group, err := concurrencyGroup(ctx, c, run)
	if err != nil || group.Policy != plan.CancelOlder {
		return nil, group, err
	}
	var newest *v1beta1.CustomRun
	semaphore, err := c.Weft.WeftV1alpha1().Semaphores(c.Namespace).Get(ctx, group.Name, metav1.GetOptions{})
	if err == nil && semaphore.Status.Newest != nil {
		newest, err = c.Tekton.TektonV1beta1().CustomRuns(c.Namespace).Get(ctx, semaphore.Status.Newest.Run, metav1.GetOptions{})
		if err == nil && newest.UID == semaphore.Status.Newest.RunUID {
			return newest, group, nil
		}
	}
	if cluster.IsAbsent(err) {
		err = nil
	}
	return nil, group, err
}

// concurrencyGroup replays a run's journal up to where it joined a concurrency group. It returns the zero Lock if the run joined none.
func concurrencyGroup(ctx context.Context, c *cluster.Client, run *v1beta1.CustomRun) (plan.Lock, error) {
	_, past, err := journal.Load(ctx, c.Weft.WeftV1alpha1().Journals(run.Namespace), run, status.Details(run).JournalBytes)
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
