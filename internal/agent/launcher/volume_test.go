package launcher_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/launcher"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// disk stands for the file systems of a run's pods, which have one volume in common.
type disk struct {
	t    *testing.T
	root string
	// relocated has a task find the volume at /weft-volume, and an empty /kfp-artifacts.
	relocated bool
	tasks     int
}

func inBothLayouts(t *testing.T, test func(*disk)) {
	t.Helper()
	for name, relocated := range map[string]bool{"the volume relocated": true, "the volume in place": false} {
		t.Run(name, func(t *testing.T) { test(newDisk(t, relocated)) })
	}
}

func newDisk(t *testing.T, relocated bool) *disk {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, os.Mkdir(root+protocol.ArtifactsDir, 0o777))
	return &disk{t: t, root: root, relocated: relocated}
}

// sh runs a script on the volume, outside any task, and gives what it prints.
func (d *disk) sh(script string) string {
	d.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = d.root + protocol.ArtifactsDir
	output, err := command.CombinedOutput()
	if err != nil {
		d.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// left is what a task gave: the URI of its artifact, and what it printed.
type left struct{ uri, printed string }

// try runs a script that has the path and URI of its first input as $in and $uri, its output's path as $out, and
// the function report, which returns that output's URI and custom path. The script's /tmp is $tmp.
func (d *disk) try(script string, inputs ...string) (left, error) {
	d.t.Helper()
	d.tasks++
	const preamble = `in=$0 uri=$1 out=$2 reports=$3 tmp=$5; exec >"$4"
		report() { printf '{"artifacts": {"out": {"artifacts": [{"uri": "%s", "custom_path": "%s"}]}}}' "$1" "${2-}" >"$reports"; }
		`
	var artifacts []protocol.Artifact
	for _, uri := range inputs {
		artifacts = append(artifacts, protocol.Artifact{URI: uri})
	}
	tmp := d.t.TempDir()
	a := install(d.t, protocol.Instruction{
		Command: []string{
			"sh", "-ec", preamble + script, "{{$.inputs.artifacts['in'].path}}", "{{$.inputs.artifacts['in'].uri}}",
			"{{$.outputs.artifacts['out'].path}}", "{{$.outputs.output_file}}", "{{$.outputs.parameters['printed'].output_file}}", tmp,
		},
		Directory: fmt.Sprint(protocol.ArtifactsDir, "/run/task-", d.tasks),
		Inputs:    protocol.Inputs{Artifacts: map[string]plan.Value{"in": protocol.ChannelOf(artifacts)}},
		Outputs:   protocol.Outputs{Parameters: map[string]kfpvalue.Type{"printed": kfpvalue.String}, Artifacts: map[string]protocol.Channel{"out": {}}},
	})
	text, err := d.inPod(a)
	check(d.t, os.RemoveAll(tmp))
	if err != nil {
		return left{}, err
	}
	result, err := protocol.ParseResult(text, a.Outputs)
	check(d.t, err)
	return left{uri: result.Artifacts["out"].Items[0].Fields["uri"].Text, printed: result.Parameters["printed"].Text}, nil
}

// inPod runs the launcher, and then removes all that goes with its pod.
func (d *disk) inPod(a attempt) (result string, err error) {
	d.t.Helper()
	pod, artifacts := launcher.Pod{SharedDir: a.shared, ResultFile: filepath.Join(a.shared, "result"), Root: d.root}, d.root+protocol.ArtifactsDir
	defer os.RemoveAll(a.shared)
	if d.relocated {
		pod.VolumeDir = d.root + protocol.VolumeDir
		check(d.t, os.Rename(artifacts, pod.VolumeDir))
		check(d.t, os.Mkdir(artifacts, 0o777))
		defer func() {
			check(d.t, os.RemoveAll(artifacts))
			check(d.t, os.Rename(pod.VolumeDir, artifacts))
		}()
	}
	if err := pod.Run(); err != nil {
		return "", err
	}
	text, err := os.ReadFile(pod.ResultFile)
	return string(text), err
}

func (d *disk) run(script string, inputs ...string) left {
	d.t.Helper()
	l, err := d.try(script, inputs...)
	check(d.t, err)
	return l
}

func expectText(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q; want %q", what, got, want)
	}
}

func TestATaskCannotChangeItsInputForOthers(t *testing.T) {
	inBothLayouts(t, func(d *disk) {
		t := d.t
		data := d.run(`mkdir "$out"; seq 4 >"$out/rows"`).uri
		for _, edit := range []string{
			`echo 5 >>"$in/rows"`, `rm -r "$in"`, `mv "$in" "$out"`, `: >"$in/extra"`, `ln "$in/rows" "$tmp/hard"; : >"$tmp/hard"`,
			`ln -s "$in" "$out"; : >"$out/rows"`,
		} {
			d.run(edit, data)
			expectText(t, "after "+edit, d.run(`cd "$in"; echo * $(cat rows)`, data).printed, "rows 1 2 3 4\n")
		}
		_, err := d.try(`rm "$in/rows"; exit 1`, data)
		expectText(t, "after a task that failed with "+fmt.Sprint(err), d.run(`ls "$in"`, data).printed, "rows\n")
		expectText(t, "a URI that is returned", d.run(`printf %s "$uri"`, data).printed, data)
	})
}

func TestAnInputThatIsReturned(t *testing.T) {
	inBothLayouts(t, func(d *disk) {
		t := d.t
		data := d.run(`mkdir "$out"; echo a >"$out/a"; echo b >"$out/b"; touch -r "$out/a" "$out/b"`).uri
		expectText(t, "unchanged", d.run(`report "$uri"`, data).uri, data)
		expectText(t, "a part of it", d.run(`: >"$in/a"; report "$uri/b"`, data).uri, data+"/b")
		for edit, want := range map[string]string{
			`echo c >"$in/a"`: "c\nb\n", `rm "$in/a"`: "b\n", `echo c >"$in/c"`: "a\nb\nc\n", `cd "$in"; mv a c; mv b a; mv c b`: "b\na\n",
		} {
			edited := d.run(edit+`; report "$uri"`, data).uri
			expectText(t, "the output after "+edit, d.run(`cat "$in"/*`, edited).printed, want)
			expectText(t, "the input after "+edit, d.run(`cat "$in"/*`, data).printed, "a\nb\n")
		}
		index := d.run(`echo index >"$in.idx"; report "$uri.idx"`, data).uri
		expectText(t, "a file beside it", d.run(`cat "$in"`, index).printed, "index\n")
	})
}

func TestALinkInAnOutputIsStoredAsItsContent(t *testing.T) {
	inBothLayouts(t, func(d *disk) {
		t := d.t
		data := d.run(`mkdir "$out"; echo weights >"$out/file"`).uri
		const cache = `mkdir -p "$tmp/dir"; echo weights >"$tmp/blob"; ln -s ../blob "$tmp/dir/file"; `
		for name, script := range map[string]string{
			"to a file":             `mkdir "$out"; ln -s "$tmp/blob" "$out/file"`,
			"the output itself":     `ln -s "$tmp/dir" "$out"`,
			"to an input":           `ln -s "$in" "$out"`,
			"in a read-only folder": `mkdir "$out"; ln -s "$tmp/blob" "$out/file"; chmod 555 "$out"`,
			"above the output":      `ln -s "$tmp" "$out"; report "${out#` + d.root + `}/dir"`,
			"at a URI of its own":   `mkdir ` + d.root + `/kfp-artifacts/latest; ln -s "$tmp/blob" ` + d.root + `/kfp-artifacts/latest/file; report /kfp-artifacts/latest`,
		} {
			stored := strings.TrimPrefix(d.run(cache+script, data).uri, protocol.ArtifactsDir+"/")
			expectText(t, "a link "+name, d.sh(`find . -type l; cat `+stored+`/file`), "weights\n")
		}
		for _, target := range []string{"/no/such/file", ".", "file", "/dev/null"} {
			_, err := d.try(`mkdir "$out"; ln -s ` + target + ` "$out/file"`)
			if want := "out/file to " + target + " cannot be stored"; err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v; want %q", err, want)
			}
		}
	})
}

