// Package resume starts a copy of a finished run that reuses what succeeded, or forecasts what such a copy would do.
package resume

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/launch"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Options are the flags of retry that apply to a resume.
type Options struct {
	launch.Options
	IgnoreChanges, Rerun, Params []string
	File                         string
	CancelNewer                  bool
}

// AnySet reports whether any of the flags was passed.
func (o Options) AnySet() bool {
	return o.DryRun || o.Wait || o.ShowLog || o.Output.IsSet() || len(o.IgnoreChanges)+len(o.Rerun)+len(o.Params) > 0 || o.File != "" || o.CancelNewer
}

// Run starts a copy of a finished run, or of its PipelineRun, that reuses what succeeded.
func Run(ctx context.Context, env *command.Env, t runtree.Target, options Options) error {
	if outer := t.Run.Labels[weft.RunLabel]; outer != "" {
		return fmt.Errorf("run %q is a part of run %q; retry that one", t.Run.Name, outer)
	}
	if !t.Run.IsDone() {
		return fmt.Errorf("run %q has not ended; name the nodes to retry, or pass --failed", t.Run.Name)
	}
	kind, name := v1beta1.SchemeGroupVersion.WithKind(children.CustomRun), t.Run.Name
	owner, parent, err := ownerOf(ctx, t)
	if err != nil {
		return err
	}
	if parent != nil {
		kind, name = tektonv1.SchemeGroupVersion.WithKind(children.PipelineRun), parent.Name
	}
	// A copy of a PipelineRun passes the names to every run in it, so they may be another run's tasks.
	if parent == nil && len(options.IgnoreChanges) > 0 {
		if err := checkTasks(ctx, t, options.IgnoreChanges); err != nil {
			return fmt.Errorf("--ignore-changes: %w", err)
		}
	}
	changes, err := changesOf(ctx, env, t, parent, options)
	if err != nil {
		return err
	}
	if !options.CancelNewer {
		if err := checkNoNewerRun(ctx, env, t, parent); err != nil && options.DryRun {
			env.Warnf("Without --dry-run this is refused: %s.", env.Explain(err))
		} else if err != nil {
			return err
		}
	}
	if changes.edited != nil && changes.edited.hasOthers {
		env.Warnf("Not applying the rest of %s; use kubectl apply for what the run needs.", options.File)
	}
	if options.DryRun {
		return printForecast(ctx, env, t, parent, changes, options)
	}
	if parent != nil && !parent.IsDone() {
		return fmt.Errorf("PipelineRun %q, which would start again, has not ended", name)
	}
	if owner != nil && owner.Kind == v1alpha1.KindRunConfiguration {
		// Without its RunConfiguration, it is a run like any other.
		switch config, err := t.Weft.WeftV1alpha1().RunConfigurations(t.Namespace).Get(ctx, owner.Name, metav1.GetOptions{}); {
		case err == nil && config.UID == owner.UID && t.Run.Spec.CustomRef != nil:
			return launch.RequestRun(ctx, env, t.Client, config, requestForResume(t.Run, changes), options.Options)
		case err != nil && !apierrors.IsNotFound(err):
			return err
		}
	}
	old, err := t.Resource(kind).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	run, err := copyForResume(old, changes)
	if err != nil {
		return err
	}
	return launch.Create(ctx, env, t.Client, run, options.Options)
}

// checkTasks refuses a name that is in no path of the run, since with a typo the work would be done again.
func checkTasks(ctx context.Context, t runtree.Target, tasks []string) error {
	root, err := t.Read(ctx, t.Run)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for n := range root.All {
		if n.Name != "" {
			known[n.Name] = true
		}
	}
	for _, task := range tasks {
		for name := range strings.SplitSeq(strings.TrimSpace(task), "/") {
			if !known[name] {
				return fmt.Errorf("run %q has no task %q; %s", t.Run.Name, name, strict.Suggest(name, slices.Sorted(maps.Keys(known))))
			}
		}
	}
	return nil
}

func copyForResume(old *unstructured.Unstructured, changes changes) (*unstructured.Unstructured, error) {
	run := &unstructured.Unstructured{Object: map[string]any{"spec": old.Object["spec"]}}
	unstructured.RemoveNestedField(run.Object, "spec", "status")
	unstructured.RemoveNestedField(run.Object, "spec", "statusMessage")
	run.SetGroupVersionKind(old.GroupVersionKind())
	run.SetGenerateName(cmp.Or(old.GetGenerateName(), old.GetName()+"-"))
	run.SetLabels(launch.UserMetadata(old.GetLabels()))
	run.SetAnnotations(resumeAnnotations(old.GetAnnotations(), old.GetName(), changes))
	if changes.edited != nil {
		if err := unstructured.SetNestedMap(run.Object, changes.edited.fields, "spec", "customSpec", "spec"); err != nil {
			return nil, err
		}
	}
	return run, changes.setParams(run)
}

func requestForResume(old *v1beta1.CustomRun, changes changes) (request v1alpha1.RunRequest) {
	for _, param := range changes.params {
		request.Params = append(request.Params, v1alpha1.RunParam{Name: param.Name, Value: &param.Value})
	}
	spec := &old.Spec
	request.Resume = &v1alpha1.RunTemplate{
		Ref:        v1alpha1.DefinitionRef{Kind: string(spec.CustomRef.Kind), Name: spec.CustomRef.Name},
		Workspaces: spec.Workspaces, ServiceAccountName: spec.ServiceAccountName, Timeout: spec.Timeout,
		Labels: launch.UserMetadata(old.Labels), Annotations: resumeAnnotations(withTimes(old.Annotations, old), old.Name, changes),
	}
	return request
}

// resumeAnnotations returns the annotations of a run that resumes another.
func resumeAnnotations(old map[string]string, from string, changes changes) map[string]string {
	annotations := launch.UserMetadata(old)
	annotations[weft.ResumeFromAnnotation] = from
	if len(changes.ignored) > 0 {
		annotations[weft.ResumeIgnoreChangesAnnotation] = strings.Join(changes.ignored, ",")
	}
	if len(changes.rerun) > 0 {
		annotations[weft.ResumeRerunAnnotation] = strings.Join(changes.rerun, ",")
	}
	return annotations
}

// withTimes completes the annotations of a run with no times of its own, as from an earlier release. That was for its start, or
// for the time in its cause.
func withTimes(annotations map[string]string, run *v1beta1.CustomRun) map[string]string {
	if run.Status.StartTime == nil || annotations[weft.TriggerTimeAnnotation] != "" {
		return annotations
	}
	times := map[string]string{weft.TriggerTimeAnnotation: run.Status.StartTime.UTC().Format(time.RFC3339)}
	if cause := annotations[weft.TriggerCauseAnnotation]; cause != "" && run.Labels[weft.TriggerTypeLabel] == trigger.TypeSchedule {
		times[weft.ScheduledTimeAnnotation] = cause
	}
	return kmap.Union(times, annotations)
}

// ownerOf returns what started a run and, if that is a PipelineRun, the object too.
func ownerOf(ctx context.Context, t runtree.Target) (owner *metav1.OwnerReference, parent *tektonv1.PipelineRun, err error) {
	owner = metav1.GetControllerOf(t.Run)
	if parentOf := all.Kinds.Of(compile.TypeOf(&t.Run.Spec)).CLI.Parent; parentOf != nil {
		if reference, found := parentOf(t.Run); found {
			owner = &reference
		}
	}
	if owner != nil && owner.Kind == children.PipelineRun {
		parent, err = t.Tekton.TektonV1().PipelineRuns(t.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	}
	return owner, parent, err
}
