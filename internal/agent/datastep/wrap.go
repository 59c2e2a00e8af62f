package datastep

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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
	if trimmed := strings.TrimLeftFunc(script, unicode.IsSpace); strings.HasPrefix(trimmed, "#!") {
		script = trimmed
	} else {
		script = "#!/bin/sh\nset -e\n" + script // as Tekton does
	}
	own := p.path(data.StagingDir, "script-"+os.Getenv(data.StepVariable))
	if err := createFile(own, 0o755, func(file *os.File) error { _, err := file.WriteString(script); return err }); err != nil {
		return err
	}
	return p.Step(append([]string{own}, args...))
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
	options, stdout := process.Options{Timeout: step.Timeout}, &capture{limit: maxPlainResult}
	if step.Stdout != "" {
		options.Tee = stdout
	}
	isLarge := slices.ContainsFunc(in.LargeResults, func(large data.Result) bool { return large.Name == step.Stdout })
	if isLarge {
		stdout.limit = in.MaxValueBytes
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
	switch {
	case step.Stdout == "":
		return err
	case stdout.size <= stdout.limit && !utf8.Valid(stdout.kept.Bytes()):
		return cmp.Or(err, fmt.Errorf("result %q is not UTF-8 text; pass binary data in outputs", step.Stdout))
	case stdout.size <= stdout.limit:
		return cmp.Or(err, p.writeResult(step.Stdout, strings.TrimSuffix(stdout.kept.String(), "\n")))
	case isLarge:
		return cmp.Or(err, tooLarge(step.Stdout, int64(stdout.size), in.MaxValueBytes))
	default:
		return cmp.Or(err, fmt.Errorf("result %q has %d bytes, over Tekton's limit; name it in the task's largeResults", step.Stdout, stdout.size))
	}
}

// maxPlainResult leaves room, in a termination message of 4096 bytes, for what Tekton adds.
const maxPlainResult = 3800

// capture keeps what is written to it, up to a limit.
type capture struct {
	kept        bytes.Buffer
	size, limit int
}

func (c *capture) Write(text []byte) (int, error) {
	c.size += len(text)
	if c.size <= c.limit {
		c.kept.Write(text)
	}
	return len(text), nil
}
