package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonv1clients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/typed/pipeline/v1"
	v1beta1clients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/typed/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	coreclients "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclients "weft.dev/weft/pkg/client/clientset/versioned"
	v1alpha1clients "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
)

// client is a generated client's interface over a table. Objects are copied both ways, as the wire would.
type client[T object, List any] struct {
	replica *replica
	table   *table
}

var errNotModelled = errors.New("the simulation does not model this call")

func (c client[T, List]) send(ctx context.Context, verb, name string, do func() (object, error)) (T, error) {
	return c.sendAdmitted(ctx, verb, name, admitAll, do)
}

func (c client[T, List]) sendAdmitted(ctx context.Context, verb, name string, admit func() error, do func() (object, error)) (answer T, err error) {
	var stored object
	err = c.replica.callAdmitted(ctx, request{verb, c.table.resource, name}, admit, func() (err error) { stored, err = do(); return err })
	if err == nil {
		answer = copyOf(stored).(T)
	}
	return answer, err
}

func (c client[T, List]) Create(ctx context.Context, made T, _ metav1.CreateOptions) (T, error) {
	made = copyOf(made)
	admit := func() error { return c.table.admitCreate(made) }
	return c.sendAdmitted(ctx, "create", made.GetName(), admit, func() (object, error) { return c.table.insert(made) })
}

func (c client[T, List]) Update(ctx context.Context, next T, _ metav1.UpdateOptions) (T, error) {
	next = copyOf(next)
	return c.send(ctx, "update", next.GetName(), func() (object, error) { return c.table.update(next) })
}

func (c client[T, List]) UpdateStatus(ctx context.Context, next T, _ metav1.UpdateOptions) (T, error) {
	next = copyOf(next)
	return c.send(ctx, "status", next.GetName(), func() (object, error) { return c.table.updateStatus(next) })
}

func (c client[T, List]) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (T, error) {
	return c.send(ctx, "patch", name, func() (object, error) { return c.table.patch(name, kind, patch) })
}

func (c client[T, List]) Get(ctx context.Context, name string, _ metav1.GetOptions) (T, error) {
	return c.send(ctx, "get", name, func() (object, error) { return c.table.get(name) })
}

func (c client[T, List]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return c.replica.call(ctx, request{"delete", c.table.resource, name}, func() error { return c.table.delete(name, options.Preconditions) })
}

func (c client[T, List]) List(ctx context.Context, options metav1.ListOptions) (*List, error) {
	list, selected := new(List), fields.ParseSelectorOrDie(options.FieldSelector)
	return list, c.replica.call(ctx, request{"list", c.table.resource, options.LabelSelector}, func() error {
		var items []runtime.Object
		for _, stored := range c.table.list(options.LabelSelector) {
			if !selected.Matches(fieldsOf(stored)) {
				continue
			}
			items = append(items, stored.DeepCopyObject())
			if c.table == c.replica.world.journals {
				c.replica.world.ownerOf(stored).shownTo(c.replica)
			}
		}
		return meta.SetList(any(list).(runtime.Object), items)
	})
}

func fieldsOf(o object) fields.Set {
	set := fields.Set{"metadata.name": o.GetName()}
	if pod, ok := o.(*corev1.Pod); ok {
		set["status.phase"] = string(pod.Status.Phase)
	}
	return set
}

func (client[T, List]) DeleteCollection(context.Context, metav1.DeleteOptions, metav1.ListOptions) error {
	return errNotModelled
}

func (client[T, List]) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return nil, errNotModelled
}

// Each of these embeds a nil interface, so a call that is not modelled panics.
type (
	tektonClient struct {
		tektonclients.Interface
		tektonv1clients.TektonV1Interface
		*replica
	}
	tektonBetaClient struct {
		v1beta1clients.TektonV1beta1Interface
		*replica
	}
	weftClient struct {
		weftclients.Interface
		v1alpha1clients.WeftV1alpha1Interface
		*replica
	}
	kubeClient struct {
		kubernetes.Interface
		*replica
	}
	coreClient struct {
		coreclients.CoreV1Interface
		*replica
	}
	podClient struct {
		client[*corev1.Pod, corev1.PodList]
		unmodelledPods
	}
	claimClient struct {
		client[*corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList]
		unmodelledClaims
	}
	// These lie one level deeper than client, whose methods therefore win.
	unmodelledPods   struct{ coreclients.PodInterface }
	unmodelledClaims struct {
		coreclients.PersistentVolumeClaimInterface
	}

	eventClient struct {
		coreclients.EventInterface
		*replica
	}
	dynamicClient struct {
		dynamic.NamespaceableResourceInterface
		*replica
		resource string
	}
)

