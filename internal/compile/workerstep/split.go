// Package workerstep splits the TaskRun that a task would have into a worker and a call.
//
// The worker has what only a pod can have: the image, the account, the pod template, resources, mounts and valueFrom. The
// call has each step's script or command and its variables, with Tekton's references replaced. Tasks whose workers are
// equal can share one.
package workerstep

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Split is a plan.Object: one attempt, and the worker that can run it.
type Split struct {
	Call   data.Call
	worker *tektonv1.TaskRun
	// Shape is a hash of the worker and its pool.
	Shape string
	// results are the Task's that are not large.
	results []tektonv1.TaskResult
}

// GetName implements plan.Object.
func (s *Split) GetName() string { return s.Call.Name }

// Task is how a task runs in a pool.
type Task struct {
	Pool plan.Pool
	// Data is what it passes, which may be nothing.
	Data *agentstep.Task
	// DefaultEnv is that of Tekton's default pod template.
	DefaultEnv []corev1.EnvVar
	// Round differs for each attempt of the graphs around the task.
	Round string
	// Prepare, if set, changes a copy of the Task first.
	Prepare func(*tektonv1.TaskSpec)
}

// Add returns a child that runs in a worker. Its Task must be embedded, and pass WhyNot.
func (t Task) Add(source *compile.Source, child plan.Child) plan.Child {
	child.Kind, child.Link, child.Pool = children.Call, plan.Link{}, &t.Pool
	child.Pool.Split = func(object plan.Object, attempt plan.Attempt) (plan.Object, error) {
		return t.split(source, object.(*tektonv1.TaskRun), attempt)
	}
	return child
}

// Described returns the child to fingerprint. What ran beside other tasks is never reused by a task that asks for a pod of its own.
func Described(child plan.Child) plan.Child {
	build := child.Build
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		object, err := build(attempt)
		return &fingerprint.WithFiles{Object: object, Parts: plan.Fingerprint{"whether it runs in a worker": "true"}}, err
	}
	return child
}

func (t Task) split(source *compile.Source, run *tektonv1.TaskRun, attempt plan.Attempt) (*Split, error) {
	run = run.DeepCopy() // other attempts share parts of it
	task := run.Spec.TaskSpec
	podEnv := pod.MergePodTemplateWithDefault(&pod.Template{Env: cmp.Or(run.Spec.PodTemplate, &pod.Template{}).Env}, &pod.Template{Env: t.DefaultEnv}).Env
	if t.Prepare != nil {
		t.Prepare(task)
	}
	params, paramsErr := paramsOf(&run.Spec)
	steps, stepsErr := mergedSteps(task)
	if err := cmp.Or(paramsErr, stepsErr); err != nil {
		return nil, err
	}
	expand, container := newExpander(run, params, steps), containerOf(steps[0])
	s := &Split{Call: data.Call{Name: attempt.Name, Path: attempt.Path, Timeout: compile.Duration(run.Spec.Timeout), AnyVariable: len(container.EnvFrom) > 0}}
	for _, step := range steps {
		converted, err := expand.step(step, podEnv)
		if err != nil {
			return nil, err
		}
		s.Call.Steps = append(s.Call.Steps, converted)
	}
	for _, variable := range slices.Concat(container.Env, podEnv) {
		s.Call.PodVariables = append(s.Call.PodVariables, variable.Name)
	}
	t.Data.AddToCall(source, task, &s.Call)
	s.results = task.Results
	for _, result := range task.Results {
		s.Call.Results = append(s.Call.Results, result.Name)
	}

	s.worker = asWorker(run, container)
	if err := t.Data.AddToWorker(source, &s.worker.Spec, podEnv); err != nil {
		return nil, err
	}
	s.Call.EmptyDirs = expand.emptyDirs(&s.worker.Spec, workerStepOf(s.worker))
	s.Shape = t.completeShape(s.worker, params, attempt)
	return s, nil
}

