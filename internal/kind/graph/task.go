package graph

import (
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/children"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// task is one entry of a graph's tasks or finally.
type task struct {
	*v1alpha1.GraphTask
	// field is its path in the spec, such as tasks[2].
	field     string
	isFinally bool
	reader
	// referencedResults lists, sorted, the results of this task that other tasks or the graph's results use by name.
	referencedResults []string
	// embedded is its taskSpec, unless that is a custom task.
	embedded *taskDefinition
	// nested is its graphSpec.
	nested *definition
}

func (t *task) fansOut() bool {
	return t.ForEach != nil || t.Matrix.HasParams() || t.Matrix.HasInclude()
}

func (t *task) runsGraph() bool { return t.GraphRef != nil || t.GraphSpec != nil || t.GraphFrom != nil }

func (t *task) isCustom() bool {
	if ref := t.TaskRef; ref != nil {
		// Tekton treats even "apiVersion: tekton.dev/v1, kind: Task" as a custom task, which no controller would run.
		return ref.IsCustomTask() && (ref.Kind != tektonv1.NamespacedTaskKind || !strings.HasPrefix(ref.APIVersion, "tekton.dev/"))
	}
	return t.TaskSpec.IsCustomTask()
}

func (t *task) makesTaskRun() bool {
	return (t.TaskRef != nil || t.TaskSpec != nil) && !t.isCustom() || t.isRequest()
}

// passedParams names what the task passes, in its params or its matrix.
func (t *task) passedParams() (names []string) {
	for _, param := range t.Params {
		names = append(names, param.Name)
	}
	for _, param := range t.Matrix.GetAllParams() {
		names = append(names, param.Name)
	}
	return names
}

func (t *task) bindsWorkspace(workspace string) bool {
	return slices.ContainsFunc(t.Workspaces, func(b tektonv1.WorkspacePipelineTaskBinding) bool { return b.Name == workspace })
}

// declaredResults returns the names of the task's results. known is false if they are declared outside this spec, as with a
// taskRef.
func (t *task) declaredResults() (names []string, known bool) {
	switch {
	case t.Service:
		return []string{children.ServiceIP}, true
	case t.HTTP != nil:
		return []string{data.StatusResult, data.BodyResult}, true
	case t.Resource != nil:
		return append(resourceResults(t.Resource), data.NameResult), true
	case t.TaskSpec != nil && !t.isCustom():
		return append(namesOf(t.TaskSpec.Results, func(r tektonv1.TaskResult) string { return r.Name }), t.addedResults()...), true
	case t.PipelineSpec != nil:
		return namesOf(t.PipelineSpec.Results, func(r tektonv1.PipelineResult) string { return r.Name }), true
	case t.GraphSpec != nil:
		return resultNames(t.GraphSpec), true
	case t.Approval != nil:
		return append(t.Approval.Params.GetNames(), "approver", "comment"), true
	default:
		return nil, t.Wait != nil
	}
}

// definitionRequest returns the look-up for the definition that the task names, if it needs one. The name may still contain
// references.
func (t *task) definitionRequest(embedTasks bool) (plan.Request, bool) {
	switch {
	case t.GraphRef != nil && t.GraphRef.Kind == compile.KindPipeline:
		return compile.DefinitionLookup(compile.KindPipeline).Request(t.GraphRef.Name), true
	case t.GraphRef != nil:
		return compile.DefinitionLookup(compile.KindGraph).Request(t.GraphRef.Name), true
	// Tekton cannot read a library's Task itself.
	case t.TaskRef != nil && (embedTasks || strings.Contains(t.TaskRef.Name, "/")) && t.TaskRef.Resolver == "" && !t.isCustom():
		return compile.DefinitionLookup(compile.KindTask).Request(t.TaskRef.Name), true
	default:
		return plan.Request{}, false
	}
}
