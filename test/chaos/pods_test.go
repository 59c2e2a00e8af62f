package chaos

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// holdAnnotation keeps kwok from ending a pod at once, which would leave no running child for a fault to meet.
const holdAnnotation = "test.weft.dev/hold"

// playPods ends each held pod after one to four seconds, as its task's name says.
func (c *cluster) playPods() error {
	played := map[*object]bool{}
	for sleep(c.ctx, pollEvery) {
		c.history.Lock()
		for _, o := range c.history.stored {
			if o.Kind != pod || played[o] || o.pod.Spec.NodeName != "kwok" || o.pod.Annotations[holdAnnotation] != "true" || within(o.job(), "endless") {
				continue
			}
			played[o] = true
			held, end := o.pod, endOf(o)
			c.background(func() error {
				sleep(c.ctx, time.Second+rand.N(3*time.Second))
				return c.endPod(held, end)
			})
		}
		c.history.Unlock()
	}
	return nil
}

func endOf(held *object) corev1.ContainerStateTerminated {
	switch job := held.job(); {
	case within(job, "broken"), within(job, "flaky") && held.attempt == "0":
		return corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
	case within(job, "list"):
		return corev1.ContainerStateTerminated{Reason: "Completed", Message: `[{"key":"tables","value":"[\"orders\",\"users\",\"refunds\"]","type":1}]`}
	default:
		return corev1.ContainerStateTerminated{Reason: "Completed"}
	}
}

func (c *cluster) endPod(held *corev1.Pod, end corev1.ContainerStateTerminated) error {
	pods := c.Kube.CoreV1().Pods(held.Namespace)
	end.StartedAt, end.FinishedAt = held.CreationTimestamp, metav1.Now()
	return persist(c.ctx, "ending pod "+held.Name, func() error {
		live, err := pods.Get(c.ctx, held.Name, metav1.GetOptions{})
		if err != nil || live.UID != held.UID {
			return unless(apierrors.IsNotFound, err)
		}
		live.Status.Phase = corev1.PodSucceeded
		if end.ExitCode != 0 {
			live.Status.Phase = corev1.PodFailed
		}
		for _, step := range live.Spec.Containers {
			live.Status.ContainerStatuses = append(live.Status.ContainerStatuses,
				corev1.ContainerStatus{Name: step.Name, Image: step.Image, State: corev1.ContainerState{Terminated: &end}})
		}
		_, err = pods.UpdateStatus(c.ctx, live, metav1.UpdateOptions{})
		return err
	})
}
