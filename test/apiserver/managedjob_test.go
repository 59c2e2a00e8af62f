package apiserver

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/reconciler/managedjob"
)

func TestARestoredManagedJobDoesNotRunAgain(t *testing.T) {
	prometheus.DefaultRegisterer = prometheus.NewRegistry() // the controller registers its metrics again under -count
	n := newSharedCluster(t, managedjob.NewController).newTenant(t)
	jobs := func(in *tenant) dynamic.ResourceInterface {
		return dynamic.NewForConfigOrDie(n.server.admin).Resource(v1beta1.ManagedJobs).Namespace(in.namespace)
	}
	await := func(in *tenant, name string, want v1beta1.Status) (object *unstructured.Unstructured) {
		n.eventually(name+" to be "+string(want), func() bool {
			var err error
			object, err = jobs(in).Get(n.Context(), name, metav1.GetOptions{})
			n.must(err)
			return object.Object["status"] == string(want)
		})
		return object
	}
	n.create(`{apiVersion: jobsmanager.raczylo.com/v1beta1, kind: ManagedJob, metadata: {name: ` + runName + `},
  spec: {groups: [{name: g, jobs: [{name: a, image: busybox, command: ["true"]}]}]}}`)
	child := n.awaitChild("g-a")
	if label := "velero.io/exclude-from-backup"; child.Labels[label] != "true" || n.run().Labels[label] != "true" {
		n.Error("a backup would hold the run or its TaskRun")
	}
	n.end(child, success)
	await(n, runName, v1beta1.Succeeded)

	// An object that finished under an earlier release gets the annotation too.
	_, err := jobs(n).Patch(n.Context(), runName, types.JSONPatchType, []byte(`[{"op": "remove", "path": "/metadata/annotations"}]`), metav1.PatchOptions{})
	n.must(err)
	n.eventually("the end to be recorded", func() bool {
		return await(n, runName, v1beta1.Succeeded).GetAnnotations()["weft.dev/finished"] == runName+"/succeeded"
	})

	backup, restored := await(n, runName, v1beta1.Succeeded), n.neighbour()
	backup.SetNamespace("")
	backup.SetUID("")
	backup.SetResourceVersion("")
	for _, name := range []string{runName, "copy"} {
		backup.SetName(name)
		_, err := jobs(restored).Create(n.Context(), backup, metav1.CreateOptions{})
		n.must(err)
	}
	await(restored, runName, v1beta1.Succeeded)
	await(restored, "copy", v1beta1.Running)
	runs, err := restored.runs.List(n.Context(), metav1.ListOptions{})
	if n.must(err); len(runs.Items) != 1 || runs.Items[0].Name != "copy" {
		n.Errorf("there are %d runs; want only that of the copy", len(runs.Items))
	}
}
