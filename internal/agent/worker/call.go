package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/datastep"
	"weft.dev/weft/internal/agent/process"
	"weft.dev/weft/internal/core/plain"
)

// runner runs one call at a time.
type runner struct {
	pod     datastep.Pod
	log     *containerLog
	scratch scratch
	// dirty is set once the next call would suffer from this one, as when a file of it could not be removed.
	dirty bool
}

func newRunner(w Worker) *runner {
	r := &runner{pod: w.Pod, log: &containerLog{out: w.Log}}
	log.SetOutput(ownLines{r.log})
	return r
}

var errTimedOut = errors.New("timed out")

func (r *runner) run(ctx context.Context, call data.Call) *data.CallResult {
	if call.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, call.Timeout, errTimedOut)
		defer cancel()
	}
	r.noteFolders(call)
	result := &data.CallResult{}
	err := r.runSteps(ctx, call)
	stopped := err != nil && ctx.Err() != nil
	if call.Data != nil && !stopped {
		var outputsErr error
		result.Large, outputsErr = r.pod.AfterSteps(ctx, *call.Data, err != nil)
		r.dirty = r.dirty || errors.Is(outputsErr, datastep.ErrNoSidecar)
		err = cmp.Or(err, outputsErr)
	}
	var resultsErr error
	result.Results, resultsErr = r.readResults(call.Results)
	switch exit, _ := errors.AsType[*process.ExitError](err); {
	case err != nil && errors.Is(context.Cause(ctx), errTimedOut):
		result.Failure, result.TimedOut = fmt.Sprintf("timed out after %s", call.Timeout), true
	case err != nil && ctx.Err() != nil:
		result.Failure, result.Cancelled = "cancelled", true
	case exit != nil:
		result.Failure, result.ExitCode = exit.Error(), exit.Code
	case err != nil || resultsErr != nil:
		result.Failure, result.ExitCode = cmp.Or(err, resultsErr).Error(), 1
	}
	if result.Failure != "" {
		const most = 1000
		result.Failure = plain.ClipEnd(result.Failure, most)
		result.Step, result.Log = r.log.tail()
	}
	if err := r.scratch.empty(); err != nil {
		log.Printf("weft: this worker takes no more calls, since it cannot delete this one's files: %v", err)
		r.dirty = true
	}
	result.Retire = r.dirty || r.log.isFull() || errors.Is(err, datastep.ErrNoSidecar)
	return result
}

func (r *runner) noteFolders(call data.Call) {
	emptyDirs, temporary := append([]string{data.ResultsDir, data.StagingDir}, call.EmptyDirs...), []string{"/tmp", cmp.Or(os.Getenv("TMPDIR"), "/tmp")}
	for _, step := range call.Steps {
		if dir := newEnvironment(call, step.Env).own["TMPDIR"]; dir != "" {
			temporary = append(temporary, dir)
		}
	}
	for _, dirs := range [][]string{emptyDirs, temporary} {
		for i := range dirs {
			dirs[i] = r.pod.Root + dirs[i]
		}
	}
	r.scratch.note(emptyDirs, temporary)
}

func (r *runner) runSteps(ctx context.Context, call data.Call) error {
	if call.Data != nil {
		r.log.begin(call, data.InputsStep)
		if err := r.pod.BeforeSteps(ctx, *call.Data); err != nil {
			return err
		}
	}
	for _, step := range call.Steps {
		r.log.begin(call, step.Name)
		var err error
		if !step.Skip {
			err = r.runStep(ctx, call, step)
		}
		// As in Tekton, onError: continue covers neither a timeout nor a program that cannot start.
		code := 0
		if exit, exited := errors.AsType[*process.ExitError](err); exited && step.Continue && ctx.Err() == nil {
			code, err = exit.Code, nil
		}
		if err == nil && len(call.Steps) > 1 {
			err = os.WriteFile(r.pod.Root+data.ExitCodeFile(step.Name), []byte(strconv.Itoa(code)), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readResults applies Tekton's limit, so that a task which works in a worker also works without.
func (r *runner) readResults(names []string) (map[string]string, error) {
	const limit = 4096
	results, room := map[string]string{}, int64(limit)
	for _, name := range names {
		file := filepath.Join(r.pod.Root+data.ResultsDir, name)
		info, err := os.Stat(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, fmt.Errorf("result %q: %w", name, err)
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("result %q is not a file; write its value there", name)
		case info.Size() > room:
			return nil, fmt.Errorf("with result %q, its results are over Tekton's limit of %d bytes; in a Graph, name the large one in the task's largeResults", name, limit)
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("result %q: %w", name, err)
		}
		results[name], room = string(text), room-info.Size()
	}
	return results, nil
}
