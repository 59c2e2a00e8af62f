package graph

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// libraryEntry is a definition that was looked up by name: a Task, or else a Graph or Pipeline.
type libraryEntry struct {
	task     *taskDefinition
	graph    *definition
	problems compile.Problems
	// requests are the look-ups for the definitions that the graph names in turn.
	requests []plan.Request
	// absent is set for a definition that a preview does not have.
	absent bool
}

// fetch looks up definitions, and then those that they name, at any depth. So a missing or invalid one fails the run before any
// work starts, and a later edit does not affect the run.
func (c *compiler) fetch(requests []plan.Request, then func() plan.Body) plan.Body {
	return c.fetchRest(nil, requests, then)
}

func (c *compiler) fetchRest(known, requests []plan.Request, then func() plan.Body) plan.Body {
	if len(requests) == 0 {
		return then()
	}
	return plan.Lookup{Requests: requests, Then: func(answers [][]byte) plan.Body {
		known := slices.Concat(known, requests)
		var next []plan.Request
		for i, request := range requests {
			if c.library[request] == nil {
				c.library[request] = c.decode(request, answers[i])
			}
			found := c.library[request]
			if len(found.problems) > 0 {
				return found.problems.Outcome(describe(request))
			}
			for _, further := range found.requests {
				if !slices.Contains(known, further) && !slices.Contains(next, further) {
					next = append(next, further)
				}
			}
		}
		return c.fetchRest(known, next, then)
	}}
}

func (c *compiler) decode(request plan.Request, answer []byte) *libraryEntry {
	if answer == nil && c.previewing() {
		return &libraryEntry{absent: true, task: &taskDefinition{spec: &tektonv1.TaskSpec{}}}
	}
	var stored compile.Definition
	var spec tektonv1.TaskSpec
	err := json.Unmarshal(answer, &stored)
	if err == nil && request.Kind == compile.KindTask {
		err = json.Unmarshal(stored.Spec.Raw, &spec)
	}
	switch {
	case err != nil:
		return &libraryEntry{problems: compile.Problems{{Message: err.Error()}}}
	case request.Kind == compile.KindTask:
		taskDef := newTaskDefinition(&spec, stored.Labels, stored.Annotations)
		taskDef.name = path.Base(request.Name)
		return &libraryEntry{task: taskDef}
	}
	def, problems := load(stored.Spec.Raw, compile.Outer{})
	if len(problems) > 0 {
		return &libraryEntry{problems: problems}
	}
	return &libraryEntry{graph: def, requests: c.staticRequests(def)}
}

// staticRequest returns the look-up for the definition that a task names, if the name contains no reference.
func (c *compiler) staticRequest(t *task) (plan.Request, bool) {
	request, needsLookup := t.definitionRequest(c.source.Settings.EmbedTasks)
	return request, needsLookup && !strings.Contains(request.Name, "$(")
}

// staticRequests returns the staticRequest of every task, also in embedded graphs, without duplicates.
func (c *compiler) staticRequests(def *definition) []plan.Request {
	var requests []plan.Request
	seen := map[plan.Request]bool{}
	var collect func(*definition)
	collect = func(def *definition) {
		for _, t := range def.all {
			if request, ok := c.staticRequest(t); ok && !seen[request] {
				seen[request], requests = true, append(requests, request)
			} else if t.nested != nil {
				collect(t.nested)
			}
		}
	}
	collect(def)
	return requests
}

func (le *libraryEntry) params() tektonv1.ParamSpecs {
	if le.task != nil {
		return le.task.spec.Params
	}
	return le.graph.Params
}

func (le *libraryEntry) resultNames() []string {
	if le.task != nil {
		return namesOf(le.task.spec.Results, func(r tektonv1.TaskResult) string { return r.Name })
	}
	return resultNames(le.graph.GraphSpec)
}
