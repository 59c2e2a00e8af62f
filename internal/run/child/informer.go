package child

import (
	"context"
	"io"
	"net/http"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned/scheme"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/json"

	"weft.dev/weft/pkg/apis/weft"
)

// NewTaskRunInformer watches the TaskRuns that descend from Weft's runs. Unlike the generated informer, it parses each
// event once. That one parses it five times, which would be a third of the controller's CPU.
func NewTaskRunInformer(tekton versioned.Interface, namespace string, resync time.Duration) cache.SharedIndexInformer {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = weft.RunLabel
			return tekton.TektonV1().TaskRuns(namespace).List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.Watch = weft.RunLabel, true
			stream, err := tekton.TektonV1().RESTClient().Get().NamespaceIfScoped(namespace, namespace != "").Resource("taskruns").
				VersionedParams(&options, scheme.ParameterCodec).Stream(ctx)
			if err != nil {
				return nil, err
			}
			reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
			return watch.NewStreamWatcher(newTaskRunEvents(stream), reporter), nil
		},
	}
	return cache.NewSharedIndexInformer(source, &tektonv1.TaskRun{}, resync, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
}

type taskRunEvents struct {
	stream  io.Closer
	decoder json.Decoder
}

func newTaskRunEvents(stream io.ReadCloser) taskRunEvents {
	return taskRunEvents{stream, json.NewDecoderCaseSensitivePreserveInts(stream)}
}

func (e taskRunEvents) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type watch.EventType `json:"type"`
		// The object of an ERROR is a Status, whose own fields lie beside those of a TaskRun.
		Object struct {
			*tektonv1.TaskRun
			Code    int32                 `json:"code"`
			Reason  metav1.StatusReason   `json:"reason"`
			Message string                `json:"message"`
			Details *metav1.StatusDetails `json:"details"`
		} `json:"object"`
	}
	object := &event.Object
	object.TaskRun = &tektonv1.TaskRun{}
	err := e.decoder.Decode(&event)
	if event.Type == watch.Error {
		// err says only that its status is a word.
		return event.Type, &metav1.Status{Status: metav1.StatusFailure, Code: object.Code, Reason: object.Reason, Message: object.Message, Details: object.Details}, nil
	}
	object.TypeMeta = metav1.TypeMeta{} // as the generated client leaves it
	return event.Type, object.TaskRun, err
}

func (e taskRunEvents) Close() { _ = e.stream.Close() }
