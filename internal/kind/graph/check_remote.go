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
	if cluster := t.Cluster; cluster != nil {
		valid := s.at("cluster").checkExactlyOne(map[string]bool{"name": cluster.Name != "", "placement": cluster.Placement != ""})
		if valid {
			c.checkTargetName(s.at("cluster.name"), cluster.Name)
			c.checkTargetName(s.at("cluster.placement"), cluster.Placement)
		}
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

// remoteChecker checks the tasks that run on other clusters, at any depth, so that one that cannot be sent there fails the run
// before any work starts.
type remoteChecker struct {
	// library may be incomplete or nil. A graph that is not in it is not checked.
	library  map[plan.Request]*libraryEntry
	problems compile.Problems
	// toEmbed lists the named Tasks and Pipelines that remote tasks run.
	toEmbed []plan.Request
	seen    map[string]bool
}

// remoteContext is what a remoteChecker needs to know about the task that runs a graph.
type remoteContext struct {
	remote bool
	// claims names the workspaces that are bound to a PersistentVolumeClaim.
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
		at := root.atTask(t)
		switch {
		case t.runsGraph():
			s.checkNested(t, at, remoteContext{remote: remote, claims: t.claimsPassed(outer.claims)})
		case t.Wait == nil && t.Approval == nil:
			s.checkBody(t, at)
			t.checkRemoteData(at)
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
	// A computed graph, or one whose name contains a reference, is not in the library yet. It is checked when its task starts.
	if found := s.library[request]; found != nil && found.graph != nil && !s.seen[visit] {
		s.seen[visit] = true
		var problems compile.Problems
		s.checkGraph(found.graph, site{problems: &problems}, inside)
		for _, problem := range problems {
			at.at("graphRef").report("in %s, %s", describe(request), problem)
		}
	}
}

// claimsPassed returns the nested graph's names for those of the claims that the task passes to it.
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

// checkNoClaims reports each workspace of a remote task that is bound to one of the hub's PersistentVolumeClaims.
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
	case t.Service:
		at.at("service").report("the hub cannot see whether a pod on another cluster is ready; send the whole Graph there, as a custom task with cluster")
	case t.isRequest(), t.goesWhole():
	case t.isCustom():
		at.report("%s", embedding.NoCustomTask)
	case t.embedded != nil:
		at.at("taskSpec").reportAll(embedding.CheckTask(t.embedded.spec))
	case t.PipelineSpec != nil:
		problems := embedding.CheckPipeline(t.PipelineSpec)
		at.at("pipelineSpec").reportAll(problems)
		if len(problems) == 0 {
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