func (c tektonClient) TektonV1() tektonv1clients.TektonV1Interface { return c }

func (c tektonClient) TektonV1beta1() v1beta1clients.TektonV1beta1Interface {
	return tektonBetaClient{replica: c.replica}
}

func (c tektonClient) TaskRuns(string) tektonv1clients.TaskRunInterface {
	return client[*tektonv1.TaskRun, tektonv1.TaskRunList]{c.replica, c.world.taskRuns}
}

func (c tektonClient) PipelineRuns(string) tektonv1clients.PipelineRunInterface {
	return client[*tektonv1.PipelineRun, tektonv1.PipelineRunList]{c.replica, c.world.pipelineRuns}
}

func (c tektonBetaClient) CustomRuns(string) v1beta1clients.CustomRunInterface {
	return client[*v1beta1.CustomRun, v1beta1.CustomRunList]{c.replica, c.world.customRuns}
}

func (c weftClient) WeftV1alpha1() v1alpha1clients.WeftV1alpha1Interface { return c }

func (c weftClient) Journals(string) v1alpha1clients.JournalInterface {
	return client[*v1alpha1.Journal, v1alpha1.JournalList]{c.replica, c.world.journals}
}

func (c weftClient) Semaphores(string) v1alpha1clients.SemaphoreInterface {
	return client[*v1alpha1.Semaphore, v1alpha1.SemaphoreList]{c.replica, c.world.semaphores}
}

func (c weftClient) Approvals(string) v1alpha1clients.ApprovalInterface {
	return client[*v1alpha1.Approval, v1alpha1.ApprovalList]{c.replica, c.world.approvals}
}

func (c weftClient) CacheEntries(string) v1alpha1clients.CacheEntryInterface {
	return client[*v1alpha1.CacheEntry, v1alpha1.CacheEntryList]{c.replica, c.world.cacheEntries}
}

func (c weftClient) ClaimHistories(string) v1alpha1clients.ClaimHistoryInterface {
	return client[*v1alpha1.ClaimHistory, v1alpha1.ClaimHistoryList]{c.replica, c.world.claimHistories}
}

func (c kubeClient) CoreV1() coreclients.CoreV1Interface { return coreClient{replica: c.replica} }

// RESTClient is asked only whether the cluster is OpenShift.
func (coreClient) RESTClient() rest.Interface {
	return &restfake.RESTClient{NegotiatedSerializer: scheme.Codecs, Resp: &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}}
}

func (c coreClient) Pods(string) coreclients.PodInterface {
	return podClient{client: client[*corev1.Pod, corev1.PodList]{c.replica, c.world.pods}}
}

func (c coreClient) PersistentVolumeClaims(string) coreclients.PersistentVolumeClaimInterface {
	return claimClient{client: client[*corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList]{c.replica, c.world.claims}}
}

func (c coreClient) Events(string) coreclients.EventInterface { return eventClient{replica: c.replica} }

// The model's kubelet records no events.
func (c eventClient) List(ctx context.Context, _ metav1.ListOptions) (*corev1.EventList, error) {
	return &corev1.EventList{}, c.call(ctx, request{"list", "events", ""}, func() error { return nil })
}

// Events are sent from a goroutine of their own, and nothing reads them.
func (eventClient) CreateWithEventNamespace(event *corev1.Event) (*corev1.Event, error) {
	return event, nil
}

func (eventClient) PatchWithEventNamespace(event *corev1.Event, _ []byte) (*corev1.Event, error) {
	return event, nil
}

func (c dynamicClient) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return dynamicClient{replica: c.replica, resource: resource.Resource}
}

func (c dynamicClient) Namespace(string) dynamic.ResourceInterface { return c }

func (c dynamicClient) Get(ctx context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	found := &unstructured.Unstructured{Object: map[string]any{}}
	return found, c.call(ctx, request{"get", c.resource, name}, func() error {
		if claim := c.world.claims.objects[name]; claim != nil {
			found.SetName(name)
			found.SetUID(claim.GetUID())
			return nil
		}
		spec := c.world.definitions[c.resource+"/"+name]
		if spec == nil {
			return apierrors.NewNotFound(schema.GroupResource{Resource: c.resource}, name)
		}
		found.Object["spec"] = json.RawMessage(encode(spec))
		return nil
	})
}
