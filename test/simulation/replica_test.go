package simulation

import (
	"context"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing/synctest"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	pipelineruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/pipelinerun"
	taskruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/taskrun/filtered"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	tektonlisters "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1"
	v1beta1listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kube "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/run/podio"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/internal/run/tracker"
	"weft.dev/weft/pkg/apis/weft"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	approvalinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/approval"
	entryinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/cacheentry"
	graphinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/graph"
	kfpinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipeline"
	configinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/runconfiguration"
	semaphoreinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/semaphore"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/semaphore"
)

// replica is one controller process: the real controllers and work queues, with modelled clients, informers and workers.
type replica struct {
	world     *world
	number    int
	informers map[string]*informer
	queues    []*queue
	workers   []*worker
	stop      context.CancelFunc

	leads, dead bool
	frozenUntil time.Time
}

func (r *replica) String() string { return "replica " + strconv.Itoa(r.number) }

// queue stands in for the goroutines that would serve a controller's work queue.
type queue struct {
	*controller.Impl
	handedOut chan types.NamespacedName
	due, busy map[string]bool
}

var quiet = logging.WithLogger(context.Background(), zap.NewNop().Sugar())

func (w *world) startReplica() *replica {
	r := &replica{world: w, number: len(w.replicas), informers: map[string]*informer{}}
	w.replicas = append(w.replicas, r)
	ctx, stop := context.WithCancel(quiet)
	r.stop = stop
	for key, value := range map[any]any{
		tektonclient.Key{}: tektonClient{replica: r}, weftclient.Key{}: weftClient{replica: r},
		kube.Key{}: kubeClient{replica: r}, dynamicclient.Key{}: dynamicClient{replica: r}, podio.Key{}: podsClient{r},
		tracker.SerialKey{}: true, podwrites.Key{}: podwrites.Recorded(nil),

		taskruninformer.Key{Selector: weft.RunLabel}: watching(r, w.taskRuns, tektonlisters.NewTaskRunLister),
		pipelineruninformer.Key{}:                    watching(r, w.pipelineRuns, tektonlisters.NewPipelineRunLister),

		customruninformer.Key{}: watching(r, w.customRuns, v1beta1listers.NewCustomRunLister),
		semaphoreinformer.Key{}: watching(r, w.semaphores, listers.NewSemaphoreLister),
		approvalinformer.Key{}:  watching(r, w.approvals, listers.NewApprovalLister),
		entryinformer.Key{}:     watching(r, w.cacheEntries, listers.NewCacheEntryLister),
		graphinformer.Key{}:     watching(r, &table{world: w, resource: "graphs"}, listers.NewGraphLister),
		kfpinformer.Key{}:       watching(r, &table{world: w, resource: "kfppipelines"}, listers.NewKFPPipelineLister),
		configinformer.Key{}:    watching(r, &table{world: w, resource: "runconfigurations"}, listers.NewRunConfigurationLister),
	} {
		ctx = context.WithValue(ctx, key, value)
	}
	if w.anyTask(func(t *task) bool { return t.Cluster != "" }) {
		ctx = r.withHub(ctx)
	}
	watcher := &settings{world: w}
	for _, impl := range []*controller.Impl{customrun.NewController(ctx, watcher), semaphore.NewController(ctx, watcher)} {
		q := &queue{Impl: impl, handedOut: make(chan types.NamespacedName, 16), due: map[string]bool{}, busy: map[string]bool{}}
		r.queues = append(r.queues, q)
		go q.pump(ctx, w.queued)
	}
	must(watcher.Start(nil))
	for _, t := range w.tables {
		if i := r.informers[t.resource]; i != nil {
			i.start()
		}
	}
	synctest.Wait()
	return r
}

// settings is the ConfigMaps of an installation with every folder applied.
type settings struct {
	world  *world
	starts []func()
}

func (s *settings) Watch(name string, observers ...configmap.Observer) {
	s.WatchWithDefault(corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, observers...)
}

func (s *settings) WatchWithDefault(stored corev1.ConfigMap, observers ...configmap.Observer) {
	stored.UID, stored.Data = "applied", map[string]string{"kfp-launcher-image": "launcher", "kfp-transfer-image": "transfer"}
	if s.world.anyTask(func(t *task) bool { return t.Cluster != "" }) {
		stored.Data["remote-targets"] = "[{namespace: " + namespace + ", clusters: ['*']}]"
	}
	if s.world.Prunes {
		stored.Data["keep-succeeded"] = "0"
	}
	for _, observe := range observers {
		s.starts = append(s.starts, func() { observe(&stored) })
	}
}

func (s *settings) Start(<-chan struct{}) error {
	for _, start := range s.starts {
		start()
	}
	return nil
}

func (q *queue) pump(ctx context.Context, queued chan<- struct{}) {
	for {
		key, stopped := q.WorkQueue().Get()
		if stopped {
			return
		}
		q.WorkQueue().Done(key)
		select {
		case q.handedOut <- key.(types.NamespacedName):
		case <-ctx.Done():
		}
		select {
		case queued <- struct{}{}:
		default:
		}
	}
}

