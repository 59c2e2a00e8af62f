package runtree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
)

// MaxPipelineRunsLoaded limits the PipelineRuns that describe reads without --all. It is more than the rows of a tree.
const MaxPipelineRunsLoaded = 100

// pipelineRunCache has the PipelineRuns that have ended, so that a command that watches reads them once.
type pipelineRunCache struct {
	sync.Mutex
	byName map[string]*pipelineTasks
}

// HasUnloadedTasks reports whether the node's latest child is a PipelineRun that has not been read. A journal knows nothing of its tasks.
func (n *Node) HasUnloadedTasks() bool { return n.pipelineRun().Child != "" && !n.TasksLoaded }

// printPipelineRun returns the latest attempt of the node, or else of its Body, if that attempt is a PipelineRun.
func (n *Node) pipelineRun() engine.AttemptView {
	if last := n.LastAttempt(); last.Kind == children.PipelineRun {
		return last
	}
	if body := n.Body(); body != n {
		return body.pipelineRun()
	}
	return engine.AttemptView{}
}

// LoadPath loads the tasks of the PipelineRuns that a path goes through, and no others.
func (r *Reader) LoadPath(ctx context.Context, root *Node, path string) error {
	for {
		nearest, missing := root.Descend(path)
		if missing == "" || !nearest.HasUnloadedTasks() {
			return nil
		}
		if err := r.loadTasks(ctx, nearest); err != nil {
			return err
		}
	}
}

// LoadForDisplay reads what describe shows that is in no journal: the tasks of PipelineRuns, and the pending pods.
func (r *Reader) LoadForDisplay(ctx context.Context, n *Node, options Options) error {
	if err := r.loadVisible(ctx, n, options); err != nil || options.Failed {
		return err
	}
	if options.All {
		return r.LoadUnlistedWaits(ctx, n, unlimited)
	}
	return r.LoadUnlistedWaits(ctx, n, MaxTaskRunsRead)
}

