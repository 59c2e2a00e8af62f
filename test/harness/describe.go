package harness

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// describe lists the namespace's runs and pods, for the log of a test that failed.
func (ns *Namespace) describe(ctx context.Context) string {
	const shown = 60
	runs, err := ns.listRuns(ctx, "")
	if err != nil {
		return fmt.Sprintf("cannot list the runs in %s: %v", ns.Name, err)
	}
	lines := []string{fmt.Sprintf("%d runs in namespace %s:", len(runs), ns.Name)}
	for _, run := range runs[:min(len(runs), shown)] {
		lines = append(lines, fmt.Sprintf("%s %s %s: %s", run.Kind, run.Name, run.Path, run.State))
		if run.CustomRun != nil {
			lines = append(lines, fmt.Sprintf("  results %.500v, extraFields %s", Results(run.CustomRun), run.CustomRun.Status.ExtraFields.Raw))
		}
	}

	pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded", Limit: shown})
	if err != nil {
		return strings.Join(append(lines, fmt.Sprintf("cannot list the pods: %v", err)), "\n")
	}
	for _, pod := range pods.Items {
		lines = append(lines, fmt.Sprintf("Pod %s on %q: %s %s %s", pod.Name, pod.Spec.NodeName, pod.Status.Phase, pod.Status.Reason, pod.Status.Message))
	}
	return strings.Join(lines, "\n")
}
