package graph

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

var contextVariables = append([]string{
	"graph.stopReason", "graph.failures", "graph.startTime", "pipeline.name", "pipelineRun.name", "pipelineRun.namespace", "pipelineRun.uid", "pipelineTask.retries",
	"task.name", "task.retry-count", "taskRun.name", "taskRun.namespace", "taskRun.uid",
}, compile.TriggerVariablesAfter("trigger.")...)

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
	case compile.ConfigMapsVariable:
		checkConfigMapReference(s, r)
	case "results", "steps", "credentials":
	default:
		// $(date) and $(version.sh) are shell commands, but $(parms.x) is probably a typo.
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
		// It is lazy, since there may be thousands of both params and problems.
		names := func(yield func(string) bool) { maps.Keys(sets.KeySet(c.params).Insert(s.taskParams...))(yield) }
		s.report("%s: unknown param %q; %s", r.Source, name, s.suggest(name, names))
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
	case (name == "graph.stopReason" || name == "graph.failures") && (!s.inFinally || name == "graph.failures" && s.reader == nil):
		s.report("%s has a value only in finally; move the task there", r.Source)
	case name == "graph.failures":
		s.reader.failures = true
	}
}

// checkSibling returns the task with the name. If there is none, or it may not be used at s, it reports that and returns nil.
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
		}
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

// readResult records that the field at s uses a result. It checks the name now if the spec declares the producer's results, and
// otherwise leaves that to checkAgainstLibrary.
func (c *checker) readResult(s site, producer *task, result string) {
	if producer.Service && s.reader.isAfterTasks(c.definition) {
		s.report("service %q has been stopped by then, and another pod may have its address; use it in tasks", producer.Name)
	}
	if reading := s.reader.read(producer.Name); !slices.Contains(reading.results, result) {
		reading.results = append(reading.results, result)
	}
	if i, found := slices.BinarySearch(producer.referencedResults, result); !found {
		producer.referencedResults = slices.Insert(producer.referencedResults, i, result)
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
	case "exitCode", "startTime", "completionTime":
		s.reader.read(producer.Name).facts = true
	case "iterations":
		if !producer.fansOut() {
			s.report("%s: task %q has no iterations; give it forEach or matrix, or use its results", r.Source, producer.Name)
		}
		s.reader.read(producer.Name).iterations = true
	case "ip":
		s.report("%s: a service's address is a result; write $(tasks.%s.results.ip)", r.Source, producer.Name)
	case "inputs", "outputs":
		s.report("%s: an output is a result; write $(tasks.%s.results.NAME)", r.Source, producer.Name)
	default:
		s.report("%s: a task has no field %q; %s", r.Source, field, strict.Suggest(field, []string{"results", "status", "reason", "iterations", "exitCode", "startTime", "completionTime"}))
	}
}

func (c *checker) checkText(s site, text string) { c.checkReferences(s, plan.Text(text)) }
