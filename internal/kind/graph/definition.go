// Package graph compiles the Graph kind.
package graph

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// definition is a spec that passed its checks, with what they found out.
type definition struct {
	*v1alpha1.GraphSpec
	// all holds the tasks, then finally.
	all    []*task
	byName map[string]*task
	// results is what the graph's own results read.
	results reader
	// resultUses are checked again once the referenced Tasks are known.
	resultUses []resultUse
	// programs holds each CEL expression by its source.
	programs map[string]*expr.Program
}

type task struct {
	*v1alpha1.GraphTask
	field     string
	isFinally bool
	reader
	// embedded is the embedded Task, unless it is a custom task.
	embedded *taskDefinition
	nested   *definition
}

// reader is what a task, or a graph's results, read of other tasks.
type reader struct {
	reads map[string]*reading
	// readsAggregate is set for $(tasks.status).
	readsAggregate bool
}

// reading is the part of one task that is referenced. Only that is gathered.
type reading struct {
	// needed is set by a $(…) reference to a result: without it the reader cannot run.
	needed     bool
	results    []string
	allResults bool
	iterations bool
}

type resultUse struct {
	at       site
	producer *task
	result   string
}

func (r *reader) read(name string) *reading {
	if r.reads == nil {
		r.reads = map[string]*reading{}
	}
	if r.reads[name] == nil {
		r.reads[name] = &reading{}
	}
	return r.reads[name]
}

func (t *task) fansOut() bool {
	return t.ForEach != nil || t.Matrix.HasParams() || t.Matrix.HasInclude()
}

func (t *task) runsGraph() bool { return t.GraphRef != nil || t.GraphSpec != nil || t.GraphFrom != nil }

func (t *task) isCustom() bool {
	if ref := t.TaskRef; ref != nil {
		// Tekton takes even "apiVersion: tekton.dev/v1, kind: Task" for a custom task, which nothing then runs.
		return ref.IsCustomTask() && (ref.Kind != tektonv1.NamespacedTaskKind || !strings.HasPrefix(ref.APIVersion, "tekton.dev/"))
	}
	return t.TaskSpec.IsCustomTask()
}

func (t *task) makesTaskRun() bool { return (t.TaskRef != nil || t.TaskSpec != nil) && !t.isCustom() }

// passesParam reports whether the task gives its body a param.
func (t *task) passesParam(name string) bool {
	return slices.ContainsFunc(t.Params, func(p v1alpha1.Param) bool { return p.Name == name }) ||
		slices.ContainsFunc(t.Matrix.GetAllParams(), func(p tektonv1.Param) bool { return p.Name == name })
}

// declaredResults names the body's results, where the spec itself tells.
func (t *task) declaredResults() (names []string, known bool) {
	switch {
	case t.TaskSpec != nil && !t.isCustom():
		return namesOf(t.TaskSpec.Results, func(r tektonv1.TaskResult) string { return r.Name }), true
	case t.PipelineSpec != nil:
		return namesOf(t.PipelineSpec.Results, func(r tektonv1.PipelineResult) string { return r.Name }), true
	case t.GraphSpec != nil:
		return resultNames(t.GraphSpec), true
	case t.Approval != nil:
		return []string{"approver", "comment"}, true
	default:
		return nil, t.Wait != nil
	}
}

func resultNames(spec *v1alpha1.GraphSpec) []string {
	return namesOf(spec.Results, func(r v1alpha1.GraphResult) string { return r.Name })
}

func namesOf[T any](entries []T, name func(T) string) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = name(entry)
	}
	return names
}

// definitionRequest names the definition that a task refers to. The name may still hold references.
func (t *task) definitionRequest(embedTasks bool) (plan.Request, bool) {
	switch {
	case t.GraphRef != nil && t.GraphRef.Kind == compile.KindPipeline:
		return compile.DefinitionLookup(compile.KindPipeline).Request(t.GraphRef.Name), true
	case t.GraphRef != nil:
		return compile.DefinitionLookup(compile.KindGraph).Request(t.GraphRef.Name), true
	case embedTasks && t.TaskRef != nil && t.TaskRef.Resolver == "" && !t.isCustom():
		return compile.DefinitionLookup(compile.KindTask).Request(t.TaskRef.Name), true
	default:
		return plan.Request{}, false
	}
}

// treeOf gives an API value as JSON, in which references can be found and replaced.
func treeOf[T any](value T) plan.Value {
	var tree plan.Value
	data, err := json.Marshal(value)
	if err == nil {
		err = tree.UnmarshalJSON(data)
	}
	if err != nil {
		panic(fmt.Errorf("encoding a %T that was decoded from JSON: %w", value, err))
	}
	return tree
}
