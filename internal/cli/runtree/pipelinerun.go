package cli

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

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
)

// mostOpened bounds the PipelineRuns that a description reads, unless the user asks for all. It is over treeRows.
const mostOpened = 100

// endedPipelines spares a command that watches from reading again what can no longer change.
type endedPipelines struct {
	sync.Mutex
	byName map[string]*pipelineTasks
}

// closed reports whether the node's latest child is a PipelineRun that has not been read. A journal knows nothing of its tasks.
func (n *node) closed() bool { return n.pipelineRun().Child != "" && !n.opened }

// pipelineRun is the node's latest attempt if that is a PipelineRun, or else that of the run that the attempt is.
func (n *node) pipelineRun() engine.AttemptView {
	if last := n.lastAttempt(); last.Kind == children.PipelineRun {
		return last
	}
	if body := n.body(); body != n {
		return body.pipelineRun()
	}
	return engine.AttemptView{}
}

// reach opens the PipelineRuns that a path goes into, and no others.
func (c *cluster) reach(ctx context.Context, root *node, path string) error {
	for {
		nearest, missing := root.descend(path)
		if missing == "" || !nearest.closed() {
			return nil
		}
		if err := c.open(ctx, nearest); err != nil {
			return err
		}
	}
}

// readShown reads what a tree needs beside the journals.
func (c *cluster) readShown(ctx context.Context, n *node, options treeOptions) error {
	if err := c.openShown(ctx, n, options); err != nil || options.failed {
		return err
	}
	if options.all {
		return c.readUnnamedWaits(ctx, n, unlimited)
	}
	return c.readUnnamedWaits(ctx, n, mostTaskRunsRead)
}

// openShown opens the PipelineRuns at and beneath n that a tree may show: failures first, then pending pods, then what is under way.
func (c *cluster) openShown(ctx context.Context, n *node, options treeOptions) error {
	budget, chooser := mostOpened, foldings[0]
	if options.all || options.failed {
		budget, chooser = unlimited, unfolded
	}
	var byUrgency [4][]*node
	var collect func(*node)
	collect = func(n *node) {
		shown, _ := chooser.choose(n, treeOptions{all: true})
		// The last one in is the first out, which takes a recursion to its end before its siblings.
		for _, part := range slices.Backward(shown) {
			collect(part)
		}
		if urgency := urgencyOf(n); n.closed() && (!options.failed || n.state() != plan.Succeeded) {
			byUrgency[urgency] = append(byUrgency[urgency], n)
		}
	}
	collect(n)
	for budget > 0 {
		at := slices.IndexFunc(byUrgency[:], func(nodes []*node) bool { return len(nodes) > 0 })
		if at < 0 {
			break
		}
		rest := max(0, len(byUrgency[at])-min(readers, budget))
		batch := slices.Clone(byUrgency[at][rest:])
		byUrgency[at], budget = byUrgency[at][:rest], budget-len(batch)
		group, ctx := errgroup.WithContext(ctx)
		for _, holder := range batch {
			group.Go(func() error { return c.open(ctx, holder) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, holder := range batch {
			collect(holder)
		}
	}
	return nil
}

func urgencyOf(n *node) int {
	switch {
	case n.failed():
		return 0
	case n.holdsPending():
		return 1
	case !n.ended():
		return 2
	default:
		return 3
	}
}

// open gives a node the tasks of its PipelineRun as parts, with the runs of Weft's among them in their places.
func (c *cluster) open(ctx context.Context, holder *node) error {
	holder.opened = true
	if inner := holder.body(); inner != holder {
		err := c.open(ctx, inner)
		holder.parts, holder.unread = inner.parts, inner.unread
		return err
	}
	name := holder.lastAttempt().Child
	tasks, err := c.readPipelineRun(ctx, name)
	switch {
	case isAbsent(err) && holder.lastAttempt().Ended.IsZero() && !holder.run.IsDone():
		return nil // it is about to be created
	case isAbsent(err):
		holder.unread = fmt.Sprintf("PipelineRun %s is gone", name)
		return nil
	case apierrors.IsForbidden(err):
		holder.unread = cmp.Or(denied(err), err.Error()) // the rest can still be shown
		return nil
	case err != nil:
		return err
	}
	holder.unread = led("the children of these are gone: ", strings.Join(tasks.gone, ", "))

	view := *tasks.root // the counts are this tree's own
	root := newNode(holder.run, &view, holder, holder.path)
	for _, task := range root.where(func(n *node) bool { return n != root }) {
		task.isTask = true
		child := tasks.children[task.lastAttempt().Child]
		task.wait = child.wait
		task.incidental = child.isIncidental() && !task.failed()
		if child.run == nil || child.isIncidental() {
			continue
		}
		inner, err := c.readAt(ctx, child.run, task)
		if journal.IsUnreadable(err) {
			continue
		}
		if err != nil {
			return err
		}
		task.inner = map[string]*node{child.run.Name: inner}
		task.adoptParts()
	}
	view.Counts = countTasks(root.parts)
	if holder.inner == nil {
		holder.inner = map[string]*node{}
	}
	holder.inner[name] = root
	holder.adoptParts()
	return nil
}

// close undoes open.
func (n *node) close() {
	n.opened, n.parts, n.unread = false, nil, ""
	if last := n.lastAttempt(); last.Kind == children.PipelineRun {
		delete(n.inner, last.Child)
	} else if inner := n.inner[last.Child]; inner != nil {
		inner.close()
	}
}

func countTasks(tasks []*node) engine.Counts {
	var total engine.Counts
	for _, task := range tasks {
		if !task.incidental {
			tally(&total, task.Outcome.State, task.Running)
		}
	}
	return total
}

func (c *cluster) readPipelineRun(ctx context.Context, name string) (*pipelineTasks, error) {
	c.ended.Lock()
	known := c.ended.byName[name]
	c.ended.Unlock()
	if known != nil {
		return known, nil
	}

	run, err := c.tekton.TektonV1().PipelineRuns(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	// A list by label would scan the namespace, which a big loop fills.
	found, settled := map[string]pipelineChild{}, run.IsDone()
	for _, ref := range run.Status.ChildReferences {
		switch child, err := c.readPipelineChild(ctx, ref); {
		case err == nil:
			found[ref.Name] = child
			settled = settled && !child.attempts[len(child.attempts)-1].Ended.IsZero()
		case !isAbsent(err):
			return nil, err
		}
	}
	tasks := tasksOf(run, found)

	c.ended.Lock()
	defer c.ended.Unlock()
	if c.ended.byName == nil {
		c.ended.byName = map[string]*pipelineTasks{}
	}
	if settled {
		c.ended.byName[name] = tasks
	}
	return tasks, nil
}

func (c *cluster) readPipelineChild(ctx context.Context, ref tektonv1.ChildStatusReference) (pipelineChild, error) {
	switch ref.Kind {
	case children.TaskRun:
		return getChild(ctx, c.tekton.TektonV1().TaskRuns(c.namespace).Get, ref.Name, fromTaskRun)
	case children.PipelineRun:
		return getChild(ctx, c.tekton.TektonV1().PipelineRuns(c.namespace).Get, ref.Name, fromPipelineRun)
	default:
		return getChild(ctx, c.tekton.TektonV1beta1().CustomRuns(c.namespace).Get, ref.Name, fromCustomRun)
	}
}

func getChild[T any](ctx context.Context, get func(context.Context, string, metav1.GetOptions) (T, error), name string, keep func(T) pipelineChild) (pipelineChild, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return pipelineChild{}, err
	}
	return keep(object), nil
}
