package graph

import (
	"fmt"
	"maps"
	"strings"

	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// body returns what one attempt of the task, or of one iteration, does.
func (e *evaluator) body() (plan.Body, error) {
	t := e.task
	target, err := e.resolveTarget()
	if err != nil {
		return nil, err
	}
	e.target = target
	locks, err := e.locks()
	if err != nil {
		return nil, err
	}
	cache, err := e.cache()
	switch {
	case err != nil:
		return nil, err
	case t.Wait != nil:
		gate, err := e.wait()
		return e.reusableWait(locks, gate), err
	case t.Approval != nil:
		gate, err := e.approval()
		return e.reusableApproval(locks, gate), err
	}
	in, err := e.inputs()
	in.locks, in.cache = locks, cache
	switch {
	case err != nil:
		return nil, err
	case t.runsGraph():
		return e.nested(in)
	case t.isRequest():
		return e.request(in)
	case t.isCustom():
		return e.customRun(in)
	case t.makesTaskRun():
		return e.taskRun(in)
	default:
		return e.pipelineRun(in)
	}
}

// nested returns the body of a task that runs a graph.
func (e *evaluator) nested(in inputs) (plan.Body, error) {
	t := e.task
	call := call{
		inherited:          in.inherited,
		params:             map[string]plan.Value{},
		workspaces:         map[string]children.Workspace{},
		overridesOnFailure: t.OnFailure != "",
		overridesWorkers:   t.Workers != nil,
	}
	call.remoteChecked = t.GraphSpec != nil || t.GraphRef != nil && !strings.Contains(t.GraphRef.Name, "$(")
	call.inRepeat, call.inServiceUser = e.inRepeat || t.Repeat != nil, e.inServiceUser || e.def.usesService(t)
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

	graph, err := e.instantiateNested(call)
	if err != nil || in.cache == nil {
		return withLocks(in.locks, graph), err
	}
	return e.cachedGraph(in, call, withLocks(in.locks, graph)), nil
}

func (e *evaluator) instantiateNested(call call) (plan.Body, error) {
	switch t := e.task; {
	case t.GraphSpec != nil:
		return e.instantiate("graphSpec", t.nested, call), nil
	case t.GraphFrom != nil:
		return e.computedGraph(call)
	default:
		request, err := e.expandedRequest()
		return e.instantiateRef(request, call), err
	}
}

// expandedRequest returns the look-up for the definition that the task names, with the references in the name replaced.
func (e *evaluator) expandedRequest() (plan.Request, error) {
	request, _ := e.task.definitionRequest(true)
	name, err := e.expander().Text(request.Name)
	if err != nil {
		return request, fmt.Errorf("the %s's name: %w", request.Kind, err)
	}
	request.Name = name
	return request, nil
}
