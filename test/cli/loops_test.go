package cli_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestACompiledRecursionRunsTwice(t *testing.T) {
	s := newShell(t)
	const last = "[1]/again[1]/again[1]/launch"
	var names []string
	for range 2 {
		got := s.try("start -f testdata/compiled.yaml -o name --showlog")
		name := strings.TrimSpace(got.out)
		if want := fmt.Sprintf("[count%s : main] %s %s\n", last, name, name); got.code != 0 || !strings.Contains(got.errOut, want) {
			t.Fatalf("exit code %d; want %q in:\n%s", got.code, want, got.errOut)
		}
		names = append(names, name)
	}
	s.expectLines(s.run("list -o name"), names[0]+"-count", names[1]+"-count")
	if tree := s.run("describe "+names[0], `^[│ ]{12}└─ launch +Succeeded`); strings.Contains(tree, "next") {
		t.Errorf("the CEL tasks are shown:\n%s", tree)
	}
	s.expectLines(s.run("logs --prefix=false "+names[0]+" "+last), names[0]+" "+names[0])
	s.expectLines(s.run("results "+names[0]+" [1]/again[1]/next"), "left=0")
}

func TestALoopAndItsPipelineRunTwice(t *testing.T) {
	s := newShell(t)
	first := s.try("start -f testdata/greetings.yaml")
	s.match(first.out+first.errOut, `^CustomRun started: greetings$`, `^PipelineLoop everyone created$`, `^Pipeline greeting created$`)
	s.expectLines(s.run("logs greetings [ann]/greet -f"), "[[ann]/greet : main] hello ann")

	second := s.try("start -f testdata/greetings.yaml -p who=bob --wait")
	s.match(second.out+second.errOut, `^CustomRun started: greetings-\w+$`, `^PipelineLoop everyone unchanged$`, `^\[bob\] +Succeeded.*\n└─ greet +Succeeded`)
}