// after is the world's, for what a crash ends and a freeze holds up.
func (r *replica) after(delay time.Duration, do func()) {
	r.world.after(delay, func() {
		switch left := r.frozenUntil.Sub(r.world.now); {
		case r.dead:
		case left > 0:
			r.after(left, do)
		default:
			do()
		}
	})
}

// dispatch gives a worker to each key that is due. Sorting takes out the order in which goroutines happened to queue them.
func (r *replica) dispatch() {
	for _, q := range r.queues {
		for len(q.handedOut) > 0 {
			q.due[(<-q.handedOut).Name] = true
			synctest.Wait()
		}
		if len(q.due) == 0 || r.dead {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(q.due)) {
			if !q.busy[name] {
				q.busy[name] = true
				r.after(time.Millisecond+r.world.lag("queue", 100), func() { r.reconcile(q, name) })
			}
		}
	}
}

// worker is a coroutine, which gives up its turn at each request.
type worker struct {
	replica *replica
	job     func()
	view    view
	next    func() (struct{}, bool)
	yield   func(struct{}) bool
	stop    func()
}

func (r *replica) idleWorker() *worker {
	if at := slices.IndexFunc(r.workers, func(k *worker) bool { return k.job == nil }); at >= 0 {
		return r.workers[at]
	}
	k := &worker{replica: r}
	k.next, k.stop = iter.Pull(func(yield func(struct{}) bool) {
		for k.yield = yield; ; {
			k.job()
			k.job = nil
			if !yield(struct{}{}) {
				return
			}
		}
	})
	r.workers = append(r.workers, k)
	return k
}

func (r *replica) reconcile(q *queue, name string) {
	delete(q.due, name)
	k, key := r.idleWorker(), types.NamespacedName{Namespace: namespace, Name: name}
	cached, _, _ := r.informers["customruns"].indexer.GetByKey(key.String()) // an indexer does not fail
	parent, _, _ := r.informers["pipelineruns"].indexer.GetByKey(namespace + "/" + parentName(name))
	k.view.at = r.world.now
	k.view.run, _ = cached.(*v1beta1.CustomRun)
	k.view.parent, _ = parent.(*tektonv1.PipelineRun)
	k.job = func() {
		r.world.tracef("%s reconciles %s", r, name)
		err := q.Reconciler.Reconcile(quiet, key.String())
		delete(q.busy, name)
		if err == nil || controller.IsSkipKey(err) || controller.IsPermanentError(err) {
			q.WorkQueue().Forget(key)
		} else {
			q.WorkQueue().AddRateLimited(key)
		}
	}
	k.resume()
}

func (k *worker) resume() {
	w := k.replica.world
	w.running = k
	k.next()
	// A retry on conflict sleeps for a random time. Rounding that up keeps the clock the seed's alone.
	const longestRetrySleep = 200 * time.Millisecond
	if time.Now().After(w.now) {
		time.Sleep(time.Until(w.now.Add(longestRetrySleep)))
	}
}

func (k *worker) wait(delay time.Duration) {
	k.replica.after(delay, k.resume)
	k.yield(struct{}{})
}

// crash lets each worker unwind, with every request failing unsent.
func (r *replica) crash() {
	r.dead, r.leads = true, false
	for _, k := range r.workers {
		k.stop()
	}
	r.stop()
	for _, q := range r.queues {
		q.shutDown()
	}
	r.workers, r.queues, r.informers = nil, nil, nil
}

// shutDown joins the two lanes of knative's queue first. Its consumer otherwise spins from
// the close of one until that of the other, which on a busy core takes longer than a whole seed.
func (q *queue) shutDown() {
	synctest.Wait()
	lanes := reflect.ValueOf(q.WorkQueue()).Elem().FieldByName("q").Elem()
	lane := func(name string) *chan any { return (*chan any)(lanes.FieldByName(name).Addr().UnsafePointer()) }
	*lane("slowChan") = *lane("fastChan")
	q.WorkQueue().ShutDown()
}

// takeOver makes a standby, or else a new replica, the leader. Those that lead already find out only after the overlap.
func (w *world) takeOver(overlap time.Duration) {
	var next *replica
	for _, r := range w.replicas {
		if r.leads {
			r.after(overlap, r.resign)
		} else if !r.dead && !w.now.Before(r.frozenUntil) {
			next = r
		}
	}
	if next == nil {
		next = w.startReplica()
	}
	w.tracef("%s leads", next)
	next.leads, w.leader = true, next
	for _, q := range next.queues {
		must(q.Reconciler.(reconciler.LeaderAware).Promote(reconciler.UniversalBucket(), q.MaybeEnqueueBucketKey))
	}
}

func (r *replica) resign() {
	if r.world.leader == r {
		return // it has won the lease back since
	}
	r.world.tracef("%s no longer leads", r)
	r.leads = false
	for _, q := range r.queues {
		q.Reconciler.(reconciler.LeaderAware).Demote(reconciler.UniversalBucket())
	}
}
