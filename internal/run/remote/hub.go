package remote

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/injection"
	clusterclients "open-cluster-management.io/api/client/cluster/clientset/versioned/typed/cluster/v1beta1"
	workclients "open-cluster-management.io/api/client/work/clientset/versioned/typed/work/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
)

// CompatFolder is the folder of config/compat that lets Weft send work to other clusters.
const CompatFolder = "ocm"

// Client reads ManifestWorks live, while config/compat/ocm is installed.
type Client struct {
	group *compat.Group
	works workclients.WorkV1Interface
}

// NewClient is for a controller's constructor. In a context with no REST config, OCM is never served.
func NewClient(ctx context.Context, watcher configmap.Watcher) Client {
	if injection.GetConfig(ctx) == nil {
		return Client{group: &compat.Group{}}
	}
	return Client{group: compat.Watch(ctx, watcher, CompatFolder), works: workclients.NewForConfigOrDie(injection.GetConfig(ctx))}
}

// Hub is the child.Kind of remote runs, and knows the decisions of Placements.
type Hub struct {
	Client
	clock    clock.PassiveClock
	settings func() config.Settings
	caches   atomic.Pointer[caches]
}

// caches are empty while OCM is not served.
type caches struct {
	works, decisions cache.Indexer
	// decided is false until the informer of PlacementDecisions has synced.
	decided func() bool
	// placement reads live, since a cached Placement could be older than its decisions.
	placement func(namespace, name string) (*clusterv1beta1.Placement, error)
}

const readTimeout = 10 * time.Second

const byRunUID, byRunName, byLoad, byPlacement = "run", "sender", "load", "placement"

var (
	workIndexes = cache.Indexers{
		child.ByFinalizer: child.IndexByFinalizer(func(work metav1.Object) string { return work.GetLabels()[labelRunNamespace] }),
		byRunName: func(object any) ([]string, error) {
			if work := object.(metav1.Object); work.GetDeletionTimestamp() == nil {
				return []string{work.GetLabels()[labelRunNamespace] + "/" + work.GetLabels()[weft.RunLabel]}, nil
			}
			return nil, nil
		},
		// An unfinished work has two keys: its cluster, and its cluster with its run.
		byLoad: func(object any) ([]string, error) {
			if work := StatusOf(object); !work.Done() {
				return []string{work.Cluster, work.Cluster + "/" + string(work.Owner.UID)}, nil
			}
			return nil, nil
		},
		byRunUID: func(work any) ([]string, error) {
			return []string{work.(metav1.Object).GetLabels()[weft.RunUIDLabel]}, nil
		},
	}
	decisionIndexes = cache.Indexers{byPlacement: func(object any) ([]string, error) {
		decision := object.(metav1.Object)
		return []string{decision.GetNamespace() + "/" + decision.GetLabels()[clusterv1beta1.PlacementLabel]}, nil
	}}
)

// NewHub is for a controller's constructor. The handler gets the events of Weft's works, which StatusOf reads.
func NewHub(ctx context.Context, watcher configmap.Watcher, clock clock.PassiveClock, settings func() config.Settings, handler cache.ResourceEventHandler) *Hub {
	h := &Hub{Client: NewClient(ctx, watcher), clock: clock, settings: settings}
	empty := &caches{works: cache.NewIndexer(cache.MetaNamespaceKeyFunc, workIndexes), decided: func() bool { return false }}
	h.caches.Store(empty)
	selector, scope := labelRunNamespace, injection.GetNamespaceScope(ctx)
	if scope != metav1.NamespaceAll {
		selector += "=" + scope
	}
	h.group.WhileInstalled(func(ctx context.Context) {
		clusters := clusterclients.NewForConfigOrDie(injection.GetConfig(ctx))
		works := cache.NewSharedIndexInformer(source(h.works.RESTClient(), "manifestworks", metav1.NamespaceAll, selector), &workv1.ManifestWork{}, 0, workIndexes)
		decisions := cache.NewSharedIndexInformer(
			source(clusters.RESTClient(), "placementdecisions", scope, clusterv1beta1.PlacementLabel), &clusterv1beta1.PlacementDecision{}, 0, decisionIndexes)
		// Only an informer that has started refuses these.
		_, _ = works.SetTransform(trim), decisions.SetTransform(h.stamp)
		_, _ = works.AddEventHandler(handler)
		quiet := quietWithoutOCM(cache.DefaultWatchErrorHandler)
		_, _ = works.SetWatchErrorHandlerWithContext(quiet), decisions.SetWatchErrorHandlerWithContext(quiet)
		placement := func(namespace, name string) (*clusterv1beta1.Placement, error) {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			return clusters.Placements(namespace).Get(ctx, name, metav1.GetOptions{})
		}
		filled := &caches{works.GetIndexer(), decisions.GetIndexer(), decisions.HasSynced, placement}
		h.caches.Store(filled)
		defer h.caches.CompareAndSwap(filled, empty)
		go decisions.RunWithContext(ctx)
		works.RunWithContext(ctx)
	})
	return h
}

func (h *Hub) cache() *caches { return h.caches.Load() }

func source(client rest.Interface, resource, namespace, selector string) cache.ListerWatcher {
	return cache.NewFilteredListWatchFromClient(client, resource, namespace, func(options *metav1.ListOptions) {
		options.LabelSelector, options.FieldSelector = selector, fields.Everything().String()
	})
}

func trim(object any) (any, error) {
	if work, ok := object.(*workv1.ManifestWork); ok {
		work.ManagedFields, work.Spec = nil, workv1.ManifestWorkSpec{}
	}
	return object, nil
}
