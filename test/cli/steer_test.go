package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPauseScaleAndCancel(t *testing.T) {
	s := newShell(t)
	run := s.startFile("held.yaml")
	watched := make(chan outcome, 1)
	go func() { watched <- s.try("describe --watch " + run) }()
	s.until("describe "+run, `0/6 done, 1 (running|pending)`)
	s.until("why "+run+" work[1]", `Its TaskRun says: Pending|waits for its pod to start`)

	s.run("pause " + run)
	s.until("list", `Running \(Paused\)`)
	s.run("scale " + run + " work 4")
	s.run("scale " + run + " 3")
	if got := s.CustomRun(run).Annotations["weft.dev/parallelism"]; got != "3,work=4" {
		t.Errorf("the annotation is %q", got)
	}
	s.refuses("scale "+run+" work[1] 2", "is no loop or graph")
	s.run("describe "+run, `0/6 done, 1 (running|pending)`)
	s.run("unpause " + run)
	s.until("why "+run+" work[4]", `waits for a slot: the parallelism of the run allows no more than the 3 running`)
	s.run("scale " + run + " default")
	s.until("describe "+run, `0/6 done, 4 (running|pending)`)

	s.run("cancel " + run)
	s.until("describe "+run, `^linger +Waiting .* 1 +waits for \d`)
	s.run("cancel --abort " + run)
	s.FinishedCustomRun(run)
	s.match((<-watched).out, `^[█░]{30} \d/6 done`, `^Status: +Cancelled$`, `^linger +Cancelled`)
}

func TestApproveRejectAndRetry(t *testing.T) {
	s := newShell(t)
	s.ApplyFiles("testdata/approvers.yaml")
	run := s.startFile("gates.yaml")
	s.until("describe "+run, `(?s)waits for an approval.*waits for an approval`)
	s.refuses("approve "+run, "2 nodes wait for an approval; name one of first, nested/second")

	s.refuses("approve "+run+" first --as mallory", `your answer will not count: you are "mallory", and first waits for alice, group release`)
	s.run("reject "+run+" first --as alice", `^Rejected first as alice\.$`)
	s.until("why "+run+" first", `^first failed \(Rejected\): rejected by alice`)
	s.refuses("retry "+run+" after", "only what failed can be retried")
	s.run("retry "+run+" --failed", `^Retrying first\.$`)
	s.until("why "+run+" first", "waits for an approval")
	s.run("approve " + run + " first -m fine --as bob --as-group release")

	s.run("reject " + run + " nested --as mallory")
	s.until("why "+run+" nested", `^nested failed`)
	// The child run has ended, so the node that started it is what runs again.
	s.run("retry "+run+" nested/second", `^Retrying nested\.$`)
	s.until("why "+run+" nested/second", "waits for an approval")
	s.run("approve " + run + " nested/second")

	s.run("describe --watch "+run+" after", `^Status: +Succeeded$`)
	s.expectLines(s.run("results "+run+" first"), "approver=bob", "comment=fine")
}

func TestRetryReportsARefusal(t *testing.T) {
	s := newShell(t)
	run := s.startFile("finally.yaml")
	s.until("describe "+run, `^linger +Waiting .* 1 +waits for \d`)
	s.refuses("retry "+run+" late", `cannot retry "late": finally has begun`)
}

func TestResumeCacheAndLocks(t *testing.T) {
	s := newShell(t)
	s.ApplyFiles("testdata/shared.yaml")
	run := strings.TrimSpace(s.run("start shared -o name"))
	s.until("locks", `^warehouse +0/0 +waits 1 +\S+ +`+run+` +load$`)
	s.until("cache list shared/build", `(?s)shared/build\[api\].*shared/build\[web\]`)
	s.until("why "+run+" fetch", "succeeded")
	s.run("why "+run+" load", "waits for .*warehouse")
	s.refuses("retry "+run, "has not ended")
	s.run("scale " + run + " 7")
	s.run("cancel " + run)
	s.FinishedCustomRun(run)
	s.run("cache clear shared/build[web]", `deleted: 1\.`)
	s.Apply("{apiVersion: weft.dev/v1alpha1, kind: Semaphore, metadata: {name: warehouse}, spec: {limit: 1}}")

	type forecast struct {
		Nodes []struct{ Path, Action, Why string }
	}
	var actions []string
	for _, node := range decode[forecast](s, "retry "+run+" --dry-run").Nodes {
		actions = append(actions, node.Path+" "+node.Action)
	}
	s.expectLines(strings.Join(actions, "\n"), "fetch reuse", "build[api] reuse", "build[web] reuse", "load run", "publish later")

	again := strings.TrimSpace(s.run("retry " + run + " -o name --wait"))
	s.expectLines(strings.Join(s.Children(again).Paths(), "\n"), "load", "publish")
	s.run("why "+again+" fetch", "reused from run "+run)
	s.run("describe "+again, `^load +Succeeded .*not reused: `)
	if bound, inherited := s.CustomRun(again).Annotations["weft.dev/parallelism"]; inherited {
		t.Errorf("the new run inherits the parallelism %s", bound)
	}
	s.run("cache clear --all")
	s.run("cache list", `\A\z`)
}

