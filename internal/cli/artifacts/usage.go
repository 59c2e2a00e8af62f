package artifacts

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// usage is what a namespace still needs of its artifact store.
type usage struct {
	named map[archive.Reference]bool
	// since is when the oldest archive was written that may be needed although nothing names it yet.
	since time.Time
	// unfinished is the run that since comes from, if one does.
	unfinished string
}

// mayNameArchives are the kinds, beside CustomRuns, in which a reference may be a result, a param or a default.
var mayNameArchives = []schema.GroupVersionKind{
	v1alpha1.SchemeGroupVersion.WithKind("CacheEntry"), v1alpha1.SchemeGroupVersion.WithKind("RunConfiguration"), v1alpha1.SchemeGroupVersion.WithKind("Graph"),
	tektonv1.SchemeGroupVersion.WithKind("PipelineRun"), tektonv1.SchemeGroupVersion.WithKind("Pipeline"),
}

// read looks through the namespace twice. Between two lists, a new run may take a reference from a cache entry that then expires.
func (u *usage) read(ctx context.Context, c *cluster.Client) error {
	finished := map[types.UID]bool{}
	for range 2 {
		for _, kind := range mayNameArchives {
			list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return c.Resource(kind).List(ctx, options)
			}
			if err := pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error { return u.add(object) }); err != nil {
				return err
			}
		}
		runs, err := c.ListRuns(ctx, c.Namespace, "")
		if err != nil {
			return err
		}
		for _, run := range runs {
			if finished[run.UID] && run.IsDone() {
				continue
			}
			if err := u.addRun(ctx, c, run); err != nil {
				return fmt.Errorf("nothing was deleted, since run %q may name any archive: %w", run.Name, err)
			}
			finished[run.UID] = run.IsDone()
		}
	}
	return nil
}

func (u *usage) addRun(ctx context.Context, c *cluster.Client, run *v1beta1.CustomRun) error {
	// The store's clock may be behind the API server's.
	const skew = 5 * time.Minute
	if began := run.CreationTimestamp.Add(-skew); !run.IsDone() && began.Before(u.since) {
		u.since, u.unfinished = began, run.Name
	}
	_, past, err := journal.Load(ctx, c.Weft.WeftV1alpha1().Journals(c.Namespace), run, status.Details(run).JournalBytes)
	if err != nil {
		return err
	}
	return cmp.Or(u.add(run), u.add(past))
}

func (u *usage) add(object any) error {
	text, err := json.Marshal(object)
	for _, reference := range archive.FindInText(string(text)) {
		u.named[reference] = true
	}
	return err
}
