package simulation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/pkg/apis/weft"
)

// fault is set off by one of the controller's requests.
type fault struct {
	Does string `json:"does" shrink:"never"`
	// On is a verb and a resource, or anyWrite or aFailure. Nth counts such requests from zero.
	On  string `json:"on" shrink:"never"`
	Nth int    `json:"nth,omitempty"`
	// After delays a fault that does not hit the request itself, and For is how long it lasts.
	After millis `json:"after,omitempty"`
	For   millis `json:"for,omitempty"`
	Run   int    `json:"run,omitempty"`
	// Watch names a resource. Empty is all of them.
	Watch string `json:"watch,omitempty"`
}

const (
	anyWrite = "any write"
	// aFailure is a node's, as the journal stores it.
	aFailure = "a failure"
)

// These hit the request itself.
const (
	crashBefore = "crash before"
	crashAfter  = "crash after"
	// refuse fails this request and, for a time, those like it.
	refuse = "refuse"
	// loseAnswer commits the write and reports a failure.
	loseAnswer = "lose the answer"
	// landLate reports a failure, and the request reaches the server any time later.
	landLate = "land late"
	// commitLate admits the request at once and reports a failure, and the write is stored up to longestCommit later.
	commitLate = "commit late"
	// A frozen replica loses its lease, and wakes to go on as if it had not.
	freezeBefore = "freeze before"
	freezeAfter  = "freeze after"
)

// These happen beside it.
const (
	secondLeader    = "second leader"
	stallWatch      = "stall the watch"
	breakWatch      = "break the watch"
	deleteRunning   = "delete a running child"
	deleteFinished  = "delete finished children"
	deleteRun       = "delete the run"
	deleteNamespace = "delete the namespace"
	editDefinitions = "edit the definitions"
	cancel          = "cancel"
	abort           = "abort"
	stopParent      = "stop the parent"
	endParent       = "end the parent"
	pause           = "pause"
	steer           = "change the parallelism"
	retry           = "retry"
	evictWorker     = "evict a worker"
	replaceWorker   = "delete the pod of a worker"
)

var (
	callFaults  = []string{crashBefore, crashAfter, refuse, loseAnswer, landLate, commitLate, freezeBefore, freezeAfter}
	otherFaults = []string{
		secondLeader, stallWatch, breakWatch, deleteRunning, deleteFinished, deleteRun, deleteNamespace, editDefinitions,
		cancel, abort, stopParent, endParent, pause, steer, retry, evictWorker, replaceWorker,
	}
)

func (f *fault) hitsCall() bool { return slices.Contains(callFaults, f.Does) }

type request struct{ verb, resource, name string }

func (q request) action() string {
	if slices.Contains([]string{"taskruns", "pipelineruns", "customruns", "manifestworks"}, q.resource) && strings.Contains(q.name, "-") {
		return q.verb + " child"
	}
	return q.verb + " " + q.resource
}

// sender is where a write came from. It is zero for anyone but the controller.
type sender struct {
	replica *replica
	view
	// admitted is when the server took the request in.
	admitted *metav1.Time
	// gaveUp is set if it has been told that the request failed.
	gaveUp bool
}

// view is what a replica's caches showed when a pass began.
type view struct {
	at     time.Time
	run    *v1beta1.CustomRun
	parent *tektonv1.PipelineRun
}

var (
	errUnanswered = errors.New("the connection was lost")
	errTimedOut   = apierrors.NewTimeoutError("the request may still be in progress", 0)
)

func admitAll() error { return nil }

func (r *replica) call(ctx context.Context, q request, serve func() error) error {
	return r.callAdmitted(ctx, q, admitAll, serve)
}

// callAdmitted takes a request of the running worker's through admission to storage, and through whatever faults it sets off.
func (r *replica) callAdmitted(ctx context.Context, q request, admit, serve func() error) error {
	if r.dead {
		return errUnanswered
	}
	w, k, action := r.world, r.world.running, q.action()
	f, from := w.setOff(q), sender{replica: r, view: k.view}
	step := func(do func() error) error {
		w.sender = from
		err := do()
		w.sender = sender{}
		if err != nil {
			w.tracef("  -> %v", err)
		}
		return err
	}
	arrive := func() error {
		w.tracef("%s: %s %s %s", r, q.verb, q.resource, q.name)
		if q.resource == w.pods.resource || q.resource == w.claims.resource {
			w.tally[action]++
		}
		from.admitted = w.serverTime()
		return step(admit)
	}
	// Nobody waits for the answer to this.
	arriveAndLinger := func(delay time.Duration) {
		from.gaveUp = true
		if arrive() == nil {
			w.after(delay, func() {
				w.tracef("%s: %s %s %s is committed", r, q.verb, q.resource, q.name)
				_ = step(serve)
			})
		}
	}
	switch f.Does {
	case crashBefore:
		r.die(f)
	case freezeBefore:
		r.freeze(f)
	case refuse:
		w.outages[action] = w.now.Add(f.For.duration())
	}
	if len(w.Faults) > 0 {
		k.wait(w.lag("request", 200))
	}
	switch {
	case r.dead:
		return errUnanswered
	case ctx.Err() != nil:
		return ctx.Err()
	case f.Does == refuse || w.now.Before(w.outages[action]):
		w.tracef("%s: %s %s %s is refused", r, q.verb, q.resource, q.name)
		return w.passingError(q)
	case f.Does == landLate:
		w.after(f.For.duration(), func() { arriveAndLinger(w.lag("commit", longestCommit)) })
		return errTimedOut
	case f.Does == commitLate:
		arriveAndLinger(min(f.For, longestCommit).duration())
		return errTimedOut
	}
	err := arrive()
	if err == nil {
		err = step(serve)
	}
	switch f.Does {
	case crashAfter:
		r.die(f)
		k.wait(0)
		return errUnanswered
	case loseAnswer:
		return errUnanswered
	case freezeAfter:
		r.freeze(f)
		k.wait(0)
	}
	return err
}

