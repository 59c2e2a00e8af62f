package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
)

// customTask is a task of a pipeline that Weft runs. Its results reach Tekton as text, with no type.
type customTask struct {
	matrixed bool
	shapes   map[string]compile.ResultShape
}

// resultUse is one reference to a custom task's result.
type resultUse struct {
	expr.Reference
	customTask
	at fragment
	// whole is set if the reference is all of its text, and inList if that text is an item of a list.
	whole, inList bool
}

func (u resultUse) shape() compile.ResultShape { return u.shapes[u.Part(3)] }

// bare is the reference with nothing selected.
func (u resultUse) bare() string { return "$(" + strings.Join(u.Path[:4], ".") + ")" }

// checkResultUses finds the uses of a custom task's result that Tekton gets wrong, in a spec that Tekton runs.
func (c *checker) checkResultUses(pipeline fragment) {
	tasks := slices.Concat(pipeline.at("tasks").entries(), pipeline.at("finally").entries())
	custom := map[string]customTask{}
	for _, task := range tasks {
		if isServedTask(task) {
			custom[task.text("name")] = customTask{task.at("matrix").isObject(), c.shapesOf(task)}
		}
	}
	if len(custom) == 0 {
		return
	}
	for _, result := range pipeline.at("results").entries() {
		for _, use := range c.checkUsesIn(result.at("value"), custom) {
			if use.Star || len(use.Path) > 4 {
				c.reportUse(use, true, "Tekton selects nothing from a custom task's result in a pipeline's results; "+
					"write %s, which gives the list as JSON text, or give the item a result of its own in task %q", use.bare(), use.Part(1))
			}
		}
	}
	for _, task := range tasks {
		task.task = task.text("name")
		for _, param := range task.at("params").entries() {
			for _, use := range c.checkUsesIn(param.at("value"), custom) {
				c.checkParamUse(use, task, param.text("name"))
			}
		}
		for _, param := range task.at("matrix").at("params").entries() {
			for _, use := range c.checkUsesIn(param.at("value"), custom) {
				if use.Star || use.whole && !use.inList && len(use.Path) == 4 {
					c.checkEmpty(use, task)
				}
			}
		}
		c.checkUsesIn(task.at("when"), custom)
		c.checkUsesIn(task.at("matrix").at("include"), custom)
	}
}

func isServedTask(task fragment) bool {
	return all.Kinds.Serves(task.at("taskRef").typeMeta()) || all.Kinds.Serves(task.at("taskSpec").typeMeta())
}

// shapesOf returns nil if the task's kind does not describe its results, or its definition is not in the files.
func (c *checker) shapesOf(task fragment) map[string]compile.ResultShape {
	ref, embedded := task.at("taskRef"), task.at("taskSpec")
	spec, name := embedded.at("spec"), cmp.Or(embedded.text("kind"), ref.text("kind"))
	if !spec.isObject() {
		spec = c.library.specOf(compile.DefinitionLookup(name).Request(ref.text("name")), c.Document)
	}
	if name == compile.KindPipeline {
		name = compile.KindGraph // a Pipeline's spec is a valid Graph's, as in asGraph
	}
	for _, d := range descriptors {
		if d.Name == name && d.CLI.ResultShapes != nil && spec.isObject() {
			return d.CLI.ResultShapes([]byte(spec.value.JSON()), passedBy(task, nil))
		}
	}
	return nil
}

func usesIn(at fragment, custom map[string]customTask, inList bool) (uses []resultUse) {
	for _, entry := range at.entries() {
		uses = append(uses, usesIn(entry, custom, true)...)
	}
	for _, key := range slices.Sorted(maps.Keys(at.value.Fields)) {
		uses = append(uses, usesIn(at.at(key), custom, true)...)
	}
	for _, r := range expr.References(at.value.Text) {
		if task, isCustom := custom[r.Part(1)]; isCustom && (r.Part(0) == "tasks" || r.Part(0) == "finally") && r.Part(2) == "results" && len(r.Path) > 3 {
			uses = append(uses, resultUse{Reference: r, customTask: task, at: at, whole: r.Source == at.value.Text, inList: inList})
		}
	}
	return uses
}

