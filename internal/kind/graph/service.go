package graph

import (
	"cmp"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/helper"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// readyTimeout bounds the start of a service that has no timeout. It is Tekton's default for a whole TaskRun.
const readyTimeout = time.Hour

func (t *task) timeoutUntilReady() time.Duration {
	if t.Timeout == nil {
		return readyTimeout
	}
	return compile.Duration(t.Timeout)
}

// withIdleStep returns a Task that has only sidecars with a step that keeps them running.
func withIdleStep(spec tektonv1.TaskSpec, image string, security *corev1.SecurityContext) tektonv1.TaskSpec {
	spec.Steps = []tektonv1.Step{{
		Name: "weft-idle", Image: cmp.Or(image, "launcher"), ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{data.Launcher}, Args: []string{helper.CommandIdle}, SecurityContext: security,
	}}
	return spec
}

func (t *task) hasOnlySidecars() bool {
	return t.Service && t.TaskSpec != nil && len(t.TaskSpec.Steps) == 0 && len(t.TaskSpec.Sidecars) > 0
}

// isAfterTasks reports whether the reader is a finally task or the results of that graph.
func (r *reader) isAfterTasks(d *definition) bool {
	return r == &d.results || slices.ContainsFunc(d.all[len(d.Tasks):], func(t *task) bool { return r == &t.reader })
}

func (d *definition) usesService(t *task) bool {
	return slices.ContainsFunc(t.dependencies(), func(name string) bool { return d.byName[name].Service })
}

// checkService is called once every task's dependencies are known.
func (c *checker) checkService(t *task, s site) {
	if !t.makesTaskRun() || t.isRequest() || t.isFinally {
		s.at("service").report("only a Task can be a service, and not in finally; remove service")
		return
	}
	// A lock would be held until the users had ended, and they may need it.
	unfit := map[string]bool{
		"forEach and matrix": t.fansOut(), "repeat": t.Repeat != nil, "cache": t.Cache != nil, "locks": len(t.Locks) > 0, "cluster": t.Cluster != nil,
		"onError: handled":                 t.OnError == v1alpha1.OnErrorHandled,
		"outputs, largeResults and stdout": len(t.Outputs)+len(t.LargeResults)+len(t.Stdout) > 0, "inputs, with no steps": len(t.Inputs) > 0 && t.hasOnlySidecars(),
	}
	for _, field := range sortedKeys(unfit) {
		if unfit[field] {
			s.at("service").report("a service cannot have %s; remove that, or put the service and its users in a graphSpec that has it", field)
		}
	}
	users := c.dependentsOf(t)
	if len(users) == 0 {
		s.at("service").report("no task uses it, so it would be stopped at once; name it in a task's runAfter, or use $(tasks.%s.results.ip)", t.Name)
	}
	if at := slices.IndexFunc(users, func(user *task) bool { return user.Cache != nil }); at >= 0 {
		s.at("service").report("task %q is cached, and a hit would leave the service as it is; remove cache there", users[at].Name)
	}
}
