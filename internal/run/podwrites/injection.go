package podwrites

import (
	"context"
	"strings"

	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/system"

	historyinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/claimhistory"
)

// Key is the context key of the Watcher that a process's controllers share.
type Key struct{}

type informerKey struct{}

// Get returns that Watcher.
func Get(ctx context.Context) *Watcher { return ctx.Value(Key{}).(*Watcher) }

// Informer returns the informer of the pods, whose objects only a Watcher can read.
func Informer(ctx context.Context) cache.SharedIndexInformer {
	return ctx.Value(informerKey{}).(cache.SharedIndexInformer)
}

// informer replays what it has missed before each list, and keeps the checkpoint for the next process.
type informer struct {
	cache.SharedIndexInformer
	watcher    *Watcher
	pods       corev1client.PodInterface
	checkpoint checkpoint
	// others say whether the ClaimHistories and the runs have been listed.
	others []cache.InformerSynced
	logger *zap.SugaredLogger
}

func init() {
	injection.Default.RegisterInformer(func(ctx context.Context) (context.Context, controller.Informer) {
		client, scope := kubeclient.Get(ctx), injection.GetNamespaceScope(ctx)
		histories, runs := historyinformer.Get(ctx).Informer(), customruninformer.Get(ctx).Informer()
		i := &informer{
			pods: client.CoreV1().Pods(scope), others: []cache.InformerSynced{histories.HasSynced, runs.HasSynced}, logger: logging.FromContext(ctx),
			checkpoint: checkpoint{client.CoordinationV1().Leases(system.Namespace()), strings.TrimSuffix("weft-pod-watch."+scope, ".")},
		}
		source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.watch}, client)
		i.SharedIndexInformer = cache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, Indexers)
		i.watcher = New(clock.RealClock{}, i.GetIndexer(), histories.GetStore(), runs.GetStore())
		if err := i.SetTransform(i.watcher.Transform); err != nil {
			i.logger.Fatalw("Setting up the informer of pods", zap.Error(err))
		}
		return context.WithValue(context.WithValue(ctx, Key{}, i.watcher), informerKey{}, i), i
	})
}

// Run implements controller.Informer. A pod's event means something only once the runs and the histories are known.
func (i *informer) Run(stop <-chan struct{}) {
	if !cache.WaitForCacheSync(stop, i.others...) {
		return
	}
	ctx, cancel := context.WithCancel(logging.WithLogger(context.Background(), i.logger))
	defer cancel()
	go func() {
		if cache.WaitForCacheSync(stop, i.HasSynced) {
			i.checkpoint.follow(ctx, i.watcher, i.LastSyncResourceVersion)
		}
	}()
	i.SharedIndexInformer.Run(stop)
}

func (i *informer) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		if err := i.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	return i.pods.List(ctx, options)
}

func (i *informer) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// Such a watch stands in for a list.
	if options.SendInitialEvents != nil {
		if err := i.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	return i.pods.Watch(ctx, options)
}

func (i *informer) catchUp(ctx context.Context) (err error) {
	if len(i.watcher.histories.ListKeys()) == 0 {
		i.watcher.behind.Store(false)
		return nil
	}
	since := i.LastSyncResourceVersion()
	if since == "" {
		if since, err = i.checkpoint.load(ctx); err != nil {
			return err
		}
	}
	return i.watcher.Replay(logging.WithLogger(ctx, i.logger), i.pods, since)
}
