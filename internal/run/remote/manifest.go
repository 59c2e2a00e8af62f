// Package remote runs children on other clusters, through Open Cluster Management (OCM). Weft's cluster is the hub. Each
// child is wrapped in a ManifestWork (a "work") in the hub's namespace for the target cluster. OCM's agent on that cluster
// creates the TaskRun, PipelineRun or CustomRun, and reports its status in the work.
package remote

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/config"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
)

// A work is not in its run's namespace, so it cannot have an owner reference. It has these, weft.RunLabel and
// weft.RunUIDLabel instead.
const (
	labelRunNamespace    = weft.GroupName + "/run-namespace"
	labelKind            = weft.GroupName + "/kind"
	annotationCancelling = weft.GroupName + "/cancelling"
)

// maxManifest is the limit of the hub's webhook, less room for a cancel.
const maxManifest = 500 * 1000

// manifest is a run without its status, which the agent must not apply.
type manifest[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            Spec              `json:"spec"`
}

func encode[Spec any](version schema.GroupVersion, kind string, meta metav1.ObjectMeta, namespace string, spec Spec) ([]byte, error) {
	return json.Marshal(manifest[Spec]{
		TypeMeta: metav1.TypeMeta{APIVersion: version.String(), Kind: kind},
		Metadata: metav1.ObjectMeta{Name: meta.Name, Namespace: namespace, Labels: meta.Labels, Annotations: meta.Annotations},
		Spec:     spec,
	})
}

// onItsOwn removes what would make the other cluster's Weft take a run for a part of one that it cannot see.
func onItsOwn(meta metav1.ObjectMeta) metav1.ObjectMeta {
	meta.Labels = kmap.Filter(meta.Labels, func(key string) bool { return key == weft.RunLabel || strings.HasPrefix(key, weft.BeneathLabelPrefix) })
	meta.Annotations = kmap.ExcludeKeys(meta.Annotations, weft.DepthAnnotation)
	return meta
}

// Work wraps a child in a ManifestWork that creates it where a target says.
func Work(sent *children.Remote, target config.Target) (*workv1.ManifestWork, error) {
	var (
		kind    string
		meta    metav1.ObjectMeta
		raw     []byte
		results []string
		err     error
	)
	namespace := target.RemoteNamespace
	switch run := sent.Object.(type) {
	case *tektonv1.TaskRun:
		kind, meta, results = children.TaskRun, run.ObjectMeta, stringResults(run.Spec.TaskSpec)
		raw, err = encode(tektonv1.SchemeGroupVersion, kind, meta, namespace, run.Spec)
	case *tektonv1.PipelineRun:
		kind, meta = children.PipelineRun, run.ObjectMeta
		raw, err = encode(tektonv1.SchemeGroupVersion, kind, meta, namespace, run.Spec)
	case *v1beta1.CustomRun:
		kind, meta = children.CustomRun, run.ObjectMeta
		raw, err = encode(v1beta1.SchemeGroupVersion, kind, onItsOwn(meta), namespace, run.Spec)
	default:
		panic(fmt.Sprintf("a %T cannot be sent to another cluster", sent.Object))
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if len(raw) > maxManifest {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the %s takes %d bytes, and a ManifestWork holds %d; make its spec or params smaller", kind, len(raw), maxManifest))
	}

	owner := meta.OwnerReferences[0]
	work := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{
		Name: meta.Name, Namespace: sent.Cluster,
		Labels:      map[string]string{weft.RunLabel: owner.Name, weft.RunUIDLabel: string(owner.UID), labelRunNamespace: meta.Namespace, labelKind: kind},
		Annotations: map[string]string{weft.PathAnnotation: meta.Annotations[weft.PathAnnotation]},
	}}
	for key := range meta.Labels {
		if strings.HasPrefix(key, weft.BeneathLabelPrefix) {
			work.Labels[key] = ""
		}
	}
	work.Spec.Workload.Manifests = []workv1.Manifest{{RawExtension: runtime.RawExtension{Raw: raw}}}
	work.Spec.ManifestConfigs = []workv1.ManifestConfigOption{{
		ResourceIdentifier: workv1.ResourceIdentifier{
			Group: tektonv1.SchemeGroupVersion.Group, Resource: strings.ToLower(kind) + "s", Namespace: namespace, Name: meta.Name,
		},
		// An update would replace the spec that Tekton has defaulted, which it refuses.
		UpdateStrategy:     &workv1.UpdateStrategy{Type: workv1.UpdateStrategyTypeServerSideApply, ServerSideApply: &workv1.ServerSideApplyConfig{Force: true}},
		FeedbackScrapeType: workv1.FeedbackWatchType,
		FeedbackRules:      []workv1.FeedbackRule{{Type: workv1.JSONPathsType, JsonPaths: feedbackPaths(kind, results)}},
		ConditionRules:     []workv1.ConditionRule{completeRule(results)},
	}}
	if executor := target.Executor; executor != nil {
		work.Spec.Executor = &workv1.ManifestWorkExecutor{Subject: workv1.ManifestWorkExecutorSubject{
			Type:           workv1.ExecutorSubjectTypeServiceAccount,
			ServiceAccount: &workv1.ManifestWorkSubjectServiceAccount{Namespace: cmp.Or(executor.Namespace, namespace), Name: executor.Name},
		}}
	}
	return work, nil
}
