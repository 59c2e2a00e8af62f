package chaos

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/engine"
)

// holdAnnotation keeps kwok from ending a pod at once, which would leave no running child for a fault to meet.
const holdAnnotation = "test.weft.dev/hold"

const oomKilled = "OOMKilled"

// playPods is the kubelet of the held pods. It ends each after one to four seconds, as its
// task's name says, and at once if that has started and its deadline is brought forward.
func (c *cluster) playPods() error {
	played, killed := map[*object]bool{}, map[*object]bool{}
	for sleep(c.ctx, pollEvery) {
		c.history.Lock()
		for _, o := range c.history.stored {
			if o.Kind != pod || o.finished != 0 || o.pod.Spec.NodeName != "kwok" || o.pod.Annotations[holdAnnotation] != "true" {
				continue
			}
			switch held, end := o.pod, endOf(o); {
			case !killed[o] && held.Status.StartTime != nil && time.Since(held.Status.StartTime.Time).Seconds() >= float64(*held.Spec.ActiveDeadlineSeconds):
				killed[o] = true
				c.background(func() error { return c.endPod(held, corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 143}) })
			case !played[o] && mayEnd(o):
				played[o] = true
				c.background(func() error {
					sleep(c.ctx, time.Second+rand.N(3*time.Second))
					return c.endPod(held, end)
				})
			}
		}
		c.history.Unlock()
	}
	return nil
}

func mayEnd(held *object) bool {
	if within(held.job(), "draining") {
		return held.owner.owner.recorded(func(r record) bool { return r.Type == engine.Stopped }) != 0
	}
	return !within(held.job(), "endless")
}

func endOf(held *object) corev1.ContainerStateTerminated {
	switch job := held.job(); {
	case within(job, "broken"), within(job, "flaky") && held.attempt == "0":
		return corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
	case within(job, "greedy") && held.attempt == "0":
		return corev1.ContainerStateTerminated{Reason: oomKilled, ExitCode: 137}
	case within(job, "list"):
		return corev1.ContainerStateTerminated{Reason: "Completed", Message: `[{"key":"tables","value":"[\"orders\",\"users\",\"refunds\"]","type":1}]`}
	default:
		return corev1.ContainerStateTerminated{Reason: "Completed"}
	}
}

// endPod ends every step alike, but for an OOM kill, which leaves the later ones waiting for the first.
func (c *cluster) endPod(held *corev1.Pod, end corev1.ContainerStateTerminated) error {
	pods := c.Kube.CoreV1().Pods(held.Namespace)
	end.StartedAt, end.FinishedAt = held.CreationTimestamp, metav1.Now()
	return persist(c.ctx, "ending pod "+held.Name, func() error {
		live, err := pods.Get(c.ctx, held.Name, metav1.GetOptions{})
		if err != nil || live.UID != held.UID {
			return unless(apierrors.IsNotFound, err)
		}
		live.Status.Phase, live.Status.StartTime, live.Status.ContainerStatuses = corev1.PodSucceeded, &held.CreationTimestamp, nil
		if end.ExitCode != 0 {
			live.Status.Phase = corev1.PodFailed
		}
		for i, step := range live.Spec.Containers {
			state := corev1.ContainerState{Terminated: &end}
			if i > 0 && end.Reason == oomKilled {
				live.Status.Phase, state = corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: end.StartedAt}}
			}
			live.Status.ContainerStatuses = append(live.Status.ContainerStatuses, corev1.ContainerStatus{Name: step.Name, Image: step.Image, State: state})
		}
		_, err = pods.UpdateStatus(c.ctx, live, metav1.UpdateOptions{})
		return err
	})
}
