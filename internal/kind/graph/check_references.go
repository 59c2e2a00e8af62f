package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

var contextVariables = []string{
	"graph.stopReason", "pipeline.name", "pipelineRun.name", "pipelineRun.namespace", "pipelineRun.uid", "pipelineTask.retries",
	"task.name", "task.retry-count", "taskRun.name", "taskRun.namespace", "taskRun.uid",
}

func (c *checker) checkReferences(s site, value plan.Value) {
	for _, reference := range expr.ReferencesIn(value) {
		c.checkReference(s, reference)
	}
}

func (c *checker) checkReference(s site, r expr.Reference) {
	switch root := r.Part(0); root {
	case "params":
		c.checkParam(s, r)
	case "tasks", "finally":
		c.checkTaskReference(s, r)
	case "context":
		c.checkContext(s, r)
	case "item", "index":
		checkItem(s, r)
	case "workspaces":
		if r.Part(2) == "bound" && !slices.Contains(c.workspaces, r.Part(1)) {
			s.report("%s: unknown workspace %q; %s", r.Source, r.Part(1), s.suggest(r.Part(1), slices.Values(c.workspaces)))
		}
	case "results", "steps", "credentials":
	default:
		// $(date) and $(version.sh) are the shell's, but $(parms.x) is a slip.
		if meant := strict.Closest(root, []string{"params", "tasks", "context", "workspaces", "item"}); meant != "" && len(r.Path) > 1 {
			s.report("%s: unknown variable %q; did you mean %q?", r.Source, root, meant)
		}
	}
}

func checkItem(s site, r expr.Reference) {
	if !s.hasItem {
		s.report("%s has no value here; use it in a task with forEach or matrix, and pass it on as a param", r.Source)
	}
}

func (c *checker) checkParam(s site, r expr.Reference) {
	name, key := r.Part(1), r.Part(2)
	param, known := c.params[name]
	if !known {
		s.report("%s: unknown param %q; %s", r.Source, name, s.suggest(name, maps.Keys(c.params)))
		return
	}
	if _, has := param.Properties[key]; key != "" && len(param.Properties) > 0 && !has {
		s.report("%s: param %q has no key %q; %s", r.Source, name, key, s.suggest(key, maps.Keys(param.Properties)))
	}
}

func (c *checker) checkContext(s site, r expr.Reference) {
	switch name := strings.Join(r.Path[1:], "."); {
	case !slices.Contains(contextVariables, name):
		s.report("%s: unknown context variable; %s", r.Source, strict.Suggest(name, contextVariables))
	case name == "graph.stopReason" && !s.inFinally:
		s.report("%s has a value only in finally; move the task there", r.Source)
	}
}

// checkSibling finds a task that may be named at s.
func (c *checker) checkSibling(s site, name string) *task {
	switch other := c.byName[name]; {
	case other == nil:
		s.report("unknown task %q; %s", name, s.suggest(name, maps.Keys(c.byName)))
	case s.reader == nil:
		s.report("task %q cannot be used here; only params can", name)
	case other.isFinally && !s.seesFinally:
		s.report("%q is a finally task, which only the graph's results can use; move it to tasks", name)
	default:
		return other
	}
	return nil
}

func (c *checker) checkTaskReference(s site, r expr.Reference) {
	if len(r.Path) == 2 && r.Part(1) == "status" {
		if !s.inFinally || s.reader == nil {
			s.report("%s has a value only in finally; move the task there", r.Source)
			return
		}
		s.reader.readsAggregate = true
		return
	}
	producer := c.checkSibling(s, r.Part(1))
	if producer == nil {
		return
	}
	reading := s.reader.read(producer.Name)
	switch field, result := r.Part(2), r.Part(3); {
	case field == "results" && result == "":
		s.report("%s names no result; add its name", r.Source)
	case field == "results":
		if producer.fansOut() && !r.Star && len(r.Path) == 4 {
			s.report("%s: task %q has one result for each iteration; add [*] to list them", r.Source, producer.Name)
		}
		reading.needed = true
		c.readResult(s, producer, result)
	case field == "matrix" && producer.fansOut() && r.Path[len(r.Path)-1] == "length":
		if len(r.Path) == 5 {
			c.readResult(s, producer, result)
		}
	default:
		c.readField(s, producer, r)
	}
}

func (c *checker) readResult(s site, producer *task, result string) {
	if reading := s.reader.read(producer.Name); !slices.Contains(reading.results, result) {
		reading.results = append(reading.results, result)
	}
	use := resultUse{s, producer, result}
	if declared, known := producer.declaredResults(); known {
		use.check(s, declared)
	} else {
		c.resultUses = append(c.resultUses, use)
	}
}

