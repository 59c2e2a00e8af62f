package runner

import (
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/tracker"
)

// replayObserver collects what the runner needs from the records while the engine replays them.
type replayObserver struct {
	answers []engine.Record
	// live has each node's child, by the node's path, until its attempt ends. finished then has it by its own name.
	live     map[string]*liveChild
	finished map[string]tracker.FinishedChild
	// withoutUID counts the launches that stored no UID, which those of calls never do.
	withoutUID int
}

type liveChild struct {
	name string
	tracker.FinishedChild
}

func (n *replayObserver) add(record *engine.Record) {
	switch child := n.live[record.Node]; {
	case record.Type == engine.AnswerStored:
		n.answers = append(n.answers, *record)
	case record.Type == engine.Launched:
		n.withoutUID++
		n.live[record.Node] = &liveChild{record.Name, tracker.FinishedChild{Task: unique.Make(engine.TaskOf(record.Node))}}
	case child == nil:
	case record.Type == engine.CallAssigned:
		delete(n.live, record.Node) // it has no object to clean up
	case record.Type == engine.UIDStored:
		if child.UID == "" {
			n.withoutUID--
		}
		child.UID = types.UID(record.UID)
	case record.Postpones():
		delete(n.live, record.Node) // its next launch has the same name
	case record.Type == engine.Ended, record.Type == engine.AttemptEnded:
		n.finished[child.name] = child.FinishedChild
		delete(n.live, record.Node)
	}
}
