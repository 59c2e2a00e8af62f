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

func holdsStandIn(value plan.Value) bool { return strings.Contains(value.String(), standIn) }

// doubts is what a preview could not decide while it started one node.
type doubts struct {
	// values names what got a stand-in.
	values     []string
	conditions []string
}

func (c *compiler) previewing() bool { return c.source.Preview != nil }

// doubted runs f, and names the values that it got stand-ins for.
func (c *compiler) doubted(f func()) []string {
	before := c.doubts.values
	c.doubts.values = nil
	f()
	values := c.doubts.values
	c.doubts.values = before
	return values
}

// standsIn reports whether a preview lacks any of the values, and notes which.
func (v *values) standsIn(references ...expr.Reference) bool {
	if !v.previewing() {
		return false
	}
	lacks := false
	for _, r := range references {
		if name := v.lacking(r); name != "" {
			if lacks = true; !slices.Contains(v.doubts.values, name) {
				v.doubts.values = append(v.doubts.values, name)
			}
		}
	}
	return lacks
}

// lacking names what a reference needs and a preview does not have, if anything.
func (v *values) lacking(r expr.Reference) string {
	switch root, name := r.Part(0), r.Part(1); root {
	case "params":
		if name == "" && holdsStandIn(plan.MapOf(v.params)) {
			return "the params"
		}
		if holdsStandIn(v.params[name]) {
			return "param " + name
		}
	case "tasks", "finally":
		if len(r.Path) == 2 && name == "status" {
			return "how the tasks end"
		}
		// A skip is the one end that is known beforehand.
		if v.tasks[name].State != plan.Skipped {
			return "task " + name
		}
	case "item", "index":
		if v.iteration != nil && holdsStandIn(v.iteration.item) {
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
func (v *values) postpones(when tektonv1.WhenExpression) bool {
	if !v.previewing() || len(v.doubted(func() { _, _, _ = v.test(when) })) == 0 {
		return false
	}
	written := when.CEL
	if written == "" {
		written = when.Input + " " + string(when.Operator) + " " + treeOf(when.Values).JSON()
	}
	v.doubts.conditions = append(v.doubts.conditions, oneLine(written))
	return true
}

// undecided gives one iteration for all, where a preview cannot list the items.
func (l *loop) undecided(list func() (items, error)) (plan.Body, bool) {
	if !l.previewing() {
		return nil, false
	}
	needed := l.doubted(func() { _, _ = list() })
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
	l.items = listed([]plan.Value{item})
	return compile.Undecided{Why: "the items depend on " + strings.Join(needed, ", "), Each: new(l.node(0))}, true
}

// previewed makes a node say what it cannot decide, rather than fail on a stand-in.
func (c *compiler) previewed(node plan.Node, t *task) plan.Node {
	if !c.previewing() {
		return node
	}
	if node.Name != "" {
		node.About = strings.ReplaceAll(t.about(), standIn, "?")
	}
	node.Key = strings.ReplaceAll(node.Key, standIn, "?")
	start := node.Start
	node.Start = func(siblings plan.Scope, before plan.Tries) plan.Body {
		c.doubts = doubts{}
		body := start(siblings, before)
		if outcome, decided := body.(plan.Outcome); decided && outcome.State == plan.Skipped {
			return body
		}
		if len(c.doubts.values) > 0 && stumbled(body) {
			body = compile.Undecided{Why: "depends on " + strings.Join(c.doubts.values, ", ")}
		}
		if len(c.doubts.conditions) > 0 {
			body = compile.Undecided{If: c.doubts.conditions, Body: body}
		}
		return body
	}
	return node
}

// stumbled reports whether a body may be what it is only because a stand-in is no real value.
func stumbled(body plan.Body) bool {
	switch body := body.(type) {
	case plan.Outcome:
		return body.State == plan.Failed
	case plan.WithLocks:
		return stumbled(body.Then)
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
