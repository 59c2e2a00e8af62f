package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
)

// maxSteps ends a walk through loops and recursion that multiply.
const maxSteps = 20_000

// Options says where a walk gets definitions, and how far it goes.
type Options struct {
	// Answer returns a compile.Definition as JSON, or nil if there is none.
	Answer func(plan.Request) []byte
	// Items is how many iterations of each loop are shown. Zero is all.
	Items int
}

// Walk previews a run of one of Weft's kinds. The source must have Preview set.
func Walk(source *compile.Source, options Options) *Step {
	w := &walker{Options: options, source: source}
	root := compile.Root(source, all.Kinds.CompilerFor(&source.Spec))
	step := &Step{Name: source.Name}
	w.enter(step, root.Start(nil, plan.Tries{}), ancestry{})
	return step
}

type walker struct {
	Options
	source *compile.Source
	steps  int
}

// ancestry has the definitions between the root and a step.
type ancestry struct {
	depth int
	// certain has the definitions entered since the last condition or loop that only a run can decide, and uncertain those before it.
	// Params cannot show where a recursion through such a condition ends, so entering an uncertain one again stops the walk.
	certain, uncertain []string
}

func (t ancestry) pastUnknown() ancestry {
	return ancestry{depth: t.depth, uncertain: slices.Concat(t.uncertain, t.certain)}
}

// enter fills in a step from its body, and returns the outcome that its siblings go by.
func (w *walker) enter(step *Step, body plan.Body, at ancestry) plan.Outcome {
	switch body := body.(type) {
	case plan.Outcome:
		switch reason := cmp.Or(body.Message, body.Reason, string(body.State)); body.State {
		case plan.Skipped:
			step.Skipped = reason
		case plan.Failed:
			step.Fails = reason
		}
		return body
	case plan.Lookup:
		return w.lookUp(step, body, at)
	case plan.WithLocks:
		return w.enter(step, body.Then, at)
	case plan.Reusable:
		return w.enter(step, body.Then, at)
	case compile.Undecided:
		step.If, step.Unknown = append(step.If, body.If...), cmp.Or(step.Unknown, body.Why)
		if body.Each != nil {
			step.Each = &Step{Name: "each"}
			w.start(step.Each, *body.Each, &scope{}, at.pastUnknown())
		}
		w.enter(step, body.Body, at.pastUnknown())
	case plan.Child:
		w.child(step, body, at)
	case plan.Group:
		w.group(step, body, at)
	}
	return plan.Succeed(nil)
}

func (w *walker) start(step *Step, node plan.Node, siblings plan.Scope, at ancestry) plan.Outcome {
	w.steps++
	return w.enter(step, node.Start(siblings, plan.Tries{}), at)
}

func (w *walker) lookUp(step *Step, lookup plan.Lookup, at ancestry) plan.Outcome {
	answers := answersTo(lookup, w.Answer)
	outcome := w.enter(step, lookup.Then(answers), at)
	// A group prefetches its parts' definitions, and each part looks its own up again. Only the part reports one as missing.
	if i := slices.IndexFunc(answers, func(a []byte) bool { return a == nil }); i >= 0 && len(step.Steps) == 0 && step.Recurses+step.Fails == "" && !step.Cut {
		step.Missing = all.Kinds.Handlers.Describe(lookup.Requests[i])
	}
	return outcome
}

func answersTo(lookup plan.Lookup, answer func(plan.Request) []byte) [][]byte {
	answers := make([][]byte, len(lookup.Requests))
	for i, request := range lookup.Requests {
		answers[i] = all.Kinds.Handlers.OfflineAnswer(request)
		if answers[i] == nil {
			answers[i] = answer(request)
		}
	}
	return answers
}

// child follows a CustomRun that Weft itself would serve.
func (w *walker) child(step *Step, child plan.Child, at ancestry) {
	switch body, err := bodyOfRun(w.source, child); {
	case err != nil:
		step.Fails = err.Error()
	case body != nil:
		w.enter(step, body, at)
	}
}

