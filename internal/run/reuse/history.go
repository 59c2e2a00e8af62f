package reuse

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
)

// Cluster is where a Finder reads what other runs did.
type Cluster struct {
	Tekton      versioned.Interface
	Journals    func(namespace string) journal.Store
	CompilerFor func(*v1beta1.CustomRunSpec) compile.Compiler
	Answer      func(context.Context, *v1beta1.CustomRun, plan.Request) ([]byte, error)
}

type history struct {
	*engine.History
	source *compile.Source
}

// history replays a run's journal. It returns nil if there is none that this release can read.
func (c Cluster) history(ctx context.Context, namespace string, run compile.Identity) (*history, error) {
	_, past, err := journal.Open(ctx, c.Journals(namespace), &metav1.ObjectMeta{Name: run.Name, UID: run.UID}, 0)
	var replayed *engine.History
	if err == nil && past.Source != nil {
		replayed, err = past.History(c.CompilerFor(&past.Source.Spec))
	}
	switch {
	case err != nil && !journal.IsUnreadable(err):
		return nil, err
	case err != nil || replayed == nil:
		return nil, nil //nolint:nilerr // nothing of a damaged journal is reused
	default:
		return &history{replayed, past.Source}, nil
	}
}

// resumedFrom names the run that this one resumed, if any.
func (h *history) resumedFrom() (run compile.Identity) {
	for request, answer := range h.Answers {
		if !isResumeRequest(request) {
			continue
		}
		// If the annotation names the run, the answer for the resumeKey is empty.
		if found := identityIn(answer); found.UID != "" {
			run = found
		}
	}
	return run
}

// finishedWrites returns the writes of a run that has finished. An aborted run records no end for its children, so those
// go on until its ClaimHistories say that its pods have stopped.
func (f *Finder) finishedWrites(h *history) []*engine.Write {
	for _, write := range h.Writes {
		if write.Ended != engine.NotEnded {
			continue
		}
		write.Ended = h.Last + 1
		for _, writer := range f.listedWriters(write.Mounts) {
			if writer.UID == h.source.UID {
				write.Ended = max(write.Ended, endOfWriter(writer))
			}
		}
	}
	return h.Writes
}
