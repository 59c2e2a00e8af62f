package reuse

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
)

// Earlier is a run that is being resumed.
type Earlier struct {
	Name string
	// Barred, if set, says why none of it can be reused.
	Barred string
	// IgnoreChanges lists the tasks that are reused although their definition was edited.
	IgnoreChanges []string

	nodes map[string]*earlierNode
	// resumed is the run that this one resumed in turn, unless work that it did since may have outdated that.
	resumed compile.Identity
}

type earlierNode struct {
	fingerprint   plan.Fingerprint
	outcome       plan.Outcome
	reused, final bool
	run           string
}

// Read gives what an earlier run's records hold. It compiles nothing, so any release's records serve.
func Read(name string, records []engine.Record, ignoreChanges string) *Earlier {
	earlier := &Earlier{Name: name, nodes: map[string]*earlierNode{}}
	earlier.IgnoreChanges = strings.FieldsFunc(ignoreChanges, func(r rune) bool { return r == ',' || r == ' ' })
	var finallies []string
	byID := map[string]*earlierNode{}
	for _, record := range records {
		switch node := byID[record.Node]; {
		case record.Type == engine.Learned && namesRun(record.Question):
			if run := identityIn(record.Answer); run.UID != "" {
				earlier.resumed = run
			}
		case record.Type == engine.EnteredFinally:
			finallies = append(finallies, record.Node)
		case record.Type == engine.Recalled:
			node = &earlierNode{fingerprint: record.Fingerprint, reused: record.Outcome != nil, final: inFinally(finallies, record.Node), run: name}
			byID[record.Node], earlier.nodes[record.Name] = node, node
		// A skip under a later attempt of its group does not undo a success.
		case record.Type == engine.Ended && node != nil && node.outcome.State != plan.Succeeded && record.Outcome != nil:
			node.outcome = *record.Outcome
		}
	}
	for _, node := range earlier.nodes {
		if node.outcome.State == plan.Succeeded && !node.reused && !node.final {
			earlier.resumed = compile.Identity{}
		}
	}
	return earlier
}

// inFinally reports whether a node is inside one of the groups that have entered their finally.
func inFinally(groups []string, node string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return group == "" || strings.HasPrefix(node, group+"/") })
}

func namesRun(question plan.Question) bool {
	return question.Kind == compile.KindRun || question.Kind == compile.KindResumeKey
}

func identityIn(answer []byte) (run compile.Identity) {
	_ = json.Unmarshal(answer, &run) // the resolver wrote it
	return run
}

// inherit adds the nodes of the run that e resumed, where e was stopped before it reached them.
func (e *Earlier) inherit(older *Earlier) {
	for path, node := range older.nodes {
		if e.nodes[path] == nil {
			e.nodes[path] = node
		}
	}
	e.resumed = older.resumed
}

func (e *Earlier) recall(work engine.Work) engine.Recollection {
	old := e.nodes[work.Path]
	var why string
	switch {
	case e.Barred != "":
		why = e.Barred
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
	return engine.Recollection{Outcome: &old.outcome, Why: "run " + old.run}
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
