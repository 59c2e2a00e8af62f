package retention

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// definitionGrace is how long the runs of a missing definition are left alone. One that is deleted and applied again may keep
// its runs for longer than the cluster does.
const definitionGrace = time.Hour

// policyOf returns a run's retention, and the time before which it may not be applied.
func (r *reconciler) policyOf(run *v1beta1.CustomRun, config *v1alpha1.RunConfiguration) (policy v1alpha1.Retention, notBefore time.Time) {
	cluster := r.settings().Finished
	ofDefinition, found := r.ofDefinition(run)
	layers := []*v1alpha1.Retention{nil, ofDefinition, {
		AfterSuccess: duration(cluster.KeepAfterSuccess), AfterFailure: duration(cluster.KeepAfterFailure), SucceededPods: duration(cluster.KeepSucceededPods),
	}}
	if config != nil {
		layers[0] = config.Spec.Retention
	}
	for _, layer := range layers {
		if layer != nil {
			policy = v1alpha1.Retention{
				AfterSuccess: cmp.Or(policy.AfterSuccess, layer.AfterSuccess), AfterFailure: cmp.Or(policy.AfterFailure, layer.AfterFailure),
				SucceededPods: cmp.Or(policy.SucceededPods, layer.SucceededPods),
			}
		}
	}
	definition := source(compile.TypeOf(&run.Spec).Kind, run.Namespace, compile.DefinitionName(&run.Spec))
	if found || policy == (v1alpha1.Retention{}) {
		r.missingSince.Delete(definition)
		return policy, time.Time{}
	}
	since, _ := r.missingSince.LoadOrStore(definition, r.clock.Now())
	return policy, since.(time.Time).Add(definitionGrace)
}

func duration(d *time.Duration) *metav1.Duration {
	if d == nil {
		return nil
	}
	return &metav1.Duration{Duration: *d}
}

func (r *reconciler) ofDefinition(run *v1beta1.CustomRun) (_ *v1alpha1.Retention, found bool) {
	name := compile.DefinitionName(&run.Spec)
	switch kind := compile.TypeOf(&run.Spec); {
	case kind.APIVersion != v1alpha1.SchemeGroupVersion.String():
		return nil, true
	case run.Spec.CustomRef == nil:
		var embedded struct {
			Retention *v1alpha1.Retention `json:"retention"`
		}
		// A run whose spec cannot be read has failed, and has the cluster's retention.
		if spec := run.Spec.CustomSpec.Spec.Raw; !bytes.Contains(spec, []byte(`"retention"`)) || json.Unmarshal(spec, &embedded) != nil || len(compile.CheckRetention(embedded.Retention)) > 0 {
			return nil, true
		}
		return embedded.Retention, true
	case kind.Kind == compile.KindGraph:
		graph, err := r.graphs.Graphs(run.Namespace).Get(name)
		if err != nil {
			return nil, false
		}
		return graph.Spec.Retention, true
	default:
		pipeline, err := r.pipelines.KFPPipelines(run.Namespace).Get(name)
		if err != nil {
			return nil, false
		}
		return pipeline.Spec.Retention, true
	}
}
