package graph

import (
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/plan"
)

// CheckAmong is CheckEmbedded, and then the checks that a run makes against the
// definitions that the spec refers to, for those that answer does not give nil for.
func CheckAmong(spec []byte, outer Outer, answer func(plan.Question) []byte) compile.Problems {
	def, problems := load(spec, outer)
	if len(problems) > 0 {
		return problems
	}
	source := &compile.Source{Settings: config.Defaults(), Preview: &compile.Preview{}}
	c := &compiler{source: source, library: map[plan.Question]*entry{}}
	for _, question := range c.questionsOf(def) {
		// An invalid definition's faults are its own.
		if c.library[question] = c.decode(question, answer(question)); len(c.library[question].problems) > 0 {
			c.library[question] = c.decode(question, nil)
		}
	}
	return c.checkAgainstLibrary(def)
}
