package bench

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// BenchmarkSplit has two replicas with two buckets share some runs, and counts by their logs which started how many.
func BenchmarkSplit(b *testing.B) {
	const runs, nodes = 100, 5
	c := connect(b)
	split := readWorkload[appsv1.StatefulSet](b, "../../config-optional/split-controller.yaml")
	split.Spec.Template.Spec.Containers[0].Image = c.awaitPods(weftController, 1)[0].Spec.Containers[0].Image
	c.suspendTekton()
	c.suspend(weftController)
	c.configure("config-leader-election", "buckets", fmt.Sprint(*split.Spec.Replicas))
	sets := c.Kube.AppsV1().StatefulSets(split.Namespace)
	_, err := sets.Create(b.Context(), split, metav1.CreateOptions{})
	must(b, err)
	b.Cleanup(func() { must(b, sets.Delete(context.Background(), split.Name, metav1.DeleteOptions{})) })
	replicas := c.awaitPods(weftController, int(*split.Spec.Replicas))

	s := c.newStandIn()
	s.Apply(graph("small", chain(nodes).pipelineTasks()))
	var names []string
	for i := range runs {
		names = append(names, s.Apply(customRun(fmt.Sprint("run-", i), "small")).Name("CustomRun"))
	}
	s.finished(runs*nodes, names...)

	total := 0
	for i, pod := range replicas {
		log, err := c.Kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(b.Context())
		must(b, err)
		started := strings.Count(string(log), "Weft started the run")
		if total += started; started == 0 {
			b.Errorf("%s started no run", pod.Name)
		}
		record(b, fmt.Sprintf("split/runs of replica %d", i), "", float64(started))
	}
	if total != runs {
		b.Errorf("the replicas started %d runs, and not %d", total, runs)
	}
}

func readWorkload[T appsv1.StatefulSet | appsv1.Deployment](tb testing.TB, file string) *T {
	tb.Helper()
	var workload T
	text, err := os.ReadFile(file)
	if err == nil {
		err = yaml.UnmarshalStrict(text, &workload)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return &workload
}
