package apiserver

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/test/harness"
)

// applyHasFailed reports whether the agent has tried to make the run, and has not found it since.
func applyHasFailed(work *workv1.ManifestWork) bool {
	manifests := work.Status.ResourceStatus.Manifests
	return len(manifests) > 0 && meta.IsStatusConditionFalse(manifests[0].Conditions, workv1.ManifestApplied) &&
		meta.IsStatusConditionFalse(manifests[0].Conditions, workv1.ManifestAvailable)
}

// startIntoMissingNamespace sends a task to a namespace that its cluster does not have.
func (f *fleet) startIntoMissingNamespace(grace string) *cluster {
	east := f.join("east")
	east.target.RemoteNamespace, f.settings["remote-grace"] = f.namespace+"-late", grace
	east.taskRuns = east.remote.Tekton.TektonV1().TaskRuns(east.target.RemoteNamespace)
	f.start()
	f.submit(east.on(oneAway))
	return east
}

func TestRemoteApplyErrorThatLastsFailsTheTask(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.startIntoMissingNamespace("10s")
		f.awaitEnd("Failed", fmt.Sprintf("namespaces %q not found", east.target.RemoteNamespace))
		east.awaitEmpty()
	})
}

func TestRemoteApplyErrorThatPassesCostsNothing(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.startIntoMissingNamespace("1h")
		east.awaitWork("the apply to fail", applyHasFailed)
		f.settle()
		_, err := east.remote.Kube.CoreV1().Namespaces().Create(f.Context(),
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: east.target.RemoteNamespace}}, metav1.CreateOptions{})
		f.must(err)
		east.finish("work", success)
		f.awaitEnd("Succeeded", "")
		f.wantCreated("work")
	})
}

func TestRemoteCancelDoesNotWaitForARunThatWasNeverMade(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.startIntoMissingNamespace("1h")
		east.awaitWork("the apply to fail", applyHasFailed)
		f.cancel()
		f.awaitEnd("CustomRunCancelled", "")
		east.awaitEmpty()
	})
}

// These servers have no namespace controller, so a deleted namespace stays terminating.
func TestRemoteTerminatingNamespaceIsARefusal(t *testing.T) {
	t.Parallel()
	t.Run("on the hub", func(t *testing.T) {
		f := newFleet(t, standInAgent)
		east := f.join("east")
		f.must(f.kube.CoreV1().Namespaces().Delete(f.Context(), east.name, metav1.DeleteOptions{}))
		f.start()
		f.submit(east.on(oneAway))
		f.awaitEnd("ChildRefused", "its namespace is terminating")
	})
	t.Run("on the cluster", func(t *testing.T) {
		eachAgent(t, func(f *fleet) {
			east := f.join("east")
			f.must(east.remote.Kube.CoreV1().Namespaces().Delete(f.Context(), east.remote.Name, metav1.DeleteOptions{}))
			f.settings["remote-grace"] = "1h"
			f.start()
			f.submit(east.on(oneAway))
			f.awaitEnd("Failed", "because it is being terminated")
			east.awaitEmpty()
		})
	})
}

func TestRemoteAgentThatIgnoresConditionRules(t *testing.T) {
	f := newFleet(t, standInAgent)
	clients, err := bareSpoke()
	f.must(err)
	east := f.register(clients, "east")
	east.beforeRules, east.target.KeepRuns = true, "all"
	east.connect()
	f.start()
	f.submit(east.on(oneAway))
	f.awaitEnd("ChildRefused", "upgrade its klusterlet to OCM v1.1 or later")
	east.awaitEmpty()
}

// This test is not parallel, since it takes fields out of the hub's CRD.
func TestRemoteOlderHub(t *testing.T) {
	needPrograms(t)
	without := func(t *testing.T, fields ...string) (*fleet, *cluster) {
		t.Helper()
		f := &fleet{world: newNamespace(t), agent: standInAgent}
		f.must(makeHub())
		east := f.join("east")
		east.dropFromWorks(fields)
		f.start()
		f.submit(east.on(oneAway))
		return f, east
	}
	t.Run("before v1.2", func(t *testing.T) {
		f, east := without(t, "feedbackScrapeType")
		east.finish("work", success)
		f.awaitEnd("Succeeded", "")
		east.awaitEmpty()
	})
	t.Run("before v1.0", func(t *testing.T) {
		f, _ := without(t, "feedbackScrapeType", "conditionRules")
		f.awaitEnd("ChildRefused", "upgrade the hub to OCM v1.1 or later")
		f.wantCreated()
	})
}

// dropFromWorks renames fields of manifestConfigs in the hub's CRD, until the test ends.
func (c *cluster) dropFromWorks(fields []string) {
	const properties = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/manifestConfigs/items/properties/"
	crds := dynamic.NewForConfigOrDie(adminConfig).Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	rename := func(field, from, to string) {
		patch := fmt.Sprintf(`[{"op":"move","from":%q,"path":%q}]`, properties+from, properties+to)
		_, err := crds.Patch(context.Background(), "manifestworks."+workv1.GroupName, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
		c.must(err)
		probe := &workv1.ManifestWork{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: workv1.ManifestWorkSpec{ManifestConfigs: []workv1.ManifestConfigOption{{
			FeedbackScrapeType: workv1.FeedbackWatchType, ConditionRules: []workv1.ConditionRule{{Type: workv1.WellKnownConditionsType}},
		}}}}
		c.eventually("the hub to serve the changed CRD", func() bool {
			_, err := c.works.Create(context.Background(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
			return strings.Contains(fmt.Sprint(err), field+`"`) == (from == field)
		})
	}
	for _, field := range fields {
		rename(field, field, field+"Dropped")
		c.Cleanup(func() { rename(field, field+"Dropped", field) })
	}
}

func TestRemoteForEachPlacementWaitsForEveryPage(t *testing.T) {
	f := newFleet(t, standInAgent)
	east, west := f.join("east"), f.join("west")
	f.create(fmt.Sprintf("{apiVersion: %s, kind: Placement, metadata: {name: fleet}, spec: {decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: 1}}}}", clusterv1beta1.GroupVersion))
	f.start()
	f.submit(`
tasks: [{name: visit, taskRef: {name: work}, forEach: {placement: fleet}}]
results: [{name: visited, value: "$(tasks.visit.results.output[*])"}]`)
	f.decide("fleet-1", east)
	f.awaitStatus("numberOfSelectedClusters is 0, and its PlacementDecisions have 1 entries")
	f.decide("fleet-2", west)
	f.awaitStatus("have 2 entries")
	f.wantCreated()

	_, err := dynamic.NewForConfigOrDie(adminConfig).Resource(schema.GroupVersion(clusterv1beta1.GroupVersion).WithResource("placements")).Namespace(f.namespace).
		Patch(f.Context(), "fleet", types.MergePatchType, []byte(`{"status":{"numberOfSelectedClusters":2}}`), metav1.PatchOptions{}, "status")
	f.must(err)
	for _, c := range f.clusters {
		c.finish("visit["+c.name+"]", successWith("done"))
	}
	if got := harness.Results(f.awaitEnd("Succeeded", ""))["visited"]; got != `["done","done"]` {
		f.Errorf("visited %s, want both clusters", got)
	}
}
