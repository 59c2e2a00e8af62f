package customrun

import (
	"context"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	filtered "github.com/tektoncd/pipeline/pkg/client/injection/informers/factory/filtered"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/injection"

	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
)

// This replaces the generated TaskRun informer. It works because a factory keeps the first informer of each type, and
// injection sets up all factories before any informer.
func init() {
	injection.Default.RegisterInformerFactory(func(ctx context.Context) context.Context {
		filtered.Get(ctx, weft.RunLabel).InformerFor(&tektonv1.TaskRun{}, func(tekton versioned.Interface, resync time.Duration) cache.SharedIndexInformer {
			return child.NewTaskRunInformer(tekton, injection.GetNamespaceScope(ctx), resync)
		})
		return ctx
	})
}