// loadVisible loads the PipelineRuns at and beneath n that a tree may show: failed ones first, then those with pending pods, then running ones.
func (r *Reader) loadVisible(ctx context.Context, n *Node, options Options) error {
	budget, fullest := MaxPipelineRunsLoaded, Foldings[0]
	if options.All || options.Failed {
		budget, fullest = unlimited, Unfolded
	}
	var byUrgency [4][]*Node
	var collect func(*Node)
	collect = func(n *Node) {
		shown, _ := fullest.Choose(n, Options{All: true})
		// Each list is a stack, so a recursive pipeline is loaded to its full depth before its siblings.
		for _, part := range slices.Backward(shown) {
			collect(part)
		}
		if urgency := loadPriority(n); n.HasUnloadedTasks() && (!options.Failed || n.State() != plan.Succeeded) {
			byUrgency[urgency] = append(byUrgency[urgency], n)
		}
	}
	collect(n)
	for budget > 0 {
		at := slices.IndexFunc(byUrgency[:], func(nodes []*Node) bool { return len(nodes) > 0 })
		if at < 0 {
			break
		}
		rest := max(0, len(byUrgency[at])-min(maxConcurrentReads, budget))
		batch := slices.Clone(byUrgency[at][rest:])
		byUrgency[at], budget = byUrgency[at][:rest], budget-len(batch)
		group, ctx := errgroup.WithContext(ctx)
		for _, owner := range batch {
			group.Go(func() error { return r.loadTasks(ctx, owner) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, owner := range batch {
			collect(owner)
		}
	}
	return nil
}

func loadPriority(n *Node) int {
	switch {
	case n.Failed():
		return 0
	case n.containsPending():
		return 1
	case !n.Ended():
		return 2
	default:
		return 3
	}
}

// loadTasks adds the tasks of a node's PipelineRun as its subnodes. A task that is a run of Weft's gets that run's tree.
func (r *Reader) loadTasks(ctx context.Context, owner *Node) error {
	owner.TasksLoaded = true
	if inner := owner.Body(); inner != owner {
		err := r.loadTasks(ctx, inner)
		owner.Subnodes, owner.Unreadable = inner.Subnodes, inner.Unreadable
		return err
	}
	name := owner.LastAttempt().Child
	tasks, err := r.readPipelineRun(ctx, name)
	switch {
	case cluster.IsAbsent(err) && owner.LastAttempt().Ended.IsZero() && !owner.Run.IsDone():
		return nil // it is about to be created
	case cluster.IsAbsent(err):
		owner.Unreadable = fmt.Sprintf("PipelineRun %s is gone", name)
		return nil
	case apierrors.IsForbidden(err):
		owner.Unreadable = cmp.Or(cluster.DeniedMessage(err), err.Error()) // the rest can still be shown
		return nil
	case err != nil:
		return err
	}
	owner.Unreadable = output.Prefix("the children of these are gone: ", strings.Join(tasks.gone, ", "))

	view := *tasks.root // a copy, since the cached one must not get this tree's counts
	root := NewNode(owner.Run, &view, owner, owner.FullPath)
	for _, task := range root.Select(func(n *Node) bool { return n != root }) {
		task.IsTask = true
		child := tasks.children[task.LastAttempt().Child]
		task.Wait = child.wait
		task.incidental = child.isIncidental() && !task.Failed()
		if child.run == nil || child.isIncidental() {
			continue
		}
		inner, err := r.readAt(ctx, child.run, task)
		if journal.IsUnreadable(err) {
			continue
		}
		if err != nil {
			return err
		}
		task.ChildRoots = map[string]*Node{child.run.Name: inner}
		task.adoptParts()
	}
	view.Counts = countTasks(root.Subnodes)
	if owner.ChildRoots == nil {
		owner.ChildRoots = map[string]*Node{}
	}
	owner.ChildRoots[name] = root
	owner.adoptParts()
	return nil
}

// unloadTasks undoes loadTasks.
func (n *Node) unloadTasks() {
	n.TasksLoaded, n.Subnodes, n.Unreadable = false, nil, ""
	if last := n.LastAttempt(); last.Kind == children.PipelineRun {
		delete(n.ChildRoots, last.Child)
	} else if inner := n.ChildRoots[last.Child]; inner != nil {
		inner.unloadTasks()
	}
}

func countTasks(tasks []*Node) engine.Counts {
	var total engine.Counts
	for _, task := range tasks {
		if !task.incidental {
			addToCounts(&total, task.Outcome.State, task.Running)
		}
	}
	return total
}

func (r *Reader) readPipelineRun(ctx context.Context, name string) (*pipelineTasks, error) {
	r.pipelineRuns.Lock()
	known := r.pipelineRuns.byName[name]
	r.pipelineRuns.Unlock()
	if known != nil {
		return known, nil
	}

	run, err := r.Tekton.TektonV1().PipelineRuns(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	// A list by label would scan the namespace, which a big loop fills.
	found, settled := map[string]pipelineChild{}, run.IsDone()
	for _, ref := range run.Status.ChildReferences {
		switch child, err := r.readPipelineChild(ctx, ref); {
		case err == nil:
			found[ref.Name] = child
			settled = settled && !child.attempts[len(child.attempts)-1].Ended.IsZero()
		case !cluster.IsAbsent(err):
			return nil, err
		}
	}
	tasks := tasksOf(run, found)

	r.pipelineRuns.Lock()
	defer r.pipelineRuns.Unlock()
	if r.pipelineRuns.byName == nil {
		r.pipelineRuns.byName = map[string]*pipelineTasks{}
	}
	if settled {
		r.pipelineRuns.byName[name] = tasks
	}
	return tasks, nil
}

func (r *Reader) readPipelineChild(ctx context.Context, ref tektonv1.ChildStatusReference) (pipelineChild, error) {
	switch ref.Kind {
	case children.TaskRun:
		return getChild(ctx, r.Tekton.TektonV1().TaskRuns(r.Namespace).Get, ref.Name, fromTaskRun)
	case children.PipelineRun:
		return getChild(ctx, r.Tekton.TektonV1().PipelineRuns(r.Namespace).Get, ref.Name, fromPipelineRun)
	default:
		return getChild(ctx, r.Tekton.TektonV1beta1().CustomRuns(r.Namespace).Get, ref.Name, fromCustomRun)
	}
}

func getChild[T any](ctx context.Context, get func(context.Context, string, metav1.GetOptions) (T, error), name string, keep func(T) pipelineChild) (pipelineChild, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return pipelineChild{}, err
	}
	return keep(object), nil
}
