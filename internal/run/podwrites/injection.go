package podwrites

import (
	"context"
	"errors"

	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"knative.dev/pkg/client/injection/kube/informers/factory"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"

	historyinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/claimhistory"
)

// Key is the context key of the Watcher that a process's controllers share.
type Key struct{}

// Get returns that Watcher.
func Get(ctx context.Context) *Watcher { return ctx.Value(Key{}).(*Watcher) }

// Informer returns the informer of the pods, whose objects only a Watcher can read.
func Informer(ctx context.Context) cache.SharedIndexInformer {
	return factory.Get(ctx).Core().V1().Pods().Informer()
}

func init() {
	injection.Default.RegisterInformer(func(ctx context.Context) (context.Context, controller.Informer) {
		pods, runs := Informer(ctx), customruninformer.Get(ctx).Informer()
		watcher := New(clock.RealClock{}, pods.GetIndexer(), historyinformer.Get(ctx).Informer().GetStore(), runs.GetStore(), runs.HasSynced)
		if err := errors.Join(pods.AddIndexers(Indexers), pods.SetTransform(watcher.Transform)); err != nil {
			logging.FromContext(ctx).Fatalw("Setting up the informer of pods", zap.Error(err))
		}
		return context.WithValue(ctx, Key{}, watcher), pods
	})
}
