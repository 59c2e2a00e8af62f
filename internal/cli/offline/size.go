package offline

import (
	"errors"
	"slices"

	"weft.dev/weft/internal/cli/preview"
	"weft.dev/weft/internal/kind/all"
)

var errNoNodes = errors.New("--max-nodes is 0; give the cluster's setting, which is 1 or more")

// checkSize refuses a run, or a definition with its defaults, that is sure to pass max-nodes.
func (c *checker) checkSize(maxNodes int) {
	source, err := sourceOf(c.Document, c.library, nil)
	if err != nil || all.Kinds.CompilerFor(&source.Spec) == nil {
		return // what it runs is not in the files
	}
	source.Settings.MaxNodes = maxNodes
	excess := preview.Oversize(source, c.answer)
	if excess == nil {
		return
	}
	spec := c.root().at("spec")
	at := spec
	for _, body := range []fragment{spec, spec.at("pipelineSpec"), spec.at("customSpec").at("spec")} {
		for _, task := range slices.Concat(body.at("tasks").entries(), body.at("finally").entries()) {
			if task.text("name") == excess.Task {
				at = task
			}
		}
	}
	at.task = excess.Task
	c.report(at, "%s, or pass --max-nodes if the cluster allows more", excess.Message)
}
