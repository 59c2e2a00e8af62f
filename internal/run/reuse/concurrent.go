package reuse

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// stopping is how long the pods of an aborted run may go on: twice the default terminationGracePeriodSeconds.
const stopping = time.Minute

// concurrentWrites has, by claim, the writes of the other runs that may have been going on at some time.
type concurrentWrites map[string]writesSince

type writesSince struct {
	since  engine.Micros
	writes []*engine.Write
}

// whyWrittenMeanwhile says which write of another run may have changed a success's files while it ran, or returns "". A write
// marks the cache's entries when it begins and when it ends. But a task may begin and end in between, and the writer may be
// deleted before it ends.
func (f *Finder) whyWrittenMeanwhile(ctx context.Context, success *engine.Success, folders []plan.Mount, known concurrentWrites) (string, error) {
	began := success.Origin.Began
	files := engine.Files{Definition: success.Definition, Key: success.Key, Mounts: folders, Execution: engine.Execution{ID: success.Origin.ID, Ended: began}}
	for _, folder := range folders {
		if read, found := known[folder.Claim]; !found || read.since > began {
			// The rest of the batch began at about the same time.
			since := engine.MicrosOf(began.Time().Add(-stopping))
			writes, err := f.readWritesSince(ctx, folder.Claim, since)
			if err != nil {
				return "", err
			}
			known[folder.Claim] = writesSince{since, writes}
		}
		for _, write := range known[folder.Claim].writes {
			if why := write.WhyInvalidates(files); why != "" {
				return why, nil
			}
		}
	}
	return "", nil
}

// readWritesSince reads the journals of the other runs that a claim's ClaimHistory lists as unfinished at some time.
func (f *Finder) readWritesSince(ctx context.Context, claim string, since engine.Micros) (writes []*engine.Write, _ error) {
	histories, err := f.readClaimHistories(ctx, []string{claim})
	if err != nil || len(histories) == 0 {
		return nil, err
	}
	exist := map[types.UID]bool{}
	for _, writer := range histories[0].Spec.Writers {
		exist[writer.UID] = true
		if writer.UID == f.Source.UID || writer.Ended != nil && engine.MicrosOf(writer.Ended.Add(stopping)) < since {
			continue
		}
		run, err := f.Tekton.TektonV1beta1().CustomRuns(f.Source.Namespace).Get(ctx, writer.Run, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading CustomRun %s: %w", writer.Run, err)
		}
		var history *history
		if err == nil && run.UID == writer.UID {
			if history, err = f.history(ctx, run.Namespace, compile.Identity{Name: run.Name, UID: run.UID}); err != nil {
				return nil, err
			}
		}
		if exist[writer.UID] = history != nil; history == nil {
			continue
		}
		for _, write := range history.Writes {
			if run.IsDone() {
				write.Ended = min(write.Ended, engine.MicrosOf(history.Last.Time().Add(stopping)))
			}
			if write.Ended >= since {
				writes = append(writes, write)
			}
		}
	}
	deleted, err := f.deletedWriters(ctx, histories[0], since, exist)
	return append(writes, deleted...), err
}
