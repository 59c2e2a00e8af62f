package graph

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (c *checker) checkTask(t *task, s site) {
	if len(validation.IsDNS1123Label(t.Name)) > 0 {
		s.at("name").report("%q is not a task name; use at most 63 lower-case letters, digits and '-'", t.Name)
	}
	c.checkFanOut(t, s)
	s.hasItem = t.fansOut()
	c.checkOrdering(t, s)
	c.checkWhen(t, s)
	c.checkInputs(t, s)
	c.checkData(t, s)
	c.checkPolicies(t, s)
	c.checkLocksAndReuse(t, s)
	c.checkCluster(t, s)
	c.checkBounds(t, s)
	hasOneBody := s.checkExactlyOne(map[string]bool{
		"taskRef": t.TaskRef != nil, "taskSpec": t.TaskSpec != nil,
		"pipelineRef": t.PipelineRef != nil, "pipelineSpec": t.PipelineSpec != nil,
		"graphRef": t.GraphRef != nil, "graphSpec": t.GraphSpec != nil, "graphFrom": t.GraphFrom != nil,
		"wait": t.Wait != nil, "approval": t.Approval != nil, "resource": t.Resource != nil, "http": t.HTTP != nil,
	})
	if hasOneBody {
		c.checkBody(t, s)
	}
	s.at("workers").atLeast(t.Workers, 0)
	t.checkWorkers(t.embedded, s)
}

func (c *checker) checkOrdering(t *task, s site) {
	s.at("join").oneOf(string(t.Join), string(v1alpha1.JoinAll), string(v1alpha1.JoinAny), string(v1alpha1.JoinDone))
	if t.isFinally && (len(t.RunAfter) > 0 || t.Join != "") {
		s.report("finally tasks all start together; remove runAfter and join, or order them inside a graphSpec")
		return
	}
	for i, name := range t.RunAfter {
		c.checkSibling(s.at("runAfter[%d]", i), name)
	}
}

func (c *checker) checkWhen(t *task, s site) {
	for i, when := range t.When {
		at := s.at("when[%d]", i)
		switch {
		case when.CEL != "" && (when.Input != "" || when.Operator != "" || len(when.Values) > 0):
			at.report("cel is set together with input, operator or values; keep one form")
		case when.CEL != "":
			c.checkCEL(at.at("cel"), when.CEL, cel.BoolType, nil)
		case when.Operator == "" || len(when.Values) == 0:
			at.report("set input, operator (in or notin) and values, or cel")
		default:
			at.at("operator").oneOf(string(when.Operator), string(selection.In), string(selection.NotIn))
			c.checkText(at.at("input"), when.Input)
			c.checkReferences(at.at("values"), treeOf(when.Values))
		}
	}
}

func (c *checker) checkInputs(t *task, s site) {
	s.unique("params", namesOf(t.Params, func(p v1alpha1.Param) string { return p.Name }))
	for i, param := range t.Params {
		c.checkValueOrCEL(s.at("params[%d]", i), param.Value, param.CEL)
		if fallback := s.at("params[%d].default", i); param.Default != nil {
			fallback.reader = nil
			c.checkReferences(fallback, treeOf(param.Default))
		}
	}
	for i, binding := range t.Workspaces {
		at := s.at("workspaces[%d]", i)
		if name := outerName(binding); !slices.Contains(c.workspaces, name) {
			at.report("unknown workspace %q; %s", name, at.suggest(name, slices.Values(c.workspaces)))
		}
		c.checkText(at.at("subPath"), binding.SubPath)
	}
	c.checkText(s.at("serviceAccountName"), t.ServiceAccountName)
	c.checkReferences(s.at("podTemplate"), treeOf(t.PodTemplate))
	if t.ComputeResources != nil {
		c.checkResources(t, s.at("computeResources"), *t.ComputeResources)
	}
}

func (c *checker) checkResources(t *task, s site, resources v1alpha1.ComputeResources) {
	if !t.makesTaskRun() {
		s.report("only a Task takes computeResources; set them on the tasks inside")
	}
	tree := treeOf(resources)
	c.checkReferences(s, tree)
	if len(expr.ReferencesIn(tree)) == 0 {
		if _, err := requirements(tree); err != nil {
			s.report("%v", err)
		}
	}
}

func (c *checker) checkPolicies(t *task, s site) {
	s.at("retries").atLeast(&t.Retries, 0)
	s.at("timeout").duration(t.Timeout)
	checkOnFailure(s, t.OnFailure)
	if at := s.at("onError"); len(expr.References(string(t.OnError))) > 0 {
		at.reader, at.hasItem, at.inFinally = nil, false, false
		c.checkText(at, string(t.OnError))
	} else {
		at.oneOf(string(t.OnError), string(tektonv1.PipelineTaskContinue), string(tektonv1.PipelineTaskStopAndFail), string(v1alpha1.OnErrorHandled))
	}

	// retryPolicy.when, repeat.until and stopWhen are evaluated when an attempt ends. They see that attempt, and no other task.
	afterAttempt := s
	afterAttempt.reader = nil
	if policy := t.RetryPolicy; policy != nil {
		at := s.at("retryPolicy")
		if t.Retries == 0 && ptr.Deref(t.Bounds, v1alpha1.Bounds{}).Retries == "" {
			at.report("has no effect without retries; set retries")
		}
		at.at("backoff").duration(policy.Backoff)
		at.at("maxBackoff").duration(policy.MaxBackoff)
		at.at("maxDuration").duration(policy.MaxDuration)
		if policy.Factor != nil && *policy.Factor < 1 {
			at.at("factor").report("is %v; make it 1 or more", *policy.Factor)
		}
		c.checkCEL(afterAttempt.at("retryPolicy.when"), policy.When, cel.BoolType,
			map[string]*cel.Type{"reason": cel.StringType, "exitCode": cel.IntType, "attempt": cel.IntType, "results": cel.MapType(cel.StringType, cel.DynType)})
		for i, resources := range policy.ComputeResources {
			c.checkResources(t, at.at("computeResources[%d]", i), resources)
		}
	}
	if repeat := t.Repeat; repeat != nil {
		if repeat.Until == "" {
			s.at("repeat.until").report("missing; say when to stop, as in results.state == \"ready\"")
		}
		c.checkResultsCondition(t, afterAttempt.at("repeat.until"), repeat.Until)
		s.at("repeat.interval").duration(repeat.Interval)
		s.at("repeat.limit").atLeast(repeat.Limit, 1)
	}
	c.checkResultsCondition(t, afterAttempt.at("stopWhen"), t.StopWhen)
}