func (w *world) passingError(q request) error {
	switch roll := w.roll("error", 3); {
	case roll == 0 && q.verb == "create":
		return apierrors.NewForbidden(schema.GroupResource{Resource: q.resource}, q.name, errors.New("exceeded quota"))
	case roll == 1:
		return apierrors.NewTooManyRequests("the server is busy", 1)
	default:
		return apierrors.NewInternalError(errors.New("failed calling webhook"))
	}
}

// setOff starts the faults that wait for a request, and returns the one that hits it, or a zero one.
func (w *world) setOff(q request) (hit fault) {
	hit = w.count(q.action())
	if q.verb != "get" && q.verb != "list" {
		hit = cmp.Or(w.count(anyWrite), hit)
	}
	if hit.Does != "" {
		w.tally[hit.Does]++
		w.tracef("FAULT %s: %s", hit.Does, q.action())
	}
	return hit
}

func (w *world) count(occasion string) (hit fault) {
	for _, f := range w.Faults {
		switch {
		case f.On != occasion || f.Nth != w.calls[occasion]:
		case f.hitsCall():
			hit = *f
		default:
			w.after(f.After.duration(), func() { w.strike(f) })
		}
	}
	w.calls[occasion]++
	return hit
}

// die is for a worker, which cannot unwind itself.
func (r *replica) die(f fault) {
	r.dead, r.leads = true, false
	r.world.after(0, r.crash)
	r.world.after(f.For.duration(), func() { r.world.takeOver(0) })
}

func (r *replica) freeze(f fault) {
	w := r.world
	r.frozenUntil = w.now.Add(f.For.duration())
	w.after(f.For.duration()/8, func() { w.takeOver(f.For.duration() + w.lag("lease", 3000)) })
}

func (w *world) strike(f *fault) {
	w.tracef("FAULT %s", f.Does)
	if w.disturb(f) || f.Run < len(w.ledgers) && w.ledgers[f.Run].stored() != nil && w.ledgers[f.Run].meddle(f) {
		w.tally[f.Does]++
	}
}

// disturb does what is aimed at no run, and reports whether it was that.
func (w *world) disturb(f *fault) bool {
	switch f.Does {
	case secondLeader:
		w.takeOver(f.For.duration())
	case stallWatch, breakWatch:
		for resource, i := range w.leader.informers {
			if f.Watch == "" || f.Watch == resource {
				i.stalledUntil, i.broken = w.now.Add(f.For.duration()), i.broken || f.Does == breakWatch
			}
		}
	case deleteNamespace:
		w.terminating, w.altered = true, true
		w.collectGarbage()
	default:
		return false
	}
	return true
}

// meddle does what a user might, and reports whether there was anything to do it to.
func (l *ledger) meddle(f *fault) bool {
	w := l.world
	annotate := func(key, value string) {
		edit(w.customRuns, l.name, func(run *v1beta1.CustomRun) { metav1.SetMetaDataAnnotation(&run.ObjectMeta, key, value) })
	}
	switch f.Does {
	case deleteRunning, deleteFinished:
		return l.deleteChildren(f.Does == deleteFinished)
	case evictWorker, replaceWorker:
		if !l.disturbWorker(f.Does) {
			return false
		}
		l.lostWorker = true
	case editDefinitions:
		return l.breakOwnGraph()
	case pause:
		annotate(weft.PausedAnnotation, "true")
		w.after(f.For.duration(), func() { annotate(weft.PausedAnnotation, "false") })
		return true
	case steer:
		bound := 1 + w.roll("steer", 3)
		l.steeredTo = max(l.steeredTo, bound)
		annotate(weft.ParallelismAnnotation, strconv.Itoa(bound))
		return true
	case cancel:
		edit(w.customRuns, l.name, func(run *v1beta1.CustomRun) { run.Spec.Status = v1beta1.CustomRunSpecStatusCancelled })
	case stopParent, endParent:
		parent, _ := w.pipelineRuns.objects[parentName(l.name)].(*tektonv1.PipelineRun)
		if parent == nil || parent.IsDone() {
			return false
		}
		if f.Does == endParent {
			l.endParent()
			break
		}
		l.stopParent()
		if l.spec.MemberOf == tektonv1.PipelineFinallyTasks {
			return true // which must change nothing
		}
	case abort:
		annotate(weft.AbortAnnotation, "true")
	case deleteRun:
		must(w.customRuns.delete(l.name, nil))
	case retry:
		failed := slices.DeleteFunc(slices.Sorted(maps.Keys(l.nodes)), func(id string) bool { return id == "" || !l.nodes[id].failed })
		if len(failed) == 0 {
			return false
		}
		annotate(weft.RetryAnnotation, strconv.Itoa(w.version)+":"+failed[w.roll("retry", len(failed))])
	}
	w.altered = true
	return true
}

// deleteChildren deletes every finished child, as a pruner does, or one that runs.
func (l *ledger) deleteChildren(finished bool) (deleted bool) {
	for _, c := range l.world.children {
		if c.ledger == l && c.table != l.world.callTable && !c.deleted && c.done() == finished && (finished || !deleted) {
			must(c.table.delete(c.name, nil))
			deleted = true
		}
	}
	return deleted
}

// breakOwnGraph empties a Graph that the journal holds already, which must change nothing.
func (l *ledger) breakOwnGraph() bool {
	learned := l.learned[l.name]
	if learned {
		l.world.definitions["graphs/"+l.name] = doc{"tasks": []doc{}}
	}
	return learned
}
