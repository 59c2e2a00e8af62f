package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// The clocks changed on 29 March.
func TestANightIsMendedAndAWeekIsBackfilled(t *testing.T) {
	s := newShell(t)
	s.ApplyFiles("../../examples/nightly-schedule/nightly.yaml")
	s.refuses("backfill report --from 2026-03-26 --to 2026-04-01", "it has no schedule")
	s.refuses("backfill load --from 26.3.2026 --to 2026-04-01", "write a date such as")
	s.refuses("backfill load --from 2020-01-01 --to 2026-04-01", "over 1000 scheduled times")
	s.refuses("trigger load -p days=x", `did you mean "day"`)

	s.refuses("backfill load --from 2026-04-01 --to 2026-04-01", "1 of its runs did not succeed")
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: warehouse}, data: {host: db}}")
	s.run("retry --last --wait", `^CustomRun started: load-2-`)
	s.until("backfill load --from 2026-03-26 --to 2026-04-01 --dry-run", `^2026-04-01T01:30:00\+01:00 +skip +it has succeeded$`)
	s.run("backfill load --from 2026-03-26 --to 2026-04-01 --parallelism 3", `^7 of 7: 6 succeeded, 0 failed, 1 skipped, 0 running$`)

	want := []string{"2026-04-01 from orders/2026-04-01"}
	for day := 26; day <= 31; day++ {
		want = append(want, fmt.Sprintf("2026-03-%[1]d from orders/2026-03-%[1]d", day))
	}
	var titles []string
	s.Eventually("the reports", func() (bool, error) {
		list, err := s.Tekton.TektonV1beta1().CustomRuns(s.Name).List(t.Context(), metav1.ListOptions{LabelSelector: weft.RunConfigurationLabel + "=report"})
		titles = nil
		for _, run := range list.Items {
			titles = append(titles, harness.Results(&run)["title"])
		}
		return len(titles) >= len(want) && !slices.Contains(titles, ""), err
	})
	s.expectLines(strings.Join(titles, "\n"), want...)
	config, err := s.Weft.WeftV1alpha1().RunConfigurations(s.Name).Get(t.Context(), "load", metav1.GetOptions{})
	s.Check(err)
	s.match(config.Status.LatestSucceeded.Outputs["partition"], "^orders/2026-04-01$")

	run := strings.TrimSpace(s.run("trigger load -p day=today --wait -o name"))
	s.run("results "+run, "orders/today")
}
