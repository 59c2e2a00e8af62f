package reuse

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
)

// Cluster is where a Memory reads what other runs did.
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

// history replays a run's journal. It gives nil if there is none that this release can read.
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
		// A resumeKey names none where the annotation does.
		if found := identityIn(answer); found.UID != "" {
			run = found
		}
	}
	return run
}

// writes ends those of a finished run with it, as an aborted run records no end for its children.
func (h *history) writes(finished bool) []*engine.Write {
	for _, write := range h.Writes {
		if finished {
			write.Ended = min(write.Ended, h.Last+1)
		}
	}
	return h.Writes
}

// loadOtherWrites finds who has written to the claims since the earlier run began: other runs, and the tasks of parent pipelines.
func (m *Finder) loadOtherWrites(ctx context.Context, e *resumedRuns, claims map[string]bool) error {
	// Each costs a replay of its journal.
	const mostRuns = 100
	histories, err := m.readClaimHistories(ctx, slices.Sorted(maps.Keys(claims)))
	if err != nil {
		return err
	}
	var resumed, candidates []*v1beta1.CustomRun
	exist, listed := map[types.UID]bool{}, writersIn(histories)
	err = m.eachRun(ctx, metav1.ListOptions{}, func(run *v1beta1.CustomRun) {
		exist[run.UID] = true
		switch {
		case slices.Contains(e.runs, run.UID):
			resumed = append(resumed, run)
		case isWithin(run, append(slices.Clip(e.runs), m.Run.UID)), endOf(run.Status.CompletionTime) < engine.MicrosOf(e.started):
		case m.CompilerFor(&run.Spec) != nil && (listed[run.UID] || m.mayMount(run, claims)) && len(candidates) <= mostRuns:
			candidates = append(candidates, run)
		}
	})
	if err != nil {
		return err
	}
	if len(candidates) > mostRuns {
		e.claimsUnusable = fmt.Sprintf("over %d runs may have written to its claim since", mostRuns)
		return nil
	}
	for _, history := range histories {
		if err := m.addDeletedWriters(ctx, history, engine.MicrosOf(e.started), exist); err != nil {
			return err
		}
	}
	for _, run := range candidates {
		writes, err := m.writesOf(ctx, run, e.definitions)
		if err != nil {
			return err
		}
		for _, write := range writes {
			m.otherWrites.Add(write)
		}
	}
	for _, run := range append(slices.Concat(resumed, candidates), m.Run) {
		if err := m.loadParentWrites(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func (m *Finder) eachRun(ctx context.Context, options metav1.ListOptions, visit func(*v1beta1.CustomRun)) error {
	const runsPerPage = 250
	for options.Limit = runsPerPage; ; {
		page, err := m.Tekton.TektonV1beta1().CustomRuns(m.Source.Namespace).List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing CustomRuns: %w", err)
		}
		for _, run := range page.Items {
			visit(&run)
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nil
		}
	}
}

// isWithin reports whether a run is one of some others, or a part of one's work.
func isWithin(run *v1beta1.CustomRun, others []types.UID) bool {
	return slices.ContainsFunc(others, func(other types.UID) bool {
		_, beneath := run.Labels[weft.BeneathLabelPrefix+string(other)]
		return beneath || run.UID == other
	})
}

// mayMount finds the runs that no ClaimHistory lists: those of an earlier release, and those whose PipelineRun writes before they do.
// It goes by a run's workspaces. A claim that a definition names itself, as a KFP pipeline does, may be in any run of the same kind.
func (m *Finder) mayMount(run *v1beta1.CustomRun, claims map[string]bool) bool {
	binds := func(bindings []tektonv1.WorkspaceBinding, claim string) bool {
		return slices.ContainsFunc(bindings, func(b tektonv1.WorkspaceBinding) bool {
			return b.PersistentVolumeClaim != nil && b.PersistentVolumeClaim.ClaimName == claim
		})
	}
	sameKind := compile.TypeOf(&run.Spec).Kind == compile.TypeOf(&m.Source.Spec).Kind
	for claim := range claims {
		if binds(fingerprint.BindingsOf(run), claim) || sameKind && !binds(fingerprint.BindingsOf(m.Run), claim) {
			return true
		}
	}
	return false
}

// writesOf gives what a run's journal tells. One that has none to read may have done anything in its workspaces.
// The run leaves the files of its own tasks alone only if it is of one of the given definitions.
func (m *Finder) writesOf(ctx context.Context, run *v1beta1.CustomRun, definitions []string) ([]*engine.Write, error) {
	if m.CompilerFor(&run.Spec) != nil {
		history, err := m.history(ctx, run.Namespace, compile.Identity{Name: run.Name, UID: run.UID})
		switch {
		case err != nil:
			return nil, err
		case history != nil:
			for _, write := range history.Writes {
				if !slices.Contains(definitions, history.Definition) {
					write.Tasks = nil
				}
			}
			return history.writes(run.IsDone()), nil
		case !run.HasStarted():
			return nil, nil
		}
	}
	return []*engine.Write{externalWrite("CustomRun "+run.Name, "", fingerprint.WorkspaceMounts(run), endOf(run.Status.CompletionTime))}, nil
}

// endOf rounds a completionTime up, as it is cut to the second.
func endOf(completion *metav1.Time) engine.Micros {
	if completion == nil {
		return engine.NotEnded
	}
	return engine.MicrosOf(completion.Add(time.Second))
}

// externalWrite is the write of a task that is no node of the run, and may remove whatever it finds.
func externalWrite(run, task string, mounts []plan.Mount, ended engine.Micros) *engine.Write {
	origin := engine.Origin{Run: run, Path: task, Execution: engine.Execution{ID: engine.DigestOf(run, task), Ended: ended}}
	return &engine.Write{Origin: origin, Mounts: plan.Writable(mounts), AnyFiles: true}
}
