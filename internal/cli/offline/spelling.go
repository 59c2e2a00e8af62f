package offline

import (
	"go.yaml.in/yaml/v3"

	"weft.dev/weft/internal/core/plan"
)

// unescaped returns the nodes of valid JSON, all on one line, for the spelling of their numbers. It may return nil.
func unescaped(data []byte) *yaml.Node {
	var document yaml.Node
	if value, err := plan.Parse(string(data)); err != nil || yaml.Unmarshal([]byte(value.JSON()), &document) != nil {
		return nil
	}
	return document.Content[0]
}

// checkSpelling reports each value that YAML changed, such as a bare 3.10. Keeping the text instead would not help, as kubectl reads the same file.
func (c *checker) checkSpelling() {
	reported := map[string]bool{}
	for _, f := range c.findings {
		reported[f.Field] = true
	}
	for _, m := range c.Misread {
		if !reported[m.Field] {
			c.findings = append(c.findings, finding{
				File: c.File, Line: m.Line, Kind: c.Object.GetKind(), Name: c.name(), Task: m.Task, Field: m.Field, Message: m.Message,
			})
		}
	}
}
