package apiserver

import (
	"testing"
)

func TestALibrarysGraphUsesTheLibrarysTasks(t *testing.T) {
	w, library := newWorld(t), newNamespace(t)
	library.create(`
{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: compile}, spec: {steps: [{name: shared, image: "tool:1", script: work}]}}
---
{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: build}, spec: {tasks: [{name: compile, taskRef: {name: compile}}]}}`)
	w.settings["library-namespaces"] = library.namespace
	w.start()
	w.submit(`tasks: [{name: build, graphRef: {name: ` + library.namespace + `/build}}]`)
	child := w.awaitChild("build/compile")
	if got := child.Spec.TaskSpec.Steps[0].Name; got != "shared" {
		t.Errorf("the child has the step %q", got)
	}
	w.end(child, success)
	w.awaitEnd("Succeeded", "")
}
