package e2e

import (
	"testing"

	"weft.dev/weft/test/harness"
)

// It needs real pods, since what a failed TaskRun keeps of its results is up to Tekton.
func TestIterationsHoldTheLastAttemptOfEachItem(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startGraph(ns, `
tasks:
  - name: each
    forEach: {items: [broken, flaky]}
    retries: 1
    retryPolicy: {when: exitCode == 75}
    tolerate: 1
    params: [{name: mode, value: $(item)}]
    taskSpec:
      params: [{name: mode}]
      results: [{name: note}]
      steps:
        - name: work
          image: busybox
          script: |
            case $(params.mode)-$(context.task.retry-count) in
              broken-0) printf partial >$(results.note.path) && exit 1 ;;
              flaky-0) exit 75 ;;
              flaky-1) printf whole >$(results.note.path) ;;
            esac
results:
  - {name: succeeded, value: "$(tasks.each.results.note[*])"}
  - {name: all, cel: "tasks.each.iterations.map(i, [i.key, i.status, i.attempts, i.results.note])"}`))

	expectEqual(t, "results", harness.Results(run), map[string]string{
		"succeeded": `["whole"]`,
		"all":       `[["broken","Failed",1,"partial"],["flaky","Succeeded",2,"whole"]]`,
	})
}
