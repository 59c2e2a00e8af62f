package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/plan"
)

func TestIterationsThatHaveNotBegun(t *testing.T) {
	perform(t, "loops.yaml", time.Minute, failing("stopped[1]")).terminal().expectGolden("loops",
		"describe loops", "why loops slow[#40]", "why loops slow[#50]", "why loops slow[40]", "why loops stopped[#40]",
		"results loops empty --name out", "results loops stopped --name out", "logs loops slow[#50] -f")
}

func TestWhyNamesToleratedFailures(t *testing.T) {
	out, errOut, _ := perform(t, "loops.yaml", time.Minute, failing("lenient[b]")).terminal().run("why", "loops", "lenient")
	if want := "lenient succeeded (2/2 done, 1 failed)\n  although lenient[b] failed: \"step-work\" exited with code 3\n"; out != want {
		t.Errorf("want %q, got %q and %q", want, out, errOut)
	}
}

func TestScaleDoesNotVouchForWhatHasNotBegun(t *testing.T) {
	term := perform(t, "loops.yaml", time.Minute, failing()).terminal()
	for node, want := range map[string]string{"slow": "The parallelism of slow is now 3.", "after": "after has not begun. If it is a loop"} {
		if out, errOut, _ := term.run("scale", "loops", node, "3"); !strings.HasPrefix(out, want) {
			t.Errorf("want %q, got %q and %q", want, out, errOut)
		}
	}
}

func TestLastAmongRunsOfOneSecond(t *testing.T) {
	s := perform(t, "loops.yaml", time.Minute, failing())
	add := func(name string, after time.Duration) {
		run := &v1beta1.CustomRun{Spec: s.runs[0].Spec}
		run.Name = name
		s.play(run, opening.Add(after))
	}
	add("newest", 600*time.Millisecond)
	add("older", 300*time.Millisecond)
	if out, errOut, _ := s.terminal().run("why", "--last"); !strings.HasPrefix(out, "run newest ") {
		t.Errorf("got %q and %q", out, errOut)
	}
}

func TestALoopsResultsKeepThePlaceOfOneThatIsMissing(t *testing.T) {
	out, errOut, _ := perform(t, "release.yaml", time.Minute, func(path string, _ int) plan.Outcome {
		if path == "images[api]" {
			return plan.Succeed(nil)
		}
		return gives(path)
	}).terminal().run("results", "release", "images", "--name", "out")
	if want := `[null,"images[worker]"]`; out != want {
		t.Errorf("want %s, got %q and %q", want, out, errOut)
	}
}
