package graph

import (
	"maps"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/expr"
)

// checkCEL checks an expression, unless it is empty. It may use what s allows, and the extra variables.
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

// checkCELParam checks a use of a param in CEL, and adds the param's type to variables.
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

// checkCELTask checks and records a use of a task in CEL, and adds the types of the task's fields to variables.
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
	variables[prefix+".exitCode"], variables[prefix+".startTime"], variables[prefix+".completionTime"] = cel.IntType, cel.StringType, cel.StringType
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

// checkResultsCondition checks repeat.until or stopWhen, which see the results of the task's own attempt.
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
