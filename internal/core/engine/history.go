package engine

import (
	"iter"

	"weft.dev/weft/internal/core/plan"
)

// History is what a run did. A later run uses it to decide what to reuse.
type History struct {
	// Successes contains each node's last success, by key. The value is nil if the node's last launch did not succeed.
	Successes map[string]*Success
	Writes    []*Write
	Answers   map[plan.Request][]byte
	// Definition identifies the run's Graph, as Work.Definition does.
	Definition string
	// Last is the time of its last record.
	Last Micros
}

// HistoryOf replays a run's records.
func HistoryOf(root plan.Node, config Config, past iter.Seq[[]Record]) (*History, error) {
	history, lineages := &History{Successes: map[string]*Success{}}, map[string]Digest{}
	described := map[*node]plan.Description{}
	run, err := restore(root, config, past, func(r *Run, n *node, record *Record) {
		r.apply(n, record)
		switch description, isDescribed := described[n]; record.Type {
		case ReuseChecked:
			described[n] = record.Description
		case Launched:
			history.Successes[n.key()] = nil
			history.Writes = append(history.Writes, n.writes()...)
		case Ended:
			lineages[n.key()] = n.lineage.digest
			delete(described, n)
			if isDescribed && n.outcome.State == plan.Succeeded {
				work := Work{Description: description, Inputs: n.inputs}
				history.Successes[n.key()] = &Success{Work: work, Outcome: *n.outcome, Origin: r.originOf(n), lineages: lineages}
			}
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	for _, write := range history.Writes {
		write.Cached = nil // it would keep the whole run in memory
	}
	history.Answers, history.Last = run.answers, max(run.lastEnd, MicrosOf(run.now))
	history.Definition = run.definitionID()
	return history, nil
}
