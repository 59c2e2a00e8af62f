package offline

import (
	"slices"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// warnOfItemInSteps finds $(item) and $(index) in the Tasks that a loop embeds at any depth. A shell would run them as commands,
// and go on with empty text. It is no error, since a script may have a function of that name.
func (c *checker) warnOfItemInSteps(graph fragment, inLoop bool) {
	for _, task := range slices.Concat(graph.at("tasks").entries(), graph.at("finally").entries()) {
		task.task = task.text("name")
		looped := inLoop || task.at("forEach").isObject() || task.at("matrix").isObject()
		if looped {
			for _, field := range []string{"steps", "stepTemplate", "sidecars", "volumes", "workspaces"} {
				task.at("taskSpec").at(field).visit(c.warnOfItem)
			}
		}
		c.warnOfItemInSteps(task.at("graphSpec"), looped)
		c.warnOfItemInSteps(task.at("pipelineSpec"), looped)
	}
}

func (c *checker) warnOfItem(at fragment) {
	references := expr.ReferencesIn(plan.Text(at.value.Text))
	if i := slices.IndexFunc(references, func(r expr.Reference) bool { return r.Part(0) == "item" || r.Part(0) == "index" }); i >= 0 {
		c.warn(at, "%s is not replaced inside a Task; pass it as a param, and write $(params.NAME)", references[i].Source)
	}
}
