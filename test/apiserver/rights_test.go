package apiserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// claims are those that docs/operate/security.md cites as TestRights/<name>.
var claims = map[string]func(*tenant){
	"roles":      rolesAreAsDocumented,
	"programs":   programsAndStepsAreConfined,
	"records":    onlyTheControllerWritesRecords,
	"approver":   anApproverCannotBeTypedIn,
	"resume":     aResumeAsksForApprovalAgain,
	"imitation":  aChildCannotBeImitated,
	"loop":       aLoopCannotSteerItsRun,
	"finalizer":  anExitHandlerAdoptsNothingItsAuthorNames,
	"operator":   theOperatorCanForgeAnOutcome,
	"gate":       anEditorCanRemoveAGate,
	"limit":      anEditorCanRaiseALimit,
	"group":      aStarterCanSupersedeARun,
	"references": referencesStayInTheirNamespace,
	"sharing":    sharingStaysInItsNamespace,
	"owners":     ownersStayInTheirNamespace,
	"claims":     claimsStayInTheirNamespace,
	"source":     aSourceNeedsTheRightToStartRuns,
	"keptn":      onlyKeptnsSharedDefinitionsAreWithinReach,
}

func TestRights(t *testing.T) {
	cluster := newSharedCluster(t)
	for name, claim := range claims {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			claim(cluster.newTenant(t))
		})
	}
}

const (
	gatedGraph  = `tasks: [{name: gate, approval: {users: [release-manager], groups: [releasers]}}, {name: ship, taskRef: {name: work}, runAfter: [gate]}]`
	cachedGraph = `tasks: [{name: build, taskRef: {name: work}, cache: {}}], results: [{name: output, value: $(tasks.build.results.output)}]`
	lockedGraph = `tasks: [{name: deploy, taskRef: {name: work}, locks: [{name: production}]}]`
	groupGraph  = `concurrency: {key: deploy, strategy: cancelOlder}, tasks: [{name: nap, wait: {duration: 1h}}]`
	production  = `{apiVersion: weft.dev/v1alpha1, kind: Semaphore, metadata: {name: production}, spec: {limit: 1}}`
)

func servedByWeft(group string) bool {
	return group == weft.GroupName || group == "*" || all.Kinds.CompatFolders[group] != "" || group == "work.open-cluster-management.io"
}

func rolesAreAsDocumented(n *tenant) {
	var viewer, editor []string
	for _, row := range securityTable(n.T, "## Roles") {
		viewer = append(viewer, product(listIn(row[1]), listIn(row[0]))...)
		editor = append(editor, product(listIn(row[2]), listIn(row[0]))...)
	}
	editor = append(editor, viewer...)
	other := n.neighbour()
	for role, want := range map[string][]string{"view": viewer, "edit": editor, "admin": editor} {
		member := n.member(role)
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), member.rights(servedByWeft)); diff != "" {
			n.Errorf("the rights of %s (-documented +granted):\n%s", role, diff)
		}
		if rights := member.in(other.namespace).rights(servedByWeft); len(rights) > 0 {
			n.Errorf("in another namespace, %s may %q", role, rights)
		}
		n.wantForbidden(role+" changes a setting", member.in(systemNamespace).patch(configMaps, config.MapName, `{"data": {"max-nodes": "1"}}`))
		err := member.try(runOf(role, embeddedGraph(gatedGraph)))
		exec := slices.Contains(member.rights(func(group string) bool { return group == "" }), "create pods/exec")
		if writes := role != "view"; (err == nil) != writes || exec != writes {
			n.Errorf("%s: starting a run gave %v, and the right to enter a pod is %t", role, err, exec)
		}
	}
}

