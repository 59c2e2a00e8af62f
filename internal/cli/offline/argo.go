package offline

import (
	"regexp"
	"slices"
)

var (
	argoVariable = regexp.MustCompile(`\{\{=?\s*(item\b|(inputs|outputs|workflow|steps|tasks|pod)\.)[^{}]{0,100}\}\}|\$\((workflow|inputs\.parameters)\.[\w.-]+\)`)
	statusTest   = regexp.MustCompile(`\btasks(?:\.\w+|\[[^\]]+\])\.status\s*[=!]=\s*["'](\w*)["']`)
)

// warnOfArgo finds what is valid in a Graph, but is probably left from a workflow. A script may write such text on purpose.
func (c *checker) warnOfArgo(at fragment) {
	if variable := argoVariable.FindString(at.value.Text); variable != "" {
		c.warn(at, "%s is Argo's, and stays as it is written; write $(params.NAME), $(item), $(tasks.NAME.results.NAME) or $(context.pipelineRun.name)", variable)
	}
	for _, test := range statusTest.FindAllStringSubmatch(at.value.Text, -1) {
		if !slices.Contains([]string{"Succeeded", "Failed", "Skipped", "Cancelled", "Pending"}, test[1]) {
			c.warn(at, "no task has the status %q; compare with Succeeded, Failed, Skipped or Cancelled", test[1])
		}
	}
}