// Anyone may have filled the volume, and earlier releases stored links.
func TestLinksOnTheVolumeAreRead(t *testing.T) {
	inBothLayouts(t, func(d *disk) {
		t := d.t
		d.sh(`mkdir -p v3/data/sub; echo 1 >blob; ln -s "$PWD/v3" latest; cd v3/data
			ln -s ../../blob relative; ln -s ` + d.root + `/kfp-artifacts/blob absolute; ln -s absolute chain; ln -s nowhere sub/broken; ln -s . loop`)
		got := d.run(`cd "$in"; echo 2 >>absolute; cat relative absolute chain; readlink sub/broken loop`, "/kfp-artifacts/latest/data", "/kfp-artifacts/latest/data/sub")
		expectText(t, "the task's view", got.printed, "1\n1\n2\n1\nnowhere\n.\n")
		expectText(t, "the volume", d.sh("cat blob"), "1\n")
	})
}

func TestAFileElsewhereOnTheVolumeIsKept(t *testing.T) {
	d := newDisk(t, true)
	d.sh("mkdir data; echo given >data/in")
	d.run(`mkdir `+d.root+protocol.ArtifactsDir+`/exports; echo kept >`+d.root+protocol.ArtifactsDir+`/exports/x; echo edited >"$in"`, protocol.ArtifactsDir+"/data/in")
	if got := d.sh("cat exports/x data/in"); got != "kept\ngiven\n" {
		t.Errorf("the volume has %q", got)
	}
}

func TestAnInputWithNoFileAtItsPath(t *testing.T) {
	inBothLayouts(t, func(d *disk) {
		t := d.t
		model := d.run(`echo weights >"$out.pt"`).uri
		expectText(t, "a suffix", d.run(`[ ! -e "$in" ]; cat "$in.pt"`, model).printed, "weights\n")
		d.run(`[ ! -e "$in" ]`, "/kfp-artifacts/never/written")
	})
}

