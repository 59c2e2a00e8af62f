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

// taskBody is a Task's spec, embedded or as it was at its first use.
type taskBody struct {
	// name is empty for an embedded Task.
	name     string
	spec     *tektonv1.TaskSpec
	metadata children.Metadata
	// template holds the fields of the spec in which Tekton replaces references.
	template   plan.Value
	references []expr.Reference
}

func newTaskBody(spec *tektonv1.TaskSpec, labels, annotations map[string]string) *taskBody {
	template := treeOf(tektonv1.TaskSpec{
		Steps: spec.Steps, StepTemplate: spec.StepTemplate, Sidecars: spec.Sidecars, Volumes: spec.Volumes, Workspaces: spec.Workspaces,
	})
	body := &taskBody{spec: spec, metadata: children.Metadata{Labels: labels, Annotations: annotations}, template: template}
	seen := map[string]bool{}
	for _, reference := range expr.ReferencesIn(template) {
		if !seen[reference.Source] {
			seen[reference.Source], body.references = true, append(body.references, reference)
		}
	}
	return body
}

func (b *taskBody) spreads(param string) bool {
	return slices.ContainsFunc(b.references, func(r expr.Reference) bool { return r.Part(0) == "params" && r.Part(1) == param && r.Star })
}

func (b *taskBody) mentionsWorkspace(name string) bool {
	return slices.ContainsFunc(b.references, func(r expr.Reference) bool { return r.Part(0) == "workspaces" && r.Part(1) == name })
}

func (v *values) taskRun(in inputs) (plan.Body, error) {
	resources, err := v.resources()
	if err != nil {
		return nil, err
	}
	if steps := v.task.steps; steps != nil {
		in.workspaces = v.withPropagated(in.workspaces, steps)
		return v.taskRunOf(in, resources, steps, nil), nil
	}
	if _, asks := v.task.questionFor(v.embedsTasks()); !asks {
		ref, err := expanded(v.expander(), "taskRef", v.task.TaskRef)
		if err != nil {
			return nil, err
		}
		ref.APIVersion = ""
		return v.taskRunOf(in, resources, &taskBody{}, ref), nil
	}
	request, err := v.question()
	return v.fetch([]plan.Request{request}, func() plan.Body {
		body := v.library[request].task
		if in.remote() {
			if problems := embedding.CheckTask(body.spec); len(problems) > 0 {
				return problems.Outcome(describe(request))
			}
		}
		return v.taskRunOf(in, resources, body, nil)
	}), err
}

// embedsTasks is always true for another cluster, which has none of the hub's Tasks.
func (v *values) embedsTasks() bool { return v.source.Settings.EmbedTasks || v.remote() }

func (v *values) taskRunOf(in inputs, resources *corev1.ResourceRequirements, body *taskBody, ref *tektonv1.TaskRef) plan.Body {
	return v.child(children.TaskRun, in, body.metadata, func(meta metav1.ObjectMeta) (plan.Object, error) {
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
		v.conformComputed(run.Spec.Params, body)
		return run, (&propagation{values: v, body: body, run: &run.Spec}).apply()
	})
}

// conformComputed gives each CEL param the type that the Task declares, since CEL itself cannot say "object".
func (v *values) conformComputed(params tektonv1.Params, body *taskBody) {
	declared := body.spec.Params
	for i, param := range params {
		computed := slices.ContainsFunc(v.task.Params, func(p v1alpha1.Param) bool { return p.Name == param.Name && p.CEL != "" })
		at := slices.Index(declared.GetNames(), param.Name)
		// An empty list is one of strings only if the steps take it for one.
		if computed && at < 0 && param.Value.Type == tektonv1.ParamTypeArray && len(param.Value.ArrayVal) == 0 && !body.spreads(param.Name) {
			params[i].Value = children.ToTekton(plan.Text("[]"))
		}
		if !computed || at < 0 {
			continue
		}
		spec := declared[at].DeepCopy()
		spec.SetDefaults(context.Background())
		// A mismatch is left for the TaskRun to report.
		if value, err := conform(*spec, children.FromTekton(param.Value)); err == nil {
			params[i].Value = children.ToTekton(value)
		}
	}
}

// withPropagated adds the graph's workspaces that the steps use and the task does not bind.
func (v *values) withPropagated(workspaces []children.Workspace, steps *taskBody) []children.Workspace {
	for _, reference := range steps.references {
		name := reference.Part(1)
		w, inGraph := v.workspaces[name]
		present := slices.ContainsFunc(workspaces, func(w children.Workspace) bool { return w.Name == name })
		if reference.Part(0) == "workspaces" && inGraph && !present && !v.task.binds(name) {
			workspaces = append(workspaces, w)
		}
	}
	return workspaces
}

func (t *task) binds(workspace string) bool {
	return slices.ContainsFunc(t.Workspaces, func(b tektonv1.WorkspacePipelineTaskBinding) bool { return b.Name == workspace })
}

// resources gives the attempt's computeResources: a retry's own, or else the task's.
func (v *values) resources() (*corev1.ResourceRequirements, error) {
	chosen := v.task.ComputeResources
	if policy := v.task.RetryPolicy; policy != nil && len(policy.ComputeResources) > 0 && v.tries.Failed > 0 {
		chosen = &policy.ComputeResources[min(v.tries.Failed, len(policy.ComputeResources))-1]
	}
	if chosen == nil {
		return nil, nil
	}
	tree, err := v.expander().Value(treeOf(chosen))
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
