package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// The exit codes that a shell uses for the same failures.
const (
	codeCannotRun = 126
	codeNotFound  = 127
	codeSignalled = 128
)

// exitError sets the step's exit code. Its cause is nil if the program itself exited with that code.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause != nil {
		return e.cause.Error()
	}
	return fmt.Sprint("the program exited with code ", e.code)
}

// execute runs a program to its end, and passes signals on to it.
func execute(arguments []string) error {
	if len(arguments) == 0 {
		return errors.New("the container's command is empty")
	}
	program := exec.Command(arguments[0], arguments[1:]...)
	if errors.Is(program.Err, exec.ErrDot) {
		program.Err = nil // the image put "." in its own PATH, so allow it
	}
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	// Tekton signals the launcher's whole process group, and the launcher forwards signals. Start the program in its own group, or
	// it would get each signal twice.
	program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	if err := program.Start(); err != nil {
		return startError(arguments, err)
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()
	for {
		select {
		case received := <-signals:
			_ = syscall.Kill(-program.Process.Pid, received.(syscall.Signal)) // it may have just ended
		case err := <-ended:
			return waitError(err)
		}
	}
}

func startError(arguments []string, err error) error {
	switch {
	case errors.Is(err, syscall.E2BIG):
		longest := 0
		for _, argument := range arguments {
			longest = max(longest, len(argument))
		}
		return &exitError{codeCannotRun, fmt.Errorf("the command line or environment is too long: the longest argument has %d bytes, "+
			"and Linux allows 131071; pass large data as an artifact", longest)}
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return &exitError{codeNotFound, fmt.Errorf("the image has no program %q: %w", arguments[0], err)}
	default:
		return &exitError{codeCannotRun, fmt.Errorf("starting %q: %w", arguments[0], err)}
	}
}

func waitError(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal := status.Signal()
		return &exitError{codeSignalled + int(signal), fmt.Errorf("the program was ended by signal %d (%v)", signal, signal)}
	}
	return &exitError{code: exit.ExitCode()}
}

// withoutUmask calls create with a umask of 0, and then restores the image's umask, which the program inherits.
func withoutUmask(create func() error) error {
	defer syscall.Umask(syscall.Umask(0))
	return create()
}
