package datastep

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"unicode"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/process"
)

// Script is Step for a script. The kernel passes the script's file, whose first line is the #! that started the agent.
func (p Pod) Script(file string, args []string) error {
	wrapped, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	_, script, _ := strings.Cut(string(wrapped), "\n")
	own := p.path(data.StagingDir, "script-"+os.Getenv(data.StepVariable))
	if err := createFile(own, 0o755, func(file *os.File) error { _, err := file.WriteString(Executable(script)); return err }); err != nil {
		return err
	}
	return p.Step(append([]string{own}, args...))
}

// Executable returns a step's script as a file that can be run.
func Executable(script string) string {
	if trimmed := strings.TrimLeftFunc(script, unicode.IsSpace); strings.HasPrefix(trimmed, "#!") {
		return trimmed
	}
	return "#!/bin/sh\nset -e\n" + script // as Tekton does
}

// Step runs one of the Task's steps.
func (p Pod) Step(command []string) error {
	in, err := p.readInstruction()
	if err != nil {
		return err
	}
	index, err := strconv.Atoi(takeVariable(data.StepVariable))
	if err != nil || index < 0 || index >= len(in.Steps) {
		return fmt.Errorf("the variable %s was changed; leave it to Weft", data.StepVariable)
	}
	step, earlier := in.Steps[index], p.firstFailure(in.Steps, index)
	if _, failed := errors.AsType[*process.ExitError](earlier); failed {
		log.Printf("Skipping step because %v", earlier)
	} else if err = earlier; err == nil {
		err = p.runStep(in, step, command)
	}
	if step.Pack && (err == nil || step.Continued) {
		err = cmp.Or(err, p.pack(in, err != nil || earlier != nil))
	}
	return err
}

func takeVariable(name string) string {
	defer os.Unsetenv(name)
	return os.Getenv(name)
}

func (p Pod) runStep(in data.Instruction, step data.Step, command []string) error {
	if step.Unpack {
		if err := p.unpack(in); err != nil {
			return err
		}
	}
	if dir := takeVariable(data.WorkingDirVariable); dir != "" {
		_ = os.MkdirAll(dir, 0o777) // Chdir reports it
		if err := os.Chdir(dir); err != nil {
			return fmt.Errorf("the workingDir of step %q: %w", step.Name, err)
		}
	}
	if step.Added {
		return nil
	}
	options, stdout := process.Options{Timeout: step.Timeout}, NewStdout(in, step.Stdout)
	if step.Stdout != "" {
		options.Tee = stdout
	}
	err := process.Run(command, options)
	if exit, exited := errors.AsType[*process.ExitError](err); exited && exit.Cause != nil {
		log.Printf("weft: %v", exit)
		// A failure that the Task ignores, with onError: continue, must not be reported as the cause of a later one.
		err = &process.ExitError{Code: exit.Code}
		if step.Continued {
			err = &process.ExitError{Code: exit.Code, Cause: fmt.Errorf("step %q: %w", step.Name, exit.Cause)}
		}
	}
	if step.Stdout != "" {
		err = cmp.Or(err, p.WriteStdout(stdout))
	}
	return err
}