// bodyOfRun returns nil for a child that is no run of Weft's.
func bodyOfRun(parent *compile.Source, child plan.Child) (plan.Body, error) {
	if child.Kind != children.CustomRun {
		return nil, nil
	}
	object, err := child.Build(plan.Attempt{Name: parent.Name})
	run, ok := object.(*v1beta1.CustomRun)
	if err != nil || !ok || all.Kinds.CompilerFor(&run.Spec) == nil {
		return nil, err
	}
	source := *parent
	source.Labels, source.Annotations, source.Spec, source.Preview = run.Labels, run.Annotations, run.Spec, &compile.Preview{}
	return compile.Root(&source, all.Kinds.CompilerFor(&run.Spec)).Start(nil, plan.Tries{}), nil
}

func (w *walker) group(step *Step, group plan.Group, at ancestry) {
	switch limit := w.source.Settings.MaxDepth; {
	case slices.Contains(at.uncertain, group.Origin):
		step.Recurses = group.Origin
		return
	case at.depth >= limit:
		step.Fails = fmt.Sprintf("nesting goes deeper than max-depth (%d); end the recursion with a when", limit)
		return
	case w.steps > maxSteps:
		step.Cut = true
		return
	}
	at.depth++
	if group.Origin != "" {
		at.certain = append(slices.Clip(at.certain), group.Origin)
	}
	if group.Item != nil {
		w.loop(step, group, at)
	} else {
		w.graph(step, group, at)
	}
}

func (w *walker) loop(step *Step, group plan.Group, at ancestry) {
	step.Items = &group.Count
	for i := 0; i < min(group.Count, cmp.Or(w.Items, group.Count)) && w.steps <= maxSteps; i++ {
		node := group.Item(i)
		part := &Step{Name: cmp.Or(node.Key, "#"+strconv.Itoa(i)), About: node.About}
		w.start(part, node, &scope{}, at)
		step.Steps = append(step.Steps, part)
	}
}

func (w *walker) graph(step *Step, group plan.Group, at ancestry) {
	nodes := slices.Concat(group.Nodes, group.Finally)
	siblings := scopeOf(nodes)
	steps := make([]*Step, len(nodes))
	lastStage := 0
	var visit func(i int) *Step
	visit = func(i int) *Step {
		if steps[i] != nil {
			return steps[i]
		}
		node := nodes[i]
		part := &Step{
			Name: node.Name, About: node.About, Stage: 1,
			After: node.After, AnyOf: node.AnyOf, Always: node.WhileDraining, Finally: i >= len(group.Nodes),
		}
		steps[i] = part
		if part.Finally {
			part.Stage += lastStage
		}
		for _, name := range slices.Concat(node.After, node.AnyOf) {
			part.Stage = max(part.Stage, visit(siblings.index[name]).Stage+1)
		}
		if !part.Finally {
			lastStage = max(lastStage, part.Stage)
		}
		siblings.parts[i].Outcome = w.start(part, node, siblings, at)
		return part
	}
	for i := range nodes {
		visit(i)
	}
	slices.SortStableFunc(steps, func(a, b *Step) int { return a.Stage - b.Stage })
	step.Steps = steps
}

// scope implements plan.Scope.
type scope struct {
	parts []plan.Part
	index map[string]int
}

func scopeOf(nodes []plan.Node) *scope {
	s := &scope{parts: make([]plan.Part, len(nodes)), index: make(map[string]int, len(nodes))}
	for i, node := range nodes {
		s.parts[i], s.index[node.Name] = plan.Part{Name: node.Name, Index: i}, i
	}
	return s
}

func (s *scope) Len() int                    { return len(s.parts) }
func (s *scope) At(index int) plan.Part      { return s.parts[index] }
func (s *scope) Named(name string) plan.Part { return s.parts[s.index[name]] }
func (s *scope) Stop() plan.Stop             { return plan.Stop{} }