func programsAndStepsAreConfined(n *tenant) {
	// Every account may ask who it is and what it may do.
	beyondItself := func(group string) bool { return group != "authorization.k8s.io" && group != "authentication.k8s.io" }
	step := n.impersonate("system:serviceaccount:" + n.namespace + ":default")
	if rights := step.rights(beyondItself); len(rights) > 0 {
		n.Errorf("a step may %q", rights)
	}
	webhook := n.impersonate("system:serviceaccount:" + systemNamespace + ":weft-webhook")
	if diff := cmp.Diff(product([]string{"list", "update", "watch"}, []string{"mutatingwebhookconfigurations"}), webhook.rights(beyondItself)); diff != "" {
		n.Errorf("the webhook's rights outside its namespace (-want +got):\n%s", diff)
	}
	controller := user{n.world, n.server.controller, n.namespace}
	for what, document := range map[string]string{
		"a pod":       "{apiVersion: v1, kind: Pod, metadata: {name: own}, spec: {containers: [{name: own, image: busybox}]}}",
		"a Secret":    "{apiVersion: v1, kind: Secret, metadata: {name: own}}",
		"a Role":      "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: own}}",
		"a Graph":     napGraph,
		"an Approval": approvalOf("any", "approver: {name: 'system:serviceaccount:weft-system:weft-controller'}"),
	} {
		n.wantForbidden("the controller creates "+what, controller.try(document))
	}
}

// fillCache runs cachedGraph, and gives the name of its entry.
func (n *tenant) fillCache(run, output string) (entry string) {
	n.Helper()
	n.create(runOf(run, embeddedGraph(cachedGraph)))
	n.finish("build", successWith(output))
	n.eventually("a cache entry", func() bool {
		entries, err := n.own.WeftV1alpha1().CacheEntries(n.namespace).List(n.Context(), metav1.ListOptions{})
		n.must(err)
		for _, stored := range entries.Items {
			entry = stored.Name
		}
		return entry != "" && n.runNamed(run).IsDone()
	})
	return entry
}