func TestACustomPathIsAllOfAnOutput(t *testing.T) {
	inBothLayouts(t, func(d *disk) {
		t := d.t
		for script, want := range map[string]string{
			`mkdir -p "$out/best"; echo last >"$out/last"; echo best >"$out/best/file"; report "" "$out/best"`: "best\n",
			`mkdir "$out"; echo last >"$out/last"; echo best >"$out/best"; report "" "$out/best"`:              "best\n",
			`echo planned >"$out"; report "" "$out"`:                                                           "planned\n",
			`report "" "$tmp/never-written"`:                                                                   "",
		} {
			expectText(t, script, d.run(`[ ! -e "$in" ] || find "$in" -type f -exec cat {} +`, d.run(script).uri).printed, want)
		}
		if _, err := d.try(`report https://models.example/1 "$tmp"`); err == nil || !strings.Contains(err.Error(), "nothing can be stored at") {
			t.Errorf("a URI that Weft cannot write to gave %v", err)
		}
	})
}

func TestArtifactsOfOneNameAreToldApart(t *testing.T) {
	given, err := plan.Parse(install(t, instruction(t, `
command: [printf, '[%s,%s]', "{{$.inputs.artifacts['collected']}}", "{{$.inputs.artifacts['others']}}"]
inputs:
  artifacts:
    collected: [{name: model, uri: /a}, {name: model, uri: /b}]
    others: [{name: model, uri: /c}, {name: data, uri: /d}, {name: data, uri: /d}]`)).succeed().stdout)
	check(t, err)
	uris := map[string]string{}
	for _, artifact := range append(given.Items[0].Items, given.Items[1].Items...) {
		uris[artifact.Fields["name"].Text] = artifact.Fields["uri"].Text
	}
	if len(uris) != 4 || uris["data"] != "/d" {
		t.Errorf("the artifacts by name are %v", uris)
	}
}

func TestAnOutputIsInTheWorkspaceOnlyIfItsFilesAre(t *testing.T) {
	d := newDisk(t, false)
	d.sh(`mkdir -p ../kfp-workspace/.artifacts/s3/b; : >../kfp-workspace/.artifacts/s3/b/data`)
	a := install(t, instruction(t, `
command:
  - sh
  - -ec
  - |
    echo 1 >"$1"
    echo '{"artifacts": {"made": {"artifacts": [{"metadata": {"_kfp_workspace": true, "rows": 1}}]},
      "returned": {"artifacts": [{"uri": "s3://b/data", "metadata": {"_kfp_workspace": true}}]}}}' >"$0"
  - "{{$.outputs.output_file}}"
  - "{{$.outputs.artifacts['made'].path}}"
directory: /kfp-artifacts/run/task
outputs: {artifacts: {made: {}, returned: {}}}`))
	text, err := d.inPod(a)
	check(t, err)
	result, err := protocol.ParseResult(text, a.Outputs)
	check(t, err)
	for name, want := range map[string]string{"made": `{"rows":1}`, "returned": `{"_kfp_workspace":true}`} {
		expectText(t, name, result.Artifacts[name].Items[0].Fields["metadata"].JSON(), want)
	}
}

func TestSpilledValuesCrossAVolumeThatIsRelocated(t *testing.T) {
	d := newDisk(t, true)
	d.sh(`mkdir old; echo rows >old/data; echo '[{"uri": "/kfp-artifacts/old"}]' >old/list.json`)
	a := install(t, instruction(t, `
command: [sh, -ec, '{ cat "$0/data"; seq 2000; } >"$1"', "{{$.inputs.artifacts['in'].path}}", "{{$.outputs.parameters['text'].output_file}}"]
directory: /kfp-artifacts/run/task
inputs: {artifacts: {in: [{weft.dev/spilled: /kfp-artifacts/old/list.json}]}}
outputs: {parameters: {text: STRING}}`))
	_, err := d.inPod(a)
	check(t, err)
	expectText(t, "the spilled output", d.sh(`head -c 8 run/task/uid-1/.spilled/parameter-text.json`), `"rows\n1`)
}

func TestAVolumeThatRefusesOutputsFailsBeforeTheProgram(t *testing.T) {
	inBothLayouts(t, func(d *disk) {
		t := d.t
		d.sh(": >run")
		if _, err := d.try("exit 3"); err == nil || !strings.Contains(err.Error(), "making a folder for outputs") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAProgramOwnsWhatAnotherUserDownloaded(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make another user's files")
	}
	d := newDisk(t, false)
	d.sh(`mkdir -p ../s3/b/tools/bin ../s3/b/tools/empty; echo "echo ran" >../s3/b/tools/bin/tool; chown -R 65532 ../s3/b`)
	got := d.run(`chmod +x "$in/bin/tool"; "$in/bin/tool"; ls "$in"; ls -A "$in/.."; report "$uri"`, "s3://b/tools")
	expectText(t, "it printed", got.printed, "ran\nbin\nempty\ntools\n")
	expectText(t, "the input, returned", got.uri, "s3://b/tools")
	for _, name := range []string{"", "/bin/tool"} {
		info, err := os.Stat(d.root + "/s3/b/tools" + name)
		check(t, err)
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 {
			t.Errorf("tools%s belongs to user %d", name, owner)
		}
	}
}
