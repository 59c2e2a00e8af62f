// Package datastep is what the agent does in the steps of a task that passes files or large values. Package data
// describes those steps.
package datastep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/process"
	"weft.dev/weft/internal/core/plain"
)

// parallelTransfers is how many archives move at a time. Each upload has buffers of its own, so those go one by one.
const parallelTransfers = 8

// Pod is what one step sees of its pod.
type Pod struct {
	// Root is the folder that contains /weft and /tekton. It is empty in a container.
	Root string
	// Remote is nil in the smaller build of the agent.
	Remote artifactstore.Remote
	// sidecar is set in a worker.
	sidecar *sidecarStore
}

// archives is what a task needs of its store.
type archives interface {
	CheckWritable(ctx context.Context) error
	Fetch(ctx context.Context, reference archive.Reference, file string) error
	Save(ctx context.Context, file string) (archive.Reference, error)
}

// archivesOf returns nil for a task that needs no store.
func (p Pod) archivesOf(in data.Instruction) (archives, error) {
	switch {
	case in.Store == "":
		return nil, nil
	case p.sidecar != nil:
		return p.sidecar, nil
	default:
		return p.openStore(in.Store, in.Namespace)
	}
}

func (p Pod) path(names ...string) string { return p.Root + filepath.Join(names...) }

func (p Pod) instructionFile() string { return p.path(data.BinDir, "instruction.json") }

func (p Pod) stagedInput(index int) string {
	return p.path(data.StagingDir, "inputs", strconv.Itoa(index))
}

// stagedOutputs is the folder of StagingDir with each output's archive or, for one that is split, a folder of them.
const stagedOutputs = "outputs"

// Socket is where an added step listens for the controller.
func (p Pod) Socket() string { return p.path(data.PrivateDir, "link") }

func (p Pod) openStore(url, namespace string) (*artifactstore.Store, error) {
	return artifactstore.Open(url, namespace, p.path(artifactstore.ClaimDir), p.Remote)
}

func (p Pod) readInstruction() (in data.Instruction, err error) {
	text, err := os.ReadFile(p.instructionFile())
	if err == nil {
		err = json.Unmarshal(text, &in)
	}
	return in, err
}

// firstFailure returns the failure among the steps before some position that Tekton was told to continue after, or nil.
func (p Pod) firstFailure(steps []data.Step, before int) error {
	for i, step := range steps[:before] {
		if !step.Continued {
			continue
		}
		// Tekton counts weft-inputs as step 0.
		text, err := awaitFile(p.path("/tekton/steps", strconv.Itoa(i+1), "exitCode"))
		if err != nil {
			return fmt.Errorf("reading how step %q ended: %w", step.Name, err)
		}
		if code := strings.TrimSpace(string(text)); code != "0" {
			number, err := strconv.Atoi(code)
			if err != nil || number < 1 || number > 255 {
				number = 255 // as Tekton exits after any signal
			}
			return &process.ExitError{Code: number, Cause: fmt.Errorf("step %q exited with code %d", step.Name, number)}
		}
	}
	return nil
}

// awaitFile reads a file that Tekton writes just after it has let the next step start.
func awaitFile(name string) ([]byte, error) {
	const patience, interval = 10 * time.Second, 10 * time.Millisecond
	for deadline := time.Now().Add(patience); ; time.Sleep(interval) {
		if text, err := os.ReadFile(name); len(text) > 0 || time.Now().After(deadline) {
			return text, err
		}
	}
}

// writeResult replaces a result's file, which another user's step may own.
func (p Pod) writeResult(name, text string) error {
	file := p.path(data.ResultsDir, name)
	if err := os.RemoveAll(file); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(file, []byte(text), 0o644), os.Chmod(file, 0o644))
}

// Report returns a step's exit code. It logs an error, and passes the task's first one on to the controller.
func (p Pod) Report(err error) int {
	// The result shares a termination message with the Task's own.
	const most = 700
	code, explain := process.ExitCode(err)
	if !explain {
		return code
	}
	fmt.Fprintln(os.Stderr, "weft:", err)
	if _, statErr := os.Lstat(p.path(data.ResultsDir, data.ErrorResult)); errors.Is(statErr, fs.ErrNotExist) {
		if err := p.writeResult(data.ErrorResult, plain.ClipEnd(err.Error(), most)); err != nil {
			fmt.Fprintln(os.Stderr, "weft: reporting the failure:", err)
		}
	}
	return code
}

// createFile writes a file that the next step can read, whatever its user. The file appears only once it is whole.
func createFile(name string, mode fs.FileMode, write func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(name), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}

func copyFile(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return saveTo(to, mode, source)
}

func saveTo(name string, mode fs.FileMode, content io.Reader) error {
	return createFile(name, mode, func(file *os.File) error {
		_, err := io.Copy(file, content)
		return err
	})
}
