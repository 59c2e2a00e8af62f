package apiserver

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/pkg/apis/weft"
)

// tkn runs a command of the CLI, and checks its exit code and a part of what it says on standard error.
func (w *world) tkn(command string, wantCode int, wantSaid string) (out string) {
	w.Helper()
	kubeconfig := filepath.Join(w.TempDir(), "kubeconfig")
	w.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: adminConfig.Host, CertificateAuthority: adminConfig.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: adminConfig.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: w.namespace}},
		CurrentContext: "test",
	}, kubeconfig))
	var stdout, stderr strings.Builder
	code := cli.Main(w.Context(), append(strings.Fields(command), "--kubeconfig", kubeconfig), strings.NewReader(""), &stdout, &stderr)
	if code != wantCode || !strings.Contains(stderr.String(), wantSaid) {
		w.Fatalf("%s gave %d, want %d and %q:\n%s%s", command, code, wantCode, wantSaid, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

const supersedes = "concurrency: {key: main, strategy: cancelOlder}, tasks: [{name: deploy, wait: {duration: 1h}}]"

func (w *world) awaitReason(run, reason string) {
	w.Helper()
	w.eventually(run+" to be "+reason, func() bool { return conditionOf(w.runNamed(run)).Reason == reason })
}

// awaitNewest waits until a run is the newest of the namespace's one concurrency group, and gives its name.
func (w *world) awaitNewest(other string) (run string) {
	w.Helper()
	w.eventually("a run to join the group", func() bool {
		groups, err := weftAPI().Semaphores(w.namespace).List(w.Context(), metav1.ListOptions{})
		w.must(err)
		if len(groups.Items) == 1 && groups.Items[0].Status.Newest != nil {
			run = groups.Items[0].Status.Newest.Run
		}
		return run != "" && run != other
	})
	return run
}

func TestRetrySparesANewerRunUnlessAsked(t *testing.T) {
	for name, graph := range map[string]string{
		"its own group":   "{" + supersedes + "}",
		"a child's group": "tasks: [{name: inner, taskSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {" + supersedes + "}}}]",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.submit(graph)
			older := w.awaitNewest("")
			w.submit(graph, named("newer"))
			newer := w.awaitNewest(older)
			w.awaitReason(older, "Superseded")
			w.eventually("the older run to end", func() bool { return w.run().IsDone() })

			refusal := `would cancel the newer run "` + newer + `" in concurrency group "main"; wait for that one to end, or pass --cancel-newer`
			w.tkn("retry "+runName, 1, refusal)
			w.tkn("retry "+runName+" --dry-run", 0, refusal)
			w.settle()
			w.awaitReason(newer, "Running")

			w.tkn("retry "+runName+" --cancel-newer", 0, "")
			w.awaitReason(newer, "Superseded")
		})
	}
}

func TestRetryGoesAheadOnceNoNewerRunIsGoing(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit("{"+supersedes+"}", named("older"))
	w.awaitNewest("")
	w.submit("{" + supersedes + "}")
	w.awaitReason("older", "Superseded")
	w.cancel()
	w.awaitEnd("CustomRunCancelled", "")

	again := w.tkn("retry older -o name", 0, "Run "+runName+` is newer in concurrency group "main" and has ended`)
	if newest := w.awaitNewest(runName); newest != again {
		t.Errorf("the group's newest run is %s, want %s", newest, again)
	}
}

func TestLogsFollowACacheHitAndAResumeToTheFirstRun(t *testing.T) {
	const graph = `tasks: [{name: build, taskRef: {name: work}, cache: {key: v1}}]`
	w := newWorld(t)
	w.start()
	w.submit(graph)
	child := w.awaitChild("build")
	w.succeedAll()
	w.awaitEntries(1)
	w.submit(graph, named("hit"))
	w.awaitReason("hit", "Succeeded")
	w.submit(graph, resuming("resumed", "hit"))
	w.awaitReason("resumed", "Succeeded")

	// No kubelet has a log here, so the TaskRun's absence shows which one was looked for.
	w.deleteChild(child)
	w.eventually("the TaskRun to go", func() bool { return len(w.children()) == 0 })
	for _, run := range []string{"hit", "resumed"} {
		w.tkn("logs "+run+" build", 0, "build was reused, so its log is from run "+runName+"\nTaskRun "+child.Name+" of build is gone")
	}
}

func TestAChainOfResumesKeepsTheFirstRunsDate(t *testing.T) {
	w := newWorld(t)
	w.start()
	var dates []string
	for _, from := range []string{"", "run-0", "run-1"} {
		name := fmt.Sprint("run-", len(dates))
		w.submit(passing+"\nresults: [{name: for, value: $(context.trigger.scheduledTime)}]", named(name), func(run *v1beta1.CustomRun) {
			run.Annotations = map[string]string{weft.ResumeFromAnnotation: from}
			if from == "" {
				run.Annotations = map[string]string{weft.ScheduledTimeAnnotation: "2020-01-31T02:30:00+01:00"}
			}
		})
		w.awaitReason(name, "Succeeded")
		dates = append(dates, w.runNamed(name).Status.Results[0].Value)
	}
	if dates[0] != "2020-01-31T02:30:00+01:00" || dates[1] != dates[0] || dates[2] != dates[0] {
		t.Errorf("the runs were for %v", dates)
	}
}
