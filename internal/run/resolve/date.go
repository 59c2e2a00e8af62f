package resolve

import (
	"context"
	"fmt"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
)

// inheritDate makes a resume that has no times of its own a run for the same time as the one that it resumes. If that one
// cannot be found or read, the plan's own look-up reports it.
func (r Resolver) inheritDate(ctx context.Context, run *v1beta1.CustomRun, source *compile.Source) error {
	from := source.Annotations[weft.ResumeFromAnnotation]
	if _, err := compile.ObjectName.Parse(from); err != nil || source.Annotations[weft.TriggerTimeAnnotation]+source.Annotations[weft.ScheduledTimeAnnotation] != "" {
		return nil //nolint:nilerr // it resumes nothing by that name
	}
	earlier, err := r.findNamed(ctx, run, from)
	var past *journal.Past
	if earlier != nil {
		_, past, err = journal.Open(ctx, r.Journals(run.Namespace), earlier, 0)
	}
	if err != nil && !apierrors.IsNotFound(err) && !journal.IsUnreadable(err) {
		return fmt.Errorf("reading the run to resume: %w", err)
	}
	if past == nil || past.Source == nil {
		return nil
	}
	times := map[string]string{weft.TriggerTimeAnnotation: past.Source.Started.UTC().Format(time.RFC3339)}
	for _, key := range []string{weft.TriggerTimeAnnotation, weft.ScheduledTimeAnnotation, weft.PreviousScheduledTimeAnnotation} {
		if value := past.Source.Annotations[key]; value != "" {
			times[key] = value
		}
	}
	source.Annotations = kmap.Union(times, source.Annotations)
	return nil
}
