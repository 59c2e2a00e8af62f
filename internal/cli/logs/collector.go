package logs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
)

// Options say which logs are printed, and how.
type Options struct {
	Failed, follow, Prefix bool
	// Reused follows a node that was reused to the run that did the work.
	Reused  bool
	Attempt *uint
	tail    *int64
	// untilFailure leaves out the steps after one that failed.
	untilFailure bool
	remotes      remoteContexts
}

// Collector finds the pods beneath a node, and prints the log of each once, however often it is called.
type Collector struct {
	*runtree.Reader
	*sharedState
}

// sharedState is shared by the Collector of this cluster and those of remote clusters.
type sharedState struct {
	Options
	// found counts the TaskRuns that were found, with a log or without.
	found int
	// done has the children, and printed the pods, that need not be read again.
	done    map[childRef]bool
	printed map[string]bool
	workers map[string]*workerLog
	// warnedClusters has the clusters that the user has been told to pass a context for.
	warnedClusters map[string]bool
	// origins has the runs that work was reused from, by name. followed has the reused nodes that were dealt with.
	origins  map[string]*originRun
	followed map[nodeKey]bool
	// announcedRuns has the runs that the user has been told logs come from.
	announcedRuns map[string]bool

	streams sync.WaitGroup
	// searchDone tells a stream that a step which has not started by now never will.
	searchDone atomic.Bool
	// mutex guards the rest.
	mutex       sync.Mutex
	out         io.Writer
	warn        func(format string, args ...any)
	deferredErr error
}

// childRef is a TaskRun, PipelineRun, CustomRun or ManifestWork.
type childRef struct{ kind, name string }

// NewCollector returns a Collector that writes logs to out, and reports the missing ones to notice.
func NewCollector(c *runtree.Reader, options Options, out io.Writer, notice func(string, ...any)) *Collector {
	return &Collector{Reader: c, sharedState: &sharedState{
		Options: options, out: out, warn: notice, done: map[childRef]bool{}, printed: map[string]bool{}, workers: map[string]*workerLog{}, warnedClusters: map[string]bool{},
		origins: map[string]*originRun{}, followed: map[nodeKey]bool{}, announcedRuns: map[string]bool{},
	}}
}

// Run calls search, and then waits for the log streams that it started.
func (r *Collector) Run(ctx context.Context, search func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := search(ctx)
	if err != nil {
		cancel()
	}
	r.searchDone.Store(true)
	r.streams.Wait()
	if err != nil {
		return err
	}
	return r.deferredErr
}

