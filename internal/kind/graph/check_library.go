package graph

import (
	"slices"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

// CheckAmong is CheckEmbedded, and then the checks that a run makes against the
// definitions that the spec refers to, for those that answer does not give nil for.
func CheckAmong(spec []byte, outer compile.Outer, answer func(plan.Request) []byte) compile.Problems {
	def, problems := load(spec, outer)
	if len(problems) > 0 {
		return problems
	}
	source := &compile.Source{Settings: config.Defaults(), Preview: &compile.Preview{}}
	c := &compiler{source: source, library: map[plan.Request]*libraryEntry{}}
	for _, request := range c.staticRequests(def) {
		// An invalid definition's faults are its own.
		if c.library[request] = c.decode(request, answer(request)); len(c.library[request].problems) > 0 {
			c.library[request] = c.decode(request, nil)
		}
	}
	remote := checkRemote(def, c.library, remoteContext{claims: outer.Claims})
	return slices.Concat(c.checkAgainstLibrary(def), remote.problems, checkEmbeddable(remote.toEmbed, answer))
}

// checkEmbeddable finds a named Task or Pipeline that cannot go to another cluster.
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
