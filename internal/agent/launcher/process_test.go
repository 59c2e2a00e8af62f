package launcher_test

import (
	"bufio"
	"strings"
	"syscall"
	"testing"
)

func TestFailures(t *testing.T) {
	for name, test := range map[string]struct {
		instruction string
		code        int
		failure     string
	}{
		"the program's code":   {`{command: [sh, -c, exit 42], outputs: {parameters: {unwritten: STRING}}}`, 42, ""},
		"a signal":             {`command: [sh, -c, kill -9 $$$$]`, 137, "ended by signal 9"},
		"an absent input":      {`{command: [echo, "models/{{$.inputs.parameters['name']}}"], inputs: {types: {name: STRING}}}`, 1, `input "name" has no value`},
		"no such program":      {`command: [no-such-program]`, 127, `no program "no-such-program"`},
		"the component's PATH": {`{command: [sh], env: [{name: PATH, value: /nowhere}]}`, 127, `no program "sh"`},
		"not a program":        {`command: [/dev/null]`, 126, "permission denied"},
		"a long argument":      {`command: ["true", ` + strings.Repeat("x", 2<<20) + `]`, 126, "pass large data as an artifact"},
		"no command":           {`command: ['{"IfPresent": {"InputName": "x", "Then": "true"}}']`, 1, "command is empty"},
		"a broken Concat":      {`command: [echo, '{"Concat": "a"}']`, 1, "item 1 of the command and args: a Concat needs a list"},
		"a broken IfPresent":   {`command: [echo, '{"IfPresent": {}}']`, 1, "needs an InputName"},
		"no such metadata": {
			`{command: [echo, "{{$.inputs.artifacts['d'].metadata['k']}}"], inputs: {artifacts: {d: [{uri: /d}]}}}`, 1, `"d" has no metadata "k"`,
		},
		"unwritable storage": {`{command: ["true"], directory: /dev/null/run, outputs: {artifacts: {m: {}}}}`, 1, "write access to artifact storage"},
		"a name with ..":     {`{command: ["true"], outputs: {artifacts: {../m: {}}}}`, 1, "cannot be that of a file"},
		"a device as custom_path": {
			`{command: [sh, -c, 'echo "$0" >"$1"', '{"artifacts": {"m": {"artifacts": [{"customPath": "/dev/null"}]}}}', "{{$.outputs.output_file}}"],
              outputs: {artifacts: {m: {}}}}`, 1, `"m": copying its custom_path`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			ended := install(t, instruction(t, test.instruction)).run()
			if ended.code != test.code || !strings.Contains(ended.failure, test.failure) || test.failure == "" && ended.failure != "" {
				t.Errorf("got code %d and %q; want %d and %q", ended.code, ended.failure, test.code, test.failure)
			}
		})
	}
}

func TestSignalsReachTheProgram(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		t.Run(signal.String(), func(t *testing.T) {
			command := install(t, instruction(t, `command: [sh, -c, 'trap "exit 7" TERM USR1; echo ready; for i in $(seq 60); do sleep 1; done']`)).command()
			stdout, err := command.StdoutPipe()
			check(t, err)
			check(t, command.Start())
			_, err = bufio.NewReader(stdout).ReadString('\n')
			check(t, err)
			check(t, command.Process.Signal(signal))
			if err := command.Wait(); command.ProcessState.ExitCode() != 7 {
				t.Errorf("the launcher ended with %v; want the code of the program's trap", err)
			}
		})
	}
}
