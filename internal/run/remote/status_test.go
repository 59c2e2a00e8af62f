package remote_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/internal/run/remote/remotetest"
)

const taskRun = `
metadata:
  name: nightly-work
  namespace: team
  labels: {app: demo}
  ownerReferences: [{name: nightly, uid: run-uid}]
spec:
  taskSpec:
    results: [{name: text}, {name: app.version, type: string}, {name: list, type: array}, {name: map, properties: {k: {type: string}}}]
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWork(t *testing.T) *workv1.ManifestWork {
	t.Helper()
	run := &tektonv1.TaskRun{}
	must(t, yaml.Unmarshal([]byte(taskRun), run))
	work, err := remote.Work(&children.Remote{Object: run, Cluster: "east"}, config.Target{RemoteNamespace: "builds"})
	must(t, err)
	return work
}

// seen has the agent report a run with a status.
func seen(status string) func(*workv1.ManifestWork) error {
	return func(work *workv1.ManifestWork) error {
		object := &unstructured.Unstructured{}
		err := yaml.Unmarshal([]byte("{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {uid: made}"+status+"}"), object)
		return errors.Join(err, remotetest.Report(work, object))
	}
}

func ended(status, reason, rest string) func(*workv1.ManifestWork) error {
	return seen(fmt.Sprintf(", status: {conditions: [{type: Succeeded, status: %q, reason: %s, message: so}], %s}", status, reason, rest))
}

func missed(work *workv1.ManifestWork) error { return remotetest.Report(work, nil) }

func notApplied(work *workv1.ManifestWork) error {
	remotetest.Applied(work, errors.New("no such account"))
	return nil
}

// oldAgent makes a report as an agent does that knows no condition rules.
func oldAgent(report func(*workv1.ManifestWork) error) func(*workv1.ManifestWork) error {
	return func(work *workv1.ManifestWork) error {
		work.Spec.ManifestConfigs[0].ConditionRules = nil
		return report(work)
	}
}

func TestStatusOf(t *testing.T) {
	type reports = []func(*workv1.ManifestWork) error
	succeeded := func(results string) reports { return reports{ended("True", "Succeeded", "results: ["+results+"]")} }
	text, large := plan.Text, strings.Repeat("x", 40_000)
	tooOld := plan.Fail(plan.ReasonChildRefused,
		"the agent of cluster east ignores conditionRules, so the TaskRun that it began cannot report its end; upgrade its klusterlet to OCM v1.1 or later")
	for name, test := range map[string]struct {
		reports reports
		want    plan.Outcome
	}{
		"no report":     {},
		"no status yet": {reports: reports{seen("")}},
		"running":       {reports: reports{ended("Unknown", "Running", "")}},
		"no results":    {reports{ended("True", "Succeeded", "")}, plan.Succeed(nil)},
		"strings": {
			succeeded(`{name: text, value: ""}, {name: app.version, value: "1:2\n"}, {name: undeclared, value: "é;😀"}`),
			plan.Succeed(map[string]plan.Value{"text": text(""), "app.version": text("1:2\n"), "undeclared": text("é;😀")}),
		},
		"an array and an object": {
			succeeded(`{name: list, value: ["3:a", "", "日本", "'\""]}, {name: map, value: {k: "1:s", "": ""}}, {name: none, value: []}`),
			plan.Succeed(map[string]plan.Value{
				"list": plan.ListOf([]plan.Value{text("3:a"), text(""), text("日本"), text(`'"`)}),
				"map":  plan.MapOf(map[string]plan.Value{"k": text("1:s"), "": text("")}), "none": plan.ListOf([]plan.Value{}),
			}),
		},
		"a large string": {succeeded("{name: text, value: " + large + "}"), plan.Succeed(map[string]plan.Value{"text": text(large)})},
		"a large array": {succeeded("{name: list, value: [" + large + "]}"), plan.Fail(plan.ReasonInvalid,
			"it succeeded on cluster east, but its results cannot come back: together they take more than 32000 characters; pass large data through shared storage")},
		"the first exit code that counted": {
			reports{ended("False", "Failed", `steps: [{terminated: {exitCode: 0}}, {terminated: {exitCode: 3}, terminationReason: Continued}, {terminated: {exitCode: 42}}, {terminated: {exitCode: 1}}, {}]`)},
			plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed, Message: "so", ExitCode: 42},
		},
		"an older Tekton's OOM kill": {
			reports{ended("False", "Failed", `steps: [{terminated: {exitCode: 137, reason: OOMKilled}}]`)},
			plan.Outcome{State: plan.Failed, Reason: plan.ReasonOOMKilled, Message: "so", ExitCode: 137},
		},
		"an older Tekton's OOM kill of a sidecar": {
			reports{ended("False", "Failed", `steps: [{terminated: {exitCode: 3, reason: Error}}], sidecars: [{terminated: {exitCode: 137, reason: OOMKilled}}]`)},
			plan.Outcome{State: plan.Failed, Reason: plan.ReasonOOMKilled, Message: "so", ExitCode: 3},
		},
		"a success beside a sidecar's OOM kill": {reports{ended("True", "Succeeded", `sidecars: [{terminated: {exitCode: 137, reason: OOMKilled}}]`)}, plan.Succeed(nil)},
		"a timeout has no exit code": {
			reports{ended("False", "TaskRunTimeout", `steps: [{terminated: {exitCode: 1}}]`)},
			plan.Outcome{State: plan.Failed, Reason: plan.ReasonTimedOut, ChildReason: "TaskRunTimeout", Message: "so"},
		},
		"an old agent":                   {reports{oldAgent(seen(""))}, tooOld},
		"an old agent, and a quick task": {reports{oldAgent(ended("True", "Succeeded", ""))}, tooOld},

		"an apply error before the agent has looked": {reports: reports{notApplied}},
		"an apply error that made the run":           {reports: reports{notApplied, seen("")}},
		"not yet in the agent's cache":               {reports: reports{missed}},
		"a late cancel":                              {reports{ended("True", "Succeeded", ""), notApplied}, plan.Succeed(nil)},
		"pruned after its end":                       {reports{ended("True", "Succeeded", ""), missed}, plan.Succeed(nil)},

		"lost": {reports{seen(""), missed}, plan.Fail(plan.ReasonChildLost, "TaskRun nightly-work was deleted on cluster east before it finished")},
	} {
		t.Run(name, func(t *testing.T) {
			work := newWork(t)
			for _, report := range test.reports {
				must(t, report(work))
			}
			status := remote.StatusOf(work)
			if diff := cmp.Diff(test.want, status.Outcome, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%.2000s", diff)
			}
			if status.Failing.State != "" {
				t.Errorf("it is failing: %+v", status.Failing)
			}
			if status.Outcome.Reason == plan.ReasonChildRefused && remote.Ended(status) {
				t.Error("a run that may still be running counts as ended")
			}
		})
	}
}

