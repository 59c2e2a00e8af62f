package graph

import (
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// standIn replaces, in a preview, a value that only a real run would know. It is text, so every value that is built from it
// contains it too, even in a nested run.
const standIn = compile.StandIn

func containsStandIn(value plan.Value) bool { return strings.Contains(value.String(), standIn) }

// unknowns records what a preview could not know while it started one node.
type unknowns struct {
	// values describes those that were replaced by a stand-in.
	values []string
	// conditions lists the when expressions that could not be evaluated.
	conditions []string
}

func (c *compiler) previewing() bool { return c.source.Preview != nil }

// isUnknown reports whether this is a preview and the value was built from a stand-in, so that it cannot be validated.
func (c *compiler) isUnknown(value plan.Value) bool { return c.previewing() && containsStandIn(value) }

// unknownsIn calls evaluate as a trial, and returns the values for which it got stand-ins, without recording them.
// In a real run it returns nil and does not call evaluate.
func (c *compiler) unknownsIn(evaluate func()) []string {
	if !c.previewing() {
		return nil
	}
	before := c.unknowns.values
	c.unknowns.values = nil
	evaluate()
	values := c.unknowns.values
	c.unknowns.values = before
	return values
}

// noteUnknown records that the node being started depends on these values, and returns a stand-in to use instead.
func (c *compiler) noteUnknown(names []string) plan.Value {
	for _, name := range names {
		if !slices.Contains(c.unknowns.values, name) {
			c.unknowns.values = append(c.unknowns.values, name)
		}
	}
	return plan.Text(standIn)
}

// unknownValues describes the referenced values that a preview does not know. In a real run it returns nil.
func (e *evaluator) unknownValues(references ...expr.Reference) []string {
	if !e.previewing() {
		return nil
	}
	var names []string
	for _, r := range references {
		if name := e.unknownValue(r); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// unknownValue describes the value of a reference if a preview does not know it, and otherwise returns "".
func (e *evaluator) unknownValue(r expr.Reference) string {
	switch root, name := r.Part(0), r.Part(1); root {
	case "params":
		if name == "" && containsStandIn(plan.MapOf(e.params)) {
			return "the params"
		}
		if containsStandIn(e.params[name]) {
			return "param " + name
		}
	case "tasks", "finally":
		if len(r.Path) == 2 && name == "status" {
			return "how the tasks end"
		}
		// A preview knows a task's outcome only if the task is skipped.
		if e.tasks[name].State != plan.Skipped {
			return "task " + name
		}
	case "item", "index":
		if e.iteration != nil && containsStandIn(e.iteration.item) {
			return "the item"
		}
	case "context":
		if name == "pipelineRun" || name == "graph" || name == "trigger" {
			return strings.Join(r.Path, ".")
		}
	}
	return ""
}

// isUndecidable reports whether a when expression depends on a value that a preview does not know.
func (e *evaluator) isUndecidable(when tektonv1.WhenExpression) bool {
	return len(e.unknownsIn(func() { _, _, _ = e.evalWhen(when) })) > 0
}

// noteUndecidable records a when expression for the preview to show beside the node.
func (c *compiler) noteUndecidable(when tektonv1.WhenExpression) {
	written := when.CEL
	if written == "" {
		written = when.Input + " " + string(when.Operator) + " " + treeOf(when.Values).JSON()
	}
	c.unknowns.conditions = append(c.unknowns.conditions, oneLine(written))
}

// undecided returns the preview of a loop whose items depend on unknown values: one iteration that represents them all.
func (l *loop) undecided(unknown []string) plan.Body {
	item := plan.Text(standIn)
	if l.task.ForEach == nil {
		item = plan.MapOf(map[string]plan.Value{})
		for _, param := range l.task.Matrix.GetAllParams() {
			item.Fields[param.Name] = plan.Text(standIn)
		}
	}
	l.items = itemsOf([]plan.Value{item})
	return compile.Undecided{Why: "the items depend on " + strings.Join(unknown, ", "), Each: new(l.node(0))}
}

// withPreview makes a node report what a preview cannot decide, rather than fail on a stand-in. In a real run it returns the
// node unchanged.
func (f *frame) withPreview(node plan.Node, t *task) plan.Node {
	c := f.compiler
	if !c.previewing() {
		return node
	}
	if node.Name != "" {
		node.About = strings.ReplaceAll(t.about()+f.aboutWorkers(t), standIn, "?")
	}
	node.Key = strings.ReplaceAll(node.Key, standIn, "?")
	start := node.Start
	node.Start = func(siblings plan.Scope, before plan.Tries) plan.Body {
		c.unknowns = unknowns{}
		body := start(siblings, before)
		if outcome, decided := body.(plan.Outcome); decided && outcome.State == plan.Skipped {
			return body
		}
		if len(c.unknowns.values) > 0 && mayBeDueToStandIn(body) {
			body = compile.Undecided{Why: "depends on " + strings.Join(c.unknowns.values, ", ")}
		}
		if len(c.unknowns.conditions) > 0 {
			body = compile.Undecided{If: c.unknowns.conditions, Body: body}
		}
		return body
	}
	return node
}

// mayBeDueToStandIn reports whether a body is a failure, or looks up a name that contains a stand-in. With real values, neither
// might happen.
func mayBeDueToStandIn(body plan.Body) bool {
	switch body := body.(type) {
	case plan.Outcome:
		return body.State == plan.Failed
	case plan.WithLocks:
		return mayBeDueToStandIn(body.Then)
	case plan.Lookup:
		return slices.ContainsFunc(body.Requests, func(q plan.Request) bool { return strings.Contains(q.Name, standIn) })
	default:
		return false
	}
}

// assumeInputs fills in the required params and workspaces that a preview was not given.
func (f *frame) assumeInputs() {
	for _, declared := range f.def.Params {
		if _, given := f.params[declared.Name]; !given && declared.Default == nil {
			f.params[declared.Name] = plan.Text(standIn)
		}
	}
	for _, declared := range f.def.Workspaces {
		if _, bound := f.workspaces[declared.Name]; !bound && !declared.Optional {
			f.workspaces[declared.Name] = children.Workspace{WorkspaceBinding: tektonv1.WorkspaceBinding{Name: declared.Name}}
		}
	}
}