// ofOneTask are the labels that differ between the calls of one worker.
var ofOneTask = []string{weft.TaskLabel, weft.IndexLabel, weft.AttemptLabel, pipeline.PipelineTaskLabelKey, pipeline.MemberOfLabelKey, pipeline.TaskLabelKey}

// asWorker changes a TaskRun into a worker that has no name yet.
func asWorker(run *tektonv1.TaskRun, container tektonv1.Step) *tektonv1.TaskRun {
	for _, key := range ofOneTask {
		delete(run.Labels, key)
	}
	delete(run.Annotations, weft.PathAnnotation)
	run.Name, run.Labels[weft.WorkerLabel] = "", "true"
	container.Name, container.Command = data.WorkerStep, []string{data.AgentFile, data.CommandWorker}
	task := &tektonv1.TaskSpec{Steps: []tektonv1.Step{container}, Volumes: run.Spec.TaskSpec.Volumes}
	for _, declared := range run.Spec.TaskSpec.Workspaces {
		declared.Description = ""
		task.Workspaces = append(task.Workspaces, declared)
	}
	// Tasks that mention the same workspaces in another order share a worker.
	slices.SortFunc(task.Workspaces, func(a, b tektonv1.WorkspaceDeclaration) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(run.Spec.Workspaces, func(a, b tektonv1.WorkspaceBinding) int { return cmp.Compare(a.Name, b.Name) })
	// The agent times each call, and Tekton's default would end the worker after an hour.
	run.Spec.TaskSpec, run.Spec.Params, run.Spec.Timeout = task, nil, &metav1.Duration{}
	return run
}

// workerStepOf returns the step data.WorkerStep, which is a worker's last.
func workerStepOf(worker *tektonv1.TaskRun) *tektonv1.Step {
	steps := worker.Spec.TaskSpec.Steps
	return &steps[len(steps)-1]
}

// A worker reads these once, when it starts.
var (
	// A task in between may have edited the ConfigMap, or replaced the folder.
	changedByTasks = regexp.MustCompile(`"(configMap|configMapKeyRef|configMapRef|subPath)":`)
	// A repeat or a retry may be waiting for the variable to change.
	polledByRounds = regexp.MustCompile(`"(configMap|secret)(Key)?Ref":`)
)

// completeShape gives a worker the params that it refers to, which Tekton then replaces, and returns its Shape.
func (t Task) completeShape(worker *tektonv1.TaskRun, params tektonv1.Params, attempt plan.Attempt) string {
	text, spec := agentstep.TextOf(worker), &worker.Spec
	for _, param := range params {
		refersTo := func(spelling string) bool {
			return strings.Contains(text, "$("+strings.ReplaceAll(spelling, `"`, `\"`)+")") || param.Value.Type != tektonv1.ParamTypeString && strings.Contains(text, "$("+spelling)
		}
		if slices.ContainsFunc(spellingsOf(param.Name), refersTo) {
			spec.Params = append(spec.Params, param)
		}
	}
	parts := []string{t.Pool.Name, text, fingerprint.Hash(spec.Params)}
	if changedByTasks.MatchString(text) {
		parts = append(parts, attempt.After)
	}
	if polledByRounds.MatchString(text) {
		parts = append(parts, t.Round, strconv.Itoa(attempt.Number))
		// The worker of another item's retry may be older than this one's failure.
		if attempt.Number > 0 {
			parts = append(parts, attempt.Path)
		}
	}
	const length = 12
	return fingerprint.Hash(parts)[:length]
}

// Worker returns a TaskRun that can run the call, and any other of its Shape.
func (s *Split) Worker(name string) *tektonv1.TaskRun {
	worker := s.worker.DeepCopy()
	step := workerStepOf(worker)
	worker.Name, step.Env = name, append(step.Env, corev1.EnvVar{Name: data.WorkerVariable, Value: name})
	return worker
}
