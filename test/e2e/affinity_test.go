package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

const (
	// eitherNode lets a pod run on both nodes, and toKwok draws it to one as strongly as a preference can.
	eitherNode = "tolerations: [{key: kwok, operator: Exists}]"
	toKwok     = "{nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: type, operator: Exists}]}}]}}"
	rwo        = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}"
)

// The nodes do not attach volumes, so these tests compare where the scheduler put the pods.
var claimTasks = document("tekton.dev/v1", "Task", "touch", `{workspaces: [{name: w}], steps: [{name: work, image: busybox, command: ["true"]}]}`) +
	pipeline("touch", "{workspaces: [{name: w}], tasks: [{name: in-sub, taskRef: {name: touch}, workspaces: [{name: w}]}]}") +
	graph("touch", "{workspaces: [{name: w}], tasks: [{name: in-nested, taskRef: {name: touch}, workspaces: [{name: w}]}]}")

func touch(name, workspace, body string) string {
	return fmt.Sprintf("{name: %s, workspaces: [{name: w, workspace: %s}], %s}", name, workspace, body)
}

const (
	asTask     = "taskRef: {name: touch}"
	asPipeline = "pipelineRef: {name: touch}"
	asGraph    = "taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: touch}"
)

// nodesByClaim waits for that many pods that mount claims to have a node, and gives each claim's nodes with a pod on each.
func nodesByClaim(t *testing.T, ns *harness.Namespace, count int) (nodes map[string]map[string]string) {
	t.Helper()
	ns.Eventually(fmt.Sprintf("%d pods on claims to have a node", count), func() (bool, error) {
		pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: "tekton.dev/taskRun", FieldSelector: "spec.nodeName!="})
		if err != nil {
			return false, err
		}
		nodes = map[string]map[string]string{}
		mounting := 0
		for _, pod := range pods.Items {
			for _, volume := range pod.Spec.Volumes {
				if claim := volume.PersistentVolumeClaim; claim != nil {
					if mounting++; nodes[claim.ClaimName] == nil {
						nodes[claim.ClaimName] = map[string]string{}
					}
					nodes[claim.ClaimName][pod.Spec.NodeName] = pod.Name
				}
			}
		}
		return mounting >= count, nil
	})
	return nodes
}

// configureTekton sets one key of a ConfigMap of Tekton's until the test ends, and waits for its webhook or controller to show it.
// The test must not be parallel.
func configureTekton(t *testing.T, ns *harness.Namespace, configMap, key, value string, inForce func() (bool, error)) {
	t.Helper()
	configMaps := ns.Kube.CoreV1().ConfigMaps("tekton-pipelines")
	before, err := configMaps.Get(t.Context(), configMap, metav1.GetOptions{})
	ns.Check(err)
	set := func(ctx context.Context, value string) {
		_, err := configMaps.Patch(ctx, configMap, types.MergePatchType, fmt.Appendf(nil, `{"data": {%q: %s}}`, key, value), metav1.PatchOptions{})
		ns.Check(err)
	}
	t.Cleanup(func() {
		if old, had := before.Data[key]; had {
			set(context.Background(), fmt.Sprintf("%q", old))
		} else {
			set(context.Background(), "null")
		}
	})
	set(t.Context(), fmt.Sprintf("%q", value))
	ns.Eventually("Tekton to read "+key, inForce)
}

func setCoschedule(t *testing.T, ns *harness.Namespace, mode string) {
	t.Helper()
	probes := 0
	configureTekton(t, ns, "feature-flags", "coschedule", mode, func() (bool, error) {
		probes++
		name := fmt.Sprint("probe-", probes)
		// It fails before it has a pod or an assistant, and its status has the flags.
		ns.Apply(pipelineRun(name, "pipelineSpec: {tasks: [{name: none, taskRef: {name: none}}]}"))
		return ns.FinishedPipelineRun(name).Status.Provenance.FeatureFlags.Coschedule == mode, nil
	})
}

// sharingGraph has every sort of child mount its first claim, and TaskRuns mount the second.
func sharingGraph(sub string) string {
	return graph("main", `
workspaces: [{name: a}, {name: b}]
tasks:
  - `+touch("on-a", "a", asTask)+`
  - `+touch("on-b", "b", asTask)+`
  - `+touch("nested", "a", asGraph)+`
  - `+touch("sub", "a", sub)+`
finally:
  - `+touch("final-a", "a", asTask)+`
  - `+touch("final-b", "b", asTask)+`
  - `+touch("final-nested", "a", asGraph)+`
  - `+touch("final-sub", "a", sub))
}

