package runner

import (
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/tracker"
)

// replayNotes is what the runner keeps of the records that pass on their way to the engine.
type replayNotes struct {
	learned []engine.Record
	// open holds each node's child until its attempt ends, and closed the children from then on, by name.
	open   map[string]*openChild
	closed map[string]tracker.Closed
}

type openChild struct {
	name string
	tracker.Closed
}

func (n *replayNotes) add(record *engine.Record) {
	switch child := n.open[record.Node]; {
	case record.Type == engine.Learned:
		n.learned = append(n.learned, *record)
	case record.Type == engine.Launched:
		n.open[record.Node] = &openChild{name: record.Name}
	case child == nil:
	case record.Type == engine.Bound:
		child.UID = types.UID(record.UID)
	case record.Postpones():
		delete(n.open, record.Node) // its next launch has the same name
	case record.Type == engine.Ended, record.Type == engine.Rested:
		n.closed[child.name] = child.Closed
		delete(n.open, record.Node)
	}
}
