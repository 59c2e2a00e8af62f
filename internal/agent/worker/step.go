package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/datastep"
	"weft.dev/weft/internal/agent/process"
)

// stopGrace is how long a cancelled step has between SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// runStep returns a process.ExitError if the step's program ran and failed.
func (r *runner) runStep(ctx context.Context, call data.Call, step data.CallStep) error {
	program, err := r.command(call, step)
	if err != nil {
		return fmt.Errorf("step %q: %w", step.Name, err)
	}
	var stdout *datastep.Stdout
	if step.Stdout != "" {
		stdout = datastep.NewStdout(*call.Data, step.Stdout)
	}
	awaitOutput, err := r.pipeOutput(program, stdout)
	if err != nil {
		return err
	}
	err = execute(ctx, program, step)
	// A process that the step left would keep the pipes open.
	r.dirty = !killLeftovers() || r.dirty
	awaitOutput()
	if stdout != nil {
		err = cmp.Or(err, r.pod.WriteStdout(stdout))
	}
	return err
}

func (r *runner) command(call data.Call, step data.CallStep) (*exec.Cmd, error) {
	env := newEnvironment(call, step.Env)
	program := &exec.Cmd{Env: env.list(), SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	if step.Script != "" {
		script := r.pod.Root + data.StagingDir + "/script-" + step.Name
		if err := os.WriteFile(script, []byte(datastep.Executable(step.Script)), 0o755); err != nil {
			return nil, err
		}
		program.Args = []string{script}
	}
	for _, word := range step.Command {
		program.Args = append(program.Args, env.expand(word))
	}
	if len(program.Args) == 0 {
		return nil, errors.New("its command is empty")
	}
	if step.WorkingDir != "" {
		program.Dir = r.pod.Root + step.WorkingDir
		if err := os.MkdirAll(program.Dir, 0o777); err != nil {
			return nil, fmt.Errorf("its workingDir: %w; use one that the image has, or one in a workspace", err)
		}
	}
	var err error
	program.Path, err = env.findProgram(program.Args[0], program.Dir)
	return program, err
}

// pipeOutput copies a program's output to the log, and its standard output to stdout too unless that is nil.
func (r *runner) pipeOutput(program *exec.Cmd, stdout *datastep.Stdout) (await func(), err error) {
	var ends [][2]*os.File
	var copies sync.WaitGroup
	pipeTo := func(to io.Writer) *os.File {
		reader, writer, pipeErr := os.Pipe()
		if err = cmp.Or(err, pipeErr); pipeErr == nil {
			ends = append(ends, [2]*os.File{reader, writer})
			copies.Go(func() { _, _ = io.Copy(to, reader) }) // neither writer fails
		}
		return writer
	}
	program.Stderr = pipeTo(r.log)
	program.Stdout = program.Stderr
	if stdout != nil {
		program.Stdout = pipeTo(io.MultiWriter(stdout, r.log))
	}
	return func() {
		for _, end := range ends {
			_ = end[1].Close()
			if r.dirty {
				_ = end[0].SetReadDeadline(time.Now().Add(time.Second))
			}
		}
		copies.Wait()
		for _, end := range ends {
			_ = end[0].Close()
		}
	}, err
}

func execute(ctx context.Context, program *exec.Cmd, step data.CallStep) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := program.Start(); err != nil {
		return fmt.Errorf("step %q: %v", step.Name, process.StartError(program.Args, err)) //nolint:errorlint // it must not pass for the program's own exit
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()
	var timeout, kill <-chan time.Time
	if step.Timeout > 0 {
		timeout = time.After(step.Timeout)
	}
	signal := func(signal syscall.Signal) {
		_ = syscall.Kill(-program.Process.Pid, signal) // it may have just ended
		if signal == syscall.SIGKILL {
			_ = program.Process.Kill() // it may have left its group
		}
	}
	for stop := ctx.Done(); ; {
		select {
		case <-stop:
			signal(syscall.SIGTERM)
			stop, kill = nil, time.After(stopGrace)
		case <-kill:
			signal(syscall.SIGKILL)
		case <-timeout:
			signal(syscall.SIGKILL)
			<-ended
			return fmt.Errorf("step %q exceeded the specified timeout limit of %s", step.Name, step.Timeout)
		case err := <-ended:
			// A program that exits with 0 when it is told to stop has not done its work.
			if kill != nil {
				return ctx.Err()
			}
			return exitError(step, err)
		}
	}
}

func exitError(step data.CallStep, err error) error {
	const signalled = 255 // as Tekton exits after any signal
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case !exited:
		return err
	case exit.ExitCode() < 0:
		return &process.ExitError{Code: signalled, Cause: fmt.Errorf("step %q exited with code %d, after %w", step.Name, signalled, exit)}
	default:
		return &process.ExitError{Code: exit.ExitCode(), Cause: fmt.Errorf("step %q exited with code %d", step.Name, exit.ExitCode())}
	}
}
