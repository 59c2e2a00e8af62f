package runconfiguration

import (
	"context"
	"fmt"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/internal/core/cycle"
	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// facts reads what the triggers compare from the API server. After a change of leader, this replica's cache may be behind the
// status that the last leader wrote. An old version would then look like a change, and start a run.
func (r *reconciler) facts(ctx context.Context, config *v1alpha1.RunConfiguration) (facts trigger.Facts, err error) {
	facts = trigger.Facts{Config: config, Others: map[string]*v1alpha1.RunConfiguration{}, Runs: map[types.UID]*v1beta1.CustomRun{}}
	ref := config.Spec.Run.Ref
	facts.Definition, err = r.definition(ctx, config)
	if err != nil && !apierrors.IsNotFound(err) {
		return facts, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
	}
	for _, name := range trigger.References(config) {
		switch other, err := r.weft.WeftV1alpha1().RunConfigurations(config.Namespace).Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			facts.Others[name] = other
		case !apierrors.IsNotFound(err):
			return facts, fmt.Errorf("reading RunConfiguration %s: %w", name, err)
		}
	}
	if err := r.addRuns(ctx, &facts); err != nil {
		return facts, err
	}
	facts.ToResume = map[string]*v1beta1.CustomRun{}
	for _, name := range trigger.AwaitedResumes(config) {
		switch run, err := r.tekton.TektonV1beta1().CustomRuns(config.Namespace).Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			facts.ToResume[name] = run
		case !apierrors.IsNotFound(err):
			return facts, fmt.Errorf("reading CustomRun %s: %w", name, err)
		}
	}
	// A stale follower only keeps a success listed for longer.
	referring, _ := r.configIndex.ByIndex(byReference, reference(v1alpha1.KindRunConfiguration, config.Namespace, config.Name)) // it fails only for an unknown index
	for _, object := range referring {
		if other := object.(*v1alpha1.RunConfiguration); slices.Contains(other.Spec.Triggers.RunConfigurations, config.Name) {
			facts.Followers = append(facts.Followers, other)
		}
	}
	facts.Cycle = cycle.Through(config.Name, func(name string) []string {
		member := facts.Others[name]
		if name == config.Name {
			member = config
		} else if member == nil {
			member, _ = r.cached.Configs.RunConfigurations(config.Namespace).Get(name) // the only error is NotFound
		}
		if member == nil {
			return nil
		}
		return member.Spec.Triggers.RunConfigurations
	})
	return facts, nil
}

func (r *reconciler) definition(ctx context.Context, config *v1alpha1.RunConfiguration) (*trigger.Definition, error) {
	namespace, ref := config.Namespace, config.Spec.Run.Ref
	if ref.Kind == compile.KindGraph {
		// Where no trigger compares the version, it is enough that the Graph exists.
		if graph, err := r.graphs.Graphs(namespace).Get(ref.Name); err == nil && !slices.Contains(config.Spec.Triggers.OnChange, v1alpha1.OnChangePipeline) {
			return &trigger.Definition{Version: graph.ResourceVersion}, nil
		}
		// The stored JSON is hashed, not the Go type, so that a release with more fields computes the same version.
		graph, err := r.dynamic.Resource(v1alpha1.SchemeGroupVersion.WithResource("graphs")).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		unstructured.RemoveNestedField(graph.Object, "spec", "retention")
		hash, err := contenthash.Of(graph.Object["spec"])
		return &trigger.Definition{Version: hash}, err
	}
	if ref.Version != "" {
		if _, err := r.weft.WeftV1alpha1().KFPPipelineVersions(namespace).Get(ctx, version.ObjectName(ref.Name, ref.Version), metav1.GetOptions{}); err != nil {
			return nil, err
		}
		return &trigger.Definition{Version: ref.Version}, nil
	}
	pipeline, err := r.weft.WeftV1alpha1().KFPPipelines(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if pipeline.Spec.Source != nil {
		current, err := version.Current(pipeline)
		if err != nil {
			return &trigger.Definition{Problem: err.Error()}, nil //nolint:nilerr // the condition reports it
		}
		return &trigger.Definition{Version: current}, nil
	}
	switch ready := meta.FindStatusCondition(pipeline.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || pipeline.Status.ObservedGeneration != pipeline.Generation:
		return &trigger.Definition{}, nil
	case ready.Status != metav1.ConditionTrue:
		return &trigger.Definition{Version: pipeline.Status.Version, Problem: ready.Message}, nil
	default:
		return &trigger.Definition{Version: pipeline.Status.Version}, nil
	}
}

// addRuns reads each run from the cache or else from the API server, since the cache may lack a new run, or its end.
func (r *reconciler) addRuns(ctx context.Context, facts *trigger.Facts) error {
	config := facts.Config
	refs := slices.Clone(config.Status.Active)
	for name, other := range facts.Others {
		for _, success := range trigger.Unfollowed(&config.Status, name, other) {
			refs = append(refs, success.RunRef)
		}
	}
	for i, ref := range refs {
		cached, _, _ := r.cachedRuns.GetByKey(cache.NewObjectName(config.Namespace, ref.Name).String()) // an informer's store does not fail
		if run, ok := cached.(*v1beta1.CustomRun); ok && run.UID == ref.UID && (i < len(config.Status.Active) || run.IsDone()) {
			facts.Runs[run.UID] = run
			continue
		}
		switch run, err := r.tekton.TektonV1beta1().CustomRuns(config.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); {
		case err == nil:
			facts.Runs[run.UID] = run
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("reading CustomRun %s: %w", ref.Name, err)
		}
	}
	return nil
}
