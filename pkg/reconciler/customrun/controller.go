// Package customrun reconciles the CustomRuns of every kind that Weft serves. It filters the informers' events
// (events.go), keeps a runner for each unfinished run (reconciler.go), and cleans up after runs that have ended
// (cleanup.go). Package internal/run/runner says how an event leads to the next child.
package customrun

import (
	"context"
	"errors"

	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	pipelineruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/pipelinerun"
	taskruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/taskrun/filtered"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/podio"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/reuse"
	"weft.dev/weft/internal/run/runner"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/internal/run/tracker"
	"weft.dev/weft/pkg/apis/weft"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	approvalinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/approval"
	entryinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/cacheentry"
	graphinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/graph"
	kfpinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipeline"
)

// workers is how many runs are worked on at once. A pass mostly waits for the API server.
const workers = 16

// NewController makes the controller. The context must give Tekton's filtered
// informer factory the selector weft.RunLabel, before injection starts.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	tekton, own := tektonclient.Get(ctx), weftclient.Get(ctx)
	runs := customruninformer.Get(ctx)

	taskRuns, errTaskRuns := child.TaskRuns(tekton, taskruninformer.Get(ctx, weft.RunLabel).Informer())
	pipelineRuns, errPipelineRuns := child.PipelineRuns(tekton, pipelineruninformer.Get(ctx).Informer())
	customRuns, errCustomRuns := child.CustomRuns(tekton, runs.Informer())
	approvals, errApprovals := child.NewApprovals(own, approvalinformer.Get(ctx).Informer())
	entries, errEntries := reuse.NewCache(own, entryinformer.Get(ctx).Informer().GetIndexer())
	telemetry, errTelemetry := newTelemetry(ctx)
	if err := errors.Join(errTelemetry, errTaskRuns, errPipelineRuns, errCustomRuns, errApprovals, errEntries); err != nil {
		logger.Fatalw("Setting up the informers", zap.Error(err))
	}

	journals := func(namespace string) journal.Store { return own.WeftV1alpha1().Journals(namespace) }
	settings, core := watchSettings(ctx, watcher), child.Core{Client: kubeclient.Get(ctx), Tekton: tekton}
	wallClock := clock.RealClock{}
	r := &reconciler{
		clock:    wallClock,
		logger:   logger,
		core:     core,
		lister:   runs.Lister(),
		runners:  map[types.NamespacedName]runnerEntry{},
		cleanups: map[types.NamespacedName]*cleanup{},
		cluster: &runner.Cluster{
			Journals: journals,
			Runs:     func(namespace string) status.Client { return tekton.TektonV1beta1().CustomRuns(namespace) },
			Cluster: tracker.Cluster{Clock: wallClock, Core: core, Pods: podio.Get(ctx), Serial: ctx.Value(tracker.SerialKey{}) != nil, Children: map[string]child.Kind{
				children.TaskRun: taskRuns, children.PipelineRun: pipelineRuns, children.CustomRun: customRuns,
				children.ClaimChangeKind: child.ClaimChanges{Client: kubeclient.Get(ctx).CoreV1()},
			}},
			Tekton:          tekton,
			Settings:        settings,
			Approvals:       approvals,
			Cache:           entries,
			PodWrites:       podwrites.Get(ctx),
			Telemetry:       telemetry,
			CompilerFor:     all.Kinds.CompilerFor,
			StatusFormatFor: all.Kinds.StatusFormatFor,
		},
	}
	r.hub = remote.NewHub(ctx, watcher, wallClock, settings, childEvents(remote.StatusOf, r.notify))
	r.cluster.Children[children.ManifestWork], r.cluster.Placements = r.hub, r.hub
	r.cluster.Resolver = resolve.Resolver{
		Tekton: tekton, Dynamic: dynamicclient.Get(ctx), Settings: settings, Placements: r.hub, Journals: journals,
		Handlers: all.Kinds.Handlers, ClaimRules: all.Kinds.ClaimRules,
	}
	r.PromoteFunc, r.DemoteFunc = r.promote, r.demote
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "customrun", Logger: wiring.Quiet(logger), Concurrency: workers})
	r.wakeAfter, r.cluster.WakeAfter = impl.EnqueueKeyAfter, impl.EnqueueKeyAfter
	r.watchGroups(ctx, watcher)
	r.watchParents(ctx)
	r.watchConfigurations(ctx)

	wiring.Watch(ctx, runs.Informer(), counted(telemetry, "run", func(passed func()) cache.ResourceEventHandler {
		return runEvents(func(key types.NamespacedName) { passed(); impl.EnqueueKey(key) })
	}))
	for name, kind := range map[string]child.Watched{children.TaskRun: taskRuns, children.PipelineRun: pipelineRuns, children.CustomRun: customRuns} {
		wiring.Watch(ctx, kind.Informer(), counted(telemetry, name, func(passed func()) cache.ResourceEventHandler {
			return childEvents(kind.StatusOf, func(owner types.NamespacedName, status child.Status) { passed(); r.notify(owner, status) })
		}))
	}
	wiring.Watch(ctx, approvalinformer.Get(ctx).Informer(), approvalEvents(impl.EnqueueKey))
	wiring.Watch(ctx, graphinformer.Get(ctx).Informer(), definitionEvents(r.notifyOfDefinition))
	wiring.Watch(ctx, kfpinformer.Get(ctx).Informer(), definitionEvents(r.notifyOfDefinition))
	r.watchLocks(ctx, impl.EnqueueKey)
	return impl
}
