package graph

import (
	"encoding/json"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// libraryEntry is a referenced definition: a Task, or else a Graph or Pipeline.
type libraryEntry struct {
	task     *taskDefinition
	graph    *definition
	problems compile.Problems
	// requests holds the definitions that the graph names in turn.
	requests []plan.Request
	// absent is set for a definition that a preview does not have.
	absent bool
}

// fetch asks for definitions and, in turn, for those that they name. So a missing or
// invalid one fails before any work starts, and a later edit changes nothing in the run.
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
		body := newTaskDefinition(&spec, stored.Labels, stored.Annotations)
		body.name = request.Name
		return &libraryEntry{task: body}
	}
	def, problems := load(stored.Spec.Raw, compile.Outer{})
	if len(problems) > 0 {
		return &libraryEntry{problems: problems}
	}
	return &libraryEntry{graph: def, requests: c.staticRequests(def)}
}

// staticRequest is questionFor, where the name holds no reference.
func (c *compiler) staticRequest(t *task) (plan.Request, bool) {
	request, needsLookup := t.definitionRequest(c.source.Settings.EmbedTasks)
	return request, needsLookup && !strings.Contains(request.Name, "$(")
}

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

// checkAgainstLibrary finds what only the referenced definitions can tell: an unknown result, or a param left out.
func (c *compiler) checkAgainstLibrary(def *definition) compile.Problems {
	var problems compile.Problems
	c.checkUses(def, site{problems: &problems})
	return problems
}

func (c *compiler) checkUses(def *definition, root site) {
	for _, use := range def.resultUses {
		if request, ok := c.staticRequest(use.producer); ok && !c.library[request].absent {
			at := use.at
			at.problems = root.problems
			use.check(at, c.library[request].resultNames())
		}
	}
	for _, t := range def.all {
		at := root.at("%s", t.field)
		at.taskName = t.Name
		if t.nested != nil {
			c.checkUses(t.nested, at.at("graphSpec"))
		}
		request, ok := c.staticRequest(t)
		if !ok {
			continue
		}
		for _, param := range c.library[request].params() {
			if param.Default == nil && !t.passesParam(param.Name) {
				at.at("params").report("%s needs param %q; pass it", describe(request), param.Name)
			}
		}
	}
}

func (e *libraryEntry) params() tektonv1.ParamSpecs {
	if e.task != nil {
		return e.task.spec.Params
	}
	return e.graph.Params
}

func (e *libraryEntry) resultNames() []string {
	if e.task != nil {
		return namesOf(e.task.spec.Results, func(r tektonv1.TaskResult) string { return r.Name })
	}
	return resultNames(e.graph.GraphSpec)
}
