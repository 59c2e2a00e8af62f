package apiserver

import (
	"os"
	"path/filepath"
	"testing"

	"weft.dev/weft/test/harness"
)

// TestUpgrade runs the cases of testdata/upgrade across a change of release. Each release is a folder with
// a config/ and a controller, which hack/upgrade-test.sh builds.
func TestUpgrade(t *testing.T) {
	from, fixtures := os.Getenv("WEFT_UPGRADE_FROM"), os.Getenv("WEFT_RECORD_JOURNALS")
	if adminConfig == nil || from == "" {
		t.Skip("WEFT_UPGRADE_FROM is not set; run make upgrade-test FROM=COMMIT")
	}
	site := newInstallation(t)
	site.apply(from)
	cases := readUpgradeCases(t, site, from)
	for _, c := range cases {
		site.configure(c.Settings)
	}
	stop := site.startController(from)

	// until does Tekton's part for every case, until each has reached a state.
	until := func(stage upgradeStage, lacks func(*upgradeCase) string) {
		t.Helper()
		site.await(func() (lacking string) {
			for _, c := range cases {
				c.tend(stage)
				if what := lacks(c); what != "" {
					lacking += "\n" + c.name + ": " + what
				}
			}
			return lacking
		})
	}
	until(beforeUpgrade, func(c *upgradeCase) string { return c.reach(&c.Before) })

	if fixtures == "" {
		stop()
		until(duringUpgrade, func(*upgradeCase) string { return "" })
		to := os.Getenv("WEFT_UPGRADE_TO")
		site.apply(to)
		site.startController(to)
		site.awaitLeader()
		for _, c := range cases {
			c.Children = append(c.Children, c.Misses...)
		}
	}
	until(duringUpgrade, func(c *upgradeCase) string { return c.reach(&c.After) })
	until(afterUpgrade, (*upgradeCase).unfinished)

	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.check(t)
			if fixtures != "" && !t.Failed() {
				c.record(t, fixtures, filepath.Base(from))
			}
		})
	}
}

func parseObjects(t *testing.T, text string) harness.Objects {
	t.Helper()
	objects, err := harness.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}
