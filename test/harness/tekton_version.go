package harness

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// HasTekton reports whether the cluster's Tekton is of a version, or later.
func (n *Namespace) HasTekton(least string) bool {
	n.t.Helper()
	info, err := n.Kube.CoreV1().ConfigMaps("tekton-pipelines").Get(n.t.Context(), "pipelines-info", metav1.GetOptions{})
	n.Check(err)
	found, err := version.ParseGeneric(info.Data["version"])
	n.Check(err)
	return found.AtLeast(version.MustParseGeneric(least))
}

// NeedTekton skips a test of something that older versions lack.
func (n *Namespace) NeedTekton(least string) {
	n.t.Helper()
	if !n.HasTekton(least) {
		n.t.Skipf("it needs Tekton %s", least)
	}
}

// TaskRunReason returns what the cluster's Tekton calls a reason of v1.16.
func (n *Namespace) TaskRunReason(reason string) string {
	n.t.Helper()
	newer := []string{"StepFailed", "StepOOM", "SidecarFailed", "SidecarOOM", "InitContainerFailed", "InitContainerOOM", "PodEvicted"}
	if slices.Contains(newer, reason) && !n.HasTekton("v1.16") {
		return "Failed"
	}
	return reason
}
