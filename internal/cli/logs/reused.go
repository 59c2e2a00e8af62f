package logs

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
)

// originRun is a run that work was reused from. It is read once, however many nodes lead there.
type originRun struct {
	created time.Time
	byPath  map[string]*engine.View
	// missing says why there are no nodes.
	missing string
	// running is set if the run had not ended when it was read, so that it may have more nodes by now.
	running bool
}

func (o *originRun) success(path string) *engine.View {
	if view := o.byPath[path]; view != nil && view.Outcome.State == plan.Succeeded {
		return view
	}
	return nil
}

type nodeKey struct {
	run types.UID
	id  string
}

const runIsGone = "which is gone"

// printReused prints the log of the work that a node reused, under the node's own path.
func (r *Collector) printReused(ctx context.Context, n *runtree.Node, path string, only *uint) error {
	key, at := nodeKey{n.Run.UID, n.ID}, location{path: path}
	if r.followed[key] {
		return nil
	}
	view, seen := n.View, map[engine.Origin]bool{}
	var from engine.Origin
	for view.Origin.Run != "" {
		from = view.Origin
		run, err := r.loadOrigin(ctx, from)
		if err != nil {
			return fmt.Errorf("%s was reused from run %s: %w", at, from.Run, err)
		}
		missing, next := run.missing, run.success(from.Path)
		switch {
		case missing != "":
		case seen[from], run.created.After(reusedBy(view)):
			missing = runIsGone // this is a later run with the same name
		case next == nil:
			missing = "which shows no success of " + from.Path
		}
		if missing != "" {
			r.found++
			r.followed[key] = true
			r.warnf("%s was reused from run %s, %s, so there is no log", at, from.Run, missing)
			return nil
		}
		view, seen[from] = next, true
	}
	for i, attempt := range view.Attempts {
		if only == nil && i < len(view.Attempts)-1 || only != nil && uint(i) != *only || attempt.Child == "" {
			continue
		}
		if !r.announcedRuns[from.Run] {
			r.announcedRuns[from.Run] = true
			r.warnf("%s was reused, so its log is from run %s", at, from.Run)
		}
		if err := r.printAttempt(ctx, attempt, location{path: path, attempt: i, cluster: attempt.Cluster, kept: attempt.Logs}, true); err != nil {
			return err
		}
	}
	r.followed[key] = true
	return nil
}

// reusedBy returns the latest time at which the run that a node reused can have been created.
// It allows for the API server's clock being ahead of the controller's.
func reusedBy(view *engine.View) time.Time {
	const skew = 5 * time.Second
	if len(view.Attempts) == 0 {
		return time.Now().Add(skew)
	}
	return view.Attempts[len(view.Attempts)-1].Opened.Add(skew)
}

func (r *Collector) loadOrigin(ctx context.Context, from engine.Origin) (*originRun, error) {
	if known := r.origins[from.Run]; known != nil && (!known.running || known.success(from.Path) != nil) {
		return known, nil
	}
	origin := &originRun{byPath: map[string]*engine.View{}}
	run, err := r.Tekton.TektonV1beta1().CustomRuns(r.Namespace).Get(ctx, from.Run, metav1.GetOptions{})
	var replayed *runtree.ReplayedRun
	if err == nil {
		replayed, err = r.Replay(ctx, run)
	}
	switch {
	case cluster.IsAbsent(err):
		origin.missing = runIsGone
	case journal.IsUnreadable(err):
		origin.missing = fmt.Sprintf("whose journal cannot be read (%v)", err)
	case err != nil:
		return nil, err
	default:
		origin.created, origin.running = run.CreationTimestamp.Time, !run.IsDone()
		for n := range runtree.NewNode(replayed, replayed.Root, nil, "").All {
			origin.byPath[n.Path] = n.View
		}
	}
	r.origins[from.Run] = origin
	return origin, nil
}
