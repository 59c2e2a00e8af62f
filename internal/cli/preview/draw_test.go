package preview_test

import (
	"regexp"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/preview"
)

func filledWith(text string) *preview.Step {
	leaf := &preview.Step{Name: text, About: text, Stage: 1, Skipped: text, Fails: text, If: []string{text}, Unknown: text, Missing: text, Recurses: text}
	return &preview.Step{Name: text, Steps: []*preview.Step{
		{Name: "loop", Stage: 1, About: text, Items: new(1), Steps: []*preview.Step{{Name: text, Steps: []*preview.Step{leaf}}}},
		{Name: text, Stage: 1},
		{Name: "last", Stage: 2, After: []string{text}},
	}}
}

func TestTextNeverBecomesSyntax(t *testing.T) {
	// Each pattern matches a label that holds nothing that its reader acts on. What is left is the drawing's structure.
	for name, c := range map[string]struct {
		draw  func(*preview.Step) string
		label string
	}{
		"mermaid": {preview.Mermaid, `"(?:[\pL\d ,.?/…·-]|#\d+;|<br>)*"`},
		"dot":     {preview.DOT, `"(?:[^"\\<>&\pC]|\\["\\n]|&(?:amp|lt|gt);)*"`},
		"tree":    {preview.Tree, `[^\pC├└│]+`},
	} {
		t.Run(name, func(t *testing.T) {
			structure := func(text string) string {
				return regexp.MustCompile(c.label).ReplaceAllString(c.draw(filledWith(text)), "L")
			}
			want := structure("harmless")
			for _, hostile := range []string{
				`"]; click n1 "javascript:alert(1)"`, `<img src=x onerror=alert(1)>`, "`**bold**`", `%%{init: {}}%%`, `$$x$$ fa:fa-user #quot;`,
				"x\nend\nn1 --> n2", `" URL="x`, `\`, `\N &quot;`, "\x1b]0;title\a\u202e", strings.Repeat(`\"`, 100),
			} {
				if got := structure(hostile); got != want {
					t.Errorf("%q changed the drawing:\n%s", hostile, got)
				}
			}
		})
	}
}
