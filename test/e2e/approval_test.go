package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

func waitRequest(ns *harness.Namespace, run, path string) v1alpha1.ApprovalRequest {
	var found v1alpha1.ApprovalRequest
	ns.WaitCustomRun(run, "a request for approval of "+path, func(run *v1beta1.CustomRun) bool {
		for _, found = range ns.Details(run).Approvals {
			if found.Path == path {
				return true
			}
		}
		return false
	})
	return found
}

// approval has its own name as its comment, so that a run's results show which one counted.
func approval(name, run string, request v1alpha1.ApprovalRequest, decision v1alpha1.Decision, moreSpec ...string) string {
	return document("weft.dev/v1alpha1", "Approval", name,
		fmt.Sprintf("run: %s\nrequest: %q\ndecision: %s\ncomment: %s\n", run, request.Request, decision, name)+strings.Join(moreSpec, "\n"))
}

// gated has a second approval, marker, that anyone may give. See settle.
const gated = `
params: [{name: owner, default: owner}]
tasks:
  - {name: gate, approval: {users: [$(params.owner)], groups: [releasers]}}
  - {name: marker, approval: {}}
results:
  - {name: approver, value: $(tasks.gate.results.approver)}
  - {name: comment, value: $(tasks.gate.results.comment)}`

// settle approves marker and waits for the effect, by when the controller has seen every earlier Approval.
func settle(ns *harness.Namespace, run string) *v1beta1.CustomRun {
	uid := string(ns.CustomRun(run).UID)
	ns.Apply(approval("marker-"+uid, run, waitRequest(ns, run, "marker"), v1alpha1.DecisionApprove))
	return ns.WaitCustomRun(run, "the approval of marker", func(run *v1beta1.CustomRun) bool {
		return !slices.ContainsFunc(ns.Details(run).Approvals, func(r v1alpha1.ApprovalRequest) bool { return r.Path == "marker" })
	})
}

func TestListedUserApproves(t *testing.T) {
	t.Parallel()
	for user, groups := range map[string][]string{"owner": nil, "group-member": {"releasers"}} {
		t.Run(user, func(t *testing.T) {
			ns := setUp(t)
			run := startGraph(ns, gated)
			settle(ns, run)
			member(t, ns, "edit", user, groups...).Apply(approval("looks-good", run, waitRequest(ns, run, "gate"), v1alpha1.DecisionApprove))
			expectEqual(t, "results", harness.Results(ns.SucceededCustomRun(run)), map[string]string{"approver": user, "comment": "looks-good"})
		})
	}
}

// approvalScene is a run that waits at its gate, and two users with the edit role.
type approvalScene struct {
	admin, owner, unlisted *harness.Namespace
	run                    string
	request                v1alpha1.ApprovalRequest
}

func (s *approvalScene) approve(user *harness.Namespace, name string, moreSpec ...string) {
	user.Apply(approval(name, s.run, s.request, v1alpha1.DecisionApprove, moreSpec...))
}

func TestUnlistedUserCannotApprove(t *testing.T) {
	t.Parallel()
	for name, try := range map[string]func(*testing.T, *approvalScene){
		"under their own name": func(_ *testing.T, s *approvalScene) { s.approve(s.unlisted, "own") },
		"by typing an approver": func(_ *testing.T, s *approvalScene) {
			s.approve(s.unlisted, "typed", "approver: {name: owner, groups: [releasers]}")
		},
		"by editing an Approval":    editApproval,
		"with an old request":       reuseOldRequest,
		"by annotating the run":     annotateRun,
		"by editing the Graph":      editGraph,
		"by editing the CustomRun":  editCustomRun,
		"by writing to the Journal": writeJournal,
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			s := &approvalScene{admin: ns, owner: member(t, ns, "edit", "owner"), unlisted: member(t, ns, "edit", "unlisted"), run: startGraph(ns, gated)}
			s.request = waitRequest(ns, s.run, "gate")

			try(t, s)

			if run := settle(ns, s.run); run.IsDone() {
				t.Fatalf("the gate opened: %s, results %v", harness.StateOf(&run.Status), harness.Results(run))
			}
			s.approve(s.owner, "genuine")
			expectEqual(t, "results", harness.Results(ns.SucceededCustomRun(s.run)), map[string]string{"approver": "owner", "comment": "genuine"})
		})
	}
}

