package artifacts

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/helper"
	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/kube/podexec"
)

// receiver takes a response, and the archive that follows it.
type receiver func(helper.Response, io.Reader) error

// call creates the pod, has it serve the request, and deletes it. content follows the request, and may be nil.
func (h *helperPod) call(ctx context.Context, content io.Reader, receive receiver) error {
	// After Ctrl-C, the pod must still be deleted.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	pod, err := h.client.Core.Pods(h.client.Namespace).Create(ctx, h.pod, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("another prune is running; wait for it or, if it was killed, delete pod %s", h.pod.Name)
	}
	if err != nil {
		return err
	}
	defer h.delete(ctx, pod)
	if err := h.awaitStart(ctx, pod.Name); err != nil {
		return err
	}
	return h.exchange(ctx, pod.Name, content, receive)
}

func (h *helperPod) delete(ctx context.Context, pod *corev1.Pod) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	// With no grace period the pod's name is free at once, for the next prune.
	options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	if err := h.client.Core.Pods(pod.Namespace).Delete(ctx, pod.Name, options); err != nil && !cluster.IsAbsent(err) {
		h.env.Warnf("Pod %s is left, since it could not be deleted: %s", pod.Name, h.env.Explain(err))
	}
}

func (h *helperPod) awaitStart(ctx context.Context, name string) error {
	const quiet, patience = 15 * time.Second, 5 * time.Minute
	began, said := time.Now(), ""
	return cluster.Poll(ctx, func() (bool, error) {
		pod, err := h.client.Core.Pods(h.client.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		switch why := whyPending(pod); {
		case pod.Status.Phase == corev1.PodRunning:
			return true, nil
		case pod.Status.Phase != corev1.PodPending || time.Since(began) > patience:
			return false, fmt.Errorf("the helper pod did not start: %s", why)
		case time.Since(began) > quiet && why != said:
			said = why
			h.env.Warnf("Waiting for pod %s: %s", name, why)
		}
		return false, nil
	})
}

func whyPending(pod *corev1.Pod) string {
	why := cmp.Or(pod.Status.Message, string(pod.Status.Phase))
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			why = cmp.Or(condition.Message, why)
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			why = output.Join(": ", waiting.Reason, waiting.Message)
		} else if ended := status.State.Terminated; ended != nil {
			why = output.Join(": ", fmt.Sprint("it exited with code ", ended.ExitCode), ended.Message)
		}
	}
	return why
}

func (h *helperPod) exchange(ctx context.Context, pod string, content io.Reader, receive receiver) error {
	request, err := json.Marshal(h.request)
	if err != nil {
		return err
	}
	stdin := io.Reader(bytes.NewReader(append(request, '\n')))
	if content != nil {
		stdin = io.MultiReader(stdin, content)
	}
	answer, stdout := io.Pipe()
	defer answer.Close()
	go func() {
		command := podexec.Command{Namespace: h.client.Namespace, Pod: pod, Container: container, Args: []string{data.Transfer, helper.CommandServe}}
		_ = stdout.CloseWithError(podexec.Client{Config: h.client.Config, Core: h.client.Core}.Run(ctx, command, stdin, stdout))
	}()
	stream := bufio.NewReader(answer)
	line, err := stream.ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		return errors.New("the connection to the helper pod closed with no answer; try again")
	}
	var response helper.Response
	if err == nil {
		err = json.Unmarshal(line, &response)
	}
	if err != nil {
		return err
	}
	return receive(response, stream)
}
