package harness

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KillController deletes the controller's pods with no grace. A test that calls it must not be parallel.
func (ns *Namespace) KillController(ctx context.Context) error {
	pods := ns.Kube.CoreV1().Pods("weft-system")
	found, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=controller"})
	if err != nil || len(found.Items) == 0 {
		return errors.Join(errors.New("found no controller to kill"), err)
	}
	for _, pod := range found.Items {
		err = errors.Join(err, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	}
	return err
}
