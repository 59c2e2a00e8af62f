package graph

import (
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/core/plan"
)

func (c *checker) checkCluster(t *task, s site) {
	cluster := t.Cluster
	if cluster != nil && s.at("cluster").exactlyOne(map[string]bool{"name": cluster.Name != "", "placement": cluster.Placement != ""}) {
		c.checkPlaceName(s.at("cluster.name"), cluster.Name)
		c.checkPlaceName(s.at("cluster.placement"), cluster.Placement)
	}
	if t.placed() && (t.Wait != nil || t.Approval != nil) {
		s.report("a wait or an approval stays on the hub; remove cluster and forEach.placement, or put it in a graphSpec that has them")
	}
}

func (c *checker) checkPlaceName(s site, name string) {
	c.checkText(s, name)
	if err := embedding.CheckName(name); err != nil && name != "" && !strings.Contains(name, "$(") {
		s.report("%v", err)
	}
}

// survey finds the tasks that run on other clusters, at any depth, so that one that cannot be sent fails the run before any work starts.
type survey struct {
	// library may lack any graph, which is then left out.
	library  map[plan.Request]*entry
	problems compile.Problems
	// sent holds the named definitions that will have to travel.
	sent []plan.Request
	seen map[string]bool
}

// setting is what a graph gets from the task that runs it.
type setting struct {
	remote bool
	// claims names the workspaces that are bound to a claim.
	claims []string
}

func surveyOf(def *definition, library map[plan.Request]*entry, around setting) *survey {
	s := &survey{library: library, seen: map[string]bool{}}
	s.graph(def, site{problems: &s.problems}, around)
	return s
}

func (s *survey) graph(def *definition, root site, around setting) {
	for _, t := range def.all {
		remote := around.remote || t.placed()
		if !remote && !t.nests() {
			continue
		}
		at := root.at("%s", t.field)
		at.taskName = t.Name
		switch {
		case t.nests():
			s.nested(t, at, setting{remote: remote, claims: t.claimsPassed(around.claims)})
		case t.Wait == nil && t.Approval == nil:
			s.body(t, at)
			t.refuseClaims(at, around.claims)
		}
	}
}

func (s *survey) nested(t *task, at site, inside setting) {
	if t.nested != nil {
		s.graph(t.nested, at.at("graphSpec"), inside)
		return
	}
	request, _ := t.questionFor(false)
	visit := fmt.Sprint(request, inside)
	// A name with a reference is surveyed when it is known, and a computed graph when it is written.
	if found := s.library[request]; found != nil && found.graph != nil && !s.seen[visit] {
		s.seen[visit] = true
		var problems compile.Problems
		s.graph(found.graph, site{problems: &problems}, inside)
		for _, problem := range problems {
			at.at("graphRef").report("in %s, %s", describe(request), problem)
		}
	}
}

// claimsPassed gives the claims as a nested graph names them.
func (t *task) claimsPassed(claims []string) []string {
	var passed []string
	if t.GraphSpec != nil {
		passed = slices.DeleteFunc(slices.Clone(claims), t.binds)
	}
	for _, binding := range t.Workspaces {
		if slices.Contains(claims, outerName(binding)) {
			passed = append(passed, binding.Name)
		}
	}
	return passed
}

func (t *task) refuseClaims(at site, claims []string) {
	for i, binding := range t.Workspaces {
		if name := outerName(binding); slices.Contains(claims, name) {
			at.at("workspaces[%d]", i).report("workspace %q %s", name, embedding.NoClaim)
		}
	}
	for _, name := range claims {
		if t.steps != nil && !t.binds(name) && t.steps.mentionsWorkspace(name) {
			at.at("taskSpec").report("workspace %q %s", name, embedding.NoClaim)
		}
	}
}

func (s *survey) body(t *task, at site) {
	switch {
	case t.isCustom():
		at.report("%s", embedding.NoCustomTask)
	case t.steps != nil:
		at.at("taskSpec").within(embedding.CheckTask(t.steps.spec))
	case t.PipelineSpec != nil:
		problems := embedding.CheckPipeline(t.PipelineSpec)
		if at.at("pipelineSpec").within(problems); len(problems) == 0 {
			s.sent = append(s.sent, embedding.TasksOf(t.PipelineSpec)...)
		}
	case t.TaskRef != nil:
		s.named(at.at("taskRef"), compile.DefinitionLookup(compile.KindTask).Request(t.TaskRef.Name), t.TaskRef.Resolver != "")
	default:
		s.named(at.at("pipelineRef"), compile.DefinitionLookup(compile.KindPipeline).Request(t.PipelineRef.Name), t.PipelineRef.Resolver != "")
	}
}

func (s *survey) named(at site, request plan.Request, resolved bool) {
	if resolved {
		at.at("resolver").report("%s", embedding.NoResolver)
	} else if !strings.Contains(request.Name, "$(") {
		s.sent = append(s.sent, request)
	}
}

// within reports the problems of a spec that is embedded at s.
func (s site) within(problems compile.Problems) {
	for _, problem := range problems {
		s.at("%s", problem.Field).report("%s", problem.Message)
	}
}
