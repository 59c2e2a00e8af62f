package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s shell) expectFile(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(name); err != nil || !strings.HasPrefix(string(got), want) {
		s.t.Errorf("%s starts with %.40q, %v; want %q", name, got, err, want)
	}
}

func TestArtifactsOfAGraph(t *testing.T) {
	s, dir := newShell(t), t.TempDir()
	s.Check(os.MkdirAll(filepath.Join(dir, "src", "docs"), 0o755))
	s.Check(os.WriteFile(filepath.Join(dir, "src", "docs", "note.txt"), []byte("hello"), 0o644))
	s.refuses("artifacts put "+dir, "no default artifact store; pass --store")
	s.refuses("artifacts put --store claim://typo "+dir, `no PersistentVolumeClaim "typo"`)

	s.ApplyFiles("testdata/artifacts.yaml")
	source := strings.TrimSpace(s.run("artifacts put "+dir+"/src", `^artifact:sha256:\w{64}$`))
	start := func() string {
		return s.SucceededCustomRun(strings.TrimSpace(s.run("start shout -o name -p source=" + source))).Name
	}
	first := start()
	s.run("artifacts list "+first, `^shout +loud +artifact:sha256:`)
	s.run("artifacts get " + first + " shout --to " + dir + "/loud")
	s.expectFile(dir+"/loud/note.txt", "HELLO")
	s.refuses("artifacts get "+first+" shout --to "+dir+"/loud", "exists already")
	s.refuses("artifacts get "+first+" shout quiet", `no artifact "quiet"; it has 'shout' 'loud'`)

	// Once the run is gone, the cache entry still names the output, and nothing names the input.
	s.Check(s.Tekton.TektonV1beta1().CustomRuns(s.Name).Delete(t.Context(), first, metav1.DeleteOptions{}))
	s.until("list -o json", `"runs": \[\]`)
	s.run("artifacts prune --older-than 0s --dry-run", "^"+source+"$", "^Archives to delete: 1 ")
	second := start()
	if children := s.Children(second); len(children) > 0 {
		t.Errorf("the second run has the children %q; want a cache hit", children.Paths())
	}
	s.run("artifacts prune --older-than 0s", "^Archives deleted: 0 ")
}

func TestArtifactsOfKFP(t *testing.T) {
	s, dir := newShell(t), t.TempDir()
	s.SucceededCustomRun(s.startFile("kfp-artifacts.yaml"))
	s.run("artifacts list train", `^train +history +claim://train-artifacts-`, `^train +model +claim://train-artifacts-\w+/train/train/`)
	s.run("artifacts get train train model --to " + dir + "/model")
	s.expectFile(dir+"/model", "weights")

	model := decode[struct{ Artifacts []struct{ URL string } }](s, "artifacts list train").Artifacts[1].URL
	s.Check(os.WriteFile(dir+"/model", []byte("tuned"), 0o600))
	s.run("artifacts put " + dir + "/model --url " + model)
	s.run("artifacts get train train model --to " + dir + "/again/")
	s.expectFile(dir+"/again/model", "tuned")

	if out := s.run("results train train -o json") + s.run("describe train train"); strings.Contains(out, "weft.dev/spilled") {
		t.Errorf("a spill marker is shown:\n%s", out)
	}
	s.refuses("results train train --name history", "download it with artifacts get")
	s.run("artifacts get train train history --to " + dir + "/history")
	s.expectFile(dir+"/history", `"1\n2\n`)
}

func TestLogsOutliveTheirPods(t *testing.T) {
	s := newShell(t)
	run := s.startFile("stopped.yaml")
	s.until("logs stopped inner", `\] 100$`)
	s.until("logs stopped endless", `\] 100$`)
	s.until("why stopped slow", "TimedOut|timed out")
	s.run("cancel " + run)
	s.FinishedCustomRun(run)
	s.Eventually("the pods to go", func() (bool, error) {
		pods, err := s.Kube.CoreV1().Pods(s.Name).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(pods.Items) == 0, err
	})

	s.run("logs stopped", `^\[slow : work\] 100$`, `^\[endless : work\] 61$`, `^\[inner/hang : work\] 100$`)
	s.expectLines(s.run("logs stopped inner/hang --tail 1"), "[inner/hang : work] 100")
	s.run("why stopped slow", `^Its log ends:\n  91$`)
	s.run("why stopped endless", `^  100$`)
	s.run("report stopped --html -", `(?s)Failures.*slow.*\n100</pre>.*Logs of cancelled tasks.*endless.*\n100</pre>`)
}
