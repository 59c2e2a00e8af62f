package simulation

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// ledger follows one run from what the API server stores. It reads the journal as docs/develop/journal.md
// describes it, with none of the engine's logic, and believes a record only as far as the children bear it out.
type ledger struct {
	world *world
	name  string
	spec  *run

	segments map[int][]byte
	// unread is the start of a batch that is not yet whole.
	unread []byte
	// writes counts the journal's, and known how many of them each replica has seen.
	writes int
	known  map[*replica]int

	nodes    map[string]*node
	attempts map[string]*attempt
	launches map[string]int
	learned  map[string]bool
	// reopened is set once a retry request has taken ends back.
	reopened bool
	aborted  bool
	// lostWorker is set once a fault has taken a worker away, which may cost any call.
	lostWorker bool
	steeredTo  int
	ending     ending
}

// node is what the journal says of one, within the present attempt of its group.
type node struct {
	open *attempt
	stop plan.Mode
	// opened is when its latest attempt began, so no timeout of its own counts from earlier.
	opened time.Time
	// begun is set once it, or anything beneath it, has done more than wait.
	begun bool
	// These stay set when a retry request reopens it, since what they allowed may still run.
	ended, succeeded, failed, passedOver bool
	// endings counts the times that it has ended, other than by being skipped for a stop.
	endings int
}

// attempt is one launch of a node.
type attempt struct {
	ledger     *ledger
	name, node string
	levels     []level
	// ordinal counts the node's earlier launches in the whole run.
	ordinal  int
	boundTo  types.UID
	closed   bool
	answered bool
	received map[string]plan.Value
	child    *child
	// assignment is set for a call, and isWorker for what stands in for a worker's attempt.
	assignment engine.Assignment
	isWorker   bool
}

func newLedger(w *world, name string, spec *run) *ledger {
	return &ledger{
		world: w, name: name, spec: spec, segments: map[int][]byte{}, known: map[*replica]int{},
		nodes: map[string]*node{}, attempts: map[string]*attempt{}, launches: map[string]int{}, learned: map[string]bool{},
	}
}

func (l *ledger) node(id string) *node {
	if l.nodes[id] == nil {
		l.nodes[id] = &node{}
	}
	return l.nodes[id]
}

func (l *ledger) shownTo(r *replica) { l.known[r] = l.writes }

var inflaters = sync.Pool{New: func() any { return new(gzip.Reader) }}

func (l *ledger) read(segment *v1alpha1.Journal) {
	inflater := inflaters.Get().(*gzip.Reader)
	defer inflaters.Put(inflater)
	must(inflater.Reset(bytes.NewReader(segment.Spec.Data)))
	content, err := io.ReadAll(inflater)
	must(err)
	added, grew := bytes.CutPrefix(content, l.segments[segment.Spec.Segment])
	if !grew {
		// What the collector has taken, a replica that has not heard of the run's deletion may write anew.
		if run := l.stored(); run != nil && run.DeletionTimestamp == nil {
			l.world.violate(once, "the journal of %s lost records that it had", l.name)
		}
		return
	}
	l.segments[segment.Spec.Segment], l.unread = content, append(l.unread, added...)
	l.writes++
	if !l.world.sender.gaveUp {
		l.shownTo(l.world.sender.replica)
	}
	for {
		line, rest, whole := bytes.Cut(l.unread, []byte("\n"))
		if !whole {
			return
		}
		l.unread = rest
		if bytes.HasSuffix(line, []byte("\x18")) {
			l.world.tally["torn batch"]++
			continue
		}
		var batch struct{ Records []engine.Record }
		must(json.Unmarshal(line, &batch))
		for _, record := range batch.Records {
			l.note(record)
		}
	}
}

