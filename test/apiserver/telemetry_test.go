package apiserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// counts gives each counter's value and each histogram's count, as name{labels}.
func (w *world) counts(reader metric.Reader) map[string]int64 {
	var collected metricdata.ResourceMetrics
	w.must(reader.Collect(w.Context(), &collected))
	counts := map[string]int64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			key := func(labels attribute.Set) string {
				return fmt.Sprintf("%s{%s}", m.Name, labels.Encoded(attribute.DefaultEncoder()))
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, point := range data.DataPoints {
					counts[key(point.Attributes)] = point.Value
				}
			case metricdata.Histogram[float64]:
				for _, point := range data.DataPoints {
					counts[key(point.Attributes)] = int64(point.Count)
				}
			}
		}
	}
	return counts
}

// It is not parallel, since the providers are the process's.
func TestARunIsToldInMetricsEventsAndASpan(t *testing.T) {
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	w := newNamespace(t)
	reader, spans := metric.NewManualReader(), tracetest.NewSpanRecorder()
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans)))
	t.Cleanup(func() {
		otel.SetMeterProvider(metricnoop.NewMeterProvider())
		otel.SetTracerProvider(tracenoop.NewTracerProvider())
	})

	parents := w.pipelineRuns
	parent, err := parents.Create(t.Context(), &tektonv1.PipelineRun{ObjectMeta: metav1.ObjectMeta{Name: "parent"}}, metav1.CreateOptions{})
	w.must(err)
	parent.Status.SpanContext = map[string]string{"traceparent": "00-" + traceID + "-b7ad6b7169203331-01"}
	_, err = parents.UpdateStatus(t.Context(), parent, metav1.UpdateOptions{})
	w.must(err)
	w.submit(`
tasks:
- {name: a, taskRef: {name: work}}
- {name: b, taskRef: {name: work}, runAfter: [a], retries: 1}
- {name: c, taskRef: {name: work}, runAfter: [b]}
`, func(run *v1beta1.CustomRun) {
		run.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GetGroupVersionKind())}
	})
	w.start()
	w.finish("a", success)
	w.finish("b", failure)
	w.finish("b", failure)
	w.awaitEnd("Failed", `task "b" failed`)

	w.eventually("the three events", func() bool {
		events, err := w.kube.CoreV1().Events(w.namespace).List(t.Context(), metav1.ListOptions{})
		w.must(err)
		var told []string
		for _, event := range events.Items {
			told = append(told, event.Type+" "+event.Reason)
		}
		return slices.Equal(told, []string{"Normal Started", "Normal Stopping", "Warning Failed"})
	})
	if ended := spans.Ended(); len(ended) != 1 || ended[0].Parent().TraceID().String() != traceID || ended[0].Status().Code != codes.Error {
		t.Errorf("got spans %+v, want one that failed, in trace %s", ended, traceID)
	}
	counts := w.counts(reader)
	for name, want := range map[string]int64{
		"weft.runs{definition=,kind=Graph,namespace=" + w.namespace + ",outcome=Failed}":         1,
		"weft.run.duration{definition=,kind=Graph,namespace=" + w.namespace + ",outcome=Failed}": 1,
		"weft.nodes{kind=Graph,outcome=Succeeded}":                                               1,
		"weft.nodes{kind=Graph,outcome=Failed}":                                                  1,
		"weft.nodes{kind=Graph,outcome=Skipped}":                                                 1,
		"weft.attempt.duration{kind=Graph,outcome=Failed}":                                       2,
		"weft.attempt.queued{kind=Graph}":                                                        3,
		"weft.handoff.duration{}":                                                                2,
		"weft.watch.events{passed=true,resource=TaskRun}":                                        6,
	} {
		if counts[name] != want {
			t.Errorf("%s is %d, want %d", name, counts[name], want)
		}
	}
	for _, name := range []string{"weft.journal.write.duration{result=ok}", "weft.journal.written{}", "weft.watch.events{passed=false,resource=run}"} {
		if counts[name] == 0 {
			t.Errorf("%s is 0 in %v", name, counts)
		}
	}
}

// It is not parallel, since the provider is the process's.
func TestTheDocumentedAlertsHaveTheirSeries(t *testing.T) {
	w := triggerWorld{newNamespace(t)}
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	w.must(err)
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(exporter)))
	t.Cleanup(func() { otel.SetMeterProvider(metricnoop.NewMeterProvider()) })
	w.create(napGraph)
	w.submit(passing)
	w.configure("nightly", onChange)
	w.startRetention()
	ended := w.awaitSuccess("nightly", 1).LatestSucceeded.CompletionTime

	page, err := os.ReadFile(repository + "docs/operate/operations.md")
	w.must(err)
	awaitSeries := func(name, labels string, value float64) {
		if !strings.Contains(string(page), name) {
			t.Errorf("the docs lack %s", name)
		}
		w.eventually(name, func() bool {
			scrape := httptest.NewRecorder()
			promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
			return strings.Contains(scrape.Body.String(), fmt.Sprintf("%s{%s} %g\n", name, labels, value))
		})
	}
	nightly := fmt.Sprintf(`name="nightly",namespace=%q`, w.namespace)
	awaitSeries("weft_runs_total", fmt.Sprintf(`definition="nap",kind="Graph",namespace=%q,outcome="Succeeded"`, w.namespace), 1)
	awaitSeries("weft_runconfiguration_failed", nightly, 0)
	w.edit("graphs", "nap", "params: [{name: required}]")
	awaitSeries("weft_runconfiguration_failed", nightly, 1)
	awaitSeries("weft_runconfiguration_last_success_timestamp_seconds", nightly, float64(ended.Unix()))
}
