package engine

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// Restore rebuilds a run from its records, or begins a new run if there are none. The first step repeats the launches,
// cancels and look-ups that are still open.
func Restore(root plan.Node, config Config, past []Record) (*Run, error) {
	return Replay(root, config, OneBatch(past))
}

// Replay is Restore from batches of records, none of which it keeps.
func Replay(root plan.Node, config Config, past iter.Seq[[]Record]) (*Run, error) {
	return restore(root, config, past, (*Run).apply)
}

// OneBatch returns records as one batch.
func OneBatch(past []Record) iter.Seq[[]Record] { return slices.Values([][]Record{past}) }

// applier is Run.apply, or a function that looks at the node before or after calling it.
type applier func(*Run, *node, *Record)

func restore(root plan.Node, config Config, past iter.Seq[[]Record], apply applier) (*Run, error) {
	r := newRun(root, config)
	for batch := range past {
		if err := r.replay(batch, apply); err != nil {
			return nil, err
		}
	}
	r.reissueActions()
	return r, nil
}

func newRun(root plan.Node, config Config) *Run {
	r := &Run{
		config:            config,
		root:              &node{Node: root, outcome: noOutcome},
		live:              map[string]*node{},
		received:          map[string]map[string]plan.Value{},
		discardedLaunches: map[string]*launchHistory{},
		answers:           map[plan.Request][]byte{},
		lookupWaiters:     map[plan.Request][]*node{},
		childrenByCluster: map[string]int{},
		keptSuccesses:     map[string]*node{},
		tickets:           map[int]*node{},
		retryIDs:          map[string]bool{},
		taskSets:          map[taskSetKey]*TaskSet{},
	}
	r.count(r.root, +1)
	return r
}

func (r *Run) replay(batch []Record, apply applier) error {
	for i := range batch {
		record := &batch[i]
		r.now = record.At.Time()
		if r.config.Migrate {
			r.migrate(record, apply)
		} else if n := r.findOrExpand(record.Node); n != nil && r.canApply(n, record) {
			apply(r, n, record)
		} else {
			return fmt.Errorf("record %d (%s %q) does not fit the run's definition", r.applied, record.Type, record.Node)
		}
		r.out.Launches, r.out.Writes = recycle(r.out.Launches), recycle(r.out.Writes)
	}
	return nil
}

// reissueActions runs after a replay. It drops the output and the worklist that the replay produced, and rebuilds them
// from what is still open.
func (r *Run) reissueActions() {
	// No record says that a reuse check waits for answers, so find those nodes again. An answer may arrive in the first step.
	r.root.walk(func(n *node) {
		if body, reusable := n.body.(plan.Reusable); reusable && n.phase == open {
			_, missing, _ := r.describe(n, body) // checkReuse reports any error
			if len(missing) > 0 {
				r.awaitAnswers(n, body, missing)
			}
		}
	})
	for _, n := range r.worklist {
		n.scheduled = false
	}
	r.worklist, r.out = nil, Output{}
	r.out.Requests = slices.SortedFunc(maps.Keys(r.lookupWaiters), func(a, b plan.Request) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.After, b.After))
	})
	var unfinished []*node
	r.root.walk(func(n *node) {
		if n.phase == ended {
			return
		}
		unfinished = append(unfinished, n)
		if n.runsChild() {
			r.out.Launches = append(r.out.Launches, r.launchOf(n))
			r.reportWrites(n)
			if n.stop.Mode >= plan.Cancel {
				r.out.Cancels = append(r.out.Cancels, n.child)
			}
		}
	})
	// Parts come before their groups, so that what waited for a slot queues again before a loop expands.
	r.scheduleInOrder(unfinished)
}
