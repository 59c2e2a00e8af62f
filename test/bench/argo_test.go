package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

const (
	argoVariable = "WEFT_ARGO"
	argoTuned    = "argo tuned"
	// argoExecutor is the image that hack/bench.sh makes of the argoexec beside the controller.
	argoExecutor = "registry.test/test/argoexec:local"
)

// argo is the path of Argo Workflows' controller.
type argo string

// installArgo gives "" unless the environment names a controller.
// The CRDs have no schema, like those of Argo's own minimal install.
func (c *cluster) installArgo() argo {
	program := os.Getenv(argoVariable)
	if program == "" {
		return ""
	}
	ns := c.NewNamespace(c.b)
	for _, kind := range []string{"Workflow", "WorkflowTemplate", "CronWorkflow", "WorkflowTaskSet", "WorkflowTaskResult", "WorkflowArtifactGCTask", "ClusterWorkflowTemplate"} {
		plural, scope := strings.ToLower(kind)+"s", "Namespaced"
		if strings.HasPrefix(kind, "Cluster") {
			scope = "Cluster"
		}
		name := ns.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.argoproj.io},
  spec: {group: argoproj.io, scope: %[3]s, names: {kind: %[1]s, plural: %[2]s}, versions: [{name: v1alpha1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, plural, scope))[0].GetName()
		c.b.Cleanup(func() { must(c.b, c.Dynamic.Resource(crds).Delete(context.Background(), name, metav1.DeleteOptions{})) })
	}
	return argo(program)
}

// timeArgo runs a shape under a controller of its own, which is ready once it has run a probe.
func (c *cluster) timeArgo(a argo, ns *harness.Namespace, s shape, spec string) (took time.Duration, cpu float64) {
	ctx, stop := context.WithCancelCause(c.b.Context())
	controller, ended := c.startArgo(ctx, a, ns)
	go func() { stop(<-ended) }()
	defer func() { stop(nil); <-ended }()
	timeRun(ctx, ns, workflows, workflow("probe", chain(1), spec))
	c.awaitQuiet()

	cpu = -controller.cpu()
	took = timeRun(ctx, ns, workflows, workflow("run", s, spec))
	c.awaitQuiet()
	c.checkPods(ns, 1+len(s.nodes))
	return took, cpu + controller.cpu()
}

func (r *race) measureArgo(a argo, s shape) {
	took, cpu := r.timeArgo(a, r.newNamespace(), s, `nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}],
  templates: [{name: instant, container: {image: busybox, command: ["true"]}}`)
	r.add(s.name+"/"+argoTuned+"/wall", "s", took.Seconds())
	r.add(s.name+"/"+argoTuned+"/Argo's CPU", "s", cpu)
}

// timeArgoInPods gives Argo the same script as the other sides. Its executor reports the result through the API server.
func (c *cluster) timeArgoInPods(a argo, s shape) time.Duration {
	ns := c.podsNamespace()
	ns.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: executor},
  rules: [{apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: executor},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: executor}, subjects: [{kind: ServiceAccount, name: default}]}`)
	took, _ := c.timeArgo(a, ns, s, `templates: [{name: instant, script: {image: "busybox:1.36", command: [sh], source: "printf done >/tmp/out"},
  outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}]}}`)
	return took
}

// startArgo runs the controller until the context ends. It is tuned: at its defaults, it waits ten seconds for each row of a graph.
func (c *cluster) startArgo(ctx context.Context, a argo, ns *harness.Namespace) (controller process, ended <-chan error) {
	ns.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: workflow-controller-configmap}, data: {config: 'metricsConfig: {enabled: false}'}}")
	cmd := exec.CommandContext(ctx, string(a), "--kubeconfig", os.Getenv(harness.KubeconfigVariable),
		"--namespace", ns.Name, "--namespaced", "--executor-image", argoExecutor, "--loglevel", "error",
		"--qps", fmt.Sprint(qps), "--burst", fmt.Sprint(burst), "--workflow-workers", "32")
	var log bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"LEADER_ELECTION_DISABLE=true", "DEFAULT_REQUEUE_TIME=100ms", "INFORMER_WRITE_BACK=true"}, &log, &log
	must(c.b, cmd.Start())
	exit := make(chan error, 1)
	go func() {
		defer close(exit)
		err := cmd.Wait()
		exit <- errors.Join(err, fmt.Errorf("the controller of Argo ended: %s", log.Bytes()[max(0, log.Len()-2000):]))
	}()
	return process{cmd.Process, c.b}, exit
}

// workflow's spec ends with the template instant, in a list that it leaves open.
func workflow(name string, s shape, spec string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, %s, {name: main, dag: {tasks: %s}}]}}`,
		name, spec, s.tasks("{name: %s, template: instant, dependencies: %s}"))
}
