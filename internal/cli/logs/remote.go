package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"weft.dev/weft/internal/compile/children"
)

// remoteContext is a kubeconfig's context, connected to a managed cluster.
type remoteContext struct {
	*client
	name string
}

// remoteContexts holds the context of each managed cluster, and under "" that of all the others.
type remoteContexts map[string]*remoteContext

// connectRemotes takes each CONTEXT or CLUSTER=CONTEXT. The flags that choose a namespace and a user are the hub's alone.
func (c *connection) connectRemotes(values []string) (remoteContexts, error) {
	remotes := remoteContexts{}
	for _, value := range values {
		managed, name, mapped := strings.Cut(value, "=")
		if !mapped {
			managed, name = "", value
		}
		if name == "" || remotes[managed] != nil {
			return nil, fmt.Errorf("--remote-context %q: write CLUSTER=CONTEXT once for each cluster, and at most one bare CONTEXT for the rest", value)
		}
		connected, err := c.connectToContext(name)
		if err != nil {
			return nil, fmt.Errorf("--remote-context: %w", err)
		}
		remotes[managed] = &remoteContext{connected, name}
	}
	return remotes, nil
}

// remote prints the logs of a child that a ManifestWork took to another cluster. It has the same name there.
func (r *logReader) remote(ctx context.Context, name string, at logPlace, over bool) {
	work, there := logChild{children.ManifestWork, name}, cmp.Or(r.remotes[at.cluster], r.remotes[""])
	if there == nil {
		r.found++
		r.settled[work] = true
		if !r.unreached[at.cluster] {
			r.unreached[at.cluster] = true
			r.note("the log of %s is on cluster %s; give the logs command --remote-context %[2]s=CONTEXT", at, at.cluster)
		}
		return
	}
	run, err := there.find(ctx, name)
	if run != nil {
		reader := logReader{logSearch: r.logSearch, cluster: newReader(&client{namespace: run.GetNamespace(), tekton: there.tekton, weft: there.weft, core: there.core})}
		child := logChild{run.GetKind(), name}
		err = reader.child(ctx, child, at, over)
		r.settled[work] = r.settled[child]
	}
	switch {
	case err != nil:
		r.found++
		r.settled[work] = true
		// As text, or it would be explained as a fault of the hub's.
		r.keepError(at, fmt.Errorf("context %q: %s", there.name, cmp.Or(denied(err), err.Error())))
	case run == nil && over:
		r.found++
		r.note("%s of %s is not in context %q; a run is deleted from cluster %s as it ends, unless remote-targets sets keepRuns", name, at, there.name, at.cluster)
	}
}

// find looks in the context's namespace, and then in all, since only the operator's settings say which one it is. It gives nil for none.
func (c *remoteContext) find(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	var refusal error
	mayLook := false
	for _, namespace := range []string{c.namespace, metav1.NamespaceAll} {
		for _, resource := range []string{"taskruns", "pipelineruns"} {
			switch list, err := c.dynamic.Resource(tektonv1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).List(ctx, named); {
			case apierrors.IsForbidden(err):
				refusal = cmp.Or(refusal, err)
			case err != nil:
				return nil, err
			case len(list.Items) > 0:
				return &list.Items[0], nil
			default:
				mayLook = true
			}
		}
	}
	if mayLook {
		return nil, nil
	}
	return nil, refusal
}
