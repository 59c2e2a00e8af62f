package graph

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/snapshot"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// inputs is what a task gives its body, with every reference replaced.
type inputs struct {
	inherited
	sharing
	// timeout is a child's own.
	timeout *metav1.Duration
	params  tektonv1.Params
	// workspaces carry the names that the body knows them by.
	workspaces []children.Workspace
	// pipeline is what the task's pipelineRef led to.
	pipeline snapshot.Pipeline
}

// body gives what one attempt of the task, or of one iteration, does.
func (v *values) body() (plan.Body, error) {
	t := v.task
	place, err := v.ownPlace()
	if err != nil {
		return nil, err
	}
	v.place = place
	shared, err := v.sharing()
	switch {
	case err != nil:
		return nil, err
	case t.Wait != nil:
		gate, err := v.wait()
		return v.offerWait(shared, gate), err
	case t.Approval != nil:
		gate, err := v.approval()
		return v.offerApproval(shared, gate), err
	}
	in, err := v.inputs()
	in.sharing = shared
	switch {
	case err != nil:
		return nil, err
	case t.nests():
		graph, err := v.nested(in)
		return shared.hold(graph), err
	case t.isCustom():
		return v.customRun(in)
	case t.makesTaskRun():
		return v.taskRun(in)
	default:
		return v.pipelineRun(in)
	}
}

func (v *values) inputs() (in inputs, err error) {
	t := v.task
	in.inherited = v.inherited
	in.neverReuse = v.neverReuse || t.Reuse == v1alpha1.ReuseNever
	in.onFailure = cmp.Or(t.OnFailure, v.onFailure)
	in.budget, in.timeout = cmp.Or(t.Timeout, v.budget), cmp.Or(t.Timeout, outlasting(v.budget))
	if in.serviceAccount, err = v.expander().Text(t.ServiceAccountName); err != nil {
		return in, fmt.Errorf("serviceAccountName: %w", err)
	}
	in.serviceAccount = cmp.Or(in.serviceAccount, v.serviceAccount)
	if in.podTemplate, err = v.podTemplateOver(t.PodTemplate); err != nil {
		return in, err
	}
	if in.params, err = v.taskParams(); err != nil {
		return in, err
	}
	in.workspaces, err = v.taskWorkspaces()
	return in, err
}

// outlasting keeps a child from timing out just before its graph does, which would look like a failure to retry.
func outlasting(budget *metav1.Duration) *metav1.Duration {
	if budget == nil || budget.Duration == 0 {
		return budget
	}
	return &metav1.Duration{Duration: budget.Duration + time.Minute}
}

func (v *values) podTemplateOver(own *pod.Template) (*pod.Template, error) {
	if own == nil {
		return v.podTemplate, nil
	}
	template, err := expanded(v.expander(), "podTemplate", own)
	return pod.MergePodTemplateWithDefault(template, v.podTemplate), err
}

func (v *values) taskParams() (tektonv1.Params, error) {
	var params tektonv1.Params
	if v.iteration != nil && v.task.ForEach == nil {
		combination := v.iteration.item.Fields
		for _, name := range slices.Sorted(maps.Keys(combination)) {
			params = append(params, tektonv1.Param{Name: name, Value: children.ToTekton(combination[name])})
		}
	}
	for _, param := range v.task.Params {
		value, err := v.valueOrCEL(param.Value, param.CEL)
		if err != nil {
			return nil, fmt.Errorf("param %q: %w", param.Name, err)
		}
		params = append(params, tektonv1.Param{Name: param.Name, Value: children.ToTekton(value)})
	}
	return params, nil
}

func outerName(binding tektonv1.WorkspacePipelineTaskBinding) string {
	return cmp.Or(binding.Workspace, binding.Name)
}

func (v *values) taskWorkspaces() ([]children.Workspace, error) {
	var workspaces []children.Workspace
	for _, binding := range v.task.Workspaces {
		w, bound := v.workspaces[outerName(binding)]
		if !bound {
			continue // optional, and left out
		}
		subPath, err := v.expander().Text(binding.SubPath)
		if err != nil {
			return nil, fmt.Errorf("workspace %q: subPath: %w", binding.Name, err)
		}
		if subPath != "" {
			// Joining would resolve the dots, and step out of the part of the volume that was passed.
			if !filepath.IsLocal(strings.TrimLeft(subPath, "/") + "/.") {
				return nil, fmt.Errorf("workspace %q: subPath %q leaves the workspace; write a path inside it", binding.Name, subPath)
			}
			if w.SubPath != "" {
				subPath = path.Join(w.SubPath, subPath)
			}
			w.SubPath = subPath
		}
		w.Name = binding.Name
		workspaces = append(workspaces, w)
	}
	return workspaces, nil
}

func (v *values) nested(in inputs) (plan.Body, error) {
	t := v.task
	call := call{
		inherited:          in.inherited,
		params:             map[string]plan.Value{},
		workspaces:         map[string]children.Workspace{},
		overridesOnFailure: t.OnFailure != "",
	}
	call.surveyed = t.GraphSpec != nil || t.GraphRef != nil && !strings.Contains(t.GraphRef.Name, "$(")
	call.polling = v.polling || t.Repeat != nil
	if !t.fansOut() {
		call.ceiling = ptr.Deref(t.Parallelism, 0)
	}
	if t.GraphSpec != nil {
		maps.Copy(call.params, v.params)
		maps.Copy(call.workspaces, v.workspaces)
	}
	for _, param := range in.params {
		call.params[param.Name] = children.FromTekton(param.Value)
	}
	for _, w := range in.workspaces {
		call.workspaces[w.Name] = w
	}

	switch {
	case t.GraphSpec != nil:
		return v.instantiate("graphSpec", t.nested, call), nil
	case t.GraphFrom != nil:
		return v.computed(call)
	default:
		request, err := v.question()
		return v.referenced(request, call), err
	}
}

// question names the definition that the task refers to.
func (v *values) question() (plan.Request, error) {
	request, _ := v.task.questionFor(true)
	name, err := v.expander().Text(request.Name)
	if err != nil {
		return request, fmt.Errorf("the %s's name: %w", request.Kind, err)
	}
	request.Name = name
	return request, nil
}
