package apiserver

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"knative.dev/pkg/injection"

	"weft.dev/weft/pkg/reconciler/cloudevents"
	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/retention"
)

func TestACloudEventOutlastsAnOutageOfTheSinkAndOfTheController(t *testing.T) {
	w := newWorld(t)
	var refused atomic.Int64
	var up atomic.Bool
	received := make(chan *event.Event, 10)
	sink := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		switch e, err := cehttp.NewEventFromHTTPRequest(request); {
		case request.Method == http.MethodGet:
		case up.Load() && err == nil:
			received <- e
		case refused.Add(1) == 1:
			http.Redirect(reply, request, "/login", http.StatusFound)
		default:
			reply.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer sink.Close()
	controllers := replicaOptions{only: []injection.ControllerConstructor{customrun.NewController, cloudevents.NewController, retention.NewController}}
	w.submit(passing, named("earlier"))
	first := w.startWith(controllers)
	w.awaitRuns("earlier")
	first.crash()

	w.settings = map[string]string{"cloud-events-sink": sink.URL, "kfp-launcher-image": "launcher", "kfp-transfer-image": "transfer"}
	w.submit("{retention: {afterSuccess: 0s}, "+importing("s3://models/7")+"}", func(run *v1beta1.CustomRun) { run.Spec.CustomSpec.Kind = "KFPPipeline" })
	second := w.startWith(controllers)
	run := w.awaitEnd("Succeeded", "")
	w.eventually("another try", func() bool { return refused.Load() > 1 })
	second.crash()
	w.run()

	up.Store(true)
	w.settings["retention-after-success"] = "7d" // a typo must lose no event
	w.startWith(controllers)
	w.eventually("the event", func() bool { return len(received) > 0 })
	e := <-received
	for _, want := range []string{`"succeeded":true`, `"results":{"model":"s3://models/7"}`, `{"path":"find","name":"artifact","url":"s3://models/7"`} {
		if e.ID() != string(run.UID) || e.Type() != cloudevents.EventType || !strings.Contains(string(e.Data()), want) {
			t.Errorf("want %s in %s", want, e)
		}
	}
	w.awaitRuns("earlier")
	for len(received) > 0 {
		if e := <-received; e.Subject() == "earlier" {
			t.Error("a run from before the sink was set sent an event")
		}
	}
}
