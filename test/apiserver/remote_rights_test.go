package apiserver

import (
	"fmt"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/run/remote/remotetest"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

const notAllowed = "may not send work to cluster"

// newOfflineFleet is for what the hub decides alone.
func newOfflineFleet(t *testing.T) (f *fleet, east, west *cluster) {
	t.Helper()
	f = newFleet(t, nil)
	clients, err := bareSpoke()
	f.must(err)
	return f, f.register(clients, "east"), f.register(clients, "west")
}

func TestRemoteTargetsCannotBeGotRound(t *testing.T) {
	t.Parallel()
	wholePipeline := func(annotation, value string) func(*v1beta1.CustomRun) {
		return func(run *v1beta1.CustomRun) {
			run.Annotations = map[string]string{annotation: value}
			run.Spec.CustomSpec.APIVersion, run.Spec.CustomSpec.Kind = "tekton.dev/v1", "Pipeline"
		}
	}
	const pipeline = `tasks: [{name: work, taskRef: {name: work}}]`
	for name, test := range map[string]struct {
		graph string
		// annotation sends the graph as a whole Pipeline.
		annotation string
		waits      bool
	}{
		"by name":               {graph: oneAway},
		"by a computed name":    {graph: "params: [{name: where, default: CLUSTER}]\n" + strings.ReplaceAll(oneAway, "CLUSTER", "$(params.where)")},
		"in a nested graph":     {graph: `tasks: [{name: outer, cluster: {name: CLUSTER}, graphSpec: {` + pipeline + `}}]`},
		"by forEach.placement":  {graph: `tasks: [{name: work, taskRef: {name: work}, forEach: {placement: fleet}}]`},
		"by a placement":        {graph: retriedPlaced, waits: true},
		"by a run's annotation": {graph: pipeline, annotation: weft.ClusterAnnotation},
		"by a run's placement":  {graph: pipeline, annotation: weft.PlacementAnnotation, waits: true},
	} {
		t.Run(name, func(t *testing.T) {
			f, east, west := newOfflineFleet(t)
			// Another namespace's right to the cluster is of no use.
			f.allow(west)
			f.settings["remote-targets"] += fmt.Sprintf("- {namespace: other, clusters: [%s]}", east.name)
			f.decide("fleet-1", east)
			controller := f.start()
			switch test.annotation {
			case weft.ClusterAnnotation:
				f.submit(test.graph, wholePipeline(test.annotation, east.name))
			case weft.PlacementAnnotation:
				f.submit(test.graph, wholePipeline(test.annotation, "fleet"))
			default:
				f.submit(east.on(test.graph))
			}
			if test.waits {
				f.awaitStatus("a cluster that remote-targets allows")
			} else {
				f.awaitEnd("ChildRefused", notAllowed)
			}
			if sent := controller.count(createWork); sent > 0 {
				t.Errorf("%d works were sent", sent)
			}
		})
	}
}

func TestRemoteTargetsAllowNothingByDefault(t *testing.T) {
	f, east, _ := newOfflineFleet(t)
	f.allow()
	f.start()
	f.submit(east.on(oneAway))
	f.awaitEnd("ChildRefused", notAllowed)
	f.wantCreated()
}

func TestRemoteRightThatIsWithdrawnEndsAtOnce(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.join("east")
		f.start()
		f.submit(east.on(chainAway))
		first := east.awaitChild("first")
		f.allow()
		east.end(first, successWith("allowed"))
		f.awaitEnd("ChildRefused", notAllowed)
		f.wantCreated("first")
		east.awaitEmpty()
	})
}

func TestRemoteWorkIgnoresTheRunsOwnLabels(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east, west := f.join("east"), f.join("west")
		f.allow(east)
		f.start()
		f.submit(east.on(oneAway), func(run *v1beta1.CustomRun) {
			run.Labels = map[string]string{weft.GroupName + "/run-namespace": "other", weft.RunUIDLabel: "other", weft.ClusterAnnotation: west.name}
		})
		child := east.awaitChild("work")
		// Nor does a change of them strand the work.
		f.patch(`{"metadata":{"labels":null}}`)
		east.end(child, success)
		f.awaitEnd("Succeeded", "")
		f.wantCreated("work")
		east.awaitEmpty()
	})
}

func TestRemoteRunsOfOneNameFromTwoNamespacesStayApart(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east, other := f.join("east"), &fleet{world: newNamespace(f.T)}
		other.allow(east)
		for _, sender := range []*fleet{f, other} {
			sender.start()
			sender.submit(east.on(`
tasks: [{name: work, taskRef: {name: work}, cluster: {name: CLUSTER}, params: [{name: input, value: ` + sender.namespace + `}]}]
results: [{name: output, value: $(tasks.work.results.output)}]`))
		}
		f.eventually("both runs to arrive", func() bool { return len(east.unfinished()) == 2 })
		for _, child := range east.unfinished() {
			east.end(&child, successWith(child.Spec.Params[0].Value.StringVal))
		}
		for _, sender := range []*fleet{f, other} {
			if got := harness.Results(sender.awaitEnd("Succeeded", ""))["output"]; got != sender.namespace {
				f.Errorf("%s got the result of %s", sender.namespace, got)
			}
		}
	})
}

func TestRemoteWorkKeepsNoLockOfAnotherNamespace(t *testing.T) {
	f, east, _ := newOfflineFleet(t)
	other := &fleet{world: newNamespace(t)}
	other.createSemaphore(1)
	other.start()
	other.submit(lockedTask)
	other.awaitTickets([]string{runName}, nil)
	holder := other.awaitChildThat("the holder's child", func(*tektonv1.TaskRun) bool { return true })

	f.start()
	f.submit(east.on(oneAway), func(run *v1beta1.CustomRun) {
		run.Labels = map[string]string{weft.BeneathLabelPrefix + string(other.run().UID): ""}
	})
	east.awaitWork("the work", func(*workv1.ManifestWork) bool { return true })
	other.deleteRun()
	other.deleteChild(holder)
	other.awaitTickets(nil, nil)
}

func TestRemoteClusterCannotReportAnothersWork(t *testing.T) {
	f, east, west := newOfflineFleet(t)
	f.start()
	f.submit(east.on(oneAway))
	east.awaitWork("the work", func(*workv1.ManifestWork) bool { return true })
	report := func(c *cluster, work *workv1.ManifestWork, status string) {
		run, err := harness.Parse(fmt.Sprintf("{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {uid: %s}, status: {conditions: [{type: Succeeded, status: %q, message: from %[1]s}]}}", c.name, status))
		f.must(err)
		f.must(remotetest.Report(work, run[0]))
		_, err = c.works.UpdateStatus(f.Context(), work, metav1.UpdateOptions{})
		f.must(err)
	}

	genuine := east.sent()[0]
	copied := genuine.DeepCopy()
	copied.Namespace, copied.ResourceVersion, copied.UID = west.name, "", ""
	copied, err := west.works.Create(f.Context(), copied, metav1.CreateOptions{})
	f.must(err)
	report(west, copied, "True")
	report(east, &genuine, "False")
	f.awaitEnd("Failed", "from "+east.name)
}
