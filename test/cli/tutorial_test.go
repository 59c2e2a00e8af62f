package cli_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTutorial(t *testing.T) {
	s := newShell(t)
	s.followTutorial(func(command string) outcome {
		file, applies := strings.CutPrefix(command, "kubectl apply -f ")
		if !applies {
			return s.try(strings.TrimPrefix(command, "tkn weft "))
		}
		s.Apply(s.readFile(file))
		return outcome{}
	})
}

// readFile takes a path in the repository.
func (s shell) readFile(path string) string {
	s.t.Helper()
	content, err := os.ReadFile("../../" + path)
	s.Check(err)
	return string(content)
}

// followTutorial runs each command of the page, and looks for the lines that the page shows beneath it. "…" stands for any text.
func (s shell) followTutorial(run func(command string) outcome) {
	unindented := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var fragment string
	commands := 0
	for _, block := range regexp.MustCompile("(?ms)^```(yaml|console)\n(.*?)^```").FindAllStringSubmatch(s.readFile("docs/learn/tutorial.md"), -1) {
		if block[1] == "yaml" {
			fragment = block[2]
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			commands++
			if file, applies := strings.CutPrefix(command, "kubectl apply -f "); applies && !strings.Contains(unindented(s.readFile(file)), unindented(fragment)) {
				s.t.Errorf("%s lacks what the page shows of it:\n%s", file, fragment)
			}
			got := run(command)
			if (got.code != 0) != strings.Contains(shown, "Error:") {
				s.t.Fatalf("%s: exit code %d\n%s%s", command, got.code, got.out, got.errOut)
			}
			for line := range strings.Lines(shown) {
				s.match(unindented(got.out+got.errOut), strings.ReplaceAll(regexp.QuoteMeta(unindented(line)), "…", ".*"))
			}
		}
	}
	if commands == 0 {
		s.t.Error("the page has no commands")
	}
}
