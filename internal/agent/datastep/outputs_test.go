package datastep

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runTask runs the three steps of a task whose one step is a script, in a folder that stands for the pod.
func runTask(t *testing.T, in data.Instruction, stdout, script string) (Pod, error) {
	t.Helper()
	pod := Pod{Root: t.TempDir()}
	return pod, runTaskIn(t, pod, in, stdout, script)
}

// runTaskIn starts with the workspace and the store that an earlier task left.
func runTaskIn(t *testing.T, pod Pod, in data.Instruction, stdout, script string) error {
	t.Helper()
	check(t, os.RemoveAll(pod.path(data.StagingDir)))
	for _, dir := range []string{data.BinDir, data.StagingDir, data.PrivateDir, data.ResultsDir, data.WorkspacesDir + "/data", artifactstore.ClaimDir} {
		check(t, os.MkdirAll(pod.path(dir), 0o777))
	}
	check(t, os.WriteFile(pod.path("/secret"), []byte("sesame"), 0o600))
	in.Store, in.Namespace, in.MaxValueBytes, in.Limits = "claim://store", "team", 100, archive.Limits{Bytes: 1000, Files: 10}
	in.Steps = []data.Step{{Name: "work", Unpack: true, Pack: true, Stdout: stdout}}
	t.Setenv(data.StepVariable, "0")
	t.Setenv("ROOT", pod.Root)
	err := pod.Inputs(t.Context(), in, pod.path("/secret"))
	if err == nil {
		err = pod.Step([]string{"sh", "-ec", "cd $ROOT" + data.WorkspacesDir + "/data; " + script})
	}
	if err == nil {
		err = pod.Outputs(t.Context(), in)
	}
	return err
}

func outputs(output data.Output) data.Instruction {
	output.Name, output.Workspace, output.Path = "out", "data", "out"
	return data.Instruction{Outputs: []data.Output{output}}
}

func large(kind data.ResultType) data.Instruction {
	return data.Instruction{LargeResults: []data.Result{{Name: "out", Type: kind}}}
}

func TestWhatAStepLeavesBehind(t *testing.T) {
	const result, staged = "$ROOT" + data.ResultsDir + "/out", "$ROOT" + data.StagingDir + "/outputs/out"
	for name, c := range map[string]struct {
		in                      data.Instruction
		stdout, script, failure string
		// out is the start of the result, or "none".
		out string
	}{
		"a file":                       {in: outputs(data.Output{}), script: "touch out", out: "artifact:sha256:"},
		"no optional file":             {in: outputs(data.Output{Optional: true}), script: "true"},
		"a forged reference":           {in: outputs(data.Output{Optional: true}), script: "echo artifact:sha256:0 >" + result},
		"a link as the output":         {in: outputs(data.Output{}), script: "ln -s $ROOT/secret out", failure: "missing or outside; replace it with a copy", out: "none"},
		"a link as a staged archive":   {in: outputs(data.Output{Optional: true}), script: "ln -s $ROOT/secret " + staged, failure: "leave that folder to Weft", out: "none"},
		"a glob":                       {in: data.Instruction{Outputs: []data.Output{{Name: "out", Workspace: "data", Path: "*.csv", Optional: true}}}, script: "touch a.csv", failure: "looks like a glob", out: "none"},
		"binary standard output":       {stdout: "out", script: `printf '\377'`, failure: "not UTF-8", out: "none"},
		"a file to split":              {in: outputs(data.Output{Split: true}), script: "touch out", failure: "remove split", out: "none"},
		"an array that is no JSON":     {in: large(data.ResultArray), script: "echo a b >" + result, failure: "write a JSON array", out: "a b"},
		"a binary result":              {in: large(""), script: `printf '\377' >` + result, failure: "not UTF-8", out: "\xff"},
		"a large result that it omits": {in: large(""), script: "true", out: "none"},
		"standard output":              {stdout: "out", script: "echo one; echo other >&2", out: "one"},
		"too much standard output":     {stdout: "out", script: "printf %4000s", failure: `result "out" has 4000 bytes, over Tekton's limit; name it in the task's largeResults`, out: "none"},
	} {
		t.Run(name, func(t *testing.T) {
			pod, err := runTask(t, c.in, c.stdout, c.script)
			if (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
				t.Errorf("got the error %v; want %q", err, c.failure)
			}
			out, err := os.ReadFile(pod.path(data.ResultsDir, "out"))
			if err != nil {
				out = []byte("none")
			}
			if !strings.HasPrefix(string(out), c.out) || c.out == "" && len(out) > 0 {
				t.Errorf("the result is %q; want %q", out, c.out)
			}
		})
	}
}

func TestAValueStaysText(t *testing.T) {
	value := "$(params.x) `id` \x00 é\r\n"
	pod, err := runTask(t, data.Instruction{Inputs: []data.Input{{Workspace: "data", Path: "deep/value.txt", Value: &value}}}, "", "true")
	check(t, err)
	if got, err := os.ReadFile(filepath.Join(pod.path(data.WorkspacesDir), "data/deep/value.txt")); string(got) != value {
		t.Errorf("the file has %q, %v", got, err)
	}
}