const sharingParent = `
taskRunTemplate: {podTemplate: {` + eitherNode + `}}
workspaces: [{name: first, volumeClaimTemplate: {spec: ` + rwo + `}}, {name: second, volumeClaimTemplate: {spec: ` + rwo + `}}]
pipelineSpec:
  workspaces: [{name: first}, {name: second}]
  tasks:
    - {name: native-a, taskRef: {name: touch}, workspaces: [{name: w, workspace: first}]}
    - {name: native-b, taskRef: {name: touch}, workspaces: [{name: w, workspace: second}]}
    - name: graph
      taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: main}
      workspaces: [{name: a, workspace: first}, {name: b, workspace: second}]`

func TestPodsFollowTheParentsAssistants(t *testing.T) {
	for mode, sub := range map[string]string{"workspaces": asPipeline, "pipelineruns": asPipeline, "isolate-pipelinerun": asTask} {
		t.Run(mode, func(t *testing.T) {
			ns := harness.Cluster(t).NewNamespace(t)
			setCoschedule(t, ns, mode)
			ns.Apply(claimTasks + sharingGraph(sub) + pipelineRun("parent", sharingParent))
			ns.SucceededPipelineRun("parent")
			claims := nodesByClaim(t, ns, 10)
			expectEqual(t, "claims", len(claims), 2)
			for claim, nodes := range claims {
				if len(nodes) != 1 {
					t.Errorf("claim %s was mounted on %v", claim, nodes)
				}
			}
		})
	}
}

func TestIsolatedParentRefusesAChildPipelineRunOnItsClaim(t *testing.T) {
	ns := harness.Cluster(t).NewNamespace(t)
	setCoschedule(t, ns, "isolate-pipelinerun")
	ns.Apply(claimTasks + sharingGraph(asPipeline) + pipelineRun("parent", sharingParent))
	ns.FinishedPipelineRun("parent")
	expectMentions(t, harness.StateOf(&ns.CustomRun("parent-graph").Status).Message, `"sub"`, "coschedule: isolate-pipelinerun")
}

// The scheduler would rather use the empty kwok node, so a first pod that runs on the other shows whether the rest follow.
func TestPodsOfARunOnItsOwnFollowEachOther(t *testing.T) {
	for _, mode := range []string{"workspaces", "pipelineruns", "isolate-pipelinerun", "disabled"} {
		t.Run(mode, func(t *testing.T) {
			ns := harness.Cluster(t).NewNamespace(t)
			setCoschedule(t, ns, mode)
			ns.Apply(claimTasks + document("v1", "PersistentVolumeClaim", "data", rwo))
			const sleeps = `taskSpec: {workspaces: [{name: w}], steps: [{name: work, image: busybox, command: [sleep, "600"]}]}`
			const onData = "workspaces: [{name: a, persistentVolumeClaim: {claimName: data}}]"
			// Only preferences differ, which are no part of a pod's constraints.
			start := func(name, affinity, tasks string) {
				ns.Apply(graph(name, "{workspaces: [{name: a}], podTemplate: {"+eitherNode+", affinity: "+affinity+"}, tasks: ["+tasks+"]}") +
					customRun(name, "customRef: "+graphRef(name)+"\n"+onData))
			}
			start("holder", strings.Replace(toKwok, "Exists", "DoesNotExist", 1), touch("hold", "a", sleeps))
			if pod := waitPod(t, ns, ns.WaitChild("holder", "hold", 0)); pod.Spec.NodeName == "kwok" {
				t.Fatal("the first pod went to the kwok node, so the test would prove nothing")
			}
			start("others", toKwok, touch("task", "a", asTask)+", "+touch("nested", "a", asGraph)+", "+touch("sub", "a", asPipeline))
			ns.SucceededCustomRun("others")
			if nodes := nodesByClaim(t, ns, 4)["data"]; len(nodes) != 1 {
				t.Errorf("the claim was mounted on %v", nodes)
			}
		})
	}
}