func TestOnlyARejectionFailsAtOnce(t *testing.T) {
	const forbidden = `taskruns.tekton.dev "nightly-work" is forbidden: `
	for message, final := range map[string]bool{
		`admission webhook "validation.webhook.pipeline.tekton.dev" denied the request: validation failed: missing field(s): spec.steps`: true,
		forbidden + `ValidatingAdmissionPolicy 'images' with binding 'images' denied request: no`:                                        true,
		forbidden + `unable to create new content in namespace builds because it is being terminated`:                                    true,
		`TaskRun.tekton.dev "nightly-work" is invalid: metadata.labels: Invalid value`:                                                   true,
		`failed to create typed patch object (builds/nightly-work; tekton.dev/v1, Kind=TaskRun): .spec.x: field not declared in schema`:  true,
		`etcdserver: request is too large`: true,

		`Internal error occurred: failed calling webhook "webhook.pipeline.tekton.dev": connection refused`: false,
		forbidden + `exceeded quota: runs, requested: count/taskruns.tekton.dev=1`:                          false,
		forbidden + `User "agent" cannot patch resource "taskruns"`:                                         false,
		`namespaces "builds" not found`:                                                                     false,
		`the server doesn't have a resource type "TaskRun"`:                                                 false,
		`etcdserver: request timed out`:                                                                     false,
	} {
		work := newWork(t)
		remotetest.Applied(work, errors.New(message))
		must(t, missed(work))
		want := [2]plan.Outcome{1: plan.Fail(remote.ReasonApplyFailed, "cluster east refused the TaskRun: Failed to apply manifest: %s", message)}
		if final {
			want[0], want[1] = want[1], want[0]
		}
		status := remote.StatusOf(work)
		if diff := cmp.Diff(want, [2]plan.Outcome{status.Outcome, status.Failing}); diff != "" {
			t.Errorf("the outcome and the passing failure (-want +got):\n%s", diff)
		}

		remotetest.Applied(work, nil)
		if status := remote.StatusOf(work); status.Done() || status.Failing.State != "" {
			t.Errorf("once the apply has succeeded, the work reads as %+v", status)
		}
	}
}

