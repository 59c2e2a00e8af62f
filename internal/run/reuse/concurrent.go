package reuse

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// writesOfRun is what another run's journal showed at some time.
type writesOfRun struct {
	// asOf is engine.NotEnded if the run had finished.
	asOf   engine.Micros
	writes []*engine.Write
	gone   bool
}

// whyWrittenMeanwhile says which write of another run may have changed a success's files while it ran, or returns "". A write
// marks the cache's entries when it begins and when it ends. But a task may begin and end in between, and the writer may be
// deleted before it ends. histories remembers the ClaimHistories that were read.
func (f *Finder) whyWrittenMeanwhile(ctx context.Context, success *engine.Success, folders []plan.Mount, histories map[string][]*v1alpha1.ClaimHistory) (_ string, err error) {
	began := success.Origin.Began
	files := engine.Files{Definition: success.Definition, Key: success.Key, Mounts: folders, Execution: engine.Execution{ID: success.Origin.ID, Ended: began}}
	for _, folder := range folders {
		if _, read := histories[folder.Claim]; !read {
			if histories[folder.Claim], err = f.readClaimHistories(ctx, []string{folder.Claim}); err != nil {
				return "", err
			}
		}
		for _, history := range histories[folder.Claim] {
			writes, err := f.writesSince(ctx, history, folder, began)
			if err != nil {
				return "", err
			}
			for _, write := range writes {
				if why := write.WhyInvalidates(files); why != "" {
					return why, nil
				}
			}
		}
	}
	return "", nil
}

// writesSince returns the writes of the other runs that may have had a folder writable at some time, or since.
func (f *Finder) writesSince(ctx context.Context, history *v1alpha1.ClaimHistory, folder plan.Mount, since engine.Micros) (writes []*engine.Write, err error) {
	exist := map[types.UID]bool{}
	for _, writer := range history.Spec.Writers {
		exist[writer.UID] = true
		written := plan.Mount{Claim: history.Name, Path: writer.Path}
		if writer.UID == f.Source.UID || !written.Overlaps(folder) || endOfWriter(writer) < since {
			continue
		}
		// A write that begins later than the success did marks its entry itself, so an older replay will do.
		known := f.concurrent[writer.UID]
		if known.asOf <= since {
			if known, err = f.readWritesOf(ctx, writer, written, since); err != nil {
				return nil, err
			}
			if f.concurrent == nil {
				f.concurrent = map[types.UID]writesOfRun{}
			}
			f.concurrent[writer.UID] = known
		}
		for _, write := range known.writes {
			write.Ended = min(write.Ended, endOfWriter(writer))
		}
		exist[writer.UID], writes = !known.gone, append(writes, known.writes...)
	}
	return append(writes, f.deletedWriters(history, since, exist)...), nil
}

func (f *Finder) readWritesOf(ctx context.Context, writer v1alpha1.ClaimWriter, written plan.Mount, since engine.Micros) (writesOfRun, error) {
	found := writesOfRun{asOf: engine.MicrosOf(f.Now())}
	run, err := f.Tekton.TektonV1beta1().CustomRuns(f.Source.Namespace).Get(ctx, writer.Run, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && run.UID != writer.UID:
		return writesOfRun{asOf: engine.NotEnded, gone: true}, nil
	case err != nil:
		return found, fmt.Errorf("reading CustomRun %s: %w", writer.Run, err)
	}
	history, err := f.history(ctx, run.Namespace, compile.Identity{Name: run.Name, UID: run.UID})
	if history == nil {
		found.writes = []*engine.Write{externalWrite("CustomRun "+run.Name, "", []plan.Mount{written}, engine.NotEnded)}
		return found, err
	}
	if run.IsDone() {
		found.asOf = engine.NotEnded
	}
	// One that had ended by then has marked the entries of the tasks that were running.
	found.writes = slices.DeleteFunc(history.Writes, func(write *engine.Write) bool { return write.Ended <= since })
	return found, nil
}

// writersSince returns a write for each other run that has had one of the folders writable since some time. A retry cannot
// wait to read their journals, so each counts as having changed any file in its folder.
func (f *Finder) writersSince(since time.Time, folders []plan.Mount) *engine.Writes {
	var writes engine.Writes
	for claim, writer := range f.listedWriters(folders) {
		// The journals of the runs that this one resumes have been read, and the runs around it list its own writes.
		_, around := f.Source.Labels[weft.BeneathLabelPrefix+string(writer.UID)]
		known := around || writer.UID == f.Source.UID || f.resumed != nil && slices.Contains(f.resumed.runs, writer.UID)
		if !known && endOfWriter(writer) > engine.MicrosOf(since) {
			writes.Add(externalWrite("run "+writer.Run, "", []plan.Mount{{Claim: claim, Path: writer.Path}}, endOfWriter(writer)))
		}
	}
	for _, folder := range folders {
		if dropped := f.historyOf(folder).Spec.TruncatedAt; dropped != nil && dropped.After(since) {
			writes.Add(truncatedWrite(folder.Claim, dropped))
		}
	}
	return &writes
}

// writersSinceLoad is writersSince for a resume. At first it has just read the other runs' journals, which also show that
// one that waits at an approval wrote only long ago.
func (f *Finder) writersSinceLoad(folders []plan.Mount) *engine.Writes {
	const freshFor = 2 * time.Second
	if f.Now().Before(f.resumed.loaded.Add(freshFor)) {
		return &engine.Writes{}
	}
	return f.writersSince(f.resumed.loaded, folders)
}

// historyOf returns a folder's ClaimHistory as the informer has it, or an empty one.
func (f *Finder) historyOf(folder plan.Mount) *v1alpha1.ClaimHistory {
	return cmp.Or(f.Pods.History(types.NamespacedName{Namespace: f.Source.Namespace, Name: folder.Claim}), &v1alpha1.ClaimHistory{})
}

// listedWriters returns the runs in the ClaimHistories of some folders, each with its claim.
func (f *Finder) listedWriters(folders []plan.Mount) iter.Seq2[string, v1alpha1.ClaimWriter] {
	return func(yield func(string, v1alpha1.ClaimWriter) bool) {
		for _, folder := range folders {
			for _, writer := range f.historyOf(folder).Spec.Writers {
				if !yield(folder.Claim, writer) {
					return
				}
			}
		}
	}
}

func endOfWriter(writer v1alpha1.ClaimWriter) engine.Micros {
	if writer.Ended == nil {
		return engine.NotEnded
	}
	return engine.MicrosOf(writer.Ended.Time)
}
