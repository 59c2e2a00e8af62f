package runner

import (
	"iter"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/engine"
)

// replayNotes is what the runner keeps of the records that pass on their way to the engine.
type replayNotes struct {
	learned []engine.Record
	// open holds each node's child until its attempt ends, and closed the children from then on, by name.
	open   map[string]*openChild
	closed map[string]closure
}

type openChild struct {
	name string
	closure
}

func (n *replayNotes) from(batches iter.Seq[[]engine.Record]) iter.Seq[[]engine.Record] {
	return func(yield func([]engine.Record) bool) {
		for records := range batches {
			for i := range records {
				n.add(&records[i])
			}
			if !yield(records) {
				return
			}
		}
	}
}

func (n *replayNotes) add(record *engine.Record) {
	switch child := n.open[record.Node]; {
	case record.Type == engine.Learned:
		n.learned = append(n.learned, *record)
	case record.Type == engine.Launched:
		n.open[record.Node] = &openChild{record.Name, closure{spent: record.Place != ""}}
	case child == nil:
	case record.Type == engine.Bound:
		child.uid = types.UID(record.UID)
	case record.Type == engine.Ended, record.Type == engine.Rested:
		n.closed[child.name] = child.closure
		delete(n.open, record.Node)
	}
}
