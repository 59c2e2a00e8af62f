package graph

import (
	"slices"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

// CheckWithDefinitions runs CheckEmbedded, and then checks the spec against the definitions that it names, as a run would. answer returns
// nil for a definition that is not available, and the checks that need it are left out.
func CheckWithDefinitions(spec []byte, outer compile.Outer, answer func(plan.Request) []byte) compile.Problems {
	def, problems := load(spec, outer)
	if len(problems) > 0 {
		return problems
	}
	source := &compile.Source{Settings: config.Defaults(), Preview: &compile.Preview{}}
	c := &compiler{source: source, library: map[plan.Request]*libraryEntry{}}
	for _, request := range c.staticRequests(def) {
		entry := c.decode(request, answer(request))
		if len(entry.problems) > 0 {
			// Its problems are reported when it is checked itself. Here it counts as unavailable.
			entry = c.decode(request, nil)
		}
		c.library[request] = entry
	}
	remote := checkRemote(def, c.library, remoteContext{claims: outer.Claims})
	return slices.Concat(c.checkAgainstLibrary(def), remote.problems, checkEmbeddable(remote.toEmbed, answer))
}

// checkEmbeddable reports the first named Task or Pipeline that cannot run on another cluster.
func checkEmbeddable(requests []plan.Request, answer func(plan.Request) []byte) compile.Problems {
	body := embedding.Library{}.Fetch(requests, func() plan.Body { return nil })
	for {
		switch next := body.(type) {
		case plan.Lookup:
			answers := make([][]byte, len(next.Requests))
			for i, request := range next.Requests {
				answers[i] = answer(request)
			}
			body = next.Then(answers)
		case plan.Outcome:
			return compile.Problems{{Field: "tasks", Message: next.Message}}
		default:
			return nil
		}
	}
}

// checkAgainstLibrary finds the problems that need the referenced definitions: an unknown result, or a required param that is
// not passed.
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
			use.check(at, append(c.library[request].resultNames(), use.producer.addedResults()...))
		}
	}
	for _, t := range def.all {
		at := root.atTask(t)
		if t.nested != nil {
			c.checkUses(t.nested, at.at("graphSpec"))
		}
		if t.passesData() && t.TaskRef != nil && !c.source.Settings.EmbedTasks {
			at.at("taskRef").report("%s add steps to a Task, which the setting embed-tasks: false forbids; use taskSpec", dataFieldNames)
		}
		request, ok := c.staticRequest(t)
		if !ok {
			continue
		}
		if named := c.library[request]; named.task != nil && !named.absent {
			t.checkDataAgainst(named.task, at)
			t.checkWorkers(named.task, at)
		}
		passed := t.passedParams()
		for _, param := range c.library[request].params() {
			if param.Default == nil && !slices.Contains(passed, param.Name) {
				at.at("params").report("%s needs param %q; pass it", describe(request), param.Name)
			}
		}
	}
}
