package bench

import (
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/typed/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/test/harness"
)

// creator makes TaskRuns with the spec that Weft gives its children, under the same rate limits.
func (c *cluster) creator(ns *harness.Namespace, annotations map[string]string) func(name string) error {
	config := rest.CopyConfig(c.Config)
	config.QPS, config.Burst = qps, burst
	client := tekton.NewForConfigOrDie(config).TaskRuns(ns.Name)
	var spec tektonv1.TaskRunSpec
	ns.Check(yaml.UnmarshalStrict([]byte(instantRun), &spec))
	return func(name string) error {
		_, err := client.Create(c.b.Context(), &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}, Spec: spec}, metav1.CreateOptions{})
		return err
	}
}

// tektonsAnnotations are those that Tekton adds to a TaskRun. Weft presets them, so the floor does too.
func (c *cluster) tektonsAnnotations() map[string]string {
	ns := c.newNamespace()
	timeRun(c.b.Context(), ns, taskRuns, "{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: probe}, spec: "+instantRun+"}")
	probe, err := c.Tekton.TektonV1().TaskRuns(ns.Name).Get(c.b.Context(), "probe", metav1.GetOptions{})
	ns.Check(err)
	return probe.Annotations
}

// floor creates each TaskRun as soon as those that it needs have succeeded, and does nothing else.
func (c *cluster) floor(ns *harness.Namespace, s shape) func() time.Duration {
	create := c.creator(ns, c.tektonsAnnotations())
	return func() time.Duration {
		ready, waiting, successors := make(chan string, len(s.nodes)), map[string]int{}, map[string][]string{}
		for _, n := range s.nodes {
			for _, need := range n.needs {
				successors[need] = append(successors[need], n.name)
			}
			if waiting[n.name] = len(n.needs); len(n.needs) == 0 {
				ready <- n.name
			}
		}
		seen, failed := changes(c.b.Context(), ns, taskRuns), make(chan error, 1)
		began := time.Now()
		go func() {
			defer close(ready)
			for change, err := range seen {
				if err != nil {
					failed <- err
				} else if _, open := waiting[change.name()]; open && change.succeeded() {
					if delete(waiting, change.name()); len(waiting) == 0 {
						failed <- nil
						return
					}
					for _, next := range successors[change.name()] {
						if waiting[next]--; waiting[next] == 0 {
							ready <- next
						}
					}
				}
			}
		}()
		for name := range ready {
			ns.Check(create(name))
		}
		ns.Check(<-failed)
		return time.Since(began)
	}
}
