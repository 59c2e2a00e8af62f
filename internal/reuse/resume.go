package reuse

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
)

// Earlier is a run that is being resumed.
type Earlier struct {
	Name string
	// Unreadable says why it has no nodes, if its journal could not be read.
	Unreadable string
	// IgnoreChanges lists the tasks that are reused although their definition was edited.
	IgnoreChanges []string

	nodes map[string]*earlierNode
}

type earlierNode struct {
	fingerprint plan.Fingerprint
	outcome     plan.Outcome
}

// Read gives what an earlier run's records hold. It compiles nothing, so any release's records serve.
func Read(name string, records []engine.Record, ignoreChanges string) *Earlier {
	earlier := &Earlier{Name: name, nodes: map[string]*earlierNode{}}
	earlier.IgnoreChanges = strings.FieldsFunc(ignoreChanges, func(r rune) bool { return r == ',' || r == ' ' })
	byID := map[string]*earlierNode{}
	for _, record := range records {
		switch node := byID[record.Node]; {
		case record.Type == engine.Recalled:
			node = &earlierNode{fingerprint: record.Fingerprint}
			byID[record.Node], earlier.nodes[record.Name] = node, node
		// A skip under a later attempt of its group does not undo a success.
		case record.Type == engine.Ended && node != nil && node.outcome.State != plan.Succeeded && record.Outcome != nil:
			node.outcome = *record.Outcome
		}
	}
	return earlier
}

func (e *Earlier) recall(work engine.Work) engine.Recollection {
	old := e.nodes[work.Path]
	var why string
	switch {
	case e.Unreadable != "":
		why = e.Unreadable
	case old == nil:
		why = fmt.Sprintf("it did not run in %s", e.Name)
	case old.outcome.State != plan.Succeeded:
		why = fmt.Sprintf("it did not succeed in %s", e.Name)
	case work.Unresumable != "":
		why = work.Unresumable
	case e.ignores(work.Path):
		why = change(without(old.fingerprint, ofDefinition), without(work.Fingerprint, ofDefinition))
	default:
		why = change(old.fingerprint, work.Fingerprint)
	}
	if why != "" {
		return engine.Recollection{Why: why}
	}
	return engine.Recollection{Outcome: &old.outcome, Why: "run " + e.Name}
}

func ofDefinition(part string) bool {
	return part == partDefinition || part == partImages || part == partEnv
}

var iterationSelector = regexp.MustCompile(`\[[^\]]*\]`)

// ignores reports whether the node, or a task around it, is named by its name or by its path without keys.
func (e *Earlier) ignores(path string) bool {
	bare := "/" + iterationSelector.ReplaceAllString(path, "") + "/"
	return slices.ContainsFunc(e.IgnoreChanges, func(task string) bool { return strings.Contains(bare, "/"+task+"/") })
}
