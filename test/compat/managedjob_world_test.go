package compat

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	plugin "weft.dev/weft/internal/kind/managedjob/kubectl"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/test/harness"
)

type managedJobWorld struct {
	*harness.Namespace
	t       *testing.T
	objects dynamic.ResourceInterface
}

func newManagedJobWorld(t *testing.T) managedJobWorld {
	t.Helper()
	ns := harness.Cluster(t).NewNamespace(t)
	return managedJobWorld{ns, t, ns.Dynamic.Resource(v1beta1.ManagedJobs).Namespace(ns.Name)}
}

func (w managedJobWorld) create(name, spec string) {
	w.t.Helper()
	w.Apply("apiVersion: jobsmanager.raczylo.com/v1beta1\nkind: ManagedJob\nmetadata: {name: " + name + "}\nspec: " + spec)
}

func (w managedJobWorld) get(name string) *unstructured.Unstructured {
	w.t.Helper()
	object, err := w.objects.Get(w.t.Context(), name, metav1.GetOptions{})
	w.Check(err)
	return object
}

// await waits for a status, and ends the test at once on another that is final.
func (w managedJobWorld) await(name string, want v1beta1.Status) {
	w.t.Helper()
	var status v1beta1.Status
	w.Eventually("ManagedJob "+name+" to be "+string(want), func() (bool, error) {
		status = v1beta1.Status(w.get(name).Object["status"].(string))
		return status == want || status.Final(), nil
	})
	if status != want {
		w.t.Fatalf("ManagedJob %s is %s, want %s", name, status, want)
	}
}

// awaitEvent waits for an event with a reason and a text, and counts all the object's events by reason.
func (w managedJobWorld) awaitEvent(name, reason, text string) (counts map[string]int32) {
	w.t.Helper()
	w.Eventually("the event "+reason+": "+text, func() (bool, error) {
		events, err := w.Kube.CoreV1().Events(w.Name).List(w.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=ManagedJob,involvedObject.name=" + name})
		if err != nil {
			return false, err
		}
		counts = map[string]int32{}
		for _, event := range events.Items {
			counts[event.Reason] += event.Count
		}
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == reason && strings.Contains(e.Message, text) }), nil
	})
	return counts
}

func (w managedJobWorld) expectPrinted(attempt harness.Child, want string) {
	w.t.Helper()
	log, err := w.Kube.CoreV1().Pods(w.Name).GetLogs(attempt.TaskRun.Status.PodName, &corev1.PodLogOptions{}).DoRaw(w.t.Context())
	w.Check(err)
	if !strings.Contains(string(log), want) {
		w.t.Errorf("job %s printed %q, want %q in it", attempt.Path, log, want)
	}
}

// expectOrder checks that each job ran, and began after the jobs that it waits for had ended.
func (w managedJobWorld) expectOrder(jobs harness.Children, waits map[string]string) {
	w.t.Helper()
	if diff := cmp.Diff(slices.Sorted(maps.Keys(waits)), jobs.Paths()); diff != "" {
		w.t.Fatalf("the jobs differ (-want +got):\n%s", diff)
	}
	for path, earlier := range waits {
		for other := range strings.FieldsSeq(earlier) {
			if ended := jobs[other][len(jobs[other])-1].Ended(); ended.After(jobs[path][0].CreationTimestamp.Time) {
				w.t.Errorf("%s began at %s, before %s ended at %s", path, jobs[path][0].CreationTimestamp, other, ended)
			}
		}
	}
}

func (w managedJobWorld) expectPlugin(command, want string) {
	w.t.Helper()
	var out strings.Builder
	args := append(strings.Fields(command), "-n", w.Name, "--no-color", "--kubeconfig", os.Getenv(harness.KubeconfigVariable))
	plugin.Main(w.t.Context(), args, &out, &out)
	if diff := cmp.Diff(strings.TrimSpace(want), strings.TrimSpace(strings.ReplaceAll(out.String(), w.Name, "NAMESPACE"))); diff != "" {
		w.t.Errorf("kubectl managedjob %s differs (-want +got):\n%s", command, diff)
	}
}
