package e2e

import "testing"

// filesReport is what testdata/kfp/files.yaml gives: the link's content, and the edit only in the output.
const filesReport = "weights / weights, tuned"

func TestKFPTasksWorkOnCopiesOfTheirInputs(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // three pods in a row
	ns.ApplyFiles("testdata/kfp/files.yaml")
	expectEqual(t, "report", resultsOfSuccess(t, runKFP(ns, "run", "files"))["report"], filesReport)
}
