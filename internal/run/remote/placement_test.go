package remote_test

import (
	"fmt"
	"strings"
	"testing"

	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/run/remote"
)

func TestComplete(t *testing.T) {
	counted := func(count int) string { return fmt.Sprintf("status: {numberOfSelectedClusters: %d}", count) }
	const scheduled = "metadata: {ownerReferences: [{kind: Placement, controller: true}]}"
	for name, test := range map[string]struct {
		placement, decisionMeta string
		pages                   []string
		want                    string
	}{
		"all pages":                     {counted(3), scheduled, []string{"c", "a b"}, "[a b c]"},
		"no cluster":                    {counted(0), scheduled, []string{""}, "it has decided on no cluster"},
		"the first page of a new one":   {"{}", scheduled, []string{"a"}, "numberOfSelectedClusters is 0"},
		"a page that has no status yet": {counted(2), scheduled, []string{"a", ""}, "have 1 entries"},
		"a page that is left over":      {counted(1), scheduled, []string{"a", "b"}, "have 2 entries"},
		"a cluster on two pages":        {counted(2), scheduled, []string{"b", "b"}, "2 entries for 1 clusters"},
		"a deleted Placement":           {"", scheduled, []string{"a"}, "it has been deleted"},
		"decisions without a Placement": {"", "", []string{"a", "b"}, "[a b]"},
		"another scheduler": {
			`metadata: {annotations: {cluster.open-cluster-management.io/experimental-scheduling-disable: "true"}}`, scheduled, []string{"a"}, "[a]",
		},
		"a bad group strategy": {
			`status: {numberOfSelectedClusters: 2, conditions: [{type: PlacementMisconfigured, status: "True", message: bad selector}]}`, scheduled,
			[]string{"a"}, "it is misconfigured: bad selector",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var placement *clusterv1beta1.Placement
			must(t, yaml.Unmarshal([]byte(test.placement), &placement))
			var decisions []*clusterv1beta1.PlacementDecision
			for _, page := range test.pages {
				decision := &clusterv1beta1.PlacementDecision{}
				must(t, yaml.Unmarshal([]byte(test.decisionMeta), decision))
				for cluster := range strings.FieldsSeq(page) {
					decision.Status.Decisions = append(decision.Status.Decisions, clusterv1beta1.ClusterDecision{ClusterName: cluster})
				}
				decisions = append(decisions, decision)
			}
			if got := fmt.Sprint(remote.Complete(placement, decisions)); !strings.Contains(got, test.want) {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
