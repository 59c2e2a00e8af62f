package graph

import (
	"context"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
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
	c.checkPolicies(t, s)
	c.checkLocksAndReuse(t, s)
	c.checkCluster(t, s)
	if s.checkExactlyOne(map[string]bool{
		"taskRef": t.TaskRef != nil, "taskSpec": t.TaskSpec != nil,
		"pipelineRef": t.PipelineRef != nil, "pipelineSpec": t.PipelineSpec != nil,
		"graphRef": t.GraphRef != nil, "graphSpec": t.GraphSpec != nil, "graphFrom": t.GraphFrom != nil,
		"wait": t.Wait != nil, "approval": t.Approval != nil,
	}) {
		c.checkBody(t, s)
	}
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
		at.oneOf(string(t.OnError), string(tektonv1.PipelineTaskContinue), string(tektonv1.PipelineTaskStopAndFail))
	}

	// These are judged when an attempt ends, and see that attempt rather than other tasks.
	afterAttempt := s
	afterAttempt.reader = nil
	if policy := t.RetryPolicy; policy != nil {
		at := s.at("retryPolicy")
		if t.Retries == 0 {
			at.report("has no effect without retries; set retries")
		}
		at.at("backoff").duration(policy.Backoff)
		at.at("maxBackoff").duration(policy.MaxBackoff)
		if policy.Factor != nil && *policy.Factor < 1 {
			at.at("factor").report("is %v; make it 1 or more", *policy.Factor)
		}
		c.checkCEL(afterAttempt.at("retryPolicy.when"), policy.When, cel.BoolType,
			map[string]*cel.Type{"reason": cel.StringType, "exitCode": cel.IntType, "attempt": cel.IntType})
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

func (c *checker) checkBody(t *task, s site) {
	switch {
	case t.TaskRef != nil:
		at := s.at("taskRef")
		c.checkReferences(at, treeOf(t.TaskRef))
		if ref := t.TaskRef; !t.isCustom() && (ref.Kind != "" && ref.Kind != tektonv1.NamespacedTaskKind || ref.Kind == "" && ref.APIVersion != "") {
			at.report("a custom task needs both apiVersion and kind; set both, or use graphRef for a Graph")
		} else if !t.isCustom() && ref.Name == "" && ref.Resolver == "" {
			at.report("set name or resolver")
		}
	case t.TaskSpec != nil && !t.isCustom():
		c.checkEmbeddedTask(t, s.at("taskSpec"))
	case t.PipelineRef != nil:
		c.checkReferences(s.at("pipelineRef"), treeOf(t.PipelineRef))
		if len(expr.References(t.PipelineRef.Name)) == 0 {
			s.at("pipelineRef").reportTektonErrors(t.PipelineRef.Validate(compile.TektonContext()))
		}
	case t.PipelineSpec != nil:
		spec := t.PipelineSpec.DeepCopy()
		spec.SetDefaults(context.Background())
		s.at("pipelineSpec").reportTektonErrors(spec.Validate(compile.TektonContext()))
	case t.runsGraph():
		c.checkNested(t, s)
	case t.Wait != nil:
		c.checkWait(t.Wait, s.at("wait"))
	case t.Approval != nil:
		c.checkReferences(s.at("approval"), treeOf(t.Approval))
	}
}

func (c *checker) checkEmbeddedTask(t *task, s site) {
	if t.TaskSpec.APIVersion != "" || t.TaskSpec.Kind != "" {
		s.report("a custom task needs both apiVersion and kind; set both or neither")
		return
	}
	checked := c.checkOnce(t.TaskSpec)
	s.reportTektonErrors(checked.errs)

	t.embedded = checked.taskDef
	for _, reference := range t.embedded.references {
		name := reference.Part(1)
		switch root := reference.Part(0); {
		case root == "tasks", root == "params" && !t.passesParam(name) && !slices.Contains(checked.params, name):
			c.checkReference(s.at("steps"), reference)
		case root == "context" && name == "graph":
			c.checkContext(s.at("steps"), reference)
		}
	}
}

// checkedTask is what an embedded Task is, whichever task embeds it.
type checkedTask struct {
	taskDef *taskDefinition
	params  []string
	errs    *apis.FieldError
}

// checkOnce shares one check among equal Tasks. Generated graphs repeat a few, and Tekton's validation is most of a compile.
func (c *checker) checkOnce(embedded *tektonv1.EmbeddedTask) checkedTask {
	key := fingerprint.Hash(embedded)
	checked, known := c.checkedTasks[key]
	// JSON does not tell an empty map from none, and Tekton does.
	if !known || !reflect.DeepEqual(checked.taskDef.spec, &embedded.TaskSpec) {
		defaulted := embedded.TaskSpec.DeepCopy()
		defaulted.SetDefaults(context.Background())
		checked.errs = defaulted.Validate(compile.TektonContext())
		checked.params = defaulted.Params.GetNames()
		checked.taskDef = newTaskDefinition(&embedded.TaskSpec, embedded.Metadata.Labels, embedded.Metadata.Annotations)
		c.checkedTasks[key] = checked
	}
	return checked
}

func (c *checker) checkNested(t *task, s site) {
	switch {
	case t.GraphRef != nil:
		if t.GraphRef.Name == "" {
			s.at("graphRef.name").report("missing; name the Graph or Pipeline")
		}
		c.checkText(s.at("graphRef.name"), t.GraphRef.Name)
		s.at("graphRef.kind").oneOf(t.GraphRef.Kind, compile.KindGraph, compile.KindPipeline)
	case t.GraphFrom != nil:
		c.checkText(s.at("graphFrom.value"), t.GraphFrom.Value)
		if len(t.GraphFrom.AllowTasks) == 0 {
			s.at("graphFrom.allowTasks").report("missing; list the Tasks that the computed graph may run, as globs")
		}
		for i, glob := range t.GraphFrom.AllowTasks {
			if _, err := path.Match(glob, ""); err != nil || strings.Contains(glob, "$(") {
				s.at("graphFrom.allowTasks[%d]", i).report("%q is not a glob; write a name, with * for any text", glob)
			}
		}
	default:
		outer := compile.Outer{Params: maps.Clone(c.params), Workspaces: slices.Clone(c.workspaces)}
		for _, name := range slices.Concat(
			namesOf(t.Params, func(p v1alpha1.Param) string { return p.Name }),
			namesOf(t.Matrix.GetAllParams(), func(p tektonv1.Param) string { return p.Name }),
		) {
			outer.Params[name] = tektonv1.ParamSpec{Name: name}
		}
		for _, binding := range t.Workspaces {
			outer.Workspaces = append(outer.Workspaces, binding.Name)
		}
		inside := site{problems: s.problems, field: s.at("graphSpec").field, taskName: t.Name, heldLocks: slices.Concat(s.heldLocks, t.Locks)}
		if len(t.GraphSpec.Tasks) == 0 {
			inside.at("tasks").report("missing; a graph needs at least one task")
		}
		if t.GraphSpec.Concurrency != nil || t.GraphSpec.ResumeKey != "" {
			inside.report("concurrency and resumeKey are about a whole run; move them to the outermost graph, or use locks")
		}
		t.nested = analyse(t.GraphSpec, outer, inside)
	}
}

func (c *checker) checkWait(wait *v1alpha1.Wait, s site) {
	tree := treeOf(wait)
	c.checkReferences(s, tree)
	if s.checkExactlyOne(map[string]bool{"duration": wait.Duration != "", "until": wait.Until != ""}) && len(expr.ReferencesIn(tree)) == 0 {
		if _, err := waitGate(wait, wait.Duration+wait.Until); err != nil {
			s.report("%v", err)
		}
	}
}

func (c *checker) checkText(s site, text string) { c.checkReferences(s, plan.Text(text)) }
