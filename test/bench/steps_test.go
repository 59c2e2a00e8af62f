package bench

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// compareSteps measures what a user can save on a task that has a pod of its own.
func (c *cluster) compareSteps() {
	const script = `script: "true"`
	c.measureStep("script", script)
	c.measureStep("command", `command: ["true"]`)
	c.measureStep("script in /workspace", script+", workingDir: /workspace/source")

	const flag, configMap = "running-in-environment-with-injected-sidecars", "feature-flags"
	configMaps := c.Kube.CoreV1().ConfigMaps("tekton-pipelines")
	before, err := configMaps.Get(c.b.Context(), configMap, metav1.GetOptions{})
	must(c.b, err)
	set := func(value string) {
		_, err := configMaps.Patch(context.Background(), configMap, types.MergePatchType, fmt.Appendf(nil, `{"data": {%q: %q}}`, flag, value), metav1.PatchOptions{})
		must(c.b, err)
	}
	defer set(before.Data[flag])
	set("false")
	c.measureStep("script with no injected sidecars", script)
}

func (c *cluster) measureStep(name, fields string) {
	const tasks = 6
	ns := c.podsNamespace()
	ns.Apply(graph("main", fmt.Sprintf(`[{name: each, parallelism: 1, forEach: {range: {to: %d}}, taskSpec: {steps: [{image: "busybox:1.36", %s}]}}]`, tasks, fields)))
	record(c.b, "pods/one at a time/"+name, "s a task", c.timeGraph(ns, tasks).Seconds()/tasks)
}
