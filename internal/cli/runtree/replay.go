package runtree

import (
	"context"
	"maps"
	"sync"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// ReplayedRun is a CustomRun with its journal replayed.
type ReplayedRun struct {
	*v1beta1.CustomRun
	// Source is nil until the controller has started the run.
	Source *compile.Source
	Root   *engine.View
	// RetryRequests maps the ID of each retry request that the controller has handled to why it refused, or to "".
	RetryRequests map[string]string
	// waits are the pending nodes that the status names. A finished run has none, and none uncreated.
	waits     []v1alpha1.NodeWait
	uncreated pendingCreates
	// omitsWaits is set if there may be others.
	omitsWaits bool
}

// replayCache keeps a command that watches from replaying a record twice.
type replayCache struct {
	sync.Mutex
	byUID map[types.UID]*replay
}

func (c *replayCache) of(run types.UID) *replay {
	c.Lock()
	defer c.Unlock()
	if c.byUID == nil {
		c.byUID = map[types.UID]*replay{}
	}
	if c.byUID[run] == nil {
		c.byUID[run] = &replay{}
	}
	return c.byUID[run]
}

// replay is how far one run was read.
type replay struct {
	sync.Mutex
	latest *ReplayedRun
	// history is nil once the run has finished, since a large run's takes much memory.
	history *history
}

// history is a run's records so far.
type history struct {
	journal.Follower
	uncreated     pendingCreates
	retryRequests map[string]string
}

func newHistory() *history {
	h := &history{uncreated: pendingCreates{}, retryRequests: map[string]string{}}
	h.CompilerFor = all.Kinds.CompilerFor
	h.Observe = func(record *engine.Record) {
		h.uncreated.observe(record)
		if record.Type == engine.RetryRequested {
			h.retryRequests[record.Name] = record.Refusal
		}
	}
	return h
}

// Replay loads and replays one run's journal, without those of the runs that it started.
func (r *Reader) Replay(ctx context.Context, run *v1beta1.CustomRun) (*ReplayedRun, error) {
	known := r.replays.of(run.UID)
	known.Lock()
	defer known.Unlock()
	// A child's UID reaches the journal with no change to the run, so a journal in which one is awaited is read again.
	if latest := known.latest; latest != nil && latest.ResourceVersion == run.ResourceVersion && (!latest.omitsWaits || len(latest.uncreated) == 0) {
		return latest, nil
	}

	if known.history == nil {
		known.history = newHistory()
	}
	history := known.history
	err := history.Read(ctx, r.Weft.WeftV1alpha1().Journals(run.Namespace), run, status.Details(run).JournalBytes)
	if run.IsDone() || journal.IsUnreadable(err) {
		known.history = nil
	}
	if err != nil {
		return nil, err
	}
	known.latest = history.show(run)
	return known.latest, nil
}

// show joins the records with the run's status, and with its present pause and parallelism.
func (h *history) show(run *v1beta1.CustomRun) *ReplayedRun {
	replayed := &ReplayedRun{
		CustomRun: run, Source: h.Source, RetryRequests: maps.Clone(h.retryRequests), Root: &engine.View{Waiting: "Weft's controller to start it"},
	}
	if h.Inspector != nil {
		steer, _ := ControlOf[engine.Controls](run)
		replayed.Root = h.Inspector.Inspect(steer).Root
	}
	// If the controller cannot write the journal, it ends the run in the status alone.
	if run.IsDone() && replayed.Root.Outcome.State == "" {
		replayed.Root.Outcome, replayed.Root.Running, replayed.Root.Waiting = OutcomeOf(run), false, ""
	}
	if !run.IsDone() {
		details := status.Details(run)
		replayed.waits, replayed.omitsWaits, replayed.uncreated = details.Waiting, mayOmitWaits(details), maps.Clone(h.uncreated)
	}
	return replayed
}

// ControlOf returns the event of type E that the controller derives from a run's spec and annotations.
func ControlOf[E engine.Event](run *v1beta1.CustomRun) (event E, given bool) {
	events, _ := controls.Of(run).Events()
	for _, candidate := range events {
		if found, ok := candidate.(E); ok {
			return found, true
		}
	}
	return event, false
}
