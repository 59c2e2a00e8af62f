package apiserver

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/request"
	"weft.dev/weft/internal/core/plan"
)

// act does what the step of a resource task does, on the ConfigMap "it", as the pod of that name.
func (w *world) act(ctx context.Context, pod string, asked data.ResourceRequest, content string) (request.Results, error) {
	var err error
	asked.Manifest, err = plan.Parse(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it"}, ` + content + `}`)
	w.must(err)
	asked.Limits = data.RequestLimits{CELCost: 1000, ValueBytes: 1 << 20}
	node, _, _ := strings.Cut(pod, "-")
	return request.Act(ctx, adminConfig, asked, request.Attempt{Namespace: w.namespace, Pod: pod, PodUID: types.UID(pod), Node: node})
}

func (w *world) configMaps() []corev1.ConfigMap {
	list, err := w.kube.CoreV1().ConfigMaps(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return list.Items
}

func TestResourceActions(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	results := map[string]data.Expression{"data": {Source: "object.data"}}
	for _, c := range []struct{ action, content, patch, want string }{
		{"patch", `"data": {}`, "", `configmaps "it" not found`},
		{"apply", `"date": {}`, "", "date"},
		{"apply", `"data": {"a": "1"}`, "", `{"a":"1"}`},
		{"create", `"data": {}`, "", "it exists, and this task did not create it"},
		{"patch", `"data": {"b": "2"}`, "", `{"a":"1","b":"2"}`},
		{"patch", `"data": {}`, `[{"op": "remove", "path": "/data/a"}]`, `{"b":"2"}`},
		{"wait", `"data": {}`, "", `{"b":"2"}`},
	} {
		got, err := w.act(t.Context(), c.action, data.ResourceRequest{Action: c.action, JSONPatch: c.patch, Results: results}, c.content)
		if err == nil && got["data"] != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s gave %v, %v; want %s", c.action, c.content, got, err, c.want)
		}
	}
}

func TestAStoppedResourceTaskDeletesOnlyWhatItCreated(t *testing.T) {
	t.Parallel()
	for name, existed := range map[string]bool{"new": false, "existing": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newNamespace(t)
			if existed {
				w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}`)
			}
			ctx, stop := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() {
				_, err := w.act(ctx, "node-0", data.ResourceRequest{Action: "apply", SucceedWhen: data.Expression{Source: `object.data.done == "yes"`}}, `"data": {"a": "1"}`)
				ended <- err
			}()
			w.eventually("the apply", func() bool {
				found := w.configMaps()
				return len(found) == 1 && found[0].Data["a"] == "1" && (existed || len(found[0].OwnerReferences) == 1)
			})
			stop()
			if existed {
				if err := <-ended; err == nil || w.configMaps()[0].DeletionTimestamp != nil {
					t.Errorf("it ended with %v, and left %v", err, w.configMaps())
				}
				return
			}
			// This server has no garbage collector, which would end a foreground deletion.
			w.eventually("the deletion", func() bool { return w.configMaps()[0].DeletionTimestamp != nil })
			_, err := w.kube.CoreV1().ConfigMaps(w.namespace).Patch(t.Context(), "it", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
			w.must(err)
			if err := <-ended; err == nil {
				t.Error("a task that was stopped succeeded")
			}
		})
	}
}

func TestARetriedApplyLeavesNoDeadPodAsAnOwner(t *testing.T) {
	t.Parallel()
	w := newNamespace(t)
	w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {weft.dev/node: node, weft.dev/created-by-pod: node-0},
		ownerReferences: [{apiVersion: v1, kind: Pod, name: node-0, uid: node-0}]}}`)
	_, err := w.act(t.Context(), "node-1", data.ResourceRequest{Action: "apply", SucceedWhen: data.Expression{Source: "true"}}, `"data": {}`)
	if w.must(err); len(w.configMaps()[0].OwnerReferences) > 0 {
		t.Errorf("its owners are %v", w.configMaps()[0].OwnerReferences)
	}
}