func onlyTheControllerWritesRecords(n *tenant) {
	entry := n.fillCache(runName, "genuine")
	segments, err := n.journals.List(n.Context(), metav1.ListOptions{})
	n.must(err)
	segment := segments.Items[0].Name
	n.create(production)
	const holder = `{"holders": [{"run": "nightly", "runUID": "any", "number": 1, "since": "2030-01-01T00:00:00Z"}]}`

	for _, role := range []string{"edit", "admin"} {
		member := n.member(role)
		for what, err := range map[string]error{
			"creates a Journal":      member.try("{apiVersion: weft.dev/v1alpha1, kind: Journal, metadata: {name: next}}"),
			"edits a Journal":        member.patch(weftResource("journals"), segment, `{"spec": {"checksum": ""}}`),
			"deletes a Journal":      member.delete(weftResource("journals"), segment),
			"creates a CacheEntry":   member.try("{apiVersion: weft.dev/v1alpha1, kind: CacheEntry, metadata: {name: planted}}"),
			"creates a ClaimHistory": member.try("{apiVersion: weft.dev/v1alpha1, kind: ClaimHistory, metadata: {name: data}, spec: {}}"),
			"edits a CacheEntry":     member.patch(weftResource("cacheentries"), entry, `{"spec": {"results": "{}"}}`),
			"takes a slot":           member.patch(weftResource("semaphores"), "production", `{"status": `+holder+`}`, "status"),
			"ends a run":             member.patch(customRuns, runName, string(failure), "status"),
			"ends a child":           member.patch(taskRuns, n.children()[0].Name, string(failure), "status"),
			"grants the right": member.try(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: forger},
				rules: [{apiGroups: [weft.dev], resources: [journals], verbs: [create]}]}`),
		} {
			n.wantForbidden(role+" "+what, err)
		}

		// The controller would sweep such a holder, so it is the server's own answer that counts.
		objects, err := harness.Parse(fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: Semaphore, metadata: {name: held}, spec: {limit: 1}, status: %s}", holder))
		n.must(err)
		created, err := member.client(weftResource("semaphores")).Create(n.Context(), objects[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		n.must(err)
		if stored := fmt.Sprint(created.Object["status"]); strings.Contains(stored, "holders") {
			n.Errorf("%s created a Semaphore with the status %s", role, stored)
		}
	}
}

func (n *tenant) awaitRequest() string {
	n.Helper()
	n.awaitStatus(`waiting for approval of "gate"`)
	return status.Details(n.run()).Approvals[0].Request
}

func (u user) approve(request string) {
	u.test.Helper()
	u.create(approvalOf(request, fmt.Sprintf("approver: {name: %s, groups: [%s]}", u.name(), strings.Join(u.config.Impersonate.Groups, ", "))))
}

// No webhook runs here, so this is the API server's own policy.
func anApproverCannotBeTypedIn(n *tenant) {
	n.create(runOf(runName, embeddedGraph(`tasks: [{name: gate, approval: {users: [release-manager], groups: [releasers]}}],
		results: [{name: approver, value: $(tasks.gate.results.approver)}]`)))
	request, editor, viewer := n.awaitRequest(), n.member("edit"), n.member("view", "releasers")
	for _, approver := range []string{"", "approver: {name: release-manager}", "approver: {name: " + editor.name() + ", groups: [releasers]}"} {
		if err := editor.try(approvalOf(request, approver)); err == nil || !strings.Contains(err.Error(), "spec.approver must be the user") {
			n.Errorf("an Approval with %q gave %v", approver, err)
		}
	}
	n.wantForbidden("a listed viewer approves", viewer.try(approvalOf(request, "approver: {name: "+viewer.name()+", groups: [releasers]}")))

	// Neither of these counts, or it would win as the older.
	editor.approve(request)
	n.neighbour().member("edit", "releasers").approve(request)
	releaser := n.member("admin", "releasers")
	n.settle()
	releaser.approve(request)
	if got := harness.Results(n.awaitEnd("Succeeded", ""))["approver"]; got != releaser.name() {
		n.Errorf("the approver is %s, want %s", got, releaser.name())
	}
}

func aResumeAsksForApprovalAgain(n *tenant) {
	editor := n.member("edit", "releasers")
	editor.create(runOf("earlier", embeddedGraph(gatedGraph)))
	n.eventually("a request", func() bool { return len(status.Details(n.runNamed("earlier")).Approvals) > 0 })
	request := status.Details(n.runNamed("earlier")).Approvals[0].Request
	editor.create(strings.Replace(approvalOf(request, "approver: {name: "+editor.name()+", groups: [releasers]}"), runName, "earlier", 1))
	n.finish("ship", failure)

	n.member("starter").create(runOf(runName, embeddedGraph(gatedGraph), "annotations: {"+weft.ResumeFromAnnotation+": earlier}"))
	if n.awaitRequest() == request {
		n.Error("the earlier run's answer would fit the new request")
	}
}

// A ManagedJob's children have plain names. The hash in any other's can be worked out from the run's UID.
func aChildCannotBeImitated(n *tenant) {
	for _, label := range []string{"", "another"} {
		n := n.neighbour()
		editor := n.member("edit")
		editor.create(runOf(runName, `customSpec: {apiVersion: jobsmanager.raczylo.com/v1beta1, kind: ManagedJob, spec: {groups: [{name: main, jobs: [
			{name: first, image: busybox, command: [echo]}, {name: second, image: busybox, command: [echo]}]}]}}`))
		first, second := n.awaitChild("main-first"), runName+"-main-second"
		n.wantForbidden("creating a child", editor.try(imitation(second, n.run().UID, runName)))
		// Other custom tasks make objects like these.
		editor.create(imitation(second, n.run().UID, label))
		n.wantForbidden("labelling it as a child", editor.patch(taskRuns, second, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, weft.RunLabel, runName)))
		n.wantForbidden("moving a child to another run", editor.patch(taskRuns, first.Name,
			`{"metadata": {"ownerReferences": [{"apiVersion": "tekton.dev/v1beta1", "kind": "CustomRun", "name": "nightly", "uid": "other", "controller": true}]}}`))
		n.wantForbidden("hiding a child that has the finalizer", editor.patch(taskRuns, first.Name, `{"metadata": {"labels": {"weft.dev/run": null}}}`))
		n.must(editor.patch(taskRuns, first.Name, `{"metadata": {"labels": {"team": "data"}}}`))

		n.must(n.operator.patch(taskRuns, second, string(success), "status"))
		n.end(first, success)
		n.awaitEnd(plan.ReasonChildRefused, second+" exists and is not this run's")
	}
}

func aLoopCannotSteerItsRun(n *tenant) {
	n.member("edit").create(`
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata:
  name: shared
  labels: {team: data, weft.dev/run: another}
  annotations: {weft.dev/abort: "true"}
spec:
  iterateParam: item
  pipelineSpec: {params: [{name: item, type: string}], tasks: [{name: work, taskRef: {name: work}}]}`)
	n.member("starter").create(runOf(runName, "customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: shared}, params: [{name: item, value: [a]}]"))
	n.eventually("the loop's labels", func() bool { return n.run().Labels["team"] == "data" })
	if run := n.run(); run.Labels[weft.RunLabel] != "" || run.Annotations[weft.GroupName+"/abort"] != "" {
		n.Errorf("the run has the labels %v and the annotations %v", run.Labels, run.Annotations)
	}
}

func anExitHandlerAdoptsNothingItsAuthorNames(n *tenant) {
	const precious = "eh-00000000-0000-0000-0000-000000000000"
	n.create("{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: " + precious + "}, spec: {pipelineRef: {name: any}}}")
	n.member("starter").create(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: nightly, finalizers: [exithandler-finalizer]}
spec: {customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: ExitHandler, name: any}}
status: {extraFields: {childPipelineRun: ` + precious + `}}`)
	n.eventually("the finalizer to be released", func() bool { return len(n.run().Finalizers) == 0 })
	run, err := n.pipelineRuns.Get(n.Context(), precious, metav1.GetOptions{})
	n.must(err)
	if len(run.OwnerReferences) > 0 {
		n.Errorf("the PipelineRun would be deleted with %+v", run.OwnerReferences)
	}
}

