package graph

import (
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile"
)

// argoFields says what to write for a field of Argo Workflows.
var argoFields = map[string]string{
	"withItems": "forEach: {items: […]}", "withParam": "forEach: {items: $(…)}", "withSequence": "forEach: {range: {from, to}}",
	"depends": "runAfter, with join: any for || and join: done after a failure", "dependencies": "runAfter",
	"template": "taskRef, taskSpec or graphRef", "templateRef": "taskRef or graphRef", "inline": "taskSpec or graphSpec",
	"templates": "tasks, and a Task or a Graph for each template that is used twice", "entrypoint": "nothing: the Graph's tasks are the entry point",
	"dag": "tasks, or graphSpec inside a task", "steps": "tasks with runAfter, or a Task's steps under taskSpec",
	"container": "taskSpec: {steps: […]}", "script": "taskSpec: {steps: [{image, script}]}", "containerSet": "taskSpec: {steps: […]}",
	"arguments": "params", "parameters": "params", "artifacts": "inputs and outputs", "daemon": "service: true", "suspend": "wait or approval",
	"retryStrategy": "retries and retryPolicy", "continueOn": "onError: continue", "failFast": "onFailure", "onExit": "finally",
	"hooks": "finally, or a task with join: done", "memoize": "cache", "synchronization": "locks, or concurrency on the graph",
	"activeDeadlineSeconds": "timeout, or timeouts.tasks on the graph", "ttlStrategy": "retention", "podGC": "retention.succeededPods",
	"podSpecPatch": "podTemplate or computeResources", "nodeSelector": "podTemplate: {nodeSelector}", "tolerations": "podTemplate: {tolerations}",
	"volumeClaimTemplates": "workspaces, bound by the run", "artifactRepositoryRef": "artifactStore",
	"setOwnerReference": "metadata.ownerReferences in the manifest, or a delete in finally", "mergeStrategy": "nothing, or jsonPatch for json",
	"flags": "the object's name in the manifest, or a Task that runs kubectl", "jsonPath": "cel", "jqFilter": "cel", "timeoutSeconds": "timeout on the task",
	"valueFrom": "secretKeyRef on a header, or default: $(configMaps.NAME.KEY) on a param", "podMetadata": "labels and annotations on the run",
	"templateDefaults": "a YAML anchor, or podTemplate",
	"successCondition": "succeedWhen, in CEL", "failureCondition": "failWhen, in CEL", "clusterScope": "name: NAMESPACE/NAME, of a library namespace",
}

// withArgoWords gives Weft's word for each unknown field that is Argo's.
func withArgoWords(problems compile.Problems) compile.Problems {
	for i, problem := range problems {
		if ours, known := argoFields[problem.UnknownField]; known && !strings.Contains(problem.Field, "taskSpec.") && !strings.Contains(problem.Field, "pipelineSpec.") {
			problems[i].Message = fmt.Sprintf("unknown field %q, which is Argo's; write %s", problem.UnknownField, ours)
		}
	}
	return problems
}

// withoutEchoes leaves out the later problems that an unknown field of the same task may have caused, as a misspelt forEach does for $(item).
func withoutEchoes(unknown, later compile.Problems) compile.Problems {
	return slices.DeleteFunc(later, func(problem compile.Problem) bool {
		mayEcho := slices.ContainsFunc([]string{"set one of", "set name", "set input", "missing", "has no value here", "has no effect", "has no iterations", "are about iterations", "expected "}, func(words string) bool {
			return strings.Contains(problem.Message, words)
		})
		return mayEcho && slices.ContainsFunc(unknown, func(cause compile.Problem) bool { return cause.Task == problem.Task })
	})
}
