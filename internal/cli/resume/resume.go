package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/pkg/apis/weft"
)

type resumeOptions struct {
	launchOptions
	ignoreChanges []string
	cancelNewer   bool
}

func (o resumeOptions) given() bool {
	return o.dryRun || o.wait || o.showLog || o.output.given() || len(o.ignoreChanges) > 0 || o.cancelNewer
}

// resume starts a copy of a finished run, or of its PipelineRun, that reuses what succeeded.
func (env *app) resume(ctx context.Context, t target, options resumeOptions) error {
	if outer := t.run.Labels[weft.RunLabel]; outer != "" {
		return fmt.Errorf("run %q is a part of run %q; retry that one", t.run.Name, outer)
	}
	if !t.run.IsDone() {
		return fmt.Errorf("run %q has not ended; name the nodes to retry, or pass --failed", t.run.Name)
	}
	kind, name := v1beta1.SchemeGroupVersion.WithKind(children.CustomRun), t.run.Name
	var parent *tektonv1.PipelineRun
	owner := metav1.GetControllerOf(t.run)
	if parentOf := all.Kinds.Of(compile.TypeOf(&t.run.Spec)).CLI.Parent; parentOf != nil {
		if reference, found := parentOf(t.run); found {
			owner = &reference
		}
	}
	if owner != nil && owner.Kind == children.PipelineRun {
		var err error
		if parent, err = t.tekton.TektonV1().PipelineRuns(t.namespace).Get(ctx, owner.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		kind, name = tektonv1.SchemeGroupVersion.WithKind(children.PipelineRun), parent.Name
	}
	// The copy of a PipelineRun hands the names to each run in it, so they need not be this one's.
	if parent == nil && len(options.ignoreChanges) > 0 {
		if err := t.checkTasks(ctx, options.ignoreChanges); err != nil {
			return fmt.Errorf("--ignore-changes: %w", err)
		}
	}
	if !options.cancelNewer {
		if err := env.spareNewer(ctx, t, parent); err != nil && options.dryRun {
			env.warn("Without --dry-run this is refused: %s.", env.explain(err))
		} else if err != nil {
			return err
		}
	}
	if options.dryRun {
		return env.printForecast(ctx, t, parent, options)
	}
	if parent != nil && !parent.IsDone() {
		return fmt.Errorf("PipelineRun %q, which would start again, has not ended", name)
	}
	old, err := t.resource(kind).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return env.launch(ctx, t.client, resumed(old, options.ignoreChanges), options.launchOptions)
}

// checkTasks refuses a name that is in no path of the run, since a slip would have the work done again.
func (t target) checkTasks(ctx context.Context, tasks []string) error {
	root, err := t.read(ctx, t.run)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for n := range root.all {
		if n.Name != "" {
			known[n.Name] = true
		}
	}
	for _, task := range tasks {
		for name := range strings.SplitSeq(strings.TrimSpace(task), "/") {
			if !known[name] {
				return fmt.Errorf("run %q has no task %q; %s", t.run.Name, name, strict.Suggest(name, slices.Sorted(maps.Keys(known))))
			}
		}
	}
	return nil
}

func resumed(old *unstructured.Unstructured, ignoreChanges []string) *unstructured.Unstructured {
	run := &unstructured.Unstructured{Object: map[string]any{"spec": old.Object["spec"]}}
	unstructured.RemoveNestedField(run.Object, "spec", "status")
	unstructured.RemoveNestedField(run.Object, "spec", "statusMessage")
	run.SetGroupVersionKind(old.GroupVersionKind())
	run.SetGenerateName(cmp.Or(old.GetGenerateName(), old.GetName()+"-"))
	run.SetLabels(authored(old.GetLabels()))
	run.SetAnnotations(resuming(old.GetAnnotations(), old.GetName(), ignoreChanges))
	return run
}

// resuming gives the annotations of a run that resumes another.
func resuming(old map[string]string, from string, ignoreChanges []string) map[string]string {
	annotations := authored(old)
	annotations[weft.ResumeFromAnnotation] = from
	if len(ignoreChanges) > 0 {
		annotations[weft.ResumeIgnoreChangesAnnotation] = strings.Join(ignoreChanges, ",")
	}
	return annotations
}
