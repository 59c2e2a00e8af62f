package logs

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/child"
)

// workerLog is the log of one worker, by call.
type workerLog struct {
	calls map[string][]engine.StepLog
	// last names the call whose lines were last, and so may have gone on since.
	last string
	// final is set if reading it again would give no more.
	final bool
}

// printCall prints the part of a worker's log that is one call's. To follow, it waits until the call has ended.
func (r *Collector) printCall(ctx context.Context, attempt engine.AttemptView, at location, finished bool) error {
	call := childRef{children.Call, attempt.Child}
	if r.done[call] || r.follow && !finished || attempt.Worker == "" && len(at.kept) == 0 {
		return nil
	}
	r.done[call] = true
	r.found++
	if attempt.Worker == "" {
		return r.printKept("the worker", at)
	}
	log := r.workers[attempt.Worker]
	if log == nil || !log.final && (log.calls[attempt.Child] == nil || log.last == attempt.Child) {
		var err error
		if log, err = r.readWorker(ctx, attempt.Worker); apierrors.IsForbidden(err) {
			return err
		} else if err != nil {
			r.deferError(at, err)
			return nil
		}
		r.workers[attempt.Worker] = log
	}
	steps, found := log.calls[attempt.Child]
	if !found && finished {
		return r.printKept("the log in worker "+attempt.Worker, at)
	}
	delete(log.calls, attempt.Child)
	return r.printStepLogs(steps, at)
}

func (r *Collector) readWorker(ctx context.Context, name string) (*workerLog, error) {
	run, err := r.Tekton.TektonV1().TaskRuns(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	var text []byte
	if err == nil {
		text, err = r.Core.Pods(r.Namespace).GetLogs(run.Status.PodName, &corev1.PodLogOptions{Container: child.StepPrefix + data.WorkerStep}).DoRaw(ctx)
	}
	// The API server answers 400 for a container that the kubelet has removed.
	if cluster.IsAbsent(err) || apierrors.IsBadRequest(err) {
		return &workerLog{final: true}, nil
	}
	log := parseWorkerLog(string(text))
	log.final = err == nil && run.IsDone()
	return log, err
}

func parseWorkerLog(text string) *workerLog {
	log, start, end := &workerLog{calls: map[string][]engine.StepLog{}}, 0, 0
	for line := range strings.Lines(text) {
		end += len(line)
		if call, step, isMarker := data.ParseMarker(line); isMarker {
			log.calls[call], log.last, start = append(log.calls[call], engine.StepLog{Step: step}), call, end
		} else if steps := log.calls[log.last]; len(steps) > 0 {
			steps[len(steps)-1].Text = text[start:end]
		}
	}
	return log
}
