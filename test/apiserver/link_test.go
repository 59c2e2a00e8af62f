package apiserver

import (
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/kube/podexec"
)

// The pod has no node, so a request that the policy allows ends at the API server too.
func TestControllerCanRunOnlyItsLink(t *testing.T) {
	w := newWorld(t)
	const added, worker = "step-" + data.OutputsStep, "step-" + data.WorkerStep
	_, err := w.kube.CoreV1().Pods(w.namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "pod"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "step-work", Image: "busybox"}, {Name: added, Image: "launcher"}, {Name: worker, Image: "busybox"}}},
	}, metav1.CreateOptions{})
	w.must(err)
	client := podexec.Client{Config: controllerConfig, Core: kubernetes.NewForConfigOrDie(controllerConfig).CoreV1()}
	run := func(container string, args ...string) error {
		return client.Run(t.Context(), podexec.Command{Namespace: w.namespace, Pod: "pod", Container: container, Args: args}, strings.NewReader(""), io.Discard)
	}
	w.eventually("the policy to take effect", func() bool { return apierrors.IsForbidden(run(added, "sh")) })
	for name, err := range map[string]error{
		"the Task's own step":    run("step-work", data.Launcher, data.CommandLink),
		"the default container":  run("", data.Launcher, data.CommandLink),
		"another command":        run(added, data.Launcher, data.CommandStep, "sh"),
		"a worker's own program": run(worker, data.Launcher, data.CommandLink),
		"one more argument":      run(added, data.Launcher, data.CommandLink, "sh"),
	} {
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "exec.weft.dev") {
			t.Errorf("%s gave %v", name, err)
		}
	}
	for program, container := range map[string]string{data.Launcher: added, data.Transfer: added, data.AgentFile: worker} {
		if err := run(container, program, data.CommandLink); err == nil || !strings.Contains(err.Error(), "does not have a host assigned") {
			t.Errorf("the link of %s gave %v", program, err)
		}
	}
}
