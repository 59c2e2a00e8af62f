package graph

import (
	"context"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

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
		c.checkEmbeddedTask(t, s)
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
		c.checkApproval(t.Approval, s.at("approval"))
	case t.isRequest():
		c.checkRequest(t, s)
	}
}

func (c *checker) checkEmbeddedTask(t *task, ofTask site) {
	s := ofTask.at("taskSpec")
	if t.TaskSpec.APIVersion != "" || t.TaskSpec.Kind != "" {
		s.report("a custom task needs both apiVersion and kind; set both or neither")
		return
	}
	embedded := t.TaskSpec
	if t.hasOnlySidecars() {
		embedded = &tektonv1.EmbeddedTask{Metadata: embedded.Metadata, TaskSpec: withIdleStep(embedded.TaskSpec, "", nil)}
	}
	checked := c.checkOnce(embedded)
	s.reportTektonErrors(checked.errs)

	t.embedded = checked.taskDef
	t.checkDataAgainst(t.embedded, ofTask)
	s.taskParams = append(t.passedParams(), checked.params...)
	for _, reference := range t.embedded.references {
		name := reference.Part(1)
		switch root := reference.Part(0); {
		case root == "tasks", root == "params" && !slices.Contains(s.taskParams, name):
			c.checkReference(s.at("steps"), reference)
		case root == "context" && (name == "graph" || name == "trigger"):
			c.checkContext(s.at("steps"), reference)
		}
	}
}

// checkedTask is the part of an embedded Task's check that does not depend on which task embeds it.
type checkedTask struct {
	taskDef *taskDefinition
	params  []string
	errs    *apis.FieldError
}

// checkOnce validates an embedded Task, or returns the result for an equal one. Generated graphs repeat the same few Tasks, and
// Tekton's validation takes most of the time of a compile.
func (c *checker) checkOnce(embedded *tektonv1.EmbeddedTask) checkedTask {
	key := fingerprint.Hash(embedded)
	checked, known := c.checkedTasks[key]
	// The hash is of JSON, in which an empty map and a nil one are the same. Tekton's validation tells them apart.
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
		if t.GraphSpec.Retention != nil {
			inside.at("retention").report("a run is deleted whole; move it to the outermost graph")
		}
		if t.GraphSpec.ArtifactStore != "" {
			inside.at("artifactStore").report("a run has one store; move it to the outermost graph")
		}
		t.nested = analyse(t.GraphSpec, outer, inside)
	}
}

func (c *checker) checkWait(wait *v1alpha1.Wait, s site) {
	tree := treeOf(wait)
	c.checkReferences(s, tree)
	valid := s.checkExactlyOne(map[string]bool{"duration": wait.Duration != "", "until": wait.Until != ""})
	if valid && len(expr.ReferencesIn(tree)) == 0 {
		if _, err := waitGate(wait, wait.Duration+wait.Until); err != nil {
			s.report("%v", err)
		}
	}
}

func (c *checker) checkApproval(approval *v1alpha1.ApprovalGate, s site) {
	c.checkReferences(s, treeOf(approval))
	s.unique("params", approval.Params.GetNames())
	for i := range approval.Params {
		param, at := &approval.Params[i], s.at("params[%d]", i)
		param.SetDefaults(context.Background())
		at.reportTektonErrors(param.ValidateType(compile.TektonContext()))
		checkAddedResult(at.at("name"), param.Name)
		switch {
		case param.Name == "approver" || param.Name == "comment":
			at.at("name").report("every approval has the result %q already; choose another name", param.Name)
		case len(param.Enum) > 0 && param.Type != tektonv1.ParamTypeString:
			at.at("enum").report("only a string has one; remove it")
		case param.Default != nil && len(param.Enum) > 0 && len(expr.ReferencesIn(treeOf(param))) == 0:
			at.at("default").oneOf(param.Default.StringVal, param.Enum...)
		}
	}
}
