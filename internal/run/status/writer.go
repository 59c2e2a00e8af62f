package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"knative.dev/pkg/apis"
)

// interval is the least time between two progress reports. Each one wakes the parent PipelineRun.
const interval = time.Second

// ErrSuperseded means that the run has finished or was deleted, or that another writer has reported a longer journal.
var ErrSuperseded = errors.New("the CustomRun has a newer status")

// Client is the part of the CustomRun client that a Writer uses.
type Client interface {
	Get(context.Context, string, metav1.GetOptions) (*v1beta1.CustomRun, error)
	UpdateStatus(context.Context, *v1beta1.CustomRun, metav1.UpdateOptions) (*v1beta1.CustomRun, error)
}

// Writer writes one run's status.
type Writer struct {
	Client Client

	written time.Time
	// shown is the content of the last write, without its times.
	shown string
}

// Write stores a final status at once, and progress at most once a second. If it has to delay a report, it returns when to call again.
func (w *Writer) Write(ctx context.Context, run *v1beta1.CustomRun, report Report, now time.Time) (again time.Time, err error) {
	if due := w.written.Add(interval); report.Outcome.State == "" && now.Before(due) {
		return due, nil
	}
	status := Build(report, now)
	condition := status.Conditions[0]
	report.JournalBytes = 0 // a longer journal alone is not worth a write
	shown := fmt.Sprint(condition.Reason, condition.Message, details(report), len(report.Retries), report.Revision)
	if condition.IsUnknown() && shown == w.shown {
		return time.Time{}, nil
	}
	w.written = now
	if err := w.update(ctx, run, status); err != nil {
		return time.Time{}, err
	}
	w.shown = shown
	return time.Time{}, nil
}

func (w *Writer) update(ctx context.Context, cached *v1beta1.CustomRun, status v1beta1.CustomRunStatus) error {
	var run *v1beta1.CustomRun
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if run == nil {
			run = cached
		} else if run, err = w.Client.Get(ctx, cached.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		next := *run
		next.Status = status
		next.Status.ObservedGeneration = run.Generation
		if run.UID != cached.UID || run.IsDone() || Details(run).JournalBytes > Details(&next).JournalBytes {
			return ErrSuperseded
		}
		if old := run.Status.GetCondition(apis.ConditionSucceeded); old != nil && status.Conditions[0].IsUnknown() {
			status.Conditions[0].LastTransitionTime = old.LastTransitionTime
		}
		_, err = w.Client.UpdateStatus(ctx, &next, metav1.UpdateOptions{})
		return err
	})
	switch {
	case err == nil, errors.Is(err, ErrSuperseded):
		return err
	case apierrors.IsNotFound(err):
		return ErrSuperseded
	default:
		return fmt.Errorf("writing the status: %w", err)
	}
}
