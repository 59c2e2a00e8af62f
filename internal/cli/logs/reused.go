package cli

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	// going is set if it had not ended, so that it may since have done more work.
	going bool
}

func (o *originRun) success(path string) *engine.View {
	if view := o.byPath[path]; view != nil && view.Outcome.State == plan.Succeeded {
		return view
	}
	return nil
}

type tracedNode struct {
	run types.UID
	id  string
}

const runIsGone = "which is gone"

// origin prints the log of the work that a node reused, under the node's own path.
func (r *logReader) origin(ctx context.Context, n *node, path string, only *uint) error {
	key, at := tracedNode{n.run.UID, n.ID}, logPlace{path: path}
	if r.traced[key] {
		return nil
	}
	view, seen := n.View, map[engine.Origin]bool{}
	var from engine.Origin
	for view.Origin.Run != "" {
		from = view.Origin
		run, err := r.originRun(ctx, from)
		if err != nil {
			return fmt.Errorf("%s was reused from run %s: %w", at, from.Run, err)
		}
		missing, next := run.missing, run.success(from.Path)
		switch {
		case missing != "":
		case seen[from], run.created.After(reusedBy(view)):
			missing = runIsGone // and another has taken its name
		case next == nil:
			missing = "which shows no success of " + from.Path
		}
		if missing != "" {
			r.found++
			r.traced[key] = true
			r.note("%s was reused from run %s, %s, so there is no log", at, from.Run, missing)
			return nil
		}
		view, seen[from] = next, true
	}
	for i, attempt := range view.Attempts {
		if only == nil && i < len(view.Attempts)-1 || only != nil && uint(i) != *only || attempt.Child == "" {
			continue
		}
		if !r.credited[from.Run] {
			r.credited[from.Run] = true
			r.note("%s was reused, so its log is from run %s", at, from.Run)
		}
		if err := r.child(ctx, logChild{attempt.Kind, attempt.Child}, logPlace{path: path, attempt: i, cluster: attempt.Place}, true); err != nil {
			return err
		}
	}
	r.traced[key] = true
	return nil
}

// reusedBy is a time by which the run that did a node's work existed. It allows for the API server's clock being ahead of the controller's.
func reusedBy(view *engine.View) time.Time {
	const skew = 5 * time.Second
	if len(view.Attempts) == 0 {
		return time.Now().Add(skew)
	}
	return view.Attempts[len(view.Attempts)-1].Opened.Add(skew)
}

func (r *logReader) originRun(ctx context.Context, from engine.Origin) (*originRun, error) {
	if known := r.origins[from.Run]; known != nil && (!known.going || known.success(from.Path) != nil) {
		return known, nil
	}
	origin := &originRun{byPath: map[string]*engine.View{}}
	run, err := r.tekton.TektonV1beta1().CustomRuns(r.namespace).Get(ctx, from.Run, metav1.GetOptions{})
	var replayed *replay
	if err == nil {
		replayed, err = r.replay(ctx, run)
	}
	switch {
	case isAbsent(err):
		origin.missing = runIsGone
	case journal.IsUnreadable(err):
		origin.missing = fmt.Sprintf("whose journal cannot be read (%v)", err)
	case err != nil:
		return nil, err
	default:
		origin.created, origin.going = run.CreationTimestamp.Time, !run.IsDone()
		for n := range newNode(replayed, replayed.root, nil, "").all {
			origin.byPath[n.Path] = n.View
		}
	}
	r.origins[from.Run] = origin
	return origin, nil
}