func TestApproveAndRerunWithParams(t *testing.T) {
	s := newShell(t)
	s.ApplyFiles("testdata/sized.yaml")
	run := strings.TrimSpace(s.run("start sized -o name"))
	s.until("why "+run+" ask", `params: size \(small or large, required\)`)
	s.refuses("approve "+run, `param "size" has no default`)
	s.refuses("approve "+run+" -p size=huge", "use one of: small, large")
	s.run("approve " + run + " -p size=large")
	s.SucceededCustomRun(run)

	s.refuses("retry "+run+" --rerun secnd", `did you mean "second"`)
	s.refuses("retry "+run+" -f testdata/sized.yaml", "names its definition")
	s.refuses("retry "+run+" -p greting=hi", `did you mean "greeting"`)
	s.run("retry "+run+" --rerun second --dry-run", `^first +reuse`, `^second +run +--rerun names second`)
	again := strings.TrimSpace(s.run("retry " + run + " --rerun second -p greeting=hi -o name"))
	s.until("why "+again+" ask", "waits for an approval")
	s.run("approve " + again + " -p size=small")
	s.SucceededCustomRun(again)
	s.expectLines(s.run("results "+again), "text=hi small")
	if paths := s.Children(again).Paths(); len(paths) != 1 || paths[0] != "second" {
		t.Errorf("the resume ran %q", paths)
	}

	s.Apply(strings.Replace(s.readFile("test/cli/testdata/sized.yaml"), "script: echo}", "script: echo edited}", 1))
	s.run("retry "+again+" --dry-run", `^first +run +the definition changed`, `add --ignore-changes first$`)
	s.run("retry "+again+" --dry-run --ignore-changes first", `^first +reuse`, `^second +reuse`)
}

func TestARunFromAFileIsMendedInTheFile(t *testing.T) {
	s := newShell(t)
	file := filepath.Join(t.TempDir(), "graph.yaml")
	write := func(params, script string) {
		s.Check(os.WriteFile(file, fmt.Appendf(nil, `
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: edited}
spec:
  params: [{name: env, default: dev}, %s]
  tasks:
    - {name: first, taskSpec: {steps: [{image: busybox, script: echo}]}}
    - {name: second, runAfter: [first], taskSpec: {steps: [{image: busybox, script: %s}]}}
  results: [{name: env, value: $(params.env)}]`, params, script), 0o600))
	}
	write("", "ehco")
	run := strings.TrimSpace(s.run("start -o name -p env=prod -f " + file))
	s.FinishedCustomRun(run)
	retry := "retry " + run + " -f " + file

	write("", "echo $(params.wrd)")
	s.refuses(retry, `graph.yaml:9: .*unknown param "wrd"`)
	s.refuses("retry "+run+" -f testdata/sized.yaml", "cannot tell which Graph")
	write("{name: word}", "echo $(params.word)")
	s.refuses(retry, "pass -p word=VALUE")
	s.run(retry+" -p word=hi --dry-run", `^first +reuse`, `^second +run`)
	again := strings.TrimSpace(s.run(retry + " -p word=hi -o name --wait"))
	s.expectLines(s.run("results "+again), "env=prod")
	s.expectLines(strings.Join(s.Children(again).Paths(), "\n"), "second")

	write("", "echo edited")
	s.run("retry "+again+" --dry-run -f "+file, `^second +run +the definition changed`)
}
