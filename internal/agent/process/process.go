// Package process runs the user's program on behalf of a step.
package process

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// The exit codes that a shell, and the program timeout, use for the same failures.
const (
	codeTimedOut  = 124
	codeCannotRun = 126
	codeNotFound  = 127
	// CodeSignalled plus a signal's number is the code of a program that the signal ended.
	CodeSignalled = 128
)

// ExitError sets the step's exit code. Its Cause is nil if the program itself exited with that code.
type ExitError struct {
	Code  int
	Cause error
}

func (e *ExitError) Error() string {
	if e.Cause != nil {
		return e.Cause.Error()
	}
	return fmt.Sprint("the program exited with code ", e.Code)
}

// ExitCode returns a step's exit code for an error, and whether the agent has anything to add to the program's own output.
func ExitCode(err error) (code int, explain bool) {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code, exit.Cause != nil
	}
	if err != nil {
		return 1, true
	}
	return 0, false
}

// Options change how a program runs.
type Options struct {
	// Tee, if set, gets a copy of the program's standard output.
	Tee io.Writer
	// Timeout, if set, is when the program is killed.
	Timeout time.Duration
}

// Run runs a program to its end, and passes signals on to it.
func Run(arguments []string, options Options) error {
	if len(arguments) == 0 {
		return errors.New("the container's command is empty")
	}
	program := exec.Command(arguments[0], arguments[1:]...)
	if errors.Is(program.Err, exec.ErrDot) {
		program.Err = nil // the image put "." in its own PATH, so allow it
	}
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	if options.Tee != nil {
		// A process that the program leaves in the background would keep the pipe open.
		program.Stdout, program.WaitDelay = io.MultiWriter(options.Tee, os.Stdout), 2*time.Second
	}
	// Tekton signals the agent's whole process group, and the agent forwards signals. Start the program in its own group, or
	// it would get each signal twice.
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	if err := program.Start(); err != nil {
		return StartError(arguments, err)
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()
	var timeout <-chan time.Time
	if options.Timeout > 0 {
		timeout = time.After(options.Timeout)
	}
	for {
		select {
		case received := <-signals:
			_ = syscall.Kill(-program.Process.Pid, received.(syscall.Signal)) // it may have just ended
		case <-timeout:
			_ = syscall.Kill(-program.Process.Pid, syscall.SIGKILL)
			<-ended
			return &ExitError{codeTimedOut, fmt.Errorf("it exceeded its timeout of %s", options.Timeout)}
		case err := <-ended:
			return waitError(err)
		}
	}
}

// StartError explains why a program could not be started.
func StartError(arguments []string, err error) error {
	switch {
	case errors.Is(err, syscall.E2BIG):
		longest := 0
		for _, argument := range arguments {
			longest = max(longest, len(argument))
		}
		return &ExitError{codeCannotRun, fmt.Errorf("the command line or environment is too long: the longest argument has %d bytes, "+
			"and Linux allows 131071; pass large data as an artifact", longest)}
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return &ExitError{codeNotFound, fmt.Errorf("the image has no program %q: %w", arguments[0], err)}
	default:
		return &ExitError{codeCannotRun, fmt.Errorf("starting %q: %w", arguments[0], err)}
	}
}

func waitError(err error) error {
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal := status.Signal()
		return &ExitError{CodeSignalled + int(signal), fmt.Errorf("the program was ended by signal %d (%v)", signal, signal)}
	}
	return &ExitError{Code: exit.ExitCode()}
}
