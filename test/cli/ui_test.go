package cli_test

import (
	"archive/zip"
	"bufio"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/test/harness"
)

// page is a browser at tkn weft ui.
type page struct {
	*harness.Browser
	// stop ends the command.
	stop func()
}

func (s shell) openUI(flags ...string) page {
	s.t.Helper()
	browser := harness.NewBrowser(s.t)
	ctx, stop := context.WithCancel(s.t.Context())
	printed, out := io.Pipe()
	args := append([]string{"ui", "--no-browser", "--kubeconfig", os.Getenv(harness.KubeconfigVariable), "-n", s.Name}, flags...)
	go func() { cli.Main(ctx, args, nil, out, out) }()
	line, err := bufio.NewReader(printed).ReadString('\n')
	s.Check(err)
	// The command has the browser open such a file.
	file := filepath.Join(s.t.TempDir(), "open.html")
	s.Check(os.WriteFile(file, []byte(`<meta http-equiv="refresh" content="0; url=`+strings.TrimSpace(strings.TrimPrefix(line, "Open "))+`">`), 0o600))
	browser.Open("file://" + file)
	return page{browser, stop}
}

func (p page) follow(text string) { p.Click(`//a[starts-with(normalize-space(), "` + text + `")]`) }

// confirm presses a button and then its dialog's, by keyboard. Between the two it types pairs of an input's name and its keys.
func (p page) confirm(button string, inputs ...string) {
	p.Type(`//div[@id="actions"]/button[.="`+button+`"]`, harness.Enter)
	for ; len(inputs) > 0; inputs = inputs[2:] {
		p.Type(`//dialog[@open]//*[@name="`+inputs[0]+`"]`, inputs[1])
	}
	p.Type(`//dialog[@open]//button[@class="primary"]`, harness.Enter)
}

func TestANestedFailureIsFoundAndMendedInTheBrowser(t *testing.T) {
	s := newShell(t)
	p := s.openUI()
	p.Await("There are no runs here")
	s.ApplyFiles("testdata/regions.yaml")
	run := strings.TrimSpace(s.run("start regions -o name -p full=south"))
	p.follow(run)
	p.Await(run + ` Failed`)
	p.Screenshot("run")
	p.follow("deploy[south]/copy failed")
	p.Await("<img src=x onerror=alert.1.> the disk is full")
	p.Screenshot("node")

	p.confirm("Resume", "params", "ful=none")
	p.Await(`did you mean "full"`)
	p.Screenshot("dialog")
	p.Type(`//dialog[@open]//textarea`, strings.Repeat("\ue003", len("ful=none"))+"full=none")
	p.Click(`//dialog[@open]//button[@class="primary"]`)
	p.Await(`(?s)regions-\S+ Succeeded.*reused from run ` + run)

	p.Click(`//section[@id="drawings"]//*[local-name()="a"][contains(@href, "node=build")]`)
	p.follow("site")
	saved := filepath.Join(p.Downloads, "site.zip")
	s.Eventually("the download", func() (bool, error) { _, err := os.Stat(saved); return err == nil, nil })
	files, err := zip.OpenReader(saved)
	s.Check(err)
	defer files.Close()
	if text, err := fs.ReadFile(files, "index.html"); err != nil || string(text) != "hello\n" || len(files.File) != 2 {
		t.Errorf("the download has %d files, and index.html is %q, %v", len(files.File), text, err)
	}

	p.follow("Runs")
	p.Click(`(//input[@type="checkbox"])[1]`)
	p.Click(`(//input[@type="checkbox"])[2]`)
	p.Screenshot("runs")
	p.Click(`//button[@id="compare"]`)
	p.Await(`(?s)Succeeded\s+none.*Failed\s+south`)
	p.follow("Runs")
	p.Type(`//select[@name="status"]`, "failed")
	p.Type(`//input[@name="definition"]`, "regions"+harness.Enter)
	p.Await(`Progress\n\s+\S+\s+` + run + `\s.*\n+Compare the`)
	p.follow(run)
	p.Emulate(400, "dark")
	p.Await("Timeline")
	if p.Screenshot("narrow"); p.Eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
		t.Error("the page is wider than a narrow window")
	}
	p.stop()
	p.Await("(?s)tkn weft ui does not answer.*Timeline")
}

