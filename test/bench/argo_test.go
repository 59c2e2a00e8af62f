package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

const (
	argoVariable = "WEFT_ARGO"
	argoTuned    = "argo tuned"
	argoDefault  = "argo default"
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

// measureArgo runs Argo at its defaults only once, and on a short chain, as it then waits ten seconds for each row.
func (r *race) measureArgo(a argo, s shape, round int) {
	r.measureArgoAs(a, argoTuned, s, "DEFAULT_REQUEUE_TIME=100ms", "INFORMER_WRITE_BACK=true")
	if round > 0 || *quick {
		return
	}
	if s.name == "chain" {
		s = layers("chain of 10", 10, 1)
	}
	r.measureArgoAs(a, argoDefault, s)
}

func (r *race) measureArgoAs(a argo, side string, s shape, env ...string) {
	ns := r.newNamespace()
	ctx, stop := context.WithCancelCause(r.b.Context())
	controller, ended := r.startArgo(ctx, a, ns, env)
	go func() { stop(<-ended) }()
	defer func() { stop(nil); <-ended }()
	// The controller is ready once it has run something.
	timeRun(ctx, ns, workflows, workflow("probe", chain(1)))
	r.awaitQuiet()

	cpu := controller.cpu()
	took := timeRun(ctx, ns, workflows, workflow("run", s))
	r.awaitQuiet()
	r.add(s.name+"/"+side+"/wall", "s", took.Seconds())
	r.add(s.name+"/"+side+"/Argo's CPU", "s", controller.cpu()-cpu)
	r.checkPods(ns, 1+len(s.nodes))
}

// startArgo runs the controller until the context ends.
func (c *cluster) startArgo(ctx context.Context, a argo, ns *harness.Namespace, env []string) (controller process, ended <-chan error) {
	ns.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: workflow-controller-configmap}, data: {config: 'metricsConfig: {enabled: false}'}}")
	cmd := exec.CommandContext(ctx, string(a), "--kubeconfig", os.Getenv(harness.KubeconfigVariable),
		"--namespace", ns.Name, "--namespaced", "--executor-image", "busybox", "--loglevel", "error",
		"--qps", fmt.Sprint(qps), "--burst", fmt.Sprint(burst), "--workflow-workers", "32")
	var log bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{"LEADER_ELECTION_DISABLE=true"}, env...), &log, &log
	must(c.b, cmd.Start())
	exit := make(chan error, 1)
	go func() {
		defer close(exit)
		err := cmd.Wait()
		exit <- errors.Join(err, fmt.Errorf("the controller of Argo ended: %s", log.Bytes()[max(0, log.Len()-2000):]))
	}()
	return process{cmd.Process, c.b}, exit
}

func workflow(name string, s shape) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main,
  nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}],
  templates: [{name: instant, container: {image: busybox, command: ["true"]}}, {name: main, dag: {tasks: %s}}]}}`,
		name, s.tasks("{name: %s, template: instant, dependencies: %s}"))
}
