package e2e

import (
	"strings"
	"testing"

	"weft.dev/weft/test/harness"
)

// kwok is the pod template for the node that runs nothing.
const kwok = "{nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}"

// onKwok is a line of a Graph's spec.
const onKwok = "\npodTemplate: " + kwok

// sharedClaim is a run's binding for the workspace named shared.
const sharedClaim = `
workspaces:
  - name: shared
    volumeClaimTemplate:
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}`

// setUp makes the test parallel, and gives it a namespace that holds testdata/tasks.yaml.
func setUp(t *testing.T) *harness.Namespace {
	t.Helper()
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	ns.ApplyFiles("testdata/tasks.yaml")
	return ns
}

func indent(depth int, text string) string {
	return strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", depth)) + "\n"
}

func document(apiVersion, kind, name, spec string) string {
	return "---\napiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: " + name + "}\nspec:" + indent(2, spec)
}

func graph(name, spec string) string    { return document("weft.dev/v1alpha1", "Graph", name, spec) }
func pipeline(name, spec string) string { return document("tekton.dev/v1", "Pipeline", name, spec) }
func pipelineRun(name, spec string) string {
	return document("tekton.dev/v1", "PipelineRun", name, spec)
}
func customRun(name, spec string) string {
	return document("tekton.dev/v1beta1", "CustomRun", name, spec)
}

func graphRef(name string) string {
	return "{apiVersion: weft.dev/v1alpha1, kind: Graph, name: " + name + "}"
}

// startGraph applies a Graph and runs it on its own, with any further lines for the CustomRun's spec. It returns the run's name.
func startGraph(ns *harness.Namespace, spec string, runSpec ...string) string {
	return ns.Apply(graph("main", spec) + customRun("run", "customRef: "+graphRef("main")+"\n"+strings.Join(runSpec, "\n"))).Name("CustomRun")
}
