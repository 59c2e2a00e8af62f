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
func (e *evaluator) body() (plan.Body, error) {
	t := e.task
	target, err := e.resolveTarget()
	if err != nil {
		return nil, err
	}
	e.target = target
	shared, err := e.sharing()
	switch {
	case err != nil:
		return nil, err
	case t.Wait != nil:
		gate, err := e.wait()
		return e.reusableWait(shared, gate), err
	case t.Approval != nil:
		gate, err := e.approval()
		return e.reusableApproval(shared, gate), err
	}
	in, err := e.inputs()
	in.sharing = shared
	switch {
	case err != nil:
		return nil, err
	case t.runsGraph():
		graph, err := e.nested(in)
		return shared.hold(graph), err
	case t.isCustom():
		return e.customRun(in)
	case t.makesTaskRun():
		return e.taskRun(in)
	default:
		return e.pipelineRun(in)
	}
}

func (e *evaluator) inputs() (in inputs, err error) {
	t := e.task
	in.inherited = e.inherited
	in.neverReuse = e.neverReuse || t.Reuse == v1alpha1.ReuseNever
	in.onFailure = cmp.Or(t.OnFailure, e.onFailure)
	in.defaultTimeout, in.timeout = cmp.Or(t.Timeout, e.defaultTimeout), cmp.Or(t.Timeout, withMargin(e.defaultTimeout))
	if in.serviceAccount, err = e.expander().Text(t.ServiceAccountName); err != nil {
		return in, fmt.Errorf("serviceAccountName: %w", err)
	}
	in.serviceAccount = cmp.Or(in.serviceAccount, e.serviceAccount)
	if in.podTemplate, err = e.mergePodTemplate(t.PodTemplate); err != nil {
		return in, err
	}
	if in.params, err = e.taskParams(); err != nil {
		return in, err
	}
	in.workspaces, err = e.taskWorkspaces()
	return in, err
}

// withMargin keeps a child from timing out just before its graph does, which would look like a failure to retry.
func withMargin(timeout *metav1.Duration) *metav1.Duration {
	if timeout == nil || timeout.Duration == 0 {
		return timeout
	}
	return &metav1.Duration{Duration: timeout.Duration + time.Minute}
}

func (e *evaluator) mergePodTemplate(own *pod.Template) (*pod.Template, error) {
	if own == nil {
		return e.podTemplate, nil
	}
	template, err := expanded(e.expander(), "podTemplate", own)
	return pod.MergePodTemplateWithDefault(template, e.podTemplate), err
}

func (e *evaluator) taskParams() (tektonv1.Params, error) {
	var params tektonv1.Params
	if e.iteration != nil && e.task.ForEach == nil {
		combination := e.iteration.item.Fields
		for _, name := range slices.Sorted(maps.Keys(combination)) {
			params = append(params, tektonv1.Param{Name: name, Value: children.ToTekton(combination[name])})
		}
	}
	for _, param := range e.task.Params {
		value, err := e.valueOrCEL(param.Value, param.CEL)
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

func (e *evaluator) taskWorkspaces() ([]children.Workspace, error) {
	var workspaces []children.Workspace
	for _, binding := range e.task.Workspaces {
		w, bound := e.workspaces[outerName(binding)]
		if !bound {
			continue // optional, and left out
		}
		subPath, err := e.expander().Text(binding.SubPath)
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

func (e *evaluator) nested(in inputs) (plan.Body, error) {
	t := e.task
	call := call{
		inherited:          in.inherited,
		params:             map[string]plan.Value{},
		workspaces:         map[string]children.Workspace{},
		overridesOnFailure: t.OnFailure != "",
	}
	call.remoteChecked = t.GraphSpec != nil || t.GraphRef != nil && !strings.Contains(t.GraphRef.Name, "$(")
	call.inRepeat = e.inRepeat || t.Repeat != nil
	if !t.fansOut() {
		call.maxParallelism = ptr.Deref(t.Parallelism, 0)
	}
	if t.GraphSpec != nil {
		maps.Copy(call.params, e.params)
		maps.Copy(call.workspaces, e.workspaces)
	}
	for _, param := range in.params {
		call.params[param.Name] = children.FromTekton(param.Value)
	}
	for _, w := range in.workspaces {
		call.workspaces[w.Name] = w
	}

	switch {
	case t.GraphSpec != nil:
		return e.instantiate("graphSpec", t.nested, call), nil
	case t.GraphFrom != nil:
		return e.computedGraph(call)
	default:
		request, err := e.expandedRequest()
		return e.instantiateRef(request, call), err
	}
}

// expandedRequest names the definition that the task refers to.
func (e *evaluator) expandedRequest() (plan.Request, error) {
	request, _ := e.task.definitionRequest(true)
	name, err := e.expander().Text(request.Name)
	if err != nil {
		return request, fmt.Errorf("the %s's name: %w", request.Kind, err)
	}
	request.Name = name
	return request, nil
}
