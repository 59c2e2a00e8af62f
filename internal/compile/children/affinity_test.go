package children_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfptekton/exithandler"
	"weft.dev/weft/internal/kind/kfptekton/kfptask"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
	"weft.dev/weft/internal/kind/managedjob"
	"weft.dev/weft/internal/kind/pipeline"
)

const (
	onData    = "workspaces: [{name: w, persistentVolumeClaim: {claimName: data}}]\n"
	mounting  = "workspaces: [{name: w}], taskSpec: {workspaces: [{name: w}], steps: [{image: busybox}]}"
	twoTasks  = "{workspaces: [{name: w}], tasks: [{name: inner, " + mounting + "}, {name: apart, taskSpec: " + steps + "}]}"
	assistant = "affinity-assistant-1"
	instance  = "app.kubernetes.io/instance"

	once = "claims: {data: {accessModes: [ReadWriteOnce]}}"
	held = "claims: {data: {accessModes: [ReadWriteOnce], assistant: " + assistant + "}}"
)

var parentsAssistant = map[string]string{instance: assistant}

func graphOf(tasks string) kind {
	return kind{graph.Compile, "{workspaces: [{name: w}], " + tasks + "}", onData}
}

func inFinally(task string) kind {
	return graphOf("tasks: [{name: first, wait: {duration: 1s}}], finally: [" + task + "]")
}

func podAffinity(template *pod.Template) *corev1.PodAffinity {
	return cmp.Or(cmp.Or(cmp.Or(template, &pod.Template{}).Affinity, &corev1.Affinity{}).PodAffinity, &corev1.PodAffinity{})
}

func matches(t *testing.T, term corev1.PodAffinityTerm, podLabels map[string]string) bool {
	t.Helper()
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		t.Fatal(err)
	}
	return selector.Matches(labels.Set(podLabels))
}

// relation says how a pod with that template is drawn to the node of a pod with those labels.
func relation(t *testing.T, template *pod.Template, other map[string]string) string {
	t.Helper()
	terms := podAffinity(template)
	if required := terms.RequiredDuringSchedulingIgnoredDuringExecution; len(required) > 0 &&
		!slices.ContainsFunc(required, func(term corev1.PodAffinityTerm) bool { return !matches(t, term, other) }) {
		return "required"
	}
	for _, term := range terms.PreferredDuringSchedulingIgnoredDuringExecution {
		if matches(t, term.PodAffinityTerm, other) {
			return "preferred"
		}
	}
	return "none"
}

var mountingKinds = map[string]kind{
	"Graph":       graphOf("tasks: [{name: work, " + mounting + "}]"),
	"KFPPipeline": {kfp.Compile, kfpFile, strings.Replace(onData, "name: w", "name: artifacts", 1)},
	"KFPTask":     {kfptask.Compile, "taskSpec: " + steps, onData},
	"ManagedJob": {managedjob.Compile, `{groups: [{name: g, jobs: [{name: j, image: busybox}]}],
  params: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], volumeMounts: [{name: v, mountPath: /v}]}}`, ""},
}

func TestTaskRunsFollowEachOther(t *testing.T) {
	for name, c := range map[string]struct{ inherited, want string }{
		"ReadWriteOnce":       {once, "required"},
		"ReadWriteMany":       {"claims: {data: {accessModes: [ReadWriteOnce, ReadWriteMany]}}", "none"},
		"ReadWriteOncePod":    {"claims: {data: {accessModes: [ReadWriteOncePod]}}", "none"},
		"a claim yet to come": {"", "preferred"},
	} {
		for kindName, k := range mountingKinds {
			t.Run(name+"/"+kindName, func(t *testing.T) {
				world := compiletest.World{Inherited: c.inherited}
				run, ofGraph := build[*tektonv1.TaskRun](t, k, world), build[*tektonv1.TaskRun](t, mountingKinds["Graph"], world)
				expect(t, "to itself, so that the first pod starts", relation(t, run.Spec.PodTemplate, run.Labels), c.want)
				expect(t, "to another run's pod", relation(t, run.Spec.PodTemplate, ofGraph.Labels), c.want)
				expect(t, "to a pod with no claim", relation(t, run.Spec.PodTemplate, build[*tektonv1.TaskRun](t, taskRunKinds["Graph"], world).Labels), "none")
			})
		}
	}
}

func TestOwnClaims(t *testing.T) {
	template := mountingKinds["Graph"]
	template.spec = "workspaces: [{name: w, volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce]}}}]"
	for name, k := range map[string]kind{"a volumeClaimTemplate": template, "KFP's artifacts": taskRunKinds["KFPPipeline"]} {
		t.Run(name, func(t *testing.T) {
			run := build[*tektonv1.TaskRun](t, k, compiletest.World{})
			expect(t, "affinity", relation(t, run.Spec.PodTemplate, run.Labels), "required")
		})
	}
}

