package conformance

import (
	"maps"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// fields is untyped, so that Weft gets an example's spec as it was written, with no field dropped or defaulted.
type fields = map[string]any

// asGraphs changes the kind of each Pipeline, and has each PipelineRun run its Graph as its only task.
func asGraphs(native harness.Objects, workers int64) harness.Objects {
	var objects harness.Objects
	named := map[any]fields{}
	for _, original := range native {
		object := original.DeepCopy()
		spec, _ := object.Object["spec"].(fields)
		switch object.GetKind() {
		case compile.KindPipeline:
			object.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind(compile.KindGraph))
			named[object.GetName()] = spec
		case "PipelineRun":
			wrap(spec, named, workers)
		}
		objects = append(objects, object)
	}
	return objects
}

func wrap(run fields, named map[any]fields, workers int64) {
	task := fields{"name": "graph", "params": run["params"]}
	body := fields{"apiVersion": v1alpha1.SchemeGroupVersion.String(), "kind": compile.KindGraph}
	graph, embedded := run["pipelineSpec"].(fields)
	if embedded {
		body["spec"], task["taskSpec"] = graph, body
	} else {
		name := run["pipelineRef"].(fields)["name"]
		graph, body["name"], task["taskRef"] = named[name], name, body
	}
	moveTaskRunSpecs(run, graph)
	if workers > 0 {
		graph["workers"] = workers
	}

	var workspaces []any
	for _, binding := range entries(run, "workspaces") {
		workspaces = append(workspaces, fields{"name": binding["name"]})
	}
	task["workspaces"] = workspaces
	run["pipelineSpec"] = fields{"workspaces": workspaces, "tasks": []any{task}}
	delete(run, "pipelineRef")
	delete(run, "params")
}

// moveTaskRunSpecs puts them on the Graph's tasks, which a PipelineRun cannot name.
func moveTaskRunSpecs(run, graph fields) {
	for _, override := range entries(run, "taskRunSpecs") {
		for _, task := range entries(graph, "tasks") {
			if task["name"] == override["pipelineTaskName"] {
				maps.Copy(task, override)
				delete(task, "pipelineTaskName")
			}
		}
	}
	delete(run, "taskRunSpecs")
}

func entries(object fields, list string) []fields {
	items, _ := object[list].([]any)
	found := make([]fields, len(items))
	for i, item := range items {
		found[i] = item.(fields)
	}
	return found
}
