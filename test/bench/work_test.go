package bench

import (
	"encoding/json"
	"fmt"
	"strings"
)

const (
	instantTask = `{steps: [{name: main, image: busybox, command: ["true"]}]}`
	onKwok      = "{nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}"
	instantRun  = "{taskSpec: " + instantTask + ", podTemplate: " + onKwok + "}"
)

// shape is a graph whose nodes come after those that they need.
type shape struct {
	name  string
	nodes []node
}

type node struct {
	name  string
	needs []string
}

// layers has rows of some width, in which each node needs two of the row before, or the only one.
func layers(name string, count, width int) shape {
	nameOf := func(i int) string { return fmt.Sprint("t", i) }
	s := shape{name: name}
	for i := range count {
		n := node{name: nameOf(i)}
		if above := i - i%width - width; above >= 0 {
			for offset := range min(2, width) {
				n.needs = append(n.needs, nameOf(above+(i+offset)%width))
			}
		}
		s.nodes = append(s.nodes, n)
	}
	return s
}

func chain(count int) shape { return layers("chain", count, 1) }

func shapes() []shape {
	wide := sized(1000, 300)
	return []shape{chain(sized(100, 50)), layers("layered", sized(500, 150), 25), layers("fan-out", wide, wide)}
}

// tasks lists the nodes in YAML. The format takes a node's name, and the list of those that it needs.
func (s shape) tasks(format string) string {
	var tasks []string
	for _, n := range s.nodes {
		needs, _ := json.Marshal(append([]string{}, n.needs...)) // strings always encode
		tasks = append(tasks, fmt.Sprintf(format, n.name, needs))
	}
	return "[" + strings.Join(tasks, ", ") + "]"
}

// pipelineTasks suits both a Pipeline and a Graph.
func (s shape) pipelineTasks() string {
	return s.tasks("{name: %s, taskRef: {name: instant}, runAfter: %s}")
}

func loop(name string, count int, more string) string {
	return fmt.Sprintf("{name: %s, taskRef: {name: instant}, forEach: {range: {to: %d}}, %s}", name, count, more)
}

func graph(name, tasks string) string {
	return fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: %s}, spec: {tasks: %s}}", name, tasks)
}

// graphTask is the one task of a PipelineRun that runs a Graph.
func graphTask(name string) string {
	return fmt.Sprintf("pipelineSpec: {tasks: [{name: graph, taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: %s}}]}", name)
}

func pipelineRun(pipeline string) string {
	return fmt.Sprintf(`{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: run},
  spec: {%s, timeouts: {pipeline: "0"}, taskRunTemplate: {podTemplate: %s}}}`, pipeline, onKwok)
}

// customRun runs a Graph with no PipelineRun, and so without Tekton's controller.
func customRun(name, graph string) string {
	return fmt.Sprintf(`{apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: %s},
  spec: {timeout: "0", customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: %s}}}`, name, graph)
}