func TestTaskRunsFollowTheAssistant(t *testing.T) {
	for name, k := range mountingKinds {
		t.Run(name, func(t *testing.T) {
			run := build[*tektonv1.TaskRun](t, k, compiletest.World{Inherited: held})
			expect(t, "annotation", run.Annotations[children.AffinityAssistant], assistant)
			expect(t, "terms beside Tekton's", podAffinity(run.Spec.PodTemplate), &corev1.PodAffinity{})
		})
	}
	t.Run("known only from Tekton's annotation", func(t *testing.T) {
		run := build[*tektonv1.TaskRun](t, mountingKinds["Graph"], compiletest.World{Metadata: "annotations: {" + children.AffinityAssistant + ": " + assistant + "}"})
		expect(t, "annotation", run.Annotations[children.AffinityAssistant], assistant)
	})
	for name, c := range map[string]struct {
		kind
		inherited string
	}{
		"in finally":      {inFinally("{name: work, " + mounting + "}"), held},
		"beneath finally": {mountingKinds["KFPPipeline"], held + "\ninFinally: true"},
	} {
		t.Run(name, func(t *testing.T) {
			run := build[*tektonv1.TaskRun](t, c.kind, compiletest.World{Inherited: c.inherited})
			expect(t, "annotation", run.Annotations[children.AffinityAssistant], "")
			expect(t, "to the assistant", relation(t, run.Spec.PodTemplate, parentsAssistant), "required")
			expect(t, "to itself, for when that is gone", relation(t, run.Spec.PodTemplate, run.Labels), "required")
		})
	}
}

func TestAssistantOfAReadWriteManyClaim(t *testing.T) {
	const many = "{accessModes: [ReadWriteMany], assistant: affinity-assistant-2}"
	twoClaims := kind{managedjob.Compile, `{groups: [{name: g, jobs: [{name: j, image: busybox}]}], params: {
  volumes: [{name: c, persistentVolumeClaim: {claimName: cache}}, {name: d, persistentVolumeClaim: {claimName: data}}],
  volumeMounts: [{name: c, mountPath: /c}, {name: d, mountPath: /d}]}}`, ""}
	for name, c := range map[string]struct {
		kind
		claims, want string
	}{
		"is followed, as in Tekton":         {mountingKinds["Graph"], "data: " + many, "affinity-assistant-2"},
		"yields to a ReadWriteOnce claim's": {twoClaims, "cache: " + many + ", data: {accessModes: [ReadWriteOnce], assistant: " + assistant + "}", assistant},
		"is left for another kind of node":  {graphOf("tasks: [{name: work, podTemplate: {nodeSelector: {gpu: a100}}, " + mounting + "}]"), "data: " + many, ""},
		"is left in finally":                {inFinally("{name: work, " + mounting + "}"), "data: " + many, ""},
	} {
		t.Run(name, func(t *testing.T) {
			run := build[*tektonv1.TaskRun](t, c.kind, compiletest.World{Inherited: "claims: {" + c.claims + "}"})
			expect(t, "annotation", run.Annotations[children.AffinityAssistant], c.want)
			expect(t, "terms", podAffinity(run.Spec.PodTemplate), &corev1.PodAffinity{})
		})
	}
}

func TestAuthorsPlacementIsKept(t *testing.T) {
	const zone = "{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}"
	with := func(t *testing.T, template, inherited string) *tektonv1.TaskRun {
		t.Helper()
		return build[*tektonv1.TaskRun](t, graphOf("tasks: [{name: work, podTemplate: "+template+", "+mounting+"}]"), compiletest.World{Inherited: once + inherited})
	}
	t.Run("another kind of node", func(t *testing.T) {
		plain, gpu := with(t, "{}", ""), with(t, "{nodeSelector: {gpu: a100}}", "")
		expect(t, "both ways", []string{relation(t, gpu.Spec.PodTemplate, plain.Labels), relation(t, plain.Spec.PodTemplate, gpu.Labels)}, []string{"preferred", "preferred"})
	})
	t.Run("a required pod affinity", func(t *testing.T) {
		run := with(t, "{affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]}}}", "")
		expect(t, "to the database", relation(t, run.Spec.PodTemplate, map[string]string{"app": "db"}), "required")
		expect(t, "to the claim", relation(t, run.Spec.PodTemplate, run.Labels), "preferred")
	})
	t.Run("the cluster's default affinity", func(t *testing.T) {
		run := with(t, "{}", "\ndefaultAffinity: {nodeAffinity: "+zone+"}")
		expect(t, "nodeAffinity", run.Spec.PodTemplate.Affinity.NodeAffinity, parse[*corev1.NodeAffinity](t, zone))
	})
}

