package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
)

func runNamed(ctx context.Context, call Call, name string) (compile.Identity, error) {
	earlier, err := call.findNamed(ctx, call.Run, name)
	if earlier == nil {
		return compile.Identity{}, err
	}
	return identityIfFinished(earlier, call.Run)
}

// findNamed finds the CustomRun of that name or, in the PipelineRun of that name, the one of the same pipeline task.
func (r Resolver) findNamed(ctx context.Context, run *v1beta1.CustomRun, name string) (*v1beta1.CustomRun, error) {
	runs := r.Tekton.TektonV1beta1().CustomRuns(run.Namespace)
	named, err := runs.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		return named, nil
	}
	if !apierrors.IsNotFound(err) {
		return nil, err
	}
	parent, err := r.Tekton.TektonV1().PipelineRuns(run.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	selector := labels.Set{tekton.PipelineRunLabelKey: name}
	if task, ok := run.Labels[tekton.PipelineTaskLabelKey]; ok {
		selector[tekton.PipelineTaskLabelKey] = task
	}
	list, err := runs.List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(list.Items, func(other v1beta1.CustomRun) bool { return !metav1.IsControlledBy(&other, parent) })
	for _, candidate := range candidates {
		// The runs of a matrix differ in the number that ends their names.
		if len(candidates) == 1 || lastWord(candidate.Name) == lastWord(run.Name) {
			return &candidate, nil
		}
	}
	return nil, nil // the task never started there, so there is nothing to reuse
}

// identityIfFinished returns an error until the earlier run has finished, so that it and the run that resumes it never do
// the same work at once.
func identityIfFinished(earlier, run *v1beta1.CustomRun) (compile.Identity, error) {
	switch {
	case earlier.IsDone():
		return compile.IdentityOf(earlier), nil
	case earlier.Name == run.Name && !run.IsDone():
		return compile.Identity{}, apierrors.NewBadRequest("that is this run itself; name an earlier one")
	default:
		return compile.Identity{}, fmt.Errorf("CustomRun %s has not finished", earlier.Name)
	}
}

func lastWord(name string) string { return name[strings.LastIndex(name, "-")+1:] }

// runWithKey labels the run for later ones to find, and returns the newest finished run with the key if it left work undone.
func runWithKey(ctx context.Context, call Call, keyHash string) (compile.Identity, error) {
	run := call.Run
	runs := call.Tekton.TektonV1beta1().CustomRuns(run.Namespace)
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:%q}}}`, run.UID, weft.ResumeKeyLabel, keyHash)
	if _, err := runs.Patch(ctx, run.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return compile.Identity{}, err
	}
	if run.Annotations[weft.ResumeFromAnnotation] != "" {
		return compile.Identity{}, nil
	}
	list, err := runs.List(ctx, metav1.ListOptions{LabelSelector: weft.ResumeKeyLabel + "=" + keyHash})
	if err != nil {
		return compile.Identity{}, err
	}
	// Otherwise tonight's run would reuse last night's work, if the key lacks the date.
	scheduled := ScheduledTimeOf(run)
	ended := slices.DeleteFunc(list.Items, func(other v1beta1.CustomRun) bool {
		return !other.IsDone() || other.Status.CompletionTime == nil || !scheduled.IsZero() && !scheduled.Equal(ScheduledTimeOf(&other))
	})
	if len(ended) == 0 {
		return compile.Identity{}, nil
	}
	newest := slices.MaxFunc(ended, func(a, b v1beta1.CustomRun) int {
		return cmp.Or(a.Status.CompletionTime.Compare(b.Status.CompletionTime.Time), cmp.Compare(seniority(&a, &a), seniority(&b, &b)))
	})
	if !LeftWorkUndone(&newest) {
		return compile.Identity{}, nil
	}
	return compile.IdentityOf(&newest), nil
}

// LeftWorkUndone reports whether a resumeKey would resume a finished run.
func LeftWorkUndone(run *v1beta1.CustomRun) bool {
	return !run.IsSuccessful() || status.Details(run).Counts.Failed > 0
}

// ScheduledTimeOf returns the time that a run's resumeKey is confined to.
func ScheduledTimeOf(run metav1.Object) time.Time {
	scheduled, _ := time.Parse(time.RFC3339, run.GetAnnotations()[weft.ScheduledTimeAnnotation]) // zero if it has none
	return scheduled
}