// PrintNode prints the logs at and beneath n. outer is the path of the PipelineRun that contains n's run, if any.
// only selects one attempt, if it is not nil.
func (r *Collector) PrintNode(ctx context.Context, n *runtree.Node, outer string, only *uint) error {
	// Parts has only those of the node's own journal. Those that come from a child run are reached through its attempt, below.
	if len(n.Parts) > 0 {
		for _, part := range n.Subnodes {
			if err := r.PrintNode(ctx, part, outer, only); err != nil {
				return err
			}
		}
		return nil
	}
	if n.Origin.Run != "" && r.Reused && !r.Failed {
		return r.printReused(ctx, n, runtree.JoinPath(outer, n.FullPath), only)
	}
	for i, attempt := range n.Attempts {
		wanted := i == len(n.Attempts)-1 || r.follow && !r.Failed
		if only != nil {
			wanted = uint(i) == *only
		}
		var err error
		switch inner := n.ChildRoots[attempt.Child]; {
		case !wanted || attempt.Child == "":
		case inner != nil:
			err = r.PrintNode(ctx, inner, outer, nil)
		case r.Failed && n.State() == plan.Succeeded && n.Parent != nil && n.Parent.IsLoop && n.Parent.ID == "":
			// A run that is one loop may have 10,000 of these, and each would cost requests.
		case r.Failed && n.State() == plan.Succeeded && attempt.Cluster != "":
		case !r.Failed || n.Failed() || attempt.Kind != children.TaskRun && attempt.Kind != children.Call:
			at := location{path: runtree.JoinPath(outer, n.FullPath), attempt: i, failed: n.Failed(), service: n.Service, cluster: attempt.Cluster, kept: keptOf(n, attempt)}
			err = r.printAttempt(ctx, attempt, at, !attempt.Ended.IsZero() || n.Run.IsDone())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Collector) printAttempt(ctx context.Context, attempt engine.AttemptView, at location, finished bool) error {
	if attempt.Kind == children.Call {
		return r.printCall(ctx, attempt, at, finished)
	}
	return r.printChild(ctx, childRef{attempt.Kind, attempt.Child}, at, finished)
}

// printChild prints the logs beneath one child. Unless its attempt has finished, a missing child may be about to be created.
func (r *Collector) printChild(ctx context.Context, child childRef, at location, finished bool) error {
	if r.done[child] {
		return nil
	}
	var err error
	switch child.kind {
	case children.TaskRun:
		err = r.printTaskRun(ctx, child, at)
	case children.ClaimChangeKind:
		return nil
	case children.PipelineRun:
		_, err = r.printPipelineRun(ctx, child.name, at)
	case children.ManifestWork:
		r.printRemote(ctx, child.name, at, finished)
	default:
		err = r.printCustomRun(ctx, child.name, at)
	}
	if cluster.IsAbsent(err) {
		err = nil
		if finished {
			r.found++
			err = r.printKept(child.kind+" "+child.name, at)
		}
	}
	r.done[child] = r.done[child] || finished && err == nil
	return err
}

func (r *Collector) printTaskRun(ctx context.Context, child childRef, at location) error {
	run, err := r.Tekton.TektonV1().TaskRuns(r.Namespace).Get(ctx, child.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := run.Status.PodName
	// A TaskRun with retries of Tekton's own gets a new pod for each.
	r.done[child] = run.IsDone() || pod != "" && run.Spec.Retries == 0 && (!r.Failed || at.failed)
	if pod == "" || r.printed[pod] || r.Failed && !at.failed && !run.IsFailure() {
		return nil
	}
	r.found++
	r.printed[pod] = true
	at.attempt = max(at.attempt, len(run.Status.RetriesStatus))
	if r.follow && !run.IsDone() {
		r.streams.Go(func() { r.deferError(at, r.printPod(ctx, pod, at, true)) })
		return nil
	}
	err = r.printPod(ctx, pod, at, false)
	if apierrors.IsForbidden(err) {
		return err
	}
	r.deferError(at, err)
	return nil
}

func (r *Collector) printPipelineRun(ctx context.Context, name string, at location) (finished bool, err error) {
	run, err := r.Tekton.TektonV1().PipelineRuns(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	if ptr.Deref(run.Spec.ManagedBy, "") == weft.RemoteManager && run.HasStarted() {
		// The whole PipelineRun was sent to another cluster, by a CustomRun of the same name.
		return run.IsDone(), r.printChild(ctx, childRef{children.CustomRun, name}, at, run.IsDone())
	}
	for _, ref := range run.Status.ChildReferences {
		child, beneath := childRef{ref.Kind, ref.Name}, location{path: runtree.JoinPath(at.path, ref.PipelineTaskName), attempt: at.attempt}
		if runtree.IsMatrix(run, ref.PipelineTaskName) {
			beneath.path += fmt.Sprintf("[#%d]", slices.Index(runtree.ChildrenOf(run, ref.PipelineTaskName), ref.Name))
		} else {
			beneath.kept = keptOfTask(at.kept, ref.PipelineTaskName)
		}
		if err := r.printChild(ctx, child, beneath, run.IsDone()); err != nil {
			return false, err
		}
	}
	return run.IsDone(), nil
}

func (r *Collector) printCustomRun(ctx context.Context, name string, at location) error {
	run, err := r.Tekton.TektonV1beta1().CustomRuns(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || !cluster.IsServed(run) || cluster.IsIncidental(run) {
		return err
	}
	root, err := r.Read(ctx, run)
	if journal.IsUnreadable(err) {
		r.done[childRef{children.CustomRun, name}] = true
		r.deferError(at, err)
		return nil
	}
	if err != nil {
		return err
	}
	return r.PrintNode(ctx, root, at.path, nil)
}

func (r *Collector) warnf(format string, args ...any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.warn(format, args...)
}

// deferError keeps an error for the end of the command, so that the other logs are still printed.
func (r *Collector) deferError(at location, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err == nil {
		return
	}
	if r.deferredErr != nil {
		r.warn("%v", r.deferredErr)
	}
	r.deferredErr = fmt.Errorf("cannot read the log of %s: %w", at, err)
}

// LastLines returns the end of the log of a node that failed or was cancelled.
func LastLines(ctx context.Context, c *runtree.Reader, n *runtree.Node, most int) (string, error) {
	var out strings.Builder
	var gone error
	notice := func(format string, args ...any) { gone = fmt.Errorf(format, args...) }
	reader := NewCollector(c, Options{Failed: n.Failed(), tail: new(int64(most)), untilFailure: true}, &out, notice)
	err := reader.Run(ctx, func(ctx context.Context) error { return reader.PrintNode(ctx, n, "", nil) })
	if out.Len() == 0 {
		return "", cmp.Or(err, gone)
	}
	lines := strings.SplitAfter(strings.TrimSuffix(out.String(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-most):], ""), err
}
