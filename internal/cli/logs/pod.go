package logs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plain"
)

// location is where in a run a log belongs.
type location struct {
	path    string
	attempt int
	// failed is set where the node failed, as it may with a TaskRun that succeeded.
	failed bool
	// service is set where the sidecars' logs are wanted too.
	service bool
	// cluster is the other cluster that has the log, if one does.
	cluster string
	// kept is what the journal has of the log.
	kept []engine.StepLog
}

func (p location) String() string {
	if p.attempt == 0 {
		return cmp.Or(p.path, "the run")
	}
	return fmt.Sprintf("%s (attempt %d)", cmp.Or(p.path, "the run"), p.attempt)
}

// printPod prints the log of each step in turn. To follow, it waits for each to start and to end.
func (r *Collector) printPod(ctx context.Context, name string, at location, follow bool) error {
	pod, err := r.Core.Pods(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	// The kubelet removes the containers of a deleted or evicted pod, and their logs, before the pod goes.
	if err == nil && len(at.kept) > 0 && (pod.DeletionTimestamp != nil || pod.Status.Reason == "Evicted") {
		return r.printKept("pod "+name, at)
	}
	if err == nil && at.service {
		r.printSidecars(ctx, pod, at, follow)
	}
	for i := 0; err == nil && i < len(pod.Spec.Containers); i++ {
		container := pod.Spec.Containers[i].Name
		step, isStep := strings.CutPrefix(container, "step-")
		if !isStep {
			continue
		}
		if follow && !hasStarted(pod, container) {
			pod, err = r.awaitStart(ctx, name, container)
		}
		if err == nil && hasStarted(pod, container) {
			err = r.printStep(ctx, name, &corev1.PodLogOptions{Container: container, Follow: follow, TailLines: r.tail}, fmt.Sprintf("[%s : %s] ", at, step))
		}
		// The steps after a failure only say that they were skipped, which would push its last lines out.
		if err == nil && r.untilFailure && hasFailed(pod, container) {
			break
		}
	}
	if cluster.IsAbsent(err) {
		return r.printKept("pod "+name, at)
	}
	return err
}

// printSidecars prints those of a service. To follow, it reads them side by side, since none ends before the pod does.
func (r *Collector) printSidecars(ctx context.Context, pod *corev1.Pod, at location, follow bool) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		read := func() {
			var err error
			latest := pod
			if follow {
				latest, err = r.awaitStart(ctx, pod.Name, container.Name)
			}
			if err == nil && hasStarted(latest, container.Name) {
				err = r.printStep(ctx, pod.Name, &corev1.PodLogOptions{Container: container.Name, Follow: follow, TailLines: r.tail}, fmt.Sprintf("[%s : %s] ", at, container.Name))
			}
			if !cluster.IsAbsent(err) {
				r.deferError(at, err)
			}
		}
		switch {
		case !strings.HasPrefix(container.Name, "sidecar-"):
		case follow:
			r.streams.Go(read)
		default:
			read()
		}
	}
}

func (r *Collector) awaitStart(ctx context.Context, name, container string) (pod *corev1.Pod, err error) {
	err = cluster.Poll(ctx, func() (bool, error) {
		lastTry := r.searchDone.Load()
		if pod, err = r.Core.Pods(r.Namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return false, err
		}
		return hasStarted(pod, container) || pod.Status.Phase == corev1.PodFailed || lastTry, nil
	})
	return pod, err
}

func hasStarted(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(status corev1.ContainerStatus) bool {
		return status.Name == container && (status.State.Running != nil || status.State.Terminated != nil)
	})
}

func hasFailed(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == container && status.State.Terminated != nil && status.State.Terminated.ExitCode != 0
	})
}

func (r *Collector) printStep(ctx context.Context, pod string, options *corev1.PodLogOptions, prefix string) error {
	stream, err := r.Core.Pods(r.Namespace).GetLogs(pod, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return r.printLines(stream, prefix)
}

func (r *Collector) printLines(stream io.Reader, prefix string) error {
	prefix = plain.Text(prefix)
	if !r.Prefix {
		prefix = ""
	}
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			err = cmp.Or(r.write(prefix+strings.TrimSuffix(line, "\n")+"\n"), err)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (r *Collector) write(line string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	_, err := io.WriteString(r.out, line)
	return err
}
