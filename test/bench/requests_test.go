package bench

import (
	"bytes"
	"context"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	flowcontrol "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// requests counts what Weft's controller has asked of the API server, apart from its leases, watches and deletes.
type requests struct{ writes, reads float64 }

// countRequests has the API server count, by giving each kind of Weft's requests a FlowSchema of its own.
func (c *cluster) countRequests() (sofar func() requests) {
	add := func(name string, precedence int32, group string, verbs ...string) {
		schemas := c.Kube.FlowcontrolV1().FlowSchemas()
		_, err := schemas.Create(c.b.Context(), &flowcontrol.FlowSchema{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: flowcontrol.FlowSchemaSpec{
				// The level is that of any service account.
				PriorityLevelConfiguration: flowcontrol.PriorityLevelConfigurationReference{Name: "workload-low"},
				MatchingPrecedence:         precedence,
				Rules: []flowcontrol.PolicyRulesWithSubjects{{
					Subjects: []flowcontrol.Subject{{
						Kind:           flowcontrol.SubjectKindServiceAccount,
						ServiceAccount: &flowcontrol.ServiceAccountSubject{Namespace: weftController.namespace, Name: weftController.name},
					}},
					ResourceRules: []flowcontrol.ResourcePolicyRule{{
						Verbs: verbs, APIGroups: []string{group}, Resources: []string{"*"}, Namespaces: []string{"*"}, ClusterScope: true,
					}},
				}},
			},
		}, metav1.CreateOptions{})
		must(c.b, err)
		c.b.Cleanup(func() { must(c.b, schemas.Delete(context.Background(), name, metav1.DeleteOptions{})) })
	}
	add("weft-leases", 8000, "coordination.k8s.io", "*")
	add("weft-writes", 8001, "*", "create", "update", "patch")
	add("weft-reads", 8001, "*", "get", "list")
	return func() requests {
		dispatched := c.serverMetrics()["apiserver_flowcontrol_dispatched_requests_total"]
		return requests{writes: sum(dispatched, "weft-writes"), reads: sum(dispatched, "weft-reads")}
	}
}

func (c *cluster) serverMetrics() map[string]*dto.MetricFamily {
	return c.metrics(c.Kube.CoreV1().RESTClient().Get().AbsPath("/metrics"))
}

func (c *cluster) metrics(request *rest.Request) map[string]*dto.MetricFamily {
	text, err := request.SetHeader("Accept", "text/plain").DoRaw(c.b.Context())
	must(c.b, err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	must(c.b, err)
	return families
}

// sum adds up the counters that have a label with some value.
func sum(family *dto.MetricFamily, labelValue string) (total float64) {
	for _, metric := range family.GetMetric() {
		if slices.ContainsFunc(metric.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == labelValue }) {
			total += metric.GetCounter().GetValue()
		}
	}
	return total
}
