package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

func TestAResumeBuildsAgainAfterADeletedRunDid(t *testing.T) {
	ns := setUp(t)
	ns.Apply(dataClaim)
	ns.Apply(graph("main", `
params: [{name: commit}, {name: healthy}]
workspaces: [{name: data}]
tasks:
  - name: build
    workspaces: [{name: data}]
    params: [{name: commit, value: $(params.commit)}]
    taskSpec:
      workspaces: [{name: data}]
      steps: [{image: busybox, script: printf $(params.commit) >$(workspaces.data.path)/app}]
  - name: ship
    runAfter: [build]
    workspaces: [{name: data}]
    params: [{name: healthy, value: $(params.healthy)}]
    taskSpec:
      workspaces: [{name: data, readOnly: true}]
      results: [{name: app}]
      steps: [{image: busybox, script: $(params.healthy) && cp $(workspaces.data.path)/app $(results.app.path)}]
results: [{name: shipped, value: $(tasks.ship.results.app)}]`))
	start := func(name, annotations, commit, healthy string) string {
		return startRun(ns, name, annotations, "workspaces: [{name: data, persistentVolumeClaim: {claimName: data}}]",
			"params: [{name: commit, value: "+commit+"}, {name: healthy, value: '"+healthy+"'}]")
	}
	expectFailure(t, &ns.FinishedCustomRun(start("good", "", "good", "false")).Status, "Failed", "ship")
	ns.SucceededCustomRun(start("bad", "", "bad", "true"))
	ns.Check(ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Delete(t.Context(), "bad", metav1.DeleteOptions{}))

	resumed := ns.SucceededCustomRun(start("again", "weft.dev/resume-from: good", "good", "true"))
	expectEqual(t, "results", harness.Results(resumed), map[string]string{"shipped": "good"})
	if why := recalled(t, ns, "again")["build"]; !strings.HasPrefix(why, "the deleted run bad") {
		t.Errorf("build ran again because %q", why)
	}

	// Their pods keep the claim from going.
	ns.Check(ns.Tekton.TektonV1().TaskRuns(ns.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	ns.Check(ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name).Delete(t.Context(), "data", metav1.DeleteOptions{}))
	ns.Eventually("the ClaimHistory to go with its claim", func() (bool, error) {
		left, err := ns.Weft.WeftV1alpha1().ClaimHistories(ns.Name).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(left.Items) == 0, err
	})
}
