package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const (
	systemNamespace = "weft-system"
	leaseName       = "weft-controller.customrun.00-of-01"
)

// deployment is one whose processes the test ends.
type deployment struct{ namespace, name, program string }

var (
	weftController = deployment{systemNamespace, "weft-controller", "/ko-app/controller"}
	tektonWebhook  = deployment{"tekton-pipelines", "tekton-pipelines-webhook", "/ko-app/webhook"}
)

// runTwoReplicas lasts until the test ends.
func (c *cluster) runTwoReplicas() {
	c.t.Helper()
	before, err := c.Kube.AppsV1().Deployments(systemNamespace).GetScale(c.ctx, weftController.name, metav1.GetOptions{})
	c.must(err)
	c.afterwards(func(ctx context.Context) error { return c.scale(ctx, before.Spec.Replicas) })
	c.must(c.scale(c.ctx, 2))
}

func (c *cluster) scale(ctx context.Context, replicas int32) error {
	if err := persist(ctx, "scaling the controller", func() error {
		patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
		_, err := c.Kube.AppsV1().Deployments(systemNamespace).Patch(ctx, weftController.name, types.MergePatchType, patch, metav1.PatchOptions{}, "scale")
		return err
	}); err != nil {
		return err
	}
	_, err := c.readyPods(ctx, weftController)
	return err
}

// readyPods waits until all of a deployment's pods are ready.
func (c *cluster) readyPods(ctx context.Context, d deployment) (names []string, _ error) {
	err := persist(ctx, "waiting for "+d.name, func() error {
		wanted, err := c.Kube.AppsV1().Deployments(d.namespace).Get(ctx, d.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pods, err := c.Kube.CoreV1().Pods(d.namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(wanted.Spec.Selector)})
		if err != nil {
			return err
		}
		names = nil
		for _, p := range pods.Items {
			if p.DeletionTimestamp == nil && slices.ContainsFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }) {
				names = append(names, p.Name)
			}
		}
		if len(names) != int(*wanted.Spec.Replicas) {
			return fmt.Errorf("%d of %d pods are ready", len(names), *wanted.Spec.Replicas)
		}
		return nil
	})
	return names, err
}

// leader waits for both replicas, and for one of them to be renewing the lease.
func (c *cluster) leader() (name string) {
	c.t.Helper()
	pods, err := c.readyPods(c.ctx, weftController)
	c.must(err)
	c.must(persist(c.ctx, "waiting for a leader", func() error {
		lease, err := c.Kube.CoordinationV1().Leases(systemNamespace).Get(c.ctx, leaseName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if name = holderOf(lease); !slices.Contains(pods, name) || time.Since(lease.Spec.RenewTime.Time) > 3*time.Second {
			return fmt.Errorf("%q is not renewing the lease", name)
		}
		return nil
	}))
	return name
}

func holderOf(lease *coordinationv1.Lease) string {
	name, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return name
}

// kill gives a pod's process no chance to release a lease or finish a write. Then it has the pod
// replaced, since the kubelet would wait longer after each death, and remember that after the test.
func (c *cluster) kill(d deployment, name string) (died time.Time) {
	c.t.Helper()
	process, err := c.processes.Find(d.program, name)
	c.must(err)
	c.must(process.Kill())
	died = time.Now()
	c.must(persist(c.ctx, "replacing pod "+name, func() error {
		return unless(apierrors.IsNotFound, c.Kube.CoreV1().Pods(d.namespace).Delete(c.ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}))
	}))
	return died
}
