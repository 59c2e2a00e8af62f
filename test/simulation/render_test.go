package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/pkg/apis/weft"
)

// doc is a part of a document as a user would write it.
type doc map[string]any

// set leaves out a zero value.
func set[T comparable](d doc, key string, value T) {
	var zero T
	if value != zero {
		d[key] = value
	}
}

func (m millis) text() string {
	if m == 0 {
		return ""
	}
	return m.duration().String()
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	must(err)
	return data
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

var (
	stepsSpec    = doc{"results": []doc{{"name": "out"}, {"name": "launch"}}, "steps": []doc{{"image": "busybox:1.36", "script": "true"}}}
	pipelineSpec = doc{"tasks": []doc{{"name": onlyTask, "taskRef": doc{"name": "work"}}}}
)

// render returns a run's CustomRun, and stores the definitions that it names.
func (w *world) render(name string, r *run) *v1beta1.CustomRun {
	made := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1beta1.CustomRunSpec{Retries: r.Retries}}
	if r.Timeout > 0 {
		made.Spec.Timeout = &metav1.Duration{Duration: r.Timeout.duration()}
	}
	if r.Resume == "from" {
		made.Annotations = map[string]string{weft.ResumeFromAnnotation: runName(0)}
	}
	kind := runtime.TypeMeta{APIVersion: "weft.dev/v1alpha1", Kind: cmp.Or(r.Kind, "Graph")}
	var spec doc
	switch r.Kind {
	case kindLoop:
		loop := r.Graph.Tasks[0]
		kind.APIVersion = "custom.tekton.dev/v1alpha1"
		spec = doc{"pipelineSpec": pipelineSpec, "iterateParam": "item", "parallelism": loop.Parallelism, "retries": loop.Retries}
		made.Spec.Params = v1beta1.Params{{Name: "item", Value: v1beta1.ParamValue{Type: v1beta1.ParamTypeArray, ArrayVal: itemsOf(loop)}}}
	case kindKFP:
		spec = renderKFP(r.Graph)
	default:
		spec = w.renderGraph(name, r.Graph)
		set(spec, "description", strings.Repeat("x", r.Padding))
		if r.Concurrency != "" {
			spec["concurrency"] = doc{"key": "shared", "strategy": r.Concurrency}
		}
		if r.Resume == "key" {
			spec["resumeKey"] = "shared"
		}
		if usesWorkspace(r.Graph) {
			made.Spec.Workspaces = []v1beta1.WorkspaceBinding{{Name: "data", VolumeClaimTemplate: &corev1.PersistentVolumeClaim{}}}
		}
	}
	if r.ByReference {
		w.definitions["graphs/"+name] = spec
		made.Spec.CustomRef = &v1beta1.TaskRef{APIVersion: kind.APIVersion, Kind: v1beta1.TaskKind(kind.Kind), Name: name}
	} else {
		made.Spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{TypeMeta: kind, Spec: runtime.RawExtension{Raw: encode(spec)}}
	}
	return made
}

func usesWorkspace(g *graph) bool { return g.has(func(t *task) bool { return t.Workspace }) }

func itemsOf(t *task) []string {
	items := make([]string, t.Items)
	for i := range items {
		items[i] = "item" + strconv.Itoa(i)
	}
	return items
}

func (w *world) renderGraph(name string, g *graph) doc {
	spec, timeouts := doc{}, doc{}
	set(spec, "parallelism", g.Parallelism)
	set(spec, "workers", g.Workers)
	set(spec, "onFailure", g.OnFailure)
	set(timeouts, "tasks", g.Timeout.text())
	set(timeouts, "finally", g.FinallyTimeout.text())
	if len(timeouts) > 0 {
		spec["timeouts"] = timeouts
	}
	if usesWorkspace(g) {
		spec["workspaces"] = []doc{{"name": "data"}}
	}
	var tasks, finally, results []doc
	for _, t := range g.Tasks {
		tasks = append(tasks, w.renderTask(name, g, t))
		if t.makesTaskRun() {
			results = append(results, doc{"name": t.Name, "value": resultOf(t)})
		}
	}
	for _, t := range g.Finally {
		finally = append(finally, w.renderTask(name, g, t))
	}
	for key, list := range map[string][]doc{"tasks": tasks, "finally": finally, "results": results} {
		if len(list) > 0 {
			spec[key] = list
		}
	}
	return spec
}

func resultOf(t *task) string {
	if t.Items > 0 {
		return "$(tasks." + t.Name + ".results.out[*])"
	}
	return "$(tasks." + t.Name + ".results.out)"
}

