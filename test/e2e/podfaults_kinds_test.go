package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Tekton and Weft pass these labels down to TaskRuns and pods.
const (
	// kindLabel has the name of the faultKind.
	kindLabel = "test.weft.dev/kind"
	// faultyLabel marks the task that goes wrong.
	faultyLabel = "test.weft.dev/faulty"
)

// A faultKind runs the faulty task with one retry, and then the finally task clean. Its name is that of its PipelineRun.
type faultKind struct {
	name string
	// spec gives the apiVersion, kind and spec of the custom task, and "" if the kind cannot express the work.
	spec func(podFault) string
	// tektonRetries is set where a PipelineRun, and not Weft, retries the task and runs finally.
	tektonRetries bool
	// inPipelineRun is set where the faulty TaskRun is not Weft's own child.
	inPipelineRun      bool
	hasLock, noFinally bool
}

var nativeKind = faultKind{name: "native", tektonRetries: true, inPipelineRun: true}

var faultKinds = []faultKind{
	{name: "graph", spec: podFault.asGraph, hasLock: true},
	{name: "pipeline", spec: podFault.asPipeline, tektonRetries: true, inPipelineRun: true},
	{name: "pipeline-in-graph", spec: podFault.asPipelineInGraph, inPipelineRun: true, hasLock: true},
	{name: "kfp", spec: podFault.asKFP},
	{name: "managedjob", spec: podFault.asManagedJob, noFinally: true},
}

func (k faultKind) customRun() string { return k.name + "-run" }
func (k faultKind) waiter() string    { return k.name + "-waiter" }

// labelled gives a name for document, with the kind's label.
func (k faultKind) labelled(name string) string {
	return name + ", labels: {" + kindLabel + ": " + k.name + "}"
}

// fields makes a YAML mapping of those that are not empty.
func fields(list ...string) string {
	return "{" + strings.Join(slices.DeleteFunc(list, func(field string) bool { return field == "" }), ", ") + "}"
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

const (
	kwokFields     = "nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]"
	faultyMetadata = "labels: {" + faultyLabel + `: "true"}, annotations: {test.weft.dev/hold: "true"}`
	sidecarFields  = `name: db, image: busybox, command: [sh, -c, 'trap "exit 143" TERM; sleep 3600 & wait']`
	cleanTask      = "name: clean, taskRef: {name: instant}"
)

func (w faultyWork) container() string {
	return fmt.Sprintf("image: %s, command: [sh, -c, %q]", cmp.Or(w.image, "busybox"), cmp.Or(w.script, "true"))
}

func (w faultyWork) asTask() string {
	steps := cmp.Or(w.ownSteps, fields("name: work", w.container(), w.step))
	return document("tekton.dev/v1", "Task", "work, "+faultyMetadata,
		fields("steps: ["+steps+"]", onlyIf(w.sidecar, "sidecars: [{"+sidecarFields+"}]"), w.task))
}

// pipelineTask has the fields that run the Task, without its retries.
func (w faultyWork) pipelineTask(more ...string) string {
	return fields(append(more, "name: work", "taskRef: "+cmp.Or(w.taskRef, "{name: work}"), w.pipelineAt,
		onlyIf(w.timeoutSeconds > 0, fmt.Sprintf("timeout: %ds", w.timeoutSeconds)))...)
}

func (f podFault) retries() string {
	return onlyIf(!strings.Contains(f.work.pipelineAt, "onError"), "retries: 1")
}

func (f podFault) pipelineSpec(finally string) string {
	return "{tasks: [" + f.work.pipelineTask(f.retries()) + "], finally: [{" + finally + "}]}"
}

// A child Pipeline has one pod template for all of its tasks. Where the faulty pod is real, a Graph takes clean to the kwok node.
func (f podFault) asPipeline() string {
	finally := cleanTask
	if f.status == nil {
		finally = "name: finish, taskSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {podTemplate: " + kwok + ", tasks: [{" + cleanTask + "}]}}"
	}
	return "apiVersion: tekton.dev/v1, kind: Pipeline, spec: " + f.pipelineSpec(finally)
}

func graphAround(task string) string {
	return "apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {tasks: [" + task + "], finally: [{" + cleanTask + ", podTemplate: " + kwok + "}]}"
}

func (f podFault) asGraph() string {
	return graphAround(f.work.pipelineTask(f.retries(), "locks: [{name: graph}]"))
}

func (f podFault) asPipelineInGraph() string {
	return graphAround(fields("name: work", "pipelineSpec: {tasks: ["+f.work.pipelineTask()+"]}", f.retries(), "locks: [{name: pipeline-in-graph}]"))
}

// KFP's finally is an exit task. The launcher's own step comes before the task's, so the pod has two.
func (f podFault) asKFP() string {
	w := f.work
	platform := fields("podMetadata: {"+faultyMetadata+"}", w.kfp,
		onlyIf(w.sidecar, "initContainers: [{restartPolicy: Always, "+sidecarFields+"}]"))
	// Its timeout is a step's, which only a real pod enforces.
	return onlyIf(!w.tektonOnly && w.timeoutSeconds == 0, `apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, spec: {
  pipelineSpec: {
    schemaVersion: 2.1.0,
    pipelineInfo: {name: faulty},
    root: {dag: {tasks: {
      work: {componentRef: {name: work}, retryPolicy: {maxRetryCount: 1}},
      clean: {componentRef: {name: clean}, dependentTasks: [work], triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}}}}},
    components: {work: {executorLabel: work}, clean: {executorLabel: clean}},
    deploymentSpec: {executors: {work: {container: {`+w.container()+`}}, clean: {container: {image: busybox, command: ["true"]}}}}},
  platformSpec: {platforms: {kubernetes: {deploymentSpec: {executors: {
    work: `+platform+`,
    clean: {nodeSelector: {labels: {type: kwok}}, tolerations: [{key: kwok, operator: Exists}]}}}}}}}`)
}

// A job is one container, with no timeout of its own.
func (f podFault) asManagedJob() string {
	w := f.work
	return onlyIf(!w.tektonOnly && !w.sidecar && w.timeoutSeconds == 0, "apiVersion: jobsmanager.raczylo.com/v1beta1, kind: ManagedJob, "+
		"spec: {retries: 1, groups: [{name: all, jobs: [{name: work, "+w.container()+", params: "+fields(faultyMetadata, w.job)+"}]}]}")
}

// pipelineRunOf gives the kind's PipelineRun: the native Pipeline, or a Pipeline of one custom task.
func (f podFault) pipelineRunOf(kind faultKind) string {
	template := fields("serviceAccountName: "+cmp.Or(f.work.serviceAccount, "default"),
		"podTemplate: "+fields(onlyIf(f.status != nil, kwokFields), f.work.podTemplate))
	spec := f.pipelineSpec(cleanTask) + "\ntaskRunSpecs: [{pipelineTaskName: clean, podTemplate: " + kwok + "}]"
	if kind.spec != nil {
		spec = "{tasks: [{name: run, taskSpec: {" + kind.spec(f) + "}}]}"
	}
	return pipelineRun(kind.labelled(kind.name), "taskRunTemplate: "+template+"\npipelineSpec: "+spec)
}

// lockWaiter is a run that needs one slot of a Semaphore. Its name may have more metadata after it.
func lockWaiter(name, lock string) string {
	return customRun(name, "customSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: "+
		"{podTemplate: "+kwok+", tasks: [{name: next, taskRef: {name: instant}, locks: [{name: "+lock+"}]}]}}")
}
