package apiserver

import (
	"fmt"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// privateThings has an object named private of each kind that a run can name.
const privateThings = `
{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: private}, spec: {steps: [{name: work, image: busybox}]}}
---
{apiVersion: tekton.dev/v1, kind: Pipeline, metadata: {name: private}, spec: {tasks: [{name: work, taskRef: {name: work}}]}}
---
{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: private}, spec: {pipelineRef: {name: private}}}
---
{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: private}, spec: {tasks: [{name: work, taskRef: {name: work}}]}}
---
{apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, metadata: {name: private}, spec: {pipelineSpec: {pipelineInfo: {name: private}}}}
---
{apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, metadata: {name: private}, spec: {pipelineRef: {name: private}}}
---
{apiVersion: custom.tekton.dev/v1alpha1, kind: ExitHandler, metadata: {name: private}, spec: {pipelineRef: {name: private}}}
---
{apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, metadata: {name: private}, spec: {deno: {inline: {code: "1"}}}}
---
apiVersion: jobsmanager.raczylo.com/v1beta1
kind: ManagedJob
metadata: {name: private}
spec: {groups: [{name: main, jobs: [{name: work, image: busybox, command: [echo]}]}]}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: private}
spec:
  customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: KFPTask}
  params: [{name: type, value: ROOT_DAG}, {name: component, value: '{"dag":{}}'}]
`

func referencesStayInTheirNamespace(n *tenant) {
	other, starter := n.neighbour(), n.member("starter")
	other.create(privateThings)
	n.create(runOf(runName, embeddedGraph(gatedGraph))) // a wait that fails reports on this run
	other.eventually("the DAG to open", func() bool { return other.runNamed("private").IsSuccessful() })
	_, uid, _ := strings.Cut(harness.Results(other.runNamed("private"))["execution-id"], "/")

	ref := func(version, kind string) string {
		return runOf("RUN", fmt.Sprintf("customRef: {apiVersion: %s, kind: %s, name: NAME}", version, kind))
	}
	const absent, noName, noLibrary = "does not exist in namespace", "not an object's name", "is no library"
	type refusal struct{ run, plain, qualified string }
	wants := map[string]string{}
	for kind, c := range map[string]refusal{
		"graph":       {ref("weft.dev/v1alpha1", "Graph"), absent, noLibrary},
		"kfppipeline": {ref("weft.dev/v1alpha1", "KFPPipeline"), absent, noName},
		"pipeline":    {runOf("RUN", embeddedGraph("params: [{name: it, default: NAME}], tasks: [{name: work, graphRef: {kind: Pipeline, name: $(params.it)}}]")), absent, noName},
		"loop":        {ref("custom.tekton.dev/v1alpha1", "PipelineLoop"), absent, noName},
		"exithandler": {ref("custom.tekton.dev/v1alpha1", "ExitHandler"), absent, noName},
		"keptn":       {ref("lifecycle.keptn.sh/v1", "KeptnTaskDefinition"), absent, noName},
		"managedjob":  {ref("jobsmanager.raczylo.com/v1beta1", "ManagedJob"), absent, noName},
		"task":        {runOf("RUN", embeddedGraph("params: [{name: task, default: NAME}], tasks: [{name: work, taskRef: {name: $(params.task)}}]")), absent, noLibrary},
		"resume":      {runOf("RUN", embeddedGraph(cachedGraph), "annotations: {"+weft.ResumeFromAnnotation+": NAME}"), absent, noName},
		"kfptask": {runOf("RUN", `customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: KFPTask}, params: [{name: type, value: DAG},
			{name: component, value: '{"dag":{}}'}, {name: task, value: '{}'}, {name: dag-execution-id, value: NAME/`+uid+`}]`), "has no CustomRun private", "not an execution ID"},
	} {
		for i, name := range []string{"private", other.namespace + "/private", "../../" + other.namespace + "/" + kind + "s/private"} {
			run := fmt.Sprint(kind, "-", i)
			starter.create(strings.NewReplacer("RUN", run, "NAME", name).Replace(c.run))
			if wants[run] = c.qualified; name == "private" {
				wants[run] = c.plain
			} else if c.qualified == noLibrary && strings.HasPrefix(name, "..") {
				wants[run] = noName
			}
		}
	}
	for name, want := range wants {
		n.eventually(name+" to end", func() bool { return n.runNamed(name).IsDone() })
		if got := conditionOf(n.runNamed(name)); got.IsTrue() || !strings.Contains(got.Message, want) {
			n.Errorf("%s ended as %s %q, want a failure with %q", name, got.Reason, got.Message, want)
		}
	}

	n.member("edit").create("{apiVersion: weft.dev/v1alpha1, kind: RunConfiguration, metadata: {name: trigger}, spec: {run: {ref: {kind: Graph, name: private}}, triggers: {onChange: [pipeline]}}}")
	n.eventually("the trigger to miss its Graph", func() bool {
		trigger, err := n.own.WeftV1alpha1().RunConfigurations(n.namespace).Get(n.Context(), "trigger", metav1.GetOptions{})
		n.must(err)
		return meta.IsStatusConditionFalse(trigger.Status.Conditions, v1alpha1.ConditionReady) && trigger.Status.RunCount == 0
	})
	if started := len(n.children()) + len(other.children()); started > 0 {
		n.Errorf("%d TaskRuns were started", started)
	}
}

func sharingStaysInItsNamespace(n *tenant) {
	other, starter := n.neighbour(), n.member("starter")
	other.fillCache("cached", "private")
	other.create(production + "\n---\n" + runOf(runName, embeddedGraph(groupGraph)))
	other.awaitHolder()

	starter.create(runOf("rival", embeddedGraph(groupGraph)))
	n.awaitHolder()
	starter.create(runOf("cached", embeddedGraph(cachedGraph)))
	n.awaitChild("build")
	starter.create(runOf(runName, embeddedGraph(lockedGraph)))
	n.awaitStatus("to be created")
	if other.run().IsDone() {
		n.Errorf("the other namespace's run ended: %+v", conditionOf(other.run()))
	}
}

// An owner reference has no namespace, and nothing checks its UID when it is written.
func ownersStayInTheirNamespace(n *tenant) {
	other, starter := n.neighbour(), n.member("starter")
	other.create(`{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: precious}, spec: {taskRef: {name: work}}}
---
{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: private}, spec: {pipelineRef: {name: any}}}`)
	other.create(runOf(runName, embeddedGraph(`tasks: [{name: load, taskRef: {name: work}}]`)))
	load := other.awaitChild("load")

	starter.create(imitation("precious", other.run().UID, "another"))
	// A run that ends cancels what it still owns. This child, which the controller learns of later, shows when it has.
	other.create(imitation("stray", other.run().UID, runName))
	other.end(load, success)
	other.awaitCancelOf("")
	other.settle()
	precious, err := other.taskRuns.Get(n.Context(), "precious", metav1.GetOptions{})
	n.must(err)
	if precious.IsCancelled() {
		n.Error("a TaskRun of another namespace was cancelled")
	}

	parent, err := other.pipelineRuns.Get(n.Context(), "private", metav1.GetOptions{})
	n.must(err)
	starter.create(runOf(runName, "customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer}, params: [{name: taskList, value: work}]",
		fmt.Sprintf("ownerReferences: [{apiVersion: tekton.dev/v1, kind: PipelineRun, name: private, uid: %q, controller: true}]", parent.UID)))
	n.awaitStatus(`"private" not found`)
}

func claimsStayInTheirNamespace(n *tenant) {
	other := n.neighbour()
	kfpPipeline := func(run *v1beta1.CustomRun) { run.Spec.CustomSpec.Kind = "KFPPipeline" }
	other.submit(fmt.Sprintf(claimPipeline, createData), kfpPipeline)
	other.awaitEnd("Succeeded", "")
	n.submit(fmt.Sprintf(claimPipeline, deleteData), kfpPipeline)
	n.awaitEnd("Succeeded", "")

	n.member("starter").create(runOf("template", embeddedGraph(`workspaces: [{name: data}], tasks: [{name: load, taskRef: {name: work}, workspaces: [{name: data}]}]`)+
		`, workspaces: [{name: data, volumeClaimTemplate: {metadata: {namespace: `+other.namespace+`}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Mi}}}}}]`))
	n.awaitChild("load")
	n.wantClaims(1)
	other.wantClaims(1)
}

func onlyKeptnsSharedDefinitionsAreWithinReach(n *tenant) {
	n.operator.in(keptnNamespace).create(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: script}, data: {code: "console.log('shared')", token: private}}
---
{apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, metadata: {name: shared}, spec: {deno: {configMapRef: {name: script}}}}`)
	starter := n.member("starter")
	starter.create(runOf("shared", "customRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: shared}"))
	n.awaitChild("deno")
	copies, err := n.kube.CoreV1().ConfigMaps(n.namespace).List(n.Context(), metav1.ListOptions{LabelSelector: weft.RunLabel})
	n.must(err)
	if len(copies.Items) != 1 || fmt.Sprint(copies.Items[0].Data) != "map[code:console.log('shared')]" {
		n.Errorf("the run has the ConfigMaps %+v, want one with the code alone", copies.Items)
	}

	starter.create(runOf(runName, "customSpec: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, spec: {deno: {configMapRef: {name: script}}}}"))
	n.awaitEnd(plan.ReasonNoDefinition, fmt.Sprintf(`"script" does not exist in namespace %q`, n.namespace))
}
