package graph

import (
	"context"
	"slices"
	"sync"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/compile/workerstep"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// taskDefinition is a Task's spec: an embedded one, or a named one as it was when the run first looked it up.
type taskDefinition struct {
	// name is empty for an embedded Task.
	name     string
	spec     *tektonv1.TaskSpec
	metadata children.Metadata
	// template contains the fields of the spec in which Tekton replaces references.
	template   plan.Value
	references []expr.Reference
	// whyNoWorker is workerstep.WhyNot, worked out once. It is nil if Weft does not have the spec.
	whyNoWorker func() string
}

func newTaskDefinition(spec *tektonv1.TaskSpec, labels, annotations map[string]string) *taskDefinition {
	template := treeOf(tektonv1.TaskSpec{
		Steps: spec.Steps, StepTemplate: spec.StepTemplate, Sidecars: spec.Sidecars, Volumes: spec.Volumes, Workspaces: spec.Workspaces,
	})
	taskDef := &taskDefinition{spec: spec, metadata: children.Metadata{Labels: labels, Annotations: annotations}, template: template}
	taskDef.whyNoWorker = sync.OnceValue(func() string { return workerstep.WhyNot(spec) })
	seen := map[string]bool{}
	for _, reference := range expr.ReferencesIn(template) {
		if !seen[reference.Source] {
			seen[reference.Source], taskDef.references = true, append(taskDef.references, reference)
		}
	}
	return taskDef
}

// expandsArray reports whether the Task uses $(params.NAME[*]).
func (d *taskDefinition) expandsArray(param string) bool {
	return slices.ContainsFunc(d.references, func(r expr.Reference) bool { return r.Part(0) == "params" && r.Part(1) == param && r.Star })
}

func (d *taskDefinition) mentionsWorkspace(name string) bool {
	return slices.ContainsFunc(d.references, func(r expr.Reference) bool { return r.Part(0) == "workspaces" && r.Part(1) == name })
}

func (e *evaluator) taskRun(in inputs) (plan.Body, error) {
	resources, err := e.resources()
	if err != nil {
		return nil, err
	}
	run := func(in inputs, taskDef *taskDefinition, ref *tektonv1.TaskRef) plan.Body {
		return e.withWorker(in, taskDef, func(in inputs) plan.Body {
			return e.withData(in, func(in inputs) plan.Body { return e.taskRunOf(in, resources, taskDef, ref) })
		})
	}
	if embedded := e.task.embedded; embedded != nil {
		if e.task.hasOnlySidecars() {
			idling := withIdleStep(*embedded.spec, e.source.Settings.LauncherImage, restricted(in.podTemplate))
			embedded = newTaskDefinition(&idling, embedded.metadata.Labels, embedded.metadata.Annotations)
		}
		in.workspaces = e.withPropagated(in.workspaces, embedded)
		return run(in, embedded, nil), nil
	}
	if _, needsLookup := e.task.definitionRequest(e.embedsTasks()); !needsLookup {
		ref, err := expanded(e.expander(), "taskRef", e.task.TaskRef)
		if err != nil {
			return nil, err
		}
		ref.APIVersion = ""
		return run(in, &taskDefinition{}, ref), nil
	}
	request, err := e.expandedRequest()
	return e.fetch([]plan.Request{request}, func() plan.Body {
		taskDef := e.library[request].task
		// A name with a reference in it is known only now.
		var problems compile.Problems
		if in.isRemote() {
			problems = embedding.CheckTask(taskDef.spec)
		}
		if !e.library[request].absent {
			e.task.checkDataAgainst(taskDef, site{problems: &problems})
		}
		if len(problems) > 0 {
			return problems.Outcome(describe(request))
		}
		return run(in, taskDef, nil)
	}), err
}

// embedsTasks reports whether a named Task's spec is copied into the TaskRun. It always is for a remote task, because the other
// cluster does not have the hub's Tasks.
func (e *evaluator) embedsTasks() bool { return e.source.Settings.EmbedTasks || e.isRemote() }

func (e *evaluator) taskRunOf(in inputs, resources *corev1.ResourceRequirements, taskDef *taskDefinition, ref *tektonv1.TaskRef) plan.Body {
	return e.child(children.TaskRun, in, taskDef.metadata, func(meta metav1.ObjectMeta) (plan.Object, error) {
		run := &tektonv1.TaskRun{ObjectMeta: meta, Spec: tektonv1.TaskRunSpec{
			TaskRef:            ref,
			Params:             slices.Clone(in.params),
			Workspaces:         in.bindings(),
			ServiceAccountName: in.serviceAccount,
			PodTemplate:        in.podTemplate,
			ComputeResources:   resources,
			Timeout:            in.timeout,
		}}
		if ref != nil {
			return run, nil
		}
		if taskDef.name != "" {
			run.Labels[tekton.TaskLabelKey] = taskDef.name
		}
		e.convertCELParams(run.Spec.Params, taskDef)
		return run, (&propagation{evaluator: e, taskDef: taskDef, run: &run.Spec}).apply()
	})
}

// convertCELParams converts each CEL param to the type that the Task declares, since valueOrCEL returns an object as JSON text.
func (e *evaluator) convertCELParams(params tektonv1.Params, taskDef *taskDefinition) {
	declared := taskDef.spec.Params
	for i, param := range params {
		computed := slices.ContainsFunc(e.task.Params, func(p v1alpha1.Param) bool { return p.Name == param.Name && p.CEL != "" })
		at := slices.Index(declared.GetNames(), param.Name)
		// For an undeclared param, an empty list is an array only if the steps expand it with [*]. Otherwise it is the text "[]".
		if computed && at < 0 && param.Value.Type == tektonv1.ParamTypeArray && len(param.Value.ArrayVal) == 0 && !taskDef.expandsArray(param.Name) {
			params[i].Value = children.ToTekton(plan.Text("[]"))
		}
		if !computed || at < 0 {
			continue
		}
		spec := declared[at].DeepCopy()
		spec.SetDefaults(context.Background())
		// A mismatch is left for the TaskRun to report.
		if value, err := convertParam(*spec, children.FromTekton(param.Value)); err == nil {
			params[i].Value = children.ToTekton(value)
		}
	}
}

// withPropagated adds the graph's workspaces that the steps use and the task does not bind.
func (e *evaluator) withPropagated(workspaces []children.Workspace, embedded *taskDefinition) []children.Workspace {
	for _, reference := range embedded.references {
		name := reference.Part(1)
		w, inGraph := e.workspaces[name]
		present := slices.ContainsFunc(workspaces, func(w children.Workspace) bool { return w.Name == name })
		if reference.Part(0) == "workspaces" && inGraph && !present && !e.task.bindsWorkspace(name) {
			workspaces = append(workspaces, w)
		}
	}
	return workspaces
}
