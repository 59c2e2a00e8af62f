package offline

import (
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// warnOfItemInSteps finds $(item) and $(index) in the steps of a loop, where a shell would run them as commands and go on
// with empty text. It is no error, since a script may have a function of that name.
func (c *checker) warnOfItemInSteps(task fragment) {
	if !task.at("forEach").isObject() && !task.at("matrix").isObject() {
		return
	}
	task.task = task.text("name")
	task.at("taskSpec").at("steps").visit(func(at fragment) {
		for _, reference := range expr.ReferencesIn(plan.Text(at.value.Text)) {
			if root := reference.Part(0); root == "item" || root == "index" {
				c.warn(at, "%s is not replaced inside a step; pass it as a param of the task, and write $(params.NAME)", reference.Source)
				return
			}
		}
	})
}
