package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestFindingAFailureThroughEveryLevel(t *testing.T) {
	s := newShell(t)
	s.ApplyFiles("testdata/levels.yaml")

	started := s.try("start levels -p names=good,bad --showlog")
	if started.code != 1 {
		t.Fatalf("a failed run gave exit code %d\n%s%s", started.code, started.out, started.errOut)
	}
	s.match(started.errOut, `^Error: run "levels-run-\w+" failed: task "nested" failed`)
	_, followed, _ := strings.Cut(started.out, "\n")
	good := []string{"[nested/check[good] : greet] hello good", "[nested/check[good] : judge] verdict: good"}
	first := []string{"[nested/check[bad] : greet] hello bad", "[nested/check[bad] : judge] verdict: bad"}
	second := []string{"[nested/check[bad] (attempt 1) : greet] hello bad", "[nested/check[bad] (attempt 1) : judge] verdict: bad"}
	piped := "[piped/inside : say] in a PipelineRun"
	s.expectLines(followed, good[0], good[1], first[0], first[1], second[0], second[1], piped)

	s.expectLines(s.run("logs --last"), good[0], good[1], second[0], second[1], piped)
	s.expectLines(s.run("logs --last --failed"), second...)
	s.expectLines(s.run("logs --last nested/check[#1] --attempt 0"), first...)
	s.expectLines(s.run("logs --last piped --prefix=false"), "in a PipelineRun")
	s.run("describe --last", `^nested +Failed`, `^└─ check +Failed .* 2/2 done, 1 failed$`, `^   └─ \[bad\] +Failed +\S+ +2 +.*code 3`)
	s.run("why --last", `^  because nested/check\[bad\] failed after 2 attempts`)
	s.run("why --last nested/check[bad]", `^Its log ends:\n  hello bad\n  verdict: bad$`)
	s.expectLines(s.run("results --last nested/check"), `name=["good"]`)
	s.run("list", `\ANAME .*\nlevels-run-\w+ +Graph +levels +Failed .*\n\z`)
	s.run("__complete start lev", `^levels$`)

	page := filepath.Join(t.TempDir(), "run.html")
	s.run("report --last --html " + page)
	html, err := os.ReadFile(page)
	s.Check(err)
	s.match(string(html), `nested/check\[bad\]`, "verdict: bad")

	s.Check(s.Tekton.TektonV1().TaskRuns(s.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	s.Eventually("the TaskRuns to go", func() (bool, error) {
		return strings.Contains(s.try("logs --last piped").errOut, "of piped/inside is gone"), nil
	})
	s.run("describe --last --failed", `\[bad\] +Failed`)
}

func TestAPipelineRunStandsForItsRun(t *testing.T) {
	s := newShell(t)
	out := s.run("start -f testdata/pipelinerun.yaml -p greeting=hello --wait", `^█+ 1/1 done$`, `^Status: +Succeeded$`)
	name := strings.TrimPrefix(strings.Split(out, "\n")[0], "PipelineRun started: ")
	if got := s.run("results " + name + " --name shout"); got != "HELLO" {
		t.Errorf("the result is %q", got)
	}
	s.refuses("describe other", `there is no run "other" in namespace "`+s.Name+`"`)
	s.refuses("describe "+name+" --as nobody", `user "nobody" may not get customruns in the namespace "`+s.Name+`"`)
	s.refuses("pause "+name, "has already ended, as Succeeded")

	again := strings.TrimSpace(s.run("retry " + name + " -o name --wait"))
	if from := s.SucceededPipelineRun(again).Annotations["weft.dev/resume-from"]; from != name {
		t.Errorf("the new PipelineRun resumes %q, want %q", from, name)
	}
}

func TestWhyEndsWithTheStepThatFailed(t *testing.T) {
	s := newShell(t)
	s.Apply(`
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: steps}
spec:
  tasks:
    - name: build
      taskSpec: {steps: [{image: busybox, script: "echo no compiler; exit 3"}, {image: busybox, script: echo pushed}]}`)
	s.try("start steps --wait")
	s.run("why --last", `ends:\n  no compiler\n\z`)
}
