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

// standIn takes the place, in a preview, of a value that only a run could give.
// It is text, so it marks every value that is built from it, in nested runs too.
const standIn = compile.StandIn

func containsStandIn(value plan.Value) bool { return strings.Contains(value.String(), standIn) }

// unknowns is what a preview could not decide while it started one node.
type unknowns struct {
	// values names what got a stand-in.
	values     []string
	conditions []string
}

func (c *compiler) previewing() bool { return c.source.Preview != nil }

// unknownsIn runs f, and names the values that it got stand-ins for.
func (c *compiler) unknownsIn(f func()) []string {
	before := c.unknowns.values
	c.unknowns.values = nil
	f()
	values := c.unknowns.values
	c.unknowns.values = before
	return values
}

// standsIn reports whether a preview lacks any of the values, and notes which.
func (e *evaluator) standsIn(references ...expr.Reference) bool {
	if !e.previewing() {
		return false
	}
	lacks := false
	for _, r := range references {
		if name := e.unknownValue(r); name != "" {
			if lacks = true; !slices.Contains(e.unknowns.values, name) {
				e.unknowns.values = append(e.unknowns.values, name)
			}
		}
	}
	return lacks
}

// unknownValue names what a reference needs and a preview does not have, if anything.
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
		// A skip is the one end that is known beforehand.
		if e.tasks[name].State != plan.Skipped {
			return "task " + name
		}
	case "item", "index":
		if e.iteration != nil && containsStandIn(e.iteration.item) {
			return "the item"
		}
	case "context":
		if name == "pipelineRun" || name == "graph" {
			return strings.Join(r.Path, ".")
		}
	}
	return ""
}

// postpones keeps a condition that a preview cannot test, and lets the task go on as if it held.
func (e *evaluator) postpones(when tektonv1.WhenExpression) bool {
	if !e.previewing() || len(e.unknownsIn(func() { _, _, _ = e.evalWhen(when) })) == 0 {
		return false
	}
	written := when.CEL
	if written == "" {
		written = when.Input + " " + string(when.Operator) + " " + treeOf(when.Values).JSON()
	}
	e.unknowns.conditions = append(e.unknowns.conditions, oneLine(written))
	return true
}

// undecided gives one iteration for all, where a preview cannot list the items.
func (l *loop) undecided(list func() (items, error)) (plan.Body, bool) {
	if !l.previewing() {
		return nil, false
	}
	needed := l.unknownsIn(func() { _, _ = list() })
	if len(needed) == 0 {
		return nil, false
	}
	item := plan.Text(standIn)
	if l.task.ForEach == nil {
		item = plan.MapOf(map[string]plan.Value{})
		for _, param := range l.task.Matrix.GetAllParams() {
			item.Fields[param.Name] = plan.Text(standIn)
		}
	}
	l.items = itemsOf([]plan.Value{item})
	return compile.Undecided{Why: "the items depend on " + strings.Join(needed, ", "), Each: new(l.node(0))}, true
}

// withPreview makes a node say what it cannot decide, rather than fail on a stand-in.
func (c *compiler) withPreview(node plan.Node, t *task) plan.Node {
	if !c.previewing() {
		return node
	}
	if node.Name != "" {
		node.About = strings.ReplaceAll(t.about(), standIn, "?")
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

// mayBeDueToStandIn reports whether a body may be what it is only because a stand-in is no real value.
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

// assumeInputs supplies what a run of the definition would have to.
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
