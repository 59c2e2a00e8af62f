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
	if cluster != nil && s.at("cluster").checkExactlyOne(map[string]bool{"name": cluster.Name != "", "placement": cluster.Placement != ""}) {
		c.checkTargetName(s.at("cluster.name"), cluster.Name)
		c.checkTargetName(s.at("cluster.placement"), cluster.Placement)
	}
	if t.setsTarget() && (t.Wait != nil || t.Approval != nil) {
		s.report("a wait or an approval stays on the hub; remove cluster and forEach.placement, or put it in a graphSpec that has them")
	}
}

func (c *checker) checkTargetName(s site, name string) {
	c.checkText(s, name)
	if err := embedding.CheckName(name); err != nil && name != "" && !strings.Contains(name, "$(") {
		s.report("%v", err)
	}
}

// remoteChecker finds the tasks that run on other clusters, at any depth, so that one that cannot be sent fails the run before any work starts.
type remoteChecker struct {
	// library may lack any graph, which is then left out.
	library  map[plan.Request]*libraryEntry
	problems compile.Problems
	// toEmbed holds the named definitions that will have to travel.
	toEmbed []plan.Request
	seen    map[string]bool
}

// remoteContext is what a graph gets from the task that runs it.
type remoteContext struct {
	remote bool
	// claims names the workspaces that are bound to a claim.
	claims []string
}

func checkRemote(def *definition, library map[plan.Request]*libraryEntry, outer remoteContext) *remoteChecker {
	s := &remoteChecker{library: library, seen: map[string]bool{}}
	s.checkGraph(def, site{problems: &s.problems}, outer)
	return s
}

func (s *remoteChecker) checkGraph(def *definition, root site, outer remoteContext) {
	for _, t := range def.all {
		remote := outer.remote || t.setsTarget()
		if !remote && !t.runsGraph() {
			continue
		}
		at := root.at("%s", t.field)
		at.taskName = t.Name
		switch {
		case t.runsGraph():
			s.checkNested(t, at, remoteContext{remote: remote, claims: t.claimsPassed(outer.claims)})
		case t.Wait == nil && t.Approval == nil:
			s.checkBody(t, at)
			t.checkNoClaims(at, outer.claims)
		}
	}
}

func (s *remoteChecker) checkNested(t *task, at site, inside remoteContext) {
	if t.nested != nil {
		s.checkGraph(t.nested, at.at("graphSpec"), inside)
		return
	}
	request, _ := t.definitionRequest(false)
	visit := fmt.Sprint(request, inside)
	// A name with a reference is surveyed when it is known, and a computed graph when it is written.
	if found := s.library[request]; found != nil && found.graph != nil && !s.seen[visit] {
		s.seen[visit] = true
		var problems compile.Problems
		s.checkGraph(found.graph, site{problems: &problems}, inside)
		for _, problem := range problems {
			at.at("graphRef").report("in %s, %s", describe(request), problem)
		}
	}
}

// claimsPassed gives the claims as a nested graph names them.
func (t *task) claimsPassed(claims []string) []string {
	var passed []string
	if t.GraphSpec != nil {
		passed = slices.DeleteFunc(slices.Clone(claims), t.bindsWorkspace)
	}
	for _, binding := range t.Workspaces {
		if slices.Contains(claims, outerName(binding)) {
			passed = append(passed, binding.Name)
		}
	}
	return passed
}

func (t *task) checkNoClaims(at site, claims []string) {
	for i, binding := range t.Workspaces {
		if name := outerName(binding); slices.Contains(claims, name) {
			at.at("workspaces[%d]", i).report("workspace %q %s", name, embedding.NoClaim)
		}
	}
	for _, name := range claims {
		if t.embedded != nil && !t.bindsWorkspace(name) && t.embedded.mentionsWorkspace(name) {
			at.at("taskSpec").report("workspace %q %s", name, embedding.NoClaim)
		}
	}
}

func (s *remoteChecker) checkBody(t *task, at site) {
	switch {
	case t.isCustom():
		at.report("%s", embedding.NoCustomTask)
	case t.embedded != nil:
		at.at("taskSpec").reportAll(embedding.CheckTask(t.embedded.spec))
	case t.PipelineSpec != nil:
		problems := embedding.CheckPipeline(t.PipelineSpec)
		if at.at("pipelineSpec").reportAll(problems); len(problems) == 0 {
			s.toEmbed = append(s.toEmbed, embedding.TasksOf(t.PipelineSpec)...)
		}
	case t.TaskRef != nil:
		s.checkRef(at.at("taskRef"), compile.DefinitionLookup(compile.KindTask).Request(t.TaskRef.Name), t.TaskRef.Resolver != "")
	default:
		s.checkRef(at.at("pipelineRef"), compile.DefinitionLookup(compile.KindPipeline).Request(t.PipelineRef.Name), t.PipelineRef.Resolver != "")
	}
}

func (s *remoteChecker) checkRef(at site, request plan.Request, usesResolver bool) {
	if usesResolver {
		at.at("resolver").report("%s", embedding.NoResolver)
	} else if !strings.Contains(request.Name, "$(") {
		s.toEmbed = append(s.toEmbed, request)
	}
}

// reportAll reports the problems of a spec that is embedded at s.
func (s site) reportAll(problems compile.Problems) {
	for _, problem := range problems {
		s.at("%s", problem.Field).report("%s", problem.Message)
	}
}
