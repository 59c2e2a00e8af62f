package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

// serveSpoke has the TaskRun of any name in the namespace "jobs", which no context names.
func serveSpoke(w http.ResponseWriter, request *http.Request) {
	run := tektonv1.TaskRun{TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "TaskRun"}}
	run.Namespace, run.Name = "jobs", strings.TrimPrefix(request.URL.Query().Get("fieldSelector"), "metadata.name=")
	_, rest, _ := strings.Cut(request.URL.Path, "/namespaces/jobs/")
	switch resource, name, _ := strings.Cut(rest, "/"); {
	case request.URL.Path == "/apis/tekton.dev/v1/taskruns":
		answer(w, http.StatusOK, taskRunList(run))
	case resource == "taskruns":
		run.Status.PodName = name + "-pod"
		answer(w, http.StatusOK, run)
	case resource == "pods":
		servePod(w, name)
	default:
		serveNothing(w, request)
	}
}

func serveNothing(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, taskRunList()) }

func taskRunList(runs ...tektonv1.TaskRun) tektonv1.TaskRunList {
	return tektonv1.TaskRunList{TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "TaskRunList"}, Items: runs}
}

func TestCommandsKnowOtherClusters(t *testing.T) {
	term := perform(t, "remote.yaml", time.Minute, func(path string, _ int) plan.Outcome {
		if path == "visit[west]" {
			return plan.Fail(plan.ReasonFailed, "a step failed")
		}
		return plan.Succeed(nil)
	}).terminal()
	spoke, pruned := httptest.NewServer(http.HandlerFunc(serveSpoke)), httptest.NewServer(http.HandlerFunc(serveNothing))
	defer spoke.Close()
	defer pruned.Close()
	check(t, os.WriteFile(term.kubeconfig, fmt.Appendf(nil, `
current-context: hub
contexts:
- {name: hub, context: {cluster: hub, namespace: team}}
- {name: spoke, context: {cluster: spoke}}
- {name: pruned, context: {cluster: pruned}}
clusters:
- {name: hub, cluster: {server: %q}}
- {name: spoke, cluster: {server: %q}}
- {name: pruned, cluster: {server: %q}}
`, term.server.URL, spoke.URL, pruned.URL), 0o600))

	const east, west = "[visit[east] : work] working", "[visit[west] : work] working"
	for _, c := range []struct {
		args   string
		want   []string
		absent string
		fails  bool
	}{
		{args: "describe fleet", want: []string{"on east", "on west; a step failed"}},
		{args: "describe fleet visit[east]", want: []string{"Cluster:", "on cluster east"}},
		{args: "describe fleet --all -o json", want: []string{`"cluster": "east"`, `"kind": "ManifestWork"`}},
		{args: "why fleet visit[west]", want: []string{"failed on cluster west", "--remote-context west=CONTEXT"}},
		{args: "logs fleet", want: []string{"--remote-context east=CONTEXT", "--remote-context west=CONTEXT"}},
		{args: "logs fleet --remote-context spoke", want: []string{east, west}},
		{args: "logs fleet --remote-context spoke --follow", want: []string{east, west}},
		{args: "logs fleet --remote-context spoke --failed", want: []string{west}, absent: east},
		{args: "logs fleet --remote-context spoke --remote-context west=pruned", want: []string{east, "unless remote-targets sets keepRuns"}, absent: west},
		{args: "logs fleet --remote-context spoke --remote-context pruned", want: []string{"at most one bare CONTEXT"}, fails: true},
		{args: "logs fleet --remote-context east=typo", want: []string{"typo"}, fails: true},
	} {
		t.Run(c.args, func(t *testing.T) {
			out, errOut, code := term.run(strings.Fields(c.args)...)
			got := out + errOut
			for _, want := range c.want {
				if !strings.Contains(got, want) {
					t.Errorf("%q is not in:\n%s", want, got)
				}
			}
			if (code != 0) != c.fails || c.absent != "" && strings.Contains(got, c.absent) {
				t.Errorf("it gave code %d and:\n%s", code, got)
			}
		})
	}
}
