package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// The clocks changed on 29 March. It is not parallel, since it kills the controller.
func TestANightIsMendedAndAWeekIsBackfilled(t *testing.T) {
	s := shell{harness.Cluster(t).NewNamespace(t), t}
	s.ApplyFiles("../../examples/nightly-schedule/nightly.yaml")
	s.refuses("backfill report --from 2026-03-26 --to 2026-04-01", "it has no schedule")
	s.refuses("backfill load --from 26.3.2026 --to 2026-04-01", "write a date such as")
	s.refuses("backfill load --from 2020-01-01 --to 2026-04-01", "over 1000 scheduled times")
	s.refuses("trigger load -p days=x", `did you mean "day"`)

	schedule := func(cron, zone string) {
		patch := fmt.Appendf(nil, `{"spec": {"triggers": {"schedules": [{"cron": "%s * * *", "timeZone": %q}]}}}`, cron, zone)
		_, err := s.Weft.WeftV1alpha1().RunConfigurations(s.Name).Patch(t.Context(), "load", types.MergePatchType, patch, metav1.PatchOptions{})
		s.Check(err)
	}
	// Tonight's time is brought forward, in a zone whose date differs from UTC's for most of the day.
	zone, err := time.LoadLocation("Pacific/Kiritimati")
	s.Check(err)
	tonight := time.Now().Add(4 * time.Second).In(zone)
	schedule(tonight.Format("5 4 15"), zone.String())
	s.until("describe runconfiguration/load", `^Last failure: +load-1-`)
	failed := strings.TrimSpace(s.run("list -o name"))
	schedule("30 1", "Europe/London")

	s.refuses("backfill load --from 2026-04-01 --to 2026-04-01", "1 of its runs did not succeed")
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: warehouse}, data: {host: db}}")
	s.run("retry --last --wait", `^CustomRun started: load-3-`)
	s.run("retry " + failed + " --wait")
	s.until("backfill load --from 2026-03-26 --to 2026-04-01 --dry-run", `^2026-04-01T01:30:00\+01:00 +skip +it has succeeded$`)
	s.run("backfill load --from 2026-03-26 --to 2026-04-01 --parallelism 3 --detach")
	s.run("describe load", `^backfill to 2026-04-01`, `^Next times: +\S+T0[12]:[03]0`, `^load-3-\S+ +backfill +2026-04-01T01:30:00\+01:00 +Succeeded`)
	s.Check(s.KillController(t.Context()))

	want := []string{fmt.Sprintf("%[1]s from orders/%[1]s", tonight.Format(time.DateOnly)), "2026-04-01 from orders/2026-04-01"}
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
	s.match(config.Status.LatestSucceeded.Outputs["partition"], "^orders/"+tonight.Format(time.DateOnly)+"$")

	run := strings.TrimSpace(s.run("trigger load -p day=today --wait -o name"))
	s.run("results "+run, "orders/today")
	s.run("describe runconfiguration/load -o yaml", "^kind: RunConfiguration$")
}
