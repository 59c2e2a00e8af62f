package cli_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial runs each command of the page, and looks for the lines that the page shows beneath it. "…" stands for any text.
func TestTutorial(t *testing.T) {
	s := newShell(t)
	text, err := os.ReadFile("../../docs/learn/tutorial.md")
	s.Check(err)
	unindented := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var fragment string
	commands := 0
	for _, block := range regexp.MustCompile("(?ms)^```(yaml|console)\n(.*?)^```").FindAllStringSubmatch(string(text), -1) {
		if block[1] == "yaml" {
			fragment = block[2]
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			commands++
			if file, applies := strings.CutPrefix(command, "kubectl apply -f "); applies {
				content, err := os.ReadFile("../../" + file)
				if s.Check(err); !strings.Contains(unindented(string(content)), unindented(fragment)) {
					t.Errorf("%s lacks what the page shows of it:\n%s", file, fragment)
				}
				s.Apply(string(content))
				continue
			}
			got := s.try(strings.TrimPrefix(command, "tkn weft "))
			if (got.code != 0) != strings.Contains(shown, "Error:") {
				t.Fatalf("%s: exit code %d\n%s%s", command, got.code, got.out, got.errOut)
			}
			for line := range strings.Lines(shown) {
				s.match(unindented(got.out+got.errOut), strings.ReplaceAll(regexp.QuoteMeta(unindented(line)), "…", ".*"))
			}
		}
	}
	if commands == 0 {
		t.Error("the page has no commands")
	}
}
