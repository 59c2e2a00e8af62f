package launcher_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/agent/command"
	"weft.dev/weft/internal/agent/protocol"
)

// TestMain makes the test binary a launcher when it is given a launcher's command line.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		os.Exit(command.Main(os.Args[1:], command.Extras{}))
	}
	os.Exit(m.Run())
}

// attempt is an installed launcher.
type attempt struct {
	protocol.Instruction
	t      *testing.T
	shared string
}

// ending is how a launcher ended. In stdout and failure, the attempt's folders read as BASE and SHARED.
type ending struct {
	code            int
	stdout, failure string
	protocol.Result
}

func instruction(t *testing.T, text string) protocol.Instruction {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	check(t, err)
	var in protocol.Instruction
	check(t, json.Unmarshal(data, &in))
	return in
}

func install(t *testing.T, in protocol.Instruction) attempt {
	t.Helper()
	a := attempt{Instruction: in, t: t, shared: t.TempDir()}
	if a.Directory == "" {
		a.Directory = filepath.Join(t.TempDir(), "run", "task")
	}
	parts, err := a.Encode()
	check(t, err)
	a.ID = "uid-1"
	self, err := os.Executable()
	check(t, err)
	if output, err := exec.Command(self, append([]string{"install", a.shared, a.ID}, parts...)...).CombinedOutput(); err != nil {
		t.Fatalf("installing: %v: %s", err, output)
	}
	return a
}

func (a attempt) command() *exec.Cmd {
	command := exec.Command(filepath.Join(a.shared, protocol.LauncherFile), "run", a.shared, filepath.Join(a.shared, "result"))
	command.Dir = a.t.TempDir()
	return command
}

func (a attempt) run() ending {
	a.t.Helper()
	command := a.command()
	stdout, err := command.Output()
	if command.ProcessState == nil {
		a.t.Fatal(err)
	}
	text, _ := os.ReadFile(filepath.Join(a.shared, "result")) // a program that fails leaves none
	short := strings.NewReplacer(a.Base(), "BASE", a.shared, "SHARED")
	ended := ending{code: command.ProcessState.ExitCode(), stdout: short.Replace(string(stdout)), failure: short.Replace(protocol.Failure(string(text)))}
	if ended.code == 0 {
		ended.Result, err = protocol.ParseResult(string(text), a.Outputs)
		check(a.t, err)
	}
	return ended
}

func (a attempt) succeed() ending {
	a.t.Helper()
	ended := a.run()
	if ended.code != 0 {
		a.t.Fatalf("the launcher exited with %d: %s", ended.code, ended.failure)
	}
	return ended
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