// checkUsesIn reports the uses that are wrong in any field, and returns the others.
func (c *checker) checkUsesIn(at fragment, custom map[string]customTask) (passed []resultUse) {
	for _, use := range usesIn(at, custom, false) {
		switch _, notIndex := strconv.Atoi(use.Part(4)); {
		case use.matrixed:
			c.reportUse(use, true, "Tekton does not gather the results of a custom task that has a matrix; move the matrix into a Graph, and gather them in its results")
		case len(use.Path) > 4 && notIndex != nil:
			c.reportUse(use, true, "Tekton reads no key from a custom task's result; give %q a result of its own in task %q", use.Part(4), use.Part(1))
		default:
			passed = append(passed, use)
		}
	}
	return passed
}

func (c *checker) checkParamUse(use resultUse, task fragment, param string) {
	want, shape := c.declaredType(task, param), use.shape()
	takesText := cmp.Or(task.at("taskRef").text("kind"), task.at("taskSpec").text("kind")) == compile.KindGraph
	switch alone := use.whole && !use.inList; {
	case len(use.Path) > 4:
	case alone && takesText:
		if use.Star && shape != compile.ShapeNonEmptyList && !guarded(task, use) {
			c.reportUse(use, shape == compile.ShapeEmptyList, "Tekton leaves [*] unreplaced when a custom task's list is empty; write %s, which a Graph takes as a list", use.bare())
		}
	case alone && want == tektonv1.ParamTypeObject:
		c.reportUse(use, true, "Tekton leaves a custom task's object as text, and param %q is an object; declare the param a string, and parse the JSON in the step", param)
	case use.Star && use.whole && want != tektonv1.ParamTypeString, alone && want == tektonv1.ParamTypeArray:
		c.checkEmpty(use, task)
	case shape == compile.ShapeUnknown, shape == compile.ShapeEmptyList, alone && want == "":
	default:
		c.reportUse(use, shape != compile.ShapeMaybeList, "Tekton makes an array of a custom task's result that is a JSON list of strings, whatever its type, and param %q needs text here; "+
			"pass %s to an array param, or have task %q wrap the list in an object, as in {\"items\": […]}, which stays text",
			param, strings.TrimSuffix(use.bare(), ")")+"[*])", use.Part(1))
	}
}

// declaredType is empty where the files do not show the param's declaration.
func (c *checker) declaredType(task fragment, param string) tektonv1.ParamType {
	ref := task.at("taskRef")
	named := compile.DefinitionLookup(cmp.Or(ref.text("kind"), compile.KindTask)).Request(ref.text("name"))
	for _, spec := range []fragment{task.at("taskSpec"), task.at("taskSpec").at("spec"), task.at("pipelineSpec"), c.library.specOf(named, c.Document)} {
		for _, declared := range spec.at("params").entries() {
			if declared.text("name") == param {
				return paramType(declared.fields(), nil)
			}
		}
	}
	return ""
}

func (c *checker) checkEmpty(use resultUse, task fragment) {
	if use.shape() != compile.ShapeNonEmptyList && !guarded(task, use) {
		c.reportUse(use, use.shape() == compile.ShapeEmptyList, "Tekton takes a custom task's empty list for text, so this task goes wrong when there are no items; "+
			`have task %q give the list's size as a result count, and add when: [{input: $(tasks.%[1]s.results.count), operator: notin, values: ["0"]}]`, use.Part(1))
	}
}

// guarded reports whether the task has a when on some result of the same custom task.
func guarded(task fragment, use resultUse) bool {
	return len(usesIn(task.at("when"), map[string]customTask{use.Part(1): {}}, false)) > 0
}

// reportUse makes an error of what is sure to go wrong, and a warning of what depends on the run.
func (c *checker) reportUse(use resultUse, certain bool, format string, args ...any) {
	f := c.findingAt(use.at, "%s: %s", use.Source, fmt.Sprintf(format, args...))
	if certain && !c.expandedInPlace() {
		c.findings = append(c.findings, f)
	} else {
		c.warnings = append(c.warnings, f)
	}
}

// expandedInPlace reports whether the document is a Pipeline that a graphRef names, where Weft and not Tekton passes the results.
func (c *checker) expandedInPlace() bool {
	if c.Object.GetKind() != compile.KindPipeline {
		return false
	}
	var names func(plan.Value) bool
	names = func(value plan.Value) bool {
		ref := value.Fields["graphRef"].Fields
		return ref["kind"].Text == compile.KindPipeline && ref["name"].Text == c.name() ||
			slices.ContainsFunc(value.Items, names) || slices.ContainsFunc(slices.Collect(maps.Values(value.Fields)), names)
	}
	for _, documents := range c.library {
		if slices.ContainsFunc(documents, func(d Document) bool { return names(d.root().value) }) {
			return true
		}
	}
	return false
}
