package apiserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	filtered "github.com/tektoncd/pipeline/pkg/client/injection/informers/factory/filtered"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/reconciler/cacheentry"
	"weft.dev/weft/pkg/reconciler/claimhistory"
	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/semaphore"
)

// replica is one controller process. All that it sends passes its fault.
type replica struct {
	world *world
	impl  *controller.Impl
	// stop ends it in good order.
	stop  func()
	fault atomic.Pointer[fault]
	dead  atomic.Bool

	mutex sync.Mutex
	calls []call
}

// call is a request of the controller's.
type call struct {
	// action is a method and a resource, such as "PUT customruns/status".
	action string
	url    string
	body   []byte
	// code is the API server's answer, whatever the controller was told.
	code int
}

const (
	createTaskRun = "POST taskruns"
	createJournal = "POST journals"
	updateJournal = "PUT journals"
	loadJournal   = "GET journals"
	writeStatus   = "PUT customruns/status"
)

func (c call) writes() bool        { return !strings.HasPrefix(c.action, http.MethodGet) }
func (c call) writesJournal() bool { return c.action == createJournal || c.action == updateJournal }

// fault stands between the controller and the API server. If it calls send, the request takes effect
// and it learns the status code. If it returns an error, the controller gets that instead of the answer.
type fault func(c call, send func() int) error

var errConnectionLost = errors.New("the connection was lost")

// failing answers one action with an error, and does not send it.
func failing(action string, err error) fault {
	return func(c call, _ func() int) error {
		if c.action == action {
			return err
		}
		return nil
	}
}

type replicaOptions struct {
	fault fault
	lease *leaderelection.ComponentConfig
	// folders serves the kinds of config/compat too.
	folders bool
	// watcher replaces the world's settings.
	watcher configmap.Watcher
	// only replaces the usual controllers.
	only []injection.ControllerConstructor
}

func (w *world) start() *replica { return w.startWith(replicaOptions{}) }

func (w *world) startWith(options replicaOptions) *replica {
	r := &replica{world: w}
	r.inject(options.fault)
	restConfig := rest.CopyConfig(w.server.controller)
	restConfig.ContentType = "application/json"
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{r, next} })

	ctx, cancel := context.WithCancel(logging.WithLogger(context.Background(), zap.NewNop().Sugar()))
	ctx = injection.WithNamespaceScope(filtered.WithSelectors(ctx, weft.RunLabel), w.namespace)
	ctx, informers := injection.Default.SetupInformers(injection.WithConfig(ctx, restConfig), restConfig)
	if options.lease != nil {
		ctx = leaderelection.WithStandardLeaderElectorBuilder(ctx, kubeclient.Get(ctx), *options.lease)
	}
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: config.MapName}, Data: w.settings}
	var watcher configmap.Watcher = configmap.NewStaticWatcher(settings)
	if options.folders {
		watcher = withFolders{watcher}
	}
	if options.watcher != nil {
		watcher = options.watcher
	}
	constructors := options.only
	if constructors == nil {
		constructors = []injection.ControllerConstructor{customrun.NewController, semaphore.NewController, cacheentry.NewController, claimhistory.NewController}
	}
	var impls []*controller.Impl
	for _, construct := range constructors {
		impls = append(impls, construct(ctx, watcher))
	}
	r.impl = impls[0]
	w.must(watcher.Start(ctx.Done()))

	var running sync.WaitGroup
	r.stop = func() { cancel(); running.Wait() }
	w.Cleanup(r.crash)
	_, err := controller.RunInformers(ctx.Done(), informers...)
	w.must(err)
	running.Go(func() {
		if err := controller.StartAll(ctx, impls...); err != nil {
			w.Errorf("running the controller: %v", err)
		}
	})
	return r
}

// crash ends the replica with no last words.
func (r *replica) crash() {
	r.dead.Store(true)
	r.stop()
}

// inject replaces the fault. Nil heals it.
func (r *replica) inject(f fault) { r.fault.Store(&f) }

// sent lists the calls that reached the API server and match.
func (r *replica) sent(match func(call) bool) []call {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool { return !match(c) })
}

func (r *replica) count(action string) int {
	return len(r.sent(func(c call) bool { return c.action == action && !strings.Contains(c.url, "watch=true") }))
}

type transport struct {
	replica *replica
	next    http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	r := t.replica
	if r.dead.Load() {
		return nil, errConnectionLost
	}
	c, err := callOf(request)
	if err != nil {
		return nil, err
	}
	// The checkpoint of the watch of pods is written on a timer, and is no part of any run.
	if strings.Contains(c.url, "/leases") && strings.Contains(c.url+string(c.body), "weft-pod-watch") {
		request = request.Clone(request.Context())
		if c.body != nil {
			request.Body = io.NopCloser(bytes.NewReader(c.body))
		}
		return t.next.RoundTrip(request)
	}
	send := sync.OnceValue(func() int {
		copied := request.Clone(request.Context())
		if c.body != nil {
			copied.Body = io.NopCloser(bytes.NewReader(c.body))
		}
		if response, err = t.next.RoundTrip(copied); err == nil { //nolint:bodyclose // the caller does, or the fault below
			c.code = response.StatusCode
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.calls = append(r.calls, c)
			r.world.witness(c)
		}
		return c.code
	})
	if f := *r.fault.Load(); f != nil {
		if injected := f(c, send); injected != nil {
			if response != nil {
				response.Body.Close()
			}
			return responseOf(injected)
		}
	}
	send()
	return response, err
}

func callOf(request *http.Request) (c call, err error) {
	_, below, _ := strings.Cut(request.URL.Path, "/namespaces/")
	parts := append(strings.Split(below, "/"), "", "", "") // namespace, resource, name, subresource
	c = call{action: strings.TrimSuffix(request.Method+" "+parts[1]+"/"+parts[3], "/"), url: request.URL.String()}
	if request.Body != nil {
		defer request.Body.Close()
		c.body, err = io.ReadAll(request.Body)
	}
	return c, err
}

// responseOf gives an API error as the server would send it, and any other as a broken connection.
func responseOf(err error) (*http.Response, error) {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return nil, err
	}
	status := refusal.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	return &http.Response{
		StatusCode: int(status.Code), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, err
}