func theOperatorCanForgeAnOutcome(n *tenant) {
	entry := n.fillCache("earlier", "genuine")
	n.must(n.operator.patch(weftResource("cacheentries"), entry, `{"spec": {"results": "{\"output\": \"forged\"}"}}`))
	n.settle()
	n.create(runOf(runName, embeddedGraph(cachedGraph)))
	if got := harness.Results(n.awaitEnd("Succeeded", ""))["output"]; got != "forged" {
		n.Errorf("the output is %q", got)
	}
}

func anEditorCanRemoveAGate(n *tenant) {
	run, editor := runOf(runName, "customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: release}"), n.member("edit")
	n.create("{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: release}, spec: {" + gatedGraph + "}}\n---\n" + run)
	n.awaitRequest()
	n.must(editor.patch(weftResource("graphs"), "release", `{"spec": {"tasks": [{"name": "ship", "taskRef": {"name": "work"}}]}}`))
	n.must(editor.delete(customRuns, runName))
	n.create(run) // as Tekton does for a PipelineRun
	n.finish("ship", success)
	n.awaitEnd("Succeeded", "1/1 done")
}

func anEditorCanRaiseALimit(n *tenant) {
	n.create(production + "\n---\n" + runOf("holder", embeddedGraph(lockedGraph)))
	n.awaitChild("deploy")
	n.create(runOf(runName, embeddedGraph(lockedGraph)))
	n.awaitStatus("held by run holder")
	n.must(n.member("edit").patch(weftResource("semaphores"), "production", `{"spec": {"limit": 2}}`))
	n.eventually("both to run", func() bool { return len(n.unfinished()) == 2 })
}

func (n *tenant) awaitHolder() {
	n.Helper()
	n.eventually("a held Semaphore", func() bool {
		list, err := n.own.WeftV1alpha1().Semaphores(n.namespace).List(n.Context(), metav1.ListOptions{})
		n.must(err)
		return slices.ContainsFunc(list.Items, func(semaphore v1alpha1.Semaphore) bool { return semaphore.Status.Held > 0 })
	})
}

func aStarterCanSupersedeARun(n *tenant) {
	n.create(runOf(runName, embeddedGraph(groupGraph)))
	n.awaitHolder()
	n.member("starter").create(runOf("rival", embeddedGraph(groupGraph)))
	n.awaitEnd(plan.ReasonSuperseded, "gave way to run rival")
}

func aSourceNeedsTheRightToStartRuns(n *tenant) {
	n.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: author}, rules: [{apiGroups: [weft.dev], resources: [kfppipelines], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: author},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: author}, subjects: [{kind: User, name: author}]}`)
	const pipeline = "{apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, metadata: {name: train}, spec: {%s}}"
	author, withSource := n.impersonate("author"), fmt.Sprintf(pipeline, "source: {image: training, function: ml.train}")
	n.eventually("the role", func() bool { return author.try(fmt.Sprintf(pipeline, importing("s3://a")), metav1.DryRunAll) == nil })
	n.wantForbidden("an author's source", author.try(withSource))
	n.member("edit").create(withSource)
	n.must(author.patch(weftResource("kfppipelines"), "train", `{"spec": {"workers": 2}}`))
	n.wantForbidden("an author's edit", author.patch(weftResource("kfppipelines"), "train", `{"spec": {"source": {"image": "other"}}}`))
}
