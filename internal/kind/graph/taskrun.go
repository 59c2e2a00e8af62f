package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// taskDefinition is a Task's spec, embedded or as it was at its first use.
type taskDefinition struct {
	// name is empty for an embedded Task.
	name     string
	spec     *tektonv1.TaskSpec
	metadata children.Metadata
	// template holds the fields of the spec in which Tekton replaces references.
	template   plan.Value
	references []expr.Reference
}

func newTaskDefinition(spec *tektonv1.TaskSpec, labels, annotations map[string]string) *taskDefinition {
	template := treeOf(tektonv1.TaskSpec{
		Steps: spec.Steps, StepTemplate: spec.StepTemplate, Sidecars: spec.Sidecars, Volumes: spec.Volumes, Workspaces: spec.Workspaces,
	})
	body := &taskDefinition{spec: spec, metadata: children.Metadata{Labels: labels, Annotations: annotations}, template: template}
	seen := map[string]bool{}
	for _, reference := range expr.ReferencesIn(template) {
		if !seen[reference.Source] {
			seen[reference.Source], body.references = true, append(body.references, reference)
		}
	}
	return body
}

func (b *taskDefinition) expandsArray(param string) bool {
	return slices.ContainsFunc(b.references, func(r expr.Reference) bool { return r.Part(0) == "params" && r.Part(1) == param && r.Star })
}

func (b *taskDefinition) mentionsWorkspace(name string) bool {
	return slices.ContainsFunc(b.references, func(r expr.Reference) bool { return r.Part(0) == "workspaces" && r.Part(1) == name })
}

func (e *evaluator) taskRun(in inputs) (plan.Body, error) {
	resources, err := e.resources()
	if err != nil {
		return nil, err
	}
	if embedded := e.task.embedded; embedded != nil {
		in.workspaces = e.withPropagated(in.workspaces, embedded)
		return e.taskRunOf(in, resources, embedded, nil), nil
	}
	if _, needsLookup := e.task.definitionRequest(e.embedsTasks()); !needsLookup {
		ref, err := expanded(e.expander(), "taskRef", e.task.TaskRef)
		if err != nil {
			return nil, err
		}
		ref.APIVersion = ""
		return e.taskRunOf(in, resources, &taskDefinition{}, ref), nil
	}
	request, err := e.expandedRequest()
	return e.fetch([]plan.Request{request}, func() plan.Body {
		body := e.library[request].task
		if in.isRemote() {
			if problems := embedding.CheckTask(body.spec); len(problems) > 0 {
				return problems.Outcome(describe(request))
			}
		}
		return e.taskRunOf(in, resources, body, nil)
	}), err
}

// embedsTasks is always true for another cluster, which has none of the hub's Tasks.
func (e *evaluator) embedsTasks() bool { return e.source.Settings.EmbedTasks || e.isRemote() }

func (e *evaluator) taskRunOf(in inputs, resources *corev1.ResourceRequirements, body *taskDefinition, ref *tektonv1.TaskRef) plan.Body {
	return e.child(children.TaskRun, in, body.metadata, func(meta metav1.ObjectMeta) (plan.Object, error) {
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
		if body.name != "" {
			run.Labels[tekton.TaskLabelKey] = body.name
		}
		e.convertCELParams(run.Spec.Params, body)
		return run, (&propagation{evaluator: e, taskDef: body, run: &run.Spec}).apply()
	})
}

// convertCELParams gives each CEL param the type that the Task declares, since CEL itself cannot say "object".
func (e *evaluator) convertCELParams(params tektonv1.Params, body *taskDefinition) {
	declared := body.spec.Params
	for i, param := range params {
		computed := slices.ContainsFunc(e.task.Params, func(p v1alpha1.Param) bool { return p.Name == param.Name && p.CEL != "" })
		at := slices.Index(declared.GetNames(), param.Name)
		// An empty list is one of strings only if the steps take it for one.
		if computed && at < 0 && param.Value.Type == tektonv1.ParamTypeArray && len(param.Value.ArrayVal) == 0 && !body.expandsArray(param.Name) {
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

func (t *task) bindsWorkspace(workspace string) bool {
	return slices.ContainsFunc(t.Workspaces, func(b tektonv1.WorkspacePipelineTaskBinding) bool { return b.Name == workspace })
}

// resources gives the attempt's computeResources: a retry's own, or else the task's.
func (e *evaluator) resources() (*corev1.ResourceRequirements, error) {
	chosen := e.task.ComputeResources
	if policy := e.task.RetryPolicy; policy != nil && len(policy.ComputeResources) > 0 && e.tries.Failed > 0 {
		chosen = &policy.ComputeResources[min(e.tries.Failed, len(policy.ComputeResources))-1]
	}
	if chosen == nil {
		return nil, nil
	}
	tree, err := e.expander().Value(treeOf(chosen))
	var resources *corev1.ResourceRequirements
	if err == nil {
		resources, err = requirements(tree)
	}
	if err != nil {
		return nil, fmt.Errorf("computeResources: %w", err)
	}
	return resources, nil
}

func requirements(tree plan.Value) (*corev1.ResourceRequirements, error) {
	var lists [2]corev1.ResourceList
	for i, field := range []string{"requests", "limits"} {
		amounts := tree.Fields[field].Fields
		lists[i] = corev1.ResourceList{}
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			quantity, err := resource.ParseQuantity(strings.TrimSpace(amounts[name].String()))
			if err != nil {
				return nil, fmt.Errorf("%s.%s is %s; write a quantity such as 500m or 1Gi", field, name, expr.Excerpt(amounts[name]))
			}
			lists[i][corev1.ResourceName(name)] = quantity
		}
	}
	return &corev1.ResourceRequirements{Requests: lists[0], Limits: lists[1]}, nil
}
