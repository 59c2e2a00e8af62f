// Package caches reads a namespace's retention.Usage from the controller's informers.
package caches

import (
	"context"
	"errors"

	pipelineruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/pipelinerun"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	v1listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1"
	v1beta1listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/labels"

	"weft.dev/weft/internal/retention"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	configinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/runconfiguration"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

// Caches has the objects that may need a finished run.
type Caches struct {
	Runs         v1beta1listers.CustomRunLister
	PipelineRuns v1listers.PipelineRunLister
	Configs      listers.RunConfigurationLister
}

// Of returns the injected informers' caches.
func Of(ctx context.Context) Caches {
	return Caches{customruninformer.Get(ctx).Lister(), pipelineruninformer.Get(ctx).Lister(), configinformer.Get(ctx).Lister()}
}

// Usage reads a namespace. The run's own RunConfiguration, if it has one, must come from the API server: the cache may lack
// the success that it has to keep for its followers.
func (c Caches) Usage(namespace string, own ...*v1alpha1.RunConfiguration) (retention.Usage, error) {
	runs, runsErr := c.Runs.CustomRuns(namespace).List(labels.Everything())
	parents, parentsErr := c.PipelineRuns.PipelineRuns(namespace).List(labels.Everything())
	return retention.UsageOf(runs, parents, own), errors.Join(runsErr, parentsErr)
}
