package cli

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

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
)

type logOptions struct {
	failed, follow, prefix bool
	// reused follows a node that was reused to the run that did the work.
	reused  bool
	attempt *uint
	tail    *int64
	remotes remoteContexts
}

// logReader finds the pods beneath a node, and prints the log of each once, however often it is asked.
type logReader struct {
	*cluster
	*logSearch
}

// logSearch is what the readers of all clusters share.
type logSearch struct {
	logOptions
	// found counts the TaskRuns met, with a log or without.
	found int
	// settled holds the children, and printed the pods, that need no second look.
	settled map[logChild]bool
	printed map[string]bool
	// unreached holds the clusters that the user has been told to give a context for.
	unreached map[string]bool
	// origins holds the runs that work was reused from, by name, and traced the nodes that were followed there.
	origins map[string]*originRun
	traced  map[tracedNode]bool
	// credited holds the runs that the user has been told logs come from.
	credited map[string]bool

	streams sync.WaitGroup
	// searchOver tells a stream that a step which has not started by now never will.
	searchOver atomic.Bool
	// mutex guards the rest.
	mutex  sync.Mutex
	out    io.Writer
	notice func(format string, args ...any)
	unread error
}

// logChild is a TaskRun, PipelineRun, CustomRun or ManifestWork.
type logChild struct{ kind, name string }

func (c *cluster) newLogReader(options logOptions, out io.Writer, notice func(string, ...any)) *logReader {
	return &logReader{cluster: c, logSearch: &logSearch{
		logOptions: options, out: out, notice: notice, settled: map[logChild]bool{}, printed: map[string]bool{}, unreached: map[string]bool{},
		origins: map[string]*originRun{}, traced: map[tracedNode]bool{}, credited: map[string]bool{},
	}}
}

// during runs search, and then waits for the logs that it set streaming.
func (r *logReader) during(ctx context.Context, search func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := search(ctx)
	if err != nil {
		cancel()
	}
	r.searchOver.Store(true)
	r.streams.Wait()
	if err != nil {
		return err
	}
	return r.unread
}

