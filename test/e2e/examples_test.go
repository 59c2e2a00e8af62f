package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

const examples = "../../examples"

// startExample applies an example, with pairs of old and new text replaced in its run.yaml.
func startExample(t *testing.T, ns *harness.Namespace, name string, edits ...string) harness.Objects {
	t.Helper()
	ns.ApplyFiles(filepath.Join(examples, name, "graph.yaml"))
	run, err := os.ReadFile(filepath.Join(examples, name, "run.yaml"))
	ns.Check(err)
	return ns.Apply(strings.NewReplacer(edits...).Replace(string(run)))
}

func TestExampleNightlyETL(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 3 // it has 32 real pods
	run := ns.SucceededCustomRun(startExample(t, ns, "nightly-etl").Name("CustomRun"))

	results := harness.Results(run)
	expectEqual(t, "report", results["report"], "2030-01-31: loaded 28 tables; failed: invoices, refunds")
	var rows []string
	ns.Check(json.Unmarshal([]byte(results["rows"]), &rows))
	if len(rows) != 28 {
		t.Fatalf("got %d row counts, want 28: %q", len(rows), rows)
	}
	expectEqual(t, "rows of accounts, addresses and brands", rows[:3], []string{"800", "900", "600"})

	children := ns.Children(run.Name)
	var failed []string
	for _, path := range children.Paths() {
		if children[path][0].State.Failed() {
			failed = append(failed, path)
		}
	}
	expectEqual(t, "failed children", failed, []string{"load[invoices]", "load[refunds]"})
	expectEqual(t, "tables loading at once", mostAtOnce(children, "load"), 5)

	ns.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: warehouse}, data: {invoices: "", refunds: ""}}`)
	resumed := ns.SucceededCustomRun(ns.ApplyFiles("../../examples/nightly-etl/again.yaml").Name("CustomRun"))
	expectEqual(t, "report after the resume", harness.Results(resumed)["report"], "2030-01-31: loaded 30 tables; failed: none")
	expectAttempts(t, ns.Children(resumed.Name), map[string]int{"load[invoices]": 1, "load[refunds]": 1, "report": 1})
}

func TestExampleWordCount(t *testing.T) {
	ns := setUp(t)
	parent := ns.SucceededPipelineRun(startExample(t, ns, "word-count").Name("PipelineRun"))
	expectEqual(t, "results of the PipelineRun", pipelineResults(parent), map[string]string{"words": "20"})

	run := ns.CustomRun(parent.Name + "-graph")
	expectEqual(t, "results of the Graph", harness.Results(run), map[string]string{"counts": `["2","3","5","4","6"]`, "files": "5"})
	children := ns.Children(run.Name)
	expectAttempts(t, children, map[string]int{
		"list": 1, "count[cloth.txt]": 1, "count[flaky.txt]": 2, "count[shuttle.txt]": 1, "count[warp.txt]": 1, "count[weft.txt]": 1,
	})
	expectFailure(t, &children["count[flaky.txt]"][0].TaskRun.Status, ns.TaskRunReason("StepFailed"))
	expectEqual(t, "files counted at once", mostAtOnce(children, "count"), 3)
}

func TestExampleMonorepoCI(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name      string
		edits     []string
		artifacts string
		attempts  map[string]int
	}{
		{"a library and what imports it", nil, `["lib.tar","api.tar","web.tar"]`, map[string]int{"plan": 1, "build/lib": 1, "build/api": 1, "build/web": 1}},
		{"no package", []string{"lib/strings.go, ", ""}, `[]`, map[string]int{"plan": 1}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ns := setUp(t)
			run := ns.SucceededCustomRun(startExample(t, ns, "monorepo-ci", tc.edits...).Name("CustomRun"))
			expectEqual(t, "artifacts", harness.Results(run)["artifacts"], tc.artifacts)
			children := ns.Children(run.Name)
			expectAttempts(t, children, tc.attempts)
			for importer, imported := range map[string]string{"build/api": "build/lib", "build/web": "build/api"} {
				for _, child := range children[importer] {
					if children[imported][0].Ended().After(child.CreationTimestamp.Time) {
						t.Errorf("%s started before %s ended", importer, imported)
					}
				}
			}
		})
	}
}

func TestExampleSweep(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startExample(t, ns, "sweep").Name("CustomRun"))
	expectEqual(t, "results", harness.Results(run), map[string]string{"best": `{"depth":"4","width":"32"}`, "score": "97"})
	// The best point is the sixth. How many start beside it depends on which pod is faster.
	if tried := len(ns.Children(run.Name)); tried < 6 || tried >= 16 {
		t.Errorf("tried %d of 16 points; want it to stop soon after the sixth", tried)
	}
}

func TestExampleProgressiveDeploy(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name     string
		edits    []string
		decision v1alpha1.Decision
		reason   string
		results  map[string]string
		attempts map[string]int
	}{{
		name: "approved", decision: v1alpha1.DecisionApprove, reason: "Succeeded",
		results: map[string]string{"healthy": `["dev","staging","production"]`, "rolled-back": `[]`},
		attempts: map[string]int{
			"rollout[dev]/deploy": 1, "rollout[dev]/health": 2,
			"rollout[staging]/deploy": 1, "rollout[staging]/health": 2,
			"rollout[production]/deploy": 1, "rollout[production]/health": 2,
		},
	}, {
		name: "rejected", decision: v1alpha1.DecisionReject, reason: "Rejected",
		results: map[string]string{"healthy": `["dev","staging"]`, "rolled-back": `["staging","dev"]`},
		attempts: map[string]int{
			"rollout[dev]/deploy": 1, "rollout[dev]/health": 2,
			"rollout[staging]/deploy": 1, "rollout[staging]/health": 2,
			"rollback[staging]": 1, "rollback[dev]": 1,
		},
	}, {
		name: "never healthy", edits: []string{"value: v2", "value: v2-broken"}, reason: "Failed",
		results:  map[string]string{"healthy": `[]`, "rolled-back": `["dev"]`},
		attempts: map[string]int{"rollout[dev]/deploy": 1, "rollout[dev]/health": 3, "rollback[dev]": 1},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			ns := setUp(t)
			name := startExample(t, ns, "progressive-deploy", tc.edits...).Name("CustomRun")
			if tc.decision != "" {
				request := waitRequest(ns, name, "rollout[production]/approve")
				expectEqual(t, "the question", request.Message, "Deploy v2 to production?")
				ns.Apply(approval("answer", name, request, tc.decision))
			}
			run := ns.FinishedCustomRun(name)
			expectEqual(t, "reason", harness.StateOf(&run.Status).Reason, tc.reason)
			expectEqual(t, "results", harness.Results(run), tc.results)
			expectAttempts(t, ns.Children(name), tc.attempts)
		})
	}
}

func TestExampleRecursion(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startExample(t, ns, "recursion").Name("CustomRun"))
	expectEqual(t, "results", harness.Results(run), map[string]string{"flips": "3"})
	expectAttempts(t, ns.Children(run.Name), map[string]int{"flip": 1, "again/flip": 1, "again/again/flip": 1})
}