func (u resultUse) check(s site, declared []string) {
	if !slices.Contains(declared, u.result) {
		s.report("task %q has no result %q; %s", u.producer.Name, u.result, strict.Suggest(u.result, declared))
	}
}

func (c *checker) readField(s site, producer *task, r expr.Reference) {
	switch field := r.Part(2); field {
	case "status", "reason":
	case "iterations":
		if !producer.fansOut() {
			s.report("%s: task %q has no iterations; give it forEach or matrix, or use its results", r.Source, producer.Name)
		}
		s.reader.read(producer.Name).iterations = true
	case "inputs", "outputs":
		s.report("%s: a Graph does not pass artifacts; pass a result", r.Source)
	default:
		s.report("%s: a task has no field %q; %s", r.Source, field, strict.Suggest(field, []string{"results", "status", "reason", "iterations"}))
	}
}

// checkCEL checks an expression, if there is one, over what s may use and the extra variables.
func (c *checker) checkCEL(s site, source string, want *cel.Type, extra map[string]*cel.Type) *expr.Program {
	if source == "" {
		return nil
	}
	program, err := expr.ParseCEL(source)
	if err != nil {
		s.report("%v", err)
		return nil
	}
	before := len(*s.problems)
	object := cel.MapType(cel.StringType, cel.DynType)
	variables := map[string]*cel.Type{"params": object, "tasks": object, "item": cel.DynType, "index": cel.IntType}
	maps.Copy(variables, extra)
	for _, use := range program.Uses {
		switch use.Part(0) {
		case "params":
			c.checkCELParam(s, use, variables)
		case "tasks":
			c.checkCELTask(s, use, variables)
		case "item", "index":
			checkItem(s, use)
		}
	}
	for _, use := range program.ComparedWithNumber {
		if root, depth := use.Part(0), len(use.Path); root == "results" && depth == 2 || root == "tasks" && use.Part(2) == "results" && depth == 4 {
			s.report("%s is text, which equals no number or boolean; put the other side in quotes, or convert with int() or double()", use.Source)
		}
	}
	for _, reference := range program.Quoted {
		c.checkReference(s, reference)
	}
	if len(*s.problems) == before {
		if err := program.Check(variables, want); err != nil {
			s.report("%v", err)
		}
	}
	c.programs[source] = program
	return program
}

func (c *checker) checkCELParam(s site, use expr.Reference, variables map[string]*cel.Type) {
	if len(use.Path) == 1 {
		return
	}
	c.checkParam(s, use)
	switch name := use.Part(1); c.params[name].Type {
	case tektonv1.ParamTypeString:
		variables["params."+name] = cel.StringType
	case tektonv1.ParamTypeArray:
		variables["params."+name] = cel.ListType(cel.StringType)
	case tektonv1.ParamTypeObject:
		variables["params."+name] = cel.MapType(cel.StringType, cel.StringType)
	}
}

func (c *checker) checkCELTask(s site, use expr.Reference, variables map[string]*cel.Type) {
	if len(use.Path) == 1 {
		s.report("name the task, as in tasks.build or tasks[\"build-app\"], so that the order is known")
		return
	}
	producer := c.checkSibling(s, use.Part(1))
	if producer == nil {
		return
	}
	reading, prefix := s.reader.read(producer.Name), "tasks."+producer.Name
	variables[prefix+".status"], variables[prefix+".reason"] = cel.StringType, cel.StringType
	variables[prefix+".iterations"] = cel.ListType(cel.MapType(cel.StringType, cel.DynType))
	switch field := use.Part(2); {
	case field == "":
		reading.allResults, reading.iterations = true, true
	case field == "results" && use.Part(3) == "":
		reading.allResults = true
	case field == "results":
		c.readResult(s, producer, use.Part(3))
	default:
		c.readField(s, producer, use)
	}
}

// checkResultsCondition checks a condition on the results of the task's own attempt.
func (c *checker) checkResultsCondition(t *task, s site, source string) {
	program := c.checkCEL(s, source, cel.BoolType, map[string]*cel.Type{"results": cel.MapType(cel.StringType, cel.DynType)})
	declared, known := t.declaredResults()
	if program == nil || !known {
		return
	}
	for _, use := range program.Uses {
		if use.Part(0) == "results" && len(use.Path) > 1 {
			resultUse{s, t, use.Part(1)}.check(s, declared)
		}
	}
}