// node prints the logs at and beneath n. outer is the path of the PipelineRun that holds n's run, if one does.
func (r *logReader) node(ctx context.Context, n *node, outer string, only *uint) error {
	// The parts that it has from a child's run are reached through that attempt.
	if len(n.Parts) > 0 {
		for _, part := range n.parts {
			if err := r.node(ctx, part, outer, only); err != nil {
				return err
			}
		}
		return nil
	}
	if n.Origin.Run != "" && r.reused && !r.failed {
		return r.origin(ctx, n, joinPath(outer, n.path), only)
	}
	for i, attempt := range n.Attempts {
		wanted := i == len(n.Attempts)-1 || r.follow && !r.failed
		if only != nil {
			wanted = uint(i) == *only
		}
		var err error
		switch inner := n.inner[attempt.Child]; {
		case !wanted || attempt.Child == "":
		case inner != nil:
			err = r.node(ctx, inner, outer, nil)
		case r.failed && n.state() == plan.Succeeded && n.parent != nil && n.parent.IsLoop && n.parent.ID == "":
			// A run that is one loop may have 10,000 of these, and each would cost requests.
		case r.failed && n.state() == plan.Succeeded && attempt.Place != "":
		case !r.failed || n.failed() || attempt.Kind != children.TaskRun:
			at := logPlace{path: joinPath(outer, n.path), attempt: i, failed: n.failed(), cluster: attempt.Place}
			err = r.child(ctx, logChild{attempt.Kind, attempt.Child}, at, !attempt.Ended.IsZero() || n.run.IsDone())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// child prints the logs beneath one child. Until it is over, a missing one may be yet to be created.
func (r *logReader) child(ctx context.Context, child logChild, at logPlace, over bool) error {
	if r.settled[child] {
		return nil
	}
	var err error
	switch child.kind {
	case children.TaskRun:
		err = r.taskRun(ctx, child, at)
	case children.ClaimChangeKind:
		return nil
	case children.PipelineRun:
		_, err = r.pipelineRun(ctx, child.name, at)
	case children.ManifestWork:
		r.remote(ctx, child.name, at, over)
	default:
		err = r.customRun(ctx, child.name, at)
	}
	if isAbsent(err) {
		err = nil
		if over {
			r.found++
			r.note("%s %s of %s is gone", child.kind, child.name, at)
		}
	}
	r.settled[child] = r.settled[child] || over && err == nil
	return err
}

func (r *logReader) taskRun(ctx context.Context, child logChild, at logPlace) error {
	run, err := r.tekton.TektonV1().TaskRuns(r.namespace).Get(ctx, child.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := run.Status.PodName
	// A TaskRun with retries of Tekton's own gets a new pod for each.
	r.settled[child] = run.IsDone() || pod != "" && run.Spec.Retries == 0 && (!r.failed || at.failed)
	if pod == "" || r.printed[pod] || r.failed && !at.failed && !run.IsFailure() {
		return nil
	}
	r.found++
	r.printed[pod] = true
	at.attempt = max(at.attempt, len(run.Status.RetriesStatus))
	if r.follow && !run.IsDone() {
		r.streams.Go(func() { r.keepError(at, r.pod(ctx, pod, at, true)) })
		return nil
	}
	err = r.pod(ctx, pod, at, false)
	if apierrors.IsForbidden(err) {
		return err
	}
	r.keepError(at, err)
	return nil
}

func (r *logReader) pipelineRun(ctx context.Context, name string, at logPlace) (over bool, err error) {
	run, err := r.tekton.TektonV1().PipelineRuns(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	if ptr.Deref(run.Spec.ManagedBy, "") == weft.RemoteManager && run.HasStarted() {
		// It was sent whole, by a run of its own name.
		return run.IsDone(), r.child(ctx, logChild{children.CustomRun, name}, at, run.IsDone())
	}
	for _, ref := range run.Status.ChildReferences {
		child, beneath := logChild{ref.Kind, ref.Name}, logPlace{path: joinPath(at.path, ref.PipelineTaskName), attempt: at.attempt}
		if isMatrix(run, ref.PipelineTaskName) {
			beneath.path += fmt.Sprintf("[#%d]", slices.Index(childrenOf(run, ref.PipelineTaskName), ref.Name))
		}
		if err := r.child(ctx, child, beneath, run.IsDone()); err != nil {
			return false, err
		}
	}
	return run.IsDone(), nil
}

func (r *logReader) customRun(ctx context.Context, name string, at logPlace) error {
	run, err := r.tekton.TektonV1beta1().CustomRuns(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || !served(run) || incidental(run) {
		return err
	}
	root, err := r.read(ctx, run)
	if journal.IsUnreadable(err) {
		r.settled[logChild{children.CustomRun, name}] = true
		r.keepError(at, err)
		return nil
	}
	if err != nil {
		return err
	}
	return r.node(ctx, root, at.path, nil)
}

func (r *logReader) note(format string, args ...any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.notice(format, args...)
}

// keepError lets the other logs be read, and fails the command at the end.
func (r *logReader) keepError(at logPlace, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err == nil {
		return
	}
	if r.unread != nil {
		r.notice("%v", r.unread)
	}
	r.unread = fmt.Errorf("cannot read the log of %s: %w", at, err)
}

// lastLines gives the end of the log of a node that failed.
func (c *cluster) lastLines(ctx context.Context, n *node, most int) (string, error) {
	var out strings.Builder
	var gone error
	notice := func(format string, args ...any) { gone = fmt.Errorf(format, args...) }
	reader := c.newLogReader(logOptions{failed: true, tail: new(int64(most))}, &out, notice)
	err := reader.during(ctx, func(ctx context.Context) error { return reader.node(ctx, n, "", nil) })
	if out.Len() == 0 {
		return "", cmp.Or(err, gone)
	}
	lines := strings.SplitAfter(strings.TrimSuffix(out.String(), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-most):], ""), err
}
