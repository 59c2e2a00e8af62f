package graph

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The fields that a computed graph may set. A field that is added to the API later is refused until it is listed here.
var (
	computedGraphFields = []string{"description", "displayName", "params", "results", "tasks", "timeouts", "workspaces"}
	computedTaskFields  = []string{
		"description", "displayName", "forEach", "inputs", "join", "largeResults", "name", "outputs", "params", "retries", "runAfter",
		"taskRef", "timeout", "when", "workspaces",
	}
	computedLoopFields = []string{"cel", "items", "key", "range"}
)

// computedGraph runs the graph of a graphFrom, which a step wrote. That text is untrusted, so it is restricted to the allowed
// fields and Tasks before the usual checks.
func (e *evaluator) computedGraph(call call) (plan.Body, error) {
	const subject = "the computed graph"
	from := e.task.GraphFrom
	text, err := e.expander().Text(from.Value)
	var data []byte
	if err == nil {
		data, err = strict.OneDocument(text, e.source.Settings.MaxValueBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("graphFrom.value: %w", err)
	}
	if string(data) == "[]" {
		data = nil
	}

	if count, limit := countTasks(data), e.source.Settings.MaxNodes; count > limit {
		return plan.Fail(plan.ReasonLimitExceeded, "%s has %d tasks, more than max-nodes (%d); give each task more of the work", subject, count, limit), nil
	}
	spec := &v1alpha1.GraphSpec{}
	problems := strict.Decode(data, spec)
	if len(problems) == 0 {
		problems = strict.MisreadText(text, data)
	}
	if len(problems) == 0 {
		checkComputed(spec, from.AllowTasks, site{problems: &problems})
	}
	var def *definition
	if len(problems) == 0 {
		def = analyse(spec, call.outer(), site{problems: &problems})
	}
	if len(problems) > 0 {
		return problems.Outcome(subject), nil
	}
	return e.fetchAndInstantiate(subject, def, call), nil
}

// countTasks counts a spec's tasks, which costs far less than decoding and checking them.
func countTasks(spec []byte) int {
	var counted struct {
		Tasks []struct{} `json:"tasks"`
	}
	_ = json.Unmarshal(spec, &counted) // Unmarshal continues after a wrong type, and strict.Decode reports it later
	return len(counted.Tasks)
}

// checkComputed reports each field that a computed graph may not set, and each Task that allowTasks does not match.
func checkComputed(spec *v1alpha1.GraphSpec, allowTasks []string, root site) {
	checkAllowedFields(root, treeOf(spec), computedGraphFields)
	for i, param := range spec.Params {
		if len(configMapReferences(param)) > 0 {
			root.at("params[%d].default", i).report("a computed graph may not read a ConfigMap; pass the value to the graphFrom task")
		}
	}
	for i, t := range spec.Tasks {
		at := root.at("tasks[%d]", i)
		at.taskName = t.Name
		checkAllowedFields(at, treeOf(t), computedTaskFields)
		checkComputedData(t, at)
		if t.ForEach != nil {
			checkAllowedFields(at.at("forEach"), treeOf(t.ForEach), computedLoopFields)
		}
		if t.TaskRef == nil {
			continue
		}
		ref := *t.TaskRef
		if ref.Kind == compile.KindTask {
			ref.Kind = ""
		}
		checkAllowedFields(at.at("taskRef"), treeOf(ref), []string{"name"})
		allows := func(glob string) bool {
			matches, _ := path.Match(glob, ref.Name) // checkNested has validated the globs
			return matches
		}
		// A name with a reference could expand to any Task, even if its text matches a glob.
		if strings.Contains(ref.Name, "$(") || !slices.ContainsFunc(allowTasks, allows) {
			at.at("taskRef.name").report("Task %q is not in allowTasks; use one of %s, or add it there", ref.Name, strings.Join(allowTasks, ", "))
		}
	}
}

func checkAllowedFields(s site, object plan.Value, allowed []string) {
	for _, field := range slices.Sorted(maps.Keys(object.Fields)) {
		if !slices.Contains(allowed, field) {
			s.at("%s", field).report("a computed graph may not set %s; set it on the graphFrom task, or in a Task that allowTasks names", field)
		}
	}
}