func TestARunIsSteeredInTheBrowser(t *testing.T) {
	s := newShell(t)
	s.ApplyFiles("testdata/steered.yaml")
	p := s.openUI()
	p.follow("Schedules")
	p.follow("yearly")
	p.Await(`Next times\s+\d+-02-29`)
	p.confirm("Run now")
	p.Await(`yearly\S+ Running`)
	run := strings.TrimSpace(s.run("list -o name"))
	p.follow("talk")
	p.Await("(?s)first line.*second line")

	p.follow("Locks")
	p.Await(`(?s)stage\s+1/1\s+holds.*waits 1`)
	s.run("list", "steered .*waiting for approval")
	s.run("approvals", run+` +ask +anyone +Ship <b>it</b>\?`)
	p.follow("Approvals")
	p.follow("ask")
	p.confirm("Reject")
	p.Await("ask Failed")
	p.confirm("Retry")
	p.Await("ask Waiting")
	p.confirm("Approve", "param.size", "large", "comment", "--help")
	p.Await(`(?s)ask Succeeded.*comment\s+--help\s+size\s+large`)

	p.follow(run)
	p.confirm("Scale", "parallelism", "3")
	p.Await("is now 3")
	p.confirm("Pause")
	p.Await(`Running \(Paused\)`)
	p.confirm("Unpause")
	p.Await("Unpaused")

	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewer}, subjects: [{kind: User, name: viewer}], roleRef: {kind: ClusterRole, name: view}}`)
	viewer := s.openUI("--as", "viewer")
	viewer.follow(run)
	viewer.confirm("Cancel run")
	viewer.Await(`user "viewer" may not patch customruns`)
	viewer.Open(viewer.Eval("document.baseURI") + "?namespace=")
	viewer.Await("(?s)You may not see this.*Choose a namespace of your own")

	p.confirm("Cancel run")
	p.Await(run + " Cancelled")
}

func TestMetricsAreComparedAndDrawn(t *testing.T) {
	s := newShell(t)
	run := s.startFile("trials.yaml")
	s.SucceededCustomRun(run)
	s.run("compare "+run+" --loop sweep --sort=-accuracy", `(?s)accuracy\n.* 9 +0.89\n.* 4 +0.84\n.* 2 +0.82\n`)
	s.refuses("compare "+run+" --loop sweep --sort accuracx", `did you mean "accuracy"`)
	s.run("describe "+run+" sweep[#1]", `^accuracy +0.89$`)

	p := s.openUI()
	p.follow(run)
	p.follow("sweep")
	p.follow("Compare them")
	p.follow("accuracy")
	p.Await(`(?s)0.89.*0.84.*0.82`)
	if p.Screenshot("compare"); p.Eval(`document.querySelectorAll(".plot circle").length`) != "3" {
		t.Error("the plot lacks a point for each trial")
	}
	p.Click(`//tbody/tr[1]//a`)
	p.Await(`(?s)accuracy\s+0.89.*ROC curve.*confusion matrix.*cat\s+41\s+9\s+dog\s+3\s+47`)
	p.Screenshot("metrics")
	p.follow("Read")
	p.Await(`Depth 9\s+It is done\.`)

	// This one's curve is too long for its task's result.
	p.follow("Back to")
	p.follow("sweep")
	p.follow("[2]")
	p.follow("Fetch and draw it")
	if p.Await("ROC curve"); p.Eval(`document.querySelectorAll(".plot circle").length`) != "103" {
		t.Error("the curve lacks points")
	}
}

func TestDoctorAndVersion(t *testing.T) {
	s := newShell(t)
	s.run("doctor", `^ok +Kubernetes +v1\.`, `^ok +Weft's pods`, `^ok +Weft's rights`, `^ok +Weft's policies`)
	s.run("doctor --as nobody", `^ok +Kubernetes`, `^unknown +Weft's pods +user "nobody" may not list pods`)
	s.run("version", `^Controller: +\S+/controller`, `^Tekton: +\S+$`, `^Kubernetes: +v1\.`)
}
