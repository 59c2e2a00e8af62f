package harness

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// IsLive reports whether a pod has containers that run or may yet start.
func IsLive(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// HasLiveSteps is IsLive without the sidecars, which Tekton stops only after the TaskRun has ended.
func HasLiveSteps(pod *corev1.Pod) bool {
	return IsLive(pod) && (len(pod.Status.ContainerStatuses) == 0 || slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return strings.HasPrefix(status.Name, "step-") && status.State.Terminated == nil
	}))
}

// Overlap is a pod that was created while an earlier one had live steps.
type Overlap struct{ Earlier, Later *corev1.Pod }

// Pods follows every change to a namespace's pods, in order, until the test ends.
type Pods struct {
	ns *Namespace

	mutex    sync.Mutex
	current  map[types.UID]*corev1.Pod
	overlaps []Overlap
}

// FollowPods starts to follow the pods.
func (ns *Namespace) FollowPods() *Pods {
	ns.t.Helper()
	pods := &Pods{ns: ns, current: map[types.UID]*corev1.Pod{}}
	informer := coreinformers.NewPodInformer(ns.Kube, ns.Name, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    pods.store,
		UpdateFunc: func(_, pod any) { pods.store(pod) },
		DeleteFunc: pods.remove,
	})
	ns.Check(err)
	go informer.RunWithContext(ns.t.Context())
	ns.Eventually("the list of pods", func() (bool, error) { return informer.HasSynced(), nil })
	return pods
}

func (p *Pods) store(object any) {
	pod := object.(*corev1.Pod)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.current[pod.UID] == nil {
		for _, earlier := range p.current {
			if HasLiveSteps(earlier) {
				p.overlaps = append(p.overlaps, Overlap{earlier, pod})
			}
		}
	}
	p.current[pod.UID] = pod
}

func (p *Pods) remove(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.current, object.(*corev1.Pod).UID)
}

// List returns copies of the pods as they were last seen.
func (p *Pods) List() []*corev1.Pod {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var pods []*corev1.Pod
	for _, pod := range p.current {
		pods = append(pods, pod.DeepCopy())
	}
	return pods
}

// Overlaps returns the overlaps seen so far.
func (p *Pods) Overlaps() []Overlap {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clone(p.overlaps)
}

// SimulateKubelet does for the kwok node what a kubelet does and kwok does not, until the test ends:
// it fails a started pod whose activeDeadlineSeconds have passed.
func (p *Pods) SimulateKubelet() {
	ctx, stopped := p.ns.t.Context(), make(chan struct{})
	p.ns.t.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(pollInterval) {
			for _, pod := range p.List() {
				if pod.Spec.NodeName == "kwok" && IsLive(pod) && pastDeadline(pod, time.Now()) {
					p.failAtDeadline(ctx, pod)
				}
			}
		}
	}()
}

func pastDeadline(pod *corev1.Pod, now time.Time) bool {
	started, seconds := pod.Status.StartTime, pod.Spec.ActiveDeadlineSeconds
	return started != nil && seconds != nil && now.Sub(started.Time) >= time.Duration(*seconds)*time.Second
}

func (p *Pods) failAtDeadline(ctx context.Context, pod *corev1.Pod) {
	status := &pod.Status
	status.Phase, status.Reason = corev1.PodFailed, "DeadlineExceeded"
	status.Message = "Pod was active on the node longer than the specified deadline"
	for i, container := range status.ContainerStatuses {
		if container.State.Terminated == nil {
			status.ContainerStatuses[i].State, status.ContainerStatuses[i].Ready = Terminated("Error", 137), false
		}
	}
	_, err := p.ns.Kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		p.ns.t.Errorf("failing pod %s at its deadline: %v", pod.Name, err)
	}
}

// Terminated is the state of a container that has just ended.
func Terminated(reason string, exitCode int32) corev1.ContainerState {
	now := metav1.Now()
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: exitCode, StartedAt: now, FinishedAt: now}}
}
