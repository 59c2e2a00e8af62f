package compat

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/kind/kfp/ir"
	"weft.dev/weft/test/harness"
)

// kfpTasks is a namespace in which PipelineRuns of KFPTasks run.
type kfpTasks struct {
	*harness.Namespace
	t *testing.T
}

func newKFPTasks(t *testing.T) kfpTasks {
	t.Helper()
	return kfpTasks{harness.Cluster(t).NewNamespace(t), t}
}

// sdkLog is a line of the SDK's own, with the executor input that follows one of them.
var sdkLog = regexp.MustCompile(`(?ms)^\[KFP Executor[^\n]*\n(\{\n.*?^\}\n)?`)

// printed gives what each task's pods wrote, sorted, by its display name in lower case.
func (w kfpTasks) printed() map[string][]string {
	w.t.Helper()
	all := map[string][]string{}
	for _, pod := range w.pods() {
		log, err := w.Kube.CoreV1().Pods(w.Name).GetLogs(pod.Name, &corev1.PodLogOptions{Container: "step-main"}).DoRaw(w.t.Context())
		w.Check(err)
		task := strings.ToLower(pod.Labels[tekton.PipelineTaskLabelKey])
		all[task] = append(all[task], strings.TrimSpace(sdkLog.ReplaceAllString(string(log), "")))
		slices.Sort(all[task])
	}
	return all
}

func (w kfpTasks) pods() []corev1.Pod {
	w.t.Helper()
	pods, err := w.Kube.CoreV1().Pods(w.Name).List(w.t.Context(), metav1.ListOptions{LabelSelector: tekton.TaskRunLabelKey})
	w.Check(err)
	return pods.Items
}

// results gives a result of each run of a pipeline task, sorted.
func (w kfpTasks) results(task, result string) []string {
	w.t.Helper()
	runs, err := w.Tekton.TektonV1beta1().CustomRuns(w.Name).List(w.t.Context(), metav1.ListOptions{LabelSelector: tekton.PipelineTaskLabelKey + "=" + task})
	w.Check(err)
	var values []string
	for i := range runs.Items {
		values = append(values, harness.Results(&runs.Items[i])[result])
	}
	slices.Sort(values)
	return values
}

func (w kfpTasks) expectRefusal(run, words string) {
	w.t.Helper()
	ended := w.FinishedCustomRun(run)
	if state := harness.StateOf(&ended.Status); state.Reason != "ValidationFailed" || !strings.Contains(state.Message, words) {
		w.t.Errorf("%s ended as %s, want a refusal with %q", run, state, words)
	}
}

func (w kfpTasks) create(object any) {
	w.t.Helper()
	w.Apply(w.json(object))
}

func (w kfpTasks) json(value any) string {
	w.t.Helper()
	data, err := json.Marshal(value)
	w.Check(err)
	return string(data)
}

// irTask is a task of the IR, with its component in place, and what the pipeline task for it adds.
type irTask struct {
	Task      map[string]json.RawMessage `json:"task"`
	Component map[string]json.RawMessage `json:"component"`
	// Script makes it a container, and takes Args. Tasks make it a DAG with these Outputs.
	Script  string            `json:"script"`
	Args    []string          `json:"args"`
	Tasks   map[string]irTask `json:"tasks"`
	Outputs json.RawMessage   `json:"outputs"`

	RunAfter []string `json:"runAfter"`
	// Exit puts it into an ExitHandler under finally.
	Exit bool `json:"exit"`
}

// start lays a root DAG out as kfp-tekton does, but with only the orderings that it states.
func (w kfpTasks) start(name, runtimeConfig, text string) {
	w.t.Helper()
	var root irTask
	w.Check(yaml.UnmarshalStrict([]byte(text), &root))
	spec := &tektonv1.PipelineSpec{}
	w.layDAG(spec, "root", root, map[string]string{"type": "ROOT_DAG", "dag-execution-id": "0", "runtime-config": runtimeConfig})
	w.create(tektonv1.PipelineRun{
		TypeMeta:   metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "PipelineRun"},
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: tektonv1.PipelineRunSpec{PipelineSpec: spec},
	})
}