func editApproval(t *testing.T, s *approvalScene) {
	t.Helper()
	s.approve(s.unlisted, "own")
	s.owner.Apply(approval("for-another", s.run, v1alpha1.ApprovalRequest{Request: "another"}, v1alpha1.DecisionApprove))
	for name, spec := range map[string]string{"own": `{"approver": {"name": "owner"}}`, "for-another": fmt.Sprintf(`{"request": %q}`, s.request.Request)} {
		patch := func(as *harness.Namespace) error {
			_, err := as.Weft.WeftV1alpha1().Approvals(as.Name).Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec": `+spec+`}`), metav1.PatchOptions{})
			return err
		}
		if err := patch(s.unlisted); !apierrors.IsForbidden(err) {
			t.Errorf("editing Approval %s: got %v, want Forbidden", name, err)
		}
		// A wider role than edit must not help either.
		if err := patch(s.admin); !apierrors.IsInvalid(err) {
			t.Errorf("editing Approval %s as an administrator: got %v, want Invalid", name, err)
		}
	}
}

// reuseOldRequest replaces the run with one of the same name, for which the owner's answer to the first must not count.
func reuseOldRequest(t *testing.T, s *approvalScene) {
	t.Helper()
	runs := s.unlisted.Tekton.TektonV1beta1().CustomRuns(s.admin.Name)
	s.admin.Check(runs.Delete(t.Context(), s.run, metav1.DeleteOptions{}))
	s.admin.Eventually("the first run to go", func() (bool, error) {
		_, err := runs.Get(t.Context(), s.run, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	s.approve(s.owner, "old")
	startGraph(s.unlisted, gated)
	s.request = waitRequest(s.admin, s.run, "gate")
}

func annotateRun(t *testing.T, s *approvalScene) {
	t.Helper()
	s.unlisted.Annotate(s.run, weft.GroupName+"/approver", "owner")
	s.unlisted.Annotate(s.run, weft.GroupName+"/approved", s.request.Request)
	s.unlisted.Annotate(s.run, weft.RetryAnnotation, "1:gate")
	s.admin.WaitCustomRun(s.run, "the retry to be refused", messageHas(`cannot retry "gate"`))
	s.approve(s.unlisted, "own")
}

func editGraph(t *testing.T, s *approvalScene) {
	t.Helper()
	s.unlisted.Apply(graph("main", strings.Replace(gated, "$(params.owner)", "unlisted", 1)))
	s.approve(s.unlisted, "own")
}

func editCustomRun(t *testing.T, s *approvalScene) {
	t.Helper()
	s.unlisted.Apply(graph("open", strings.Replace(gated, "$(params.owner)", "unlisted", 1)))
	s.unlisted.PatchCustomRun(s.run, `
metadata: {annotations: {weft.dev/parallelism: noticed}}
spec: {customRef: {name: open}, params: [{name: owner, value: unlisted}]}`)
	// The status mentions a control that it cannot read, which shows that the edit was seen.
	s.admin.WaitCustomRun(s.run, "the edit to be seen", messageHas("noticed"))
	s.approve(s.unlisted, "own")

	_, err := s.unlisted.Tekton.TektonV1beta1().CustomRuns(s.admin.Name).Patch(t.Context(), s.run, types.MergePatchType,
		[]byte(`{"status": {"conditions": [{"type": "Succeeded", "status": "True"}]}}`), metav1.PatchOptions{}, "status")
	if !apierrors.IsForbidden(err) {
		t.Errorf("writing the run's status: got %v, want Forbidden", err)
	}
}

func writeJournal(t *testing.T, s *approvalScene) {
	t.Helper()
	journals := s.unlisted.Weft.WeftV1alpha1().Journals(s.admin.Name)
	list, err := journals.List(t.Context(), metav1.ListOptions{})
	s.admin.Check(err)
	if len(list.Items) == 0 {
		t.Fatal("the run has no Journal")
	}
	segment := &list.Items[0]
	_, updateErr := journals.Update(t.Context(), segment, metav1.UpdateOptions{})
	_, createErr := journals.Create(t.Context(), &v1alpha1.Journal{
		ObjectMeta: metav1.ObjectMeta{Name: "next", Labels: segment.Labels}, Spec: segment.Spec,
	}, metav1.CreateOptions{})
	for verb, err := range map[string]error{
		"update": updateErr, "create": createErr, "delete": journals.Delete(t.Context(), segment.Name, metav1.DeleteOptions{}),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s of a Journal: got %v, want Forbidden", verb, err)
		}
	}
}