func (l *ledger) note(record engine.Record) {
	w, n := l.world, l.node(record.Node)
	w.tally[string(record.Type)]++
	if w.tracing {
		record := record
		record.Answer, record.Fingerprint, record.At = nil, nil, 0
		w.tracef("  %s", encode(record))
	}
	switch record.Type {
	case engine.AnswerStored:
		l.learned[record.Request.Name] = true
	case engine.Opened:
		n.opened = record.At.Time()
	case engine.Launched:
		n.opened = record.At.Time()
		n.open = &attempt{ledger: l, name: record.Name, node: record.Node, levels: l.spec.levels(record.Node), ordinal: l.launches[record.Node]}
		l.launched(n.open, record.At.Time())
		l.attempts[record.Name] = n.open
		l.launches[record.Node]++
		l.begin(record.Node)
	case engine.ResultsReceived:
		n.open.received = record.Results
	case engine.CallAssigned:
		n.open.assignment = *record.Assignment
	case engine.UIDStored:
		n.open.boundTo = types.UID(record.UID)
	case engine.Stopped:
		n.stop = max(n.stop, record.Stop.Mode)
	case engine.SuccessKept:
		n.ended, n.succeeded, n.endings = true, true, n.endings+1
		l.begin(record.Node)
	case engine.AttemptEnded, engine.Ended:
		l.close(record, n)
	case engine.Reopened:
		l.reopened = true
		for _, other := range l.nodes {
			other.stop = plan.Continue
		}
	}
}

func (l *ledger) begin(id string) {
	for _, above := range l.spec.levels(id) {
		l.node(above.id).begun = true
	}
}

func (l *ledger) close(record engine.Record, n *node) {
	outcome := *record.Outcome
	if outcome.Results == nil {
		outcome.Results = map[string]plan.Value{}
	}
	for name, sentAs := range record.FromReceived {
		outcome.Results[name] = n.open.received[sentAs]
	}
	l.closing(record.Node, outcome)
	if n.open != nil {
		n.open.closed = true
		if outcome.Reason == plan.ReasonPostponed {
			l.world.tally[postponed]++
			l.launches[record.Node]--
			delete(l.attempts, n.open.name) // the next launch has the same name
		}
	}
	n.open, n.stop = nil, plan.Continue
	if outcome.State != plan.Skipped {
		l.begin(record.Node)
	}
	if record.Type == engine.AttemptEnded {
		maps.DeleteFunc(l.nodes, func(id string, _ *node) bool { return id != record.Node && within(id, record.Node) })
		return
	}
	n.ended = true
	if outcome.State == plan.Failed {
		l.world.count(aFailure)
	}
	n.succeeded = n.succeeded || outcome.State == plan.Succeeded
	n.failed = n.failed || outcome.State == plan.Failed
	n.passedOver = n.passedOver || outcome.Reason == "WhenFalse"
	if outcome.Reason != plan.ReasonStopping {
		n.endings++
	}
}

// stopOf returns how hard a node has been told to stop, by itself or from above. Only an abort reaches into finally.
func (l *ledger) stopOf(levels []level) (mode plan.Mode) {
	for _, at := range levels {
		if mode == plan.Drain || at.final && mode == plan.Cancel {
			mode = plan.Continue
		}
		mode = max(mode, l.node(at.id).stop)
	}
	return mode
}

const approver = "approver"

// answerApprovals is a person who reads the status.
func (l *ledger) answerApprovals(run *v1beta1.CustomRun) {
	if !bytes.Contains(run.Status.ExtraFields.Raw, []byte(`"approvals"`)) {
		return
	}
	for _, open := range detailsOf(run).Approvals {
		a := l.attempts[open.Request]
		if a == nil || a.answered {
			continue
		}
		a.answered = true
		spec := v1alpha1.ApprovalSpec{Run: l.name, Request: a.name, Decision: v1alpha1.DecisionApprove, Approver: v1alpha1.Approver{Name: approver}}
		if a.fails() {
			spec.Decision = v1alpha1.DecisionReject
		}
		l.world.after(a.task().Takes.duration(), func() {
			// This fails only in a namespace that is being deleted.
			_ = l.world.approvals.create(&v1alpha1.Approval{ObjectMeta: metav1.ObjectMeta{Name: a.name}, Spec: spec})
		})
	}
}

func detailsOf(run *v1beta1.CustomRun) (details v1alpha1.RunDetails) {
	must(run.Status.DecodeExtraFields(&details))
	return details
}