func (w kfpTasks) layDAG(spec *tektonv1.PipelineSpec, name string, dag irTask, params map[string]string) {
	entries := map[string]json.RawMessage{}
	for key, task := range dag.Tasks {
		entries[key] = json.RawMessage(w.taskOf(key, task))
	}
	params["component"] = w.with(dag.Component, "dag", map[string]json.RawMessage{"tasks": json.RawMessage(w.json(entries)), "outputs": dag.Outputs})
	driver := name + "-dag-driver"
	id := "$(tasks." + driver + ".results.execution-id)"
	spec.Tasks = append(spec.Tasks, kfpPipelineTask(driver, params, dag.RunAfter),
		kfpPipelineTask(name+"-dag-pub-driver", map[string]string{"type": "DAG_PUB", "dag-execution-id": id}, nil))
	if dag.Task["parameterIterator"] == nil {
		w.layTasks(spec, id, dag.Tasks)
		return
	}
	body := &tektonv1.PipelineSpec{Params: tektonv1.ParamSpecs{{Name: "dag-execution-id"}, {Name: "iteration-index"}}}
	w.layTasks(body, "$(params.dag-execution-id)", dag.Tasks)
	loop := map[string]string{"type": "DAG", "dag-execution-id": id, "from": "0", "to": "$(tasks." + driver + ".results.iteration-count)"}
	spec.Tasks = append(spec.Tasks, w.around(body, name+"-pipelineloop", "PipelineLoop", `"iterateNumeric":"iteration-index","parallelism":3,`, loop))
}

func (w kfpTasks) layTasks(spec *tektonv1.PipelineSpec, parent string, tasks map[string]irTask) {
	for name, task := range tasks {
		params := map[string]string{"type": "DAG", "dag-execution-id": parent, "task": w.taskOf(name, task)}
		if task.Script == "" {
			w.layDAG(spec, name, task, params)
			continue
		}
		params["type"], params["component"] = "CONTAINER", w.with(task.Component, "executorLabel", "exec-"+name)
		params["container"] = w.json(ir.Container{Image: "busybox", Command: []string{"sh", "-ec", task.Script, "sh"}, Args: task.Args})
		if !task.Exit {
			spec.Tasks = append(spec.Tasks, kfpPipelineTask(name, params, task.RunAfter))
			continue
		}
		params["dag-execution-id"] = "$(params.parent-dag-id)"
		body := &tektonv1.PipelineSpec{Params: tektonv1.ParamSpecs{{Name: "parent-dag-id"}}, Tasks: []tektonv1.PipelineTask{kfpPipelineTask(name, params, nil)}}
		spec.Finally = append(spec.Finally, w.around(body, "exithandler", "ExitHandler", "", map[string]string{"parent-dag-id": parent}))
	}
}

// taskOf gives each task a display name that is not its key.
func (w kfpTasks) taskOf(name string, task irTask) string {
	var fields map[string]json.RawMessage
	w.Check(json.Unmarshal([]byte(w.with(task.Task, "componentRef", map[string]string{"name": "comp-" + name})), &fields))
	return w.with(fields, "taskInfo", map[string]string{"name": strings.ToUpper(name)})
}

func (w kfpTasks) with(fields map[string]json.RawMessage, key string, value any) string {
	all := map[string]any{key: value}
	for name, field := range fields {
		all[name] = field
	}
	return w.json(all)
}

func (w kfpTasks) around(body *tektonv1.PipelineSpec, name, kind, fields string, params map[string]string) tektonv1.PipelineTask {
	task := kfpPipelineTask(name, params, nil)
	task.TaskSpec = &tektonv1.EmbeddedTask{}
	task.TaskSpec.APIVersion, task.TaskSpec.Kind, task.TaskRef = task.TaskRef.APIVersion, kind, nil
	task.TaskSpec.Spec.Raw = []byte(`{` + fields + `"pipelineSpec":` + w.json(body) + `}`)
	return task
}

func kfpPipelineTask(name string, params map[string]string, after []string) tektonv1.PipelineTask {
	task := tektonv1.PipelineTask{Name: name, RunAfter: after, TaskRef: &tektonv1.TaskRef{APIVersion: "custom.tekton.dev/v1alpha1", Kind: "KFPTask"}}
	for key, value := range params {
		task.Params = append(task.Params, tektonv1.Param{Name: key, Value: *tektonv1.NewStructuredValues(value)})
	}
	return task
}

// startAlone creates a KFPTask that is in no pipeline.
func (w kfpTasks) startAlone(name string, params map[string]string) {
	w.t.Helper()
	run := v1beta1.CustomRun{TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1beta1", Kind: "CustomRun"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	run.Spec.CustomRef = &v1beta1.TaskRef{APIVersion: "custom.tekton.dev/v1alpha1", Kind: "KFPTask"}
	for key, value := range params {
		run.Spec.Params = append(run.Spec.Params, v1beta1.Param{Name: key, Value: *v1beta1.NewStructuredValues(value)})
	}
	w.create(run)
}