const subTask = "{name: sub, workspaces: [{name: w}], pipelineSpec: " + twoTasks + "}"

var mountingPipelines = map[string]kind{
	"Graph":        graphOf("tasks: [" + subTask + "]"),
	"Pipeline":     {pipeline.Compile, twoTasks, onData},
	"PipelineLoop": {pipelineloop.Compile, "{iterateParam: x, pipelineSpec: " + twoTasks + "}", loopItem + onData},
	"ExitHandler":  {exithandler.Compile, "pipelineSpec: " + twoTasks, onData},
}

func taskLabels(run *tektonv1.PipelineRun, task string) map[string]string {
	all := maps.Clone(run.Labels)
	maps.Copy(all, cmp.Or(run.GetTaskRunSpec(task).Metadata, &tektonv1.PipelineTaskMetadata{}).Labels)
	return all
}

func TestPipelineRunsFollowTheClaim(t *testing.T) {
	for name, k := range mountingPipelines {
		t.Run(name+", with no assistant", func(t *testing.T) {
			world := compiletest.World{Inherited: once}
			run, sibling := build[*tektonv1.PipelineRun](t, k, world), build[*tektonv1.TaskRun](t, mountingKinds["Graph"], world)
			expect(t, "its assistant to a sibling", relation(t, run.Spec.TaskRunTemplate.PodTemplate, sibling.Labels), "required")
			expect(t, "a sibling to its assistant", relation(t, sibling.Spec.PodTemplate, run.Labels), "required")
			expect(t, "its task to a sibling", relation(t, run.GetTaskRunSpec("inner").PodTemplate, sibling.Labels), "required")
			expect(t, "a sibling to its task", relation(t, sibling.Spec.PodTemplate, taskLabels(run, "inner")), "required")
			expect(t, "a task with no claim to a sibling", relation(t, run.GetTaskRunSpec("apart").PodTemplate, sibling.Labels), "none")
			expect(t, "a sibling to a task with no claim", relation(t, sibling.Spec.PodTemplate, taskLabels(run, "apart")), "none")
			expect(t, "what a custom task there inherits", children.WithoutClaimAffinity(run.GetTaskRunSpec("inner").PodTemplate), nil)
		})
		t.Run(name+", with the parent's", func(t *testing.T) {
			run := build[*tektonv1.PipelineRun](t, k, compiletest.World{Inherited: held})
			template := run.Spec.TaskRunTemplate.PodTemplate
			expect(t, "to the parent's assistant", relation(t, template, parentsAssistant), "required")
			expect(t, "to its own", relation(t, template, map[string]string{instance: children.AssistantName("w", run.Name)}), "required")
			expect(t, "to another", relation(t, template, map[string]string{instance: "affinity-assistant-2"}), "none")
			expect(t, "but not to itself", podAffinity(template).RequiredDuringSchedulingIgnoredDuringExecution[0].MismatchLabelKeys, []string{instance})
			expect(t, "what a custom task there inherits", children.WithoutClaimAffinity(template), nil)
		})
	}
	t.Run("in finally its assistant matches itself", func(t *testing.T) {
		run := build[*tektonv1.PipelineRun](t, inFinally(subTask), compiletest.World{Inherited: held})
		expect(t, "mismatchLabelKeys", podAffinity(run.Spec.TaskRunTemplate.PodTemplate).RequiredDuringSchedulingIgnoredDuringExecution[0].MismatchLabelKeys, nil)
	})
}

func TestIsolatedParent(t *testing.T) {
	k := mountingPipelines["Graph"]
	trace := compiletest.Play(t, k.compiler, compiletest.World{Embedded: k.embedded, Spec: k.spec, Inherited: held + "\nisolated: true"})
	if len(trace.Children) > 0 || !strings.Contains(trace.Outcome.Message, `claim "data" is mounted on the parent PipelineRun's node`) {
		t.Errorf("want a failure that names the claim, got:\n%s", strings.Join(trace.Lines, "\n"))
	}
	run := build[*tektonv1.PipelineRun](t, k, compiletest.World{Inherited: strings.Replace(held, "Once", "Many", 1) + "\nisolated: true"})
	expect(t, "the pod template on a ReadWriteMany claim", run.Spec.TaskRunTemplate.PodTemplate, nil)
}
