package reuse

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// loadOtherWrites finds what has written to the claims since the resumed run began: other runs, and the tasks of parent PipelineRuns.
func (f *Finder) loadOtherWrites(ctx context.Context, e *resumedRuns, claims map[string]bool) error {
	// Each costs a replay of its journal.
	const mostRuns = 100
	histories, err := f.readClaimHistories(ctx, slices.Sorted(maps.Keys(claims)))
	if err != nil {
		return err
	}
	var resumed, candidates []*v1beta1.CustomRun
	exist, listed := map[types.UID]bool{}, writersIn(histories)
	err = f.eachRun(ctx, metav1.ListOptions{}, func(run *v1beta1.CustomRun) {
		exist[run.UID] = true
		switch {
		case slices.Contains(e.runs, run.UID):
			resumed = append(resumed, run)
		case isWithin(run, append(slices.Clip(e.runs), f.Run.UID)), endOf(run.Status.CompletionTime) < engine.MicrosOf(e.started):
		case f.CompilerFor(&run.Spec) != nil && (listed[run.UID] || f.mayMount(run, claims)) && len(candidates) <= mostRuns:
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
		for _, write := range f.deletedWriters(history, engine.MicrosOf(e.started), exist) {
			f.otherWrites.Add(write)
		}
	}
	for _, run := range candidates {
		writes, err := f.writesOf(ctx, run, e.definitions)
		if err != nil {
			return err
		}
		for _, write := range writes {
			f.otherWrites.Add(write)
		}
	}
	for _, run := range append(slices.Concat(resumed, candidates), f.Run) {
		if err := f.loadParentWrites(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func (f *Finder) eachRun(ctx context.Context, options metav1.ListOptions, visit func(*v1beta1.CustomRun)) error {
	const runsPerPage = 250
	options.Limit = runsPerPage
	for {
		page, err := f.Tekton.TektonV1beta1().CustomRuns(f.Source.Namespace).List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing CustomRuns: %w", err)
		}
		for _, run := range page.Items {
			visit(&run)
		}
		options.Continue = page.Continue
		if page.Continue == "" {
			return nil
		}
	}
}

// isWithin reports whether a run is one of others, or is nested in one of them.
func isWithin(run *v1beta1.CustomRun, others []types.UID) bool {
	return slices.ContainsFunc(others, func(other types.UID) bool {
		_, beneath := run.Labels[weft.BeneathLabelPrefix+string(other)]
		return beneath || run.UID == other
	})
}

// mayMount reports whether a run that no ClaimHistory lists may still have written to the claims. It may be from an
// earlier release, or another task of its PipelineRun may have written first.
//
// The test is whether the run binds one of the claims as a workspace. But a definition can also name a claim itself, as a
// KFP pipeline does. Any run of the same kind may then mount it.
func (f *Finder) mayMount(run *v1beta1.CustomRun, claims map[string]bool) bool {
	binds := func(bindings []tektonv1.WorkspaceBinding, claim string) bool {
		return slices.ContainsFunc(bindings, func(b tektonv1.WorkspaceBinding) bool {
			return b.PersistentVolumeClaim != nil && b.PersistentVolumeClaim.ClaimName == claim
		})
	}
	sameKind := compile.TypeOf(&run.Spec).Kind == compile.TypeOf(&f.Source.Spec).Kind
	for claim := range claims {
		if binds(fingerprint.BindingsOf(run), claim) || sameKind && !binds(fingerprint.BindingsOf(f.Run), claim) {
			return true
		}
	}
	return false
}

// writesOf returns the writes in a run's journal. A run with no readable journal is assumed to have changed anything in
// its workspaces. A run's writes keep their TaskSet only if it is a run of one of definitions.
func (f *Finder) writesOf(ctx context.Context, run *v1beta1.CustomRun, definitions []string) ([]*engine.Write, error) {
	if f.CompilerFor(&run.Spec) != nil {
		history, err := f.history(ctx, run.Namespace, compile.Identity{Name: run.Name, UID: run.UID})
		switch {
		case err != nil:
			return nil, err
		case history != nil:
			for _, write := range history.Writes {
				if !slices.Contains(definitions, history.Definition) {
					write.Tasks = nil
				}
			}
			if run.IsDone() {
				return f.finishedWrites(history), nil
			}
			return history.Writes, nil
		case !run.HasStarted():
			return nil, nil
		}
	}
	return []*engine.Write{externalWrite("CustomRun "+run.Name, "", fingerprint.WorkspaceMounts(run), endOf(run.Status.CompletionTime))}, nil
}

// endOf converts a completionTime. It rounds up, since the API server truncates that time to the second.
func endOf(completion *metav1.Time) engine.Micros {
	if completion == nil {
		return engine.NotEnded
	}
	return engine.MicrosOf(completion.Add(time.Second))
}

// externalWrite returns the write of a task that is not a node of the run, and so may have changed any file in its mounts.
func externalWrite(run, task string, mounts []plan.Mount, ended engine.Micros) *engine.Write {
	origin := engine.Origin{Run: run, Path: task, Execution: engine.Execution{ID: engine.DigestOf(run, task), Ended: ended}}
	return &engine.Write{Origin: origin, Mounts: plan.Writable(mounts), AnyFiles: true}
}
