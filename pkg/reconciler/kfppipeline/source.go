package kfppipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/kind/kfp/sdk"
	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func failed(message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonCompileFailed, Message: message}
}

// compile fills in the compiled documents of content, if the condition that it returns is True.
func (r *reconciler) compile(ctx context.Context, pipeline *v1alpha1.KFPPipeline, wanted string, content *v1alpha1.KFPPipelineSpec) (metav1.Condition, error) {
	checked := func() metav1.Condition {
		compiled := *content
		compiled.Source = nil
		return check(compiled)
	}
	// An edit that is undone needs no compiler. Nor does one of the root, which must not bring in what a moving tag names by now.
	for _, earlier := range slices.Concat([]string{wanted}, pipeline.Status.Versions[:min(1, len(pipeline.Status.Versions))]) {
		stored, err := r.client.WeftV1alpha1().KFPPipelineVersions(pipeline.Namespace).Get(ctx, version.ObjectName(pipeline.Name, earlier), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return metav1.Condition{}, fmt.Errorf("reading version %s: %w", earlier, err)
		}
		if err == nil && !belongsToAnother(stored, pipeline) && equality.Semantic.DeepEqual(stored.Spec.Source, content.Source) {
			content.PipelineSpec, content.PlatformSpec = stored.Spec.PipelineSpec, stored.Spec.PlatformSpec
			return checked(), nil
		}
	}
	name := compileRunName(pipeline)
	run, err := r.runs.CustomRuns(pipeline.Namespace).Get(name)
	if err != nil {
		err = r.createRun(ctx, pipeline, name)
	}
	switch {
	case kube.IsRefused(err):
		return failed(err.Error()), nil
	case err != nil || run == nil || !run.IsDone():
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: reasonCompiling, Message: "CustomRun " + name + " is compiling the source"}, err
	case !run.IsSuccessful():
		why, err := r.whyFailed(ctx, run)
		return failed(fmt.Sprintf("correct the source, or delete CustomRun %s to try again: %s", name, why)), err
	}
	if content.PipelineSpec, content.PlatformSpec, err = sdk.Compiled(run); err != nil {
		return failed(err.Error()), nil
	}
	return checked(), nil
}

func compileRunName(pipeline *v1alpha1.KFPPipeline) string {
	hash, _ := contenthash.Of(struct { // it was decoded from JSON
		UID    types.UID
		Source *v1alpha1.KFPSource
	}{pipeline.UID, pipeline.Spec.Source})
	return kmeta.ChildName(strings.ReplaceAll(pipeline.Name, ".", "-"), "-compile-"+hash)
}

func (r *reconciler) createRun(ctx context.Context, pipeline *v1alpha1.KFPPipeline, name string) error {
	spec, err := sdk.RunSpec(pipeline.Spec.Source)
	if err == nil {
		_, err = r.tekton.TektonV1beta1().CustomRuns(pipeline.Namespace).Create(ctx, &v1beta1.CustomRun{ObjectMeta: ownedBy(pipeline, name), Spec: spec}, metav1.CreateOptions{})
	}
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return fmt.Errorf("creating CustomRun %s: %w", name, err)
}

// whyFailed returns the run's message, and the end of what the compiler printed.
func (r *reconciler) whyFailed(ctx context.Context, run *v1beta1.CustomRun) (string, error) {
	const maxLogBytes = 2 << 10
	why := run.Status.GetCondition(apis.ConditionSucceeded).Message
	_, past, err := journal.Load(ctx, r.client.WeftV1alpha1().Journals(run.Namespace), run, status.Details(run).JournalBytes)
	if err != nil && !journal.IsUnreadable(err) {
		return "", err
	}
	for _, record := range slices.Backward(past.Records) {
		if len(record.Logs) > 0 {
			for line := range strings.SplitSeq(plain.LastBytes(strings.TrimSpace(record.Logs[0].Text), maxLogBytes), "\n") {
				why += "\n" + plain.Text(line)
			}
			break
		}
	}
	return why, nil
}

// deleteOutdatedRuns keeps the run of the present source, for its log and so that a failure is not tried without end.
func (r *reconciler) deleteOutdatedRuns(ctx context.Context, pipeline *v1alpha1.KFPPipeline) error {
	runs, err := r.runs.CustomRuns(pipeline.Namespace).List(labels.Everything())
	current := compileRunName(pipeline)
	for _, run := range runs {
		if metav1.IsControlledBy(run, pipeline) && run.Name != current && run.DeletionTimestamp == nil {
			err := r.tekton.TektonV1beta1().CustomRuns(run.Namespace).Delete(ctx, run.Name, *metav1.NewPreconditionDeleteOptions(string(run.UID)))
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("deleting CustomRun %s: %w", run.Name, err)
			}
		}
	}
	return err
}