func (w *world) renderTask(graphName string, g *graph, t *task) doc {
	spec := doc{"name": t.Name}
	w.renderBody(spec, graphName+"-"+t.Name, t)
	renderLoop(spec, t)
	renderAttempts(spec, t)
	if after := g.after(t); len(after) > 0 {
		spec["runAfter"] = after
		set(spec, "join", t.Join)
	}
	switch t.When {
	case "cel":
		spec["when"] = []doc{{"cel": "1 < 2"}}
	case "true", "false":
		spec["when"] = []doc{{"input": t.When, "operator": "in", "values": []string{"true"}}}
	}
	if t.Graph == nil && !t.isGate() {
		params := []doc{{"name": "task", "value": t.Name}}
		if producer := g.producer(t); producer != nil {
			params = append(params, doc{"name": "read", "value": resultOf(producer)})
		}
		if t.Items > 0 {
			params = append(params, doc{"name": "index", "value": "$(index)"})
		}
		spec["params"] = params
	}
	if t.Workspace || t.Graph != nil && usesWorkspace(t.Graph) {
		spec["workspaces"] = []doc{{"name": "data"}}
	}
	var locks []doc
	for _, name := range t.Locks {
		locks = append(locks, doc{"name": name})
		spec["locks"] = locks
	}
	if t.handsOver() {
		spec["largeResults"] = []string{"out"}
	}
	if t.Cached {
		spec["cache"] = doc{}
	}
	if t.NeverReused {
		spec["reuse"] = "never"
	}
	if t.Cluster != "" {
		spec["cluster"] = doc{"name": t.Cluster}
	}
	return spec
}

func (w *world) renderBody(spec doc, name string, t *task) {
	switch {
	case t.Graph != nil && t.Body == bodyGraphRef:
		w.definitions["graphs/"+name], spec["graphRef"] = w.renderGraph(name, t.Graph), doc{"name": name}
	case t.Graph != nil && t.Body == bodyGraphFrom:
		tasks := doc{"tasks": w.renderGraph(name, t.Graph)["tasks"]}
		spec["graphFrom"] = doc{"value": string(encode(tasks)), "allowTasks": []string{"work"}}
	case t.Graph != nil:
		spec["graphSpec"] = w.renderGraph(name, t.Graph)
	case t.Body == bodyTaskRef:
		spec["taskRef"] = doc{"name": "work"}
	case t.Body == bodyPipeline:
		spec["pipelineSpec"] = pipelineSpec
	case t.Body == bodyCustom:
		spec["taskRef"] = doc{"apiVersion": "example.dev/v1", "kind": "Example"}
	case t.Body == bodyWait:
		spec["wait"] = doc{"duration": t.Takes.duration().String()}
	case t.Body == bodyApproval:
		spec["approval"] = doc{"users": []string{approver}}
	default:
		spec["taskSpec"] = stepsSpec
	}
}

func renderLoop(spec doc, t *task) {
	if t.Items > 0 || t.Graph != nil {
		set(spec, "parallelism", t.Parallelism)
	}
	switch {
	case t.Items == 0:
		return
	case t.Over == "matrix" && !t.isGate():
		spec["matrix"] = doc{"params": []doc{{"name": "item", "value": itemsOf(t)}}}
	case t.Over == "items":
		spec["forEach"] = doc{"items": itemsOf(t)}
	case t.Over == "cel":
		spec["forEach"] = doc{"cel": string(encode(itemsOf(t)))}
	default:
		spec["forEach"] = doc{"range": doc{"to": t.Items}}
	}
	set(spec, "tolerate", t.Tolerate)
	if t.StopWhen {
		spec["stopWhen"] = "index == 1"
	}
}

func renderAttempts(spec doc, t *task) {
	set(spec, "timeout", t.timeout().text())
	if t.IgnoresError {
		spec["onError"] = "continue"
	}
	if t.Repeats {
		spec["repeat"] = doc{"until": `results.launch != "0"`, "interval": "1s", "limit": 3}
	}
	if t.Retries > 0 {
		policy := doc{}
		set(policy, "backoff", t.Backoff.text())
		if t.RetryWhen {
			policy["when"] = `reason != "OOMKilled"`
		}
		spec["retries"] = t.Retries
		if len(policy) > 0 {
			spec["retryPolicy"] = policy
		}
	}
}

func renderKFP(g *graph) doc {
	tasks := doc{}
	for _, t := range g.Tasks {
		tasks[t.Name] = doc{
			"taskInfo": doc{"name": t.Name}, "componentRef": doc{"name": "work"}, "dependentTasks": g.after(t),
			"retryPolicy": doc{"maxRetryCount": t.Retries, "backoffDuration": fmt.Sprintf("%ds", t.Backoff/1000)},
		}
	}
	return doc{"pipelineSpec": doc{
		"schemaVersion": "2.1.0", "pipelineInfo": doc{"name": "simulated"}, "root": doc{"dag": doc{"tasks": tasks}},
		"components":     doc{"work": doc{"executorLabel": "shell"}},
		"deploymentSpec": doc{"executors": doc{"shell": doc{"container": doc{"image": "busybox", "command": []string{"sh"}}}}},
	}}
}