func TestFinallyOutlivesTheAssistant(t *testing.T) {
	ns := setUp(t)
	ns.Apply(claimTasks + graph("late", `
workspaces: [{name: w}]
tasks:
  - {name: gate, taskRef: {name: held}}
  - `+touch("task", "w", asTask+", runAfter: [gate]")+`
  - `+touch("nested", "w", asGraph+", runAfter: [gate]")+`
  - `+touch("sub", "w", asPipeline+", runAfter: [gate]")) + graph("main", `
workspaces: [{name: w}]
tasks: [{name: work, taskRef: {name: held}}]
finally: [`+touch("late", "w", "graphRef: {name: late}")+`]`) + pipelineRun("parent", `
taskRunTemplate: {podTemplate: `+kwok+`}
workspaces: [{name: w, volumeClaimTemplate: {spec: `+rwo+`}}]
pipelineSpec: {workspaces: [{name: w}], tasks: [{name: graph, workspaces: [{name: w}], taskRef: `+graphRef("main")+`}]}`))
	waitPod(t, ns, ns.WaitChild("parent-graph", "work", 0))
	ns.PatchPipelineRun("parent", "spec: {status: Cancelled}")
	ns.Eventually("the assistant to go", func() (bool, error) {
		pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=affinity-assistant"})
		return err == nil && len(pods.Items) == 0, err
	})
	release(t, ns, ns.WaitChild("parent-graph", "late/gate", 0))
	ns.FinishedCustomRun("parent-graph")
	nodesByClaim(t, ns, 3)
}

func TestClaimAffinityKeepsTheClustersDefault(t *testing.T) {
	ns := harness.Cluster(t).NewNamespace(t)
	const onlyKwok = "{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: type, operator: Exists}]}]}}}"
	configureTekton(t, ns, "config-defaults", "default-pod-template", "{"+eitherNode+", affinity: "+onlyKwok+"}", func() (bool, error) {
		run, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).Create(t.Context(), &tektonv1.TaskRun{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: tektonv1.TaskRunSpec{TaskRef: &tektonv1.TaskRef{Name: "none"}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && run.Spec.PodTemplate != nil, err
	})
	ns.Apply(claimTasks)
	run := startGraph(ns, "{workspaces: [{name: shared}], tasks: ["+touch("work", "shared", asTask)+"]}", sharedClaim)
	affinity := waitPod(t, ns, ns.WaitChild(run, "work", 0)).Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.PodAffinity == nil {
		t.Errorf("want the default node affinity and the claim's pod affinity, got %v", affinity)
	}
}

func TestClaimsThatDefinitionsName(t *testing.T) {
	ns := setUp(t)
	ns.Apply(claimTasks + document("v1", "PersistentVolumeClaim", "data", rwo) +
		document("custom.tekton.dev/v1alpha1", "PipelineLoop", "loop",
			"{iterateParam: x, pipelineRef: {name: touch}, workspaces: [{name: w, persistentVolumeClaim: {claimName: data}}]}") +
		customRun("loop", `{customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: loop}, params: [{name: x, value: '["a"]'}]}`) +
		customRun("job", `
customSpec:
  apiVersion: jobsmanager.raczylo.com/v1beta1
  kind: ManagedJob
  spec:
    params: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], volumeMounts: [{name: v, mountPath: /v}]}
    groups: [{name: g, jobs: [{name: j, image: busybox, args: ["true"]}]}]`) +
		customRun("kfp", `
customSpec:
  apiVersion: weft.dev/v1alpha1
  kind: KFPPipeline
  spec:
    pipelineSpec:
      schemaVersion: 2.1.0
      pipelineInfo: {name: test}
      root: {dag: {tasks: {work: {componentRef: {name: work}}}}}
      components: {work: {executorLabel: shell}}
      deploymentSpec: {executors: {shell: {container: {image: busybox, command: ["true"]}}}}
    platformSpec:
      platforms: {kubernetes: {deploymentSpec: {executors: {shell: {pvcMount: [{constant: data, mountPath: /data}]}}}}}`))
	for _, run := range []string{"loop", "job", "kfp"} {
		ns.SucceededCustomRun(run)
	}
	pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: "tekton.dev/taskRun"})
	ns.Check(err)
	expectEqual(t, "pods", len(pods.Items), 3)
	for _, pod := range pods.Items {
		if affinity := pod.Spec.Affinity; affinity == nil || affinity.PodAffinity == nil || !slices.ContainsFunc(
			affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.PodAffinityTerm) bool {
				return strings.HasPrefix(metav1.FormatLabelSelector(term.LabelSelector), "claim.weft.dev/")
			},
		) {
			t.Errorf("pod %s need not run on its claim's node: %v", pod.Name, affinity)
		}
	}
}
