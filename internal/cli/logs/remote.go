package logs

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile/children"
)

// remoteContext is a kubeconfig's context, connected to a managed cluster.
type remoteContext struct {
	*cluster.Client
	name string
}

// remoteContexts maps each managed cluster to its context. The key "" is the default.
type remoteContexts map[string]*remoteContext

// connectRemotes connects to the values of --remote-context, each CONTEXT or CLUSTER=CONTEXT.
func connectRemotes(c *cluster.Connection, values []string) (remoteContexts, error) {
	remotes := remoteContexts{}
	for _, value := range values {
		managed, name, mapped := strings.Cut(value, "=")
		if !mapped {
			managed, name = "", value
		}
		if name == "" || remotes[managed] != nil {
			return nil, fmt.Errorf("--remote-context %q: write CLUSTER=CONTEXT once for each cluster, and at most one bare CONTEXT for the rest", value)
		}
		connected, err := c.ConnectToContext(name)
		if err != nil {
			return nil, fmt.Errorf("--remote-context: %w", err)
		}
		remotes[managed] = &remoteContext{connected, name}
	}
	return remotes, nil
}

// printRemote prints the logs of a child that a ManifestWork took to another cluster. It has the same name there.
func (r *Collector) printRemote(ctx context.Context, name string, at location, finished bool) {
	work, remote := childRef{children.ManifestWork, name}, cmp.Or(r.remotes[at.cluster], r.remotes[""])
	if remote == nil {
		r.found++
		r.done[work] = true
		if !r.warnedClusters[at.cluster] {
			r.warnedClusters[at.cluster] = true
			r.warnf("the log of %s is on cluster %s; give the logs command --remote-context %[2]s=CONTEXT", at, at.cluster)
		}
		return
	}
	run, err := remote.find(ctx, name)
	if run != nil {
		reader := Collector{sharedState: r.sharedState, Reader: runtree.NewReader(&cluster.Client{Namespace: run.GetNamespace(), Tekton: remote.Tekton, Weft: remote.Weft, Core: remote.Core})}
		child := childRef{run.GetKind(), name}
		err = reader.printChild(ctx, child, at, finished)
		r.done[work] = r.done[child]
	}
	switch {
	case err != nil:
		r.found++
		r.done[work] = true
		// The error is not wrapped, or Explain would blame the hub for it.
		r.deferError(at, fmt.Errorf("context %q: %s", remote.name, cmp.Or(cluster.DeniedMessage(err), err.Error())))
	case run == nil && finished:
		r.found++
		r.warnf("%s of %s is not in context %q; a run is deleted from cluster %s as it ends, unless remote-targets sets keepRuns", name, at, remote.name, at.cluster)
	}
}

// find looks in the context's namespace, and then in all, since only the operator's settings say which one it is. It returns nil for none.
func (c *remoteContext) find(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	resources := []schema.GroupVersionResource{
		tektonv1.SchemeGroupVersion.WithResource("taskruns"), tektonv1.SchemeGroupVersion.WithResource("pipelineruns"), v1beta1.SchemeGroupVersion.WithResource("customruns"),
	}
	var refusal error
	anyAllowed := false
	for _, namespace := range []string{c.Namespace, metav1.NamespaceAll} {
		for _, resource := range resources {
			switch list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, named); {
			case apierrors.IsForbidden(err):
				refusal = cmp.Or(refusal, err)
			case err != nil:
				return nil, err
			case len(list.Items) > 0:
				return &list.Items[0], nil
			default:
				anyAllowed = true
			}
		}
	}
	if anyAllowed {
		return nil, nil
	}
	return nil, refusal
}