func TestARuleThatTheAgentCannotEvaluateIsNotAwaitedForEver(t *testing.T) {
	work := newWork(t)
	must(t, ended("True", "Succeeded", "")(work))
	meta.SetStatusCondition(&work.Status.ResourceStatus.Manifests[0].Conditions, metav1.Condition{
		Type: workv1.ManifestComplete, Status: metav1.ConditionFalse, Reason: workv1.ConditionRuleExpressionError, Message: "CEL evaluation budget exceeded",
	})
	if status := remote.StatusOf(work); status.Done() || status.Failing.Reason != plan.ReasonInvalid || !strings.Contains(status.Failing.Message, "budget exceeded") {
		t.Errorf("the work reads as %+v", status)
	}
}

func TestAMessageThatIsNotWeftsFailsTheTask(t *testing.T) {
	for name, message := range map[string]string{
		"the agent's own":   "Manifest is Complete",
		"cut short":         "results=1:s4:text9:abc;",
		"a missing value":   "results=1:s4:text;",
		"a negative length": "results=1:s4:text-1:;",
		"half an object":    "results=1:o3:map3:1:k;",
	} {
		t.Run(name, func(t *testing.T) {
			work := newWork(t)
			must(t, ended("True", "Succeeded", "")(work))
			conditions := work.Status.ResourceStatus.Manifests[0].Conditions
			conditions[len(conditions)-1].Message = message
			if got := remote.StatusOf(work).Outcome; got.Reason != plan.ReasonInvalid || len(got.Results) > 0 {
				t.Errorf("the outcome is %+v, want it invalid", got)
			}
		})
	}
}

func TestTheManifestHasNoOwnerAndNoStatus(t *testing.T) {
	work := newWork(t)
	var got struct {
		Metadata map[string]any `json:"metadata"`
		Status   any            `json:"status"`
	}
	must(t, yaml.Unmarshal(work.Spec.Workload.Manifests[0].Raw, &got))
	want := map[string]any{"name": "nightly-work", "namespace": "builds", "labels": map[string]any{"app": "demo"}}
	if diff := cmp.Diff(want, got.Metadata); diff != "" || got.Status != nil {
		t.Errorf("the status is %v, and the metadata (-want +got):\n%s", got.Status, diff)
	}
	if status := remote.StatusOf(work); status.Cluster != "east" || status.RunNamespace != "team" || status.Owner.Name != "nightly" || status.Owner.UID != "run-uid" {
		t.Errorf("the work reads as %+v", status)
	}
}

func TestARunThatIsTooLargeIsRefused(t *testing.T) {
	run := &tektonv1.PipelineRun{}
	run.Spec.Params = tektonv1.Params{{Name: "data", Value: *tektonv1.NewStructuredValues(strings.Repeat("x", 512_000))}}
	if _, err := remote.Work(&children.Remote{Object: run, Cluster: "east"}, config.Target{RemoteNamespace: "builds"}); !apierrors.IsBadRequest(err) {
		t.Errorf("the error is %v, want a refusal", err)
	}
}
