package e2e

import "testing"

func TestHostUsersIsNeverDropped(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, "tasks: [{name: work, taskRef: {name: held}, podTemplate: {hostUsers: false}}]"+onKwok)
	if !ns.HasTekton("v1.9") {
		expectFailure(t, &ns.FinishedCustomRun(run).Status, "ChildRefused", "hostUsers")
		return
	}
	expectEqual(t, "hostUsers", waitPod(t, ns, ns.WaitChild(run, "work", 0)).Spec.HostUsers, new(false))
}
