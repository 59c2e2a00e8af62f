package resolve

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"weft.dev/weft/internal/compile/embedding"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
)

// Source collects all that a new run is compiled from. It goes into the journal, so later changes do not affect the run.
func (r Resolver) Source(ctx context.Context, run *v1beta1.CustomRun, now time.Time) (*compile.Source, error) {
	source := &compile.Source{
		Compiler:    compile.Version,
		Started:     now,
		Name:        run.Name,
		Namespace:   run.Namespace,
		UID:         run.UID,
		Labels:      run.Labels,
		Annotations: run.Annotations,
		Spec:        run.Spec,
		Seniority:   seniority(run, run),
		Settings:    r.Settings(),
	}
	// This cluster's Tekton does not have the Tasks that came with the run.
	if _, sent := run.Annotations[embedding.BundleAnnotation]; sent {
		source.Settings.EmbedTasks = true
	}
	if owner := compile.PipelineRunOf(run); owner != nil {
		parent, err := r.Tekton.TektonV1().PipelineRuns(run.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err != nil {
			// The run waits even after a NotFound, since it is then about to be deleted with its parent.
			return nil, fmt.Errorf("reading the parent PipelineRun: %w", err)
		}
		source.Seniority, source.ParentTrace = seniority(parent, run), parent.Status.SpanContext
		if err := inherit(source, parent); err != nil {
			return nil, err
		}
	}
	if annotation, ok := run.Annotations[weft.PodTemplateAnnotation]; ok {
		source.PodTemplate = nil
		if err := json.Unmarshal([]byte(annotation), &source.PodTemplate); err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("annotation %s: %v; give a pod template as JSON", weft.PodTemplateAnnotation, err))
		}
	}
	if annotation, ok := run.Annotations[children.InheritedAnnotation]; ok {
		source.Inherited = compile.Inherited{}
		if err := json.Unmarshal([]byte(annotation), &source.Inherited); err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("annotation %s: %v; remove it, as only Weft sets it", children.InheritedAnnotation, err))
		}
	}
	if err := r.inheritDate(ctx, run, source); err != nil {
		return nil, err
	}
	if err := r.readAccessModes(ctx, source); err != nil {
		return nil, err
	}
	if err := r.readDefaultAffinity(ctx, source); err != nil {
		return nil, err
	}
	return source, nil
}
