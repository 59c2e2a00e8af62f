package offline_test

import (
	"os"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/offline"
)

const managedJobExample = "../../../examples/managedjob/backup.yaml"

func TestValidateAManagedJob(t *testing.T) {
	text, err := os.ReadFile(managedJobExample)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, right, wrong, want string }{
		{"the kind", "kind: ManagedJob", "kind: Managedjob", `there is no "Managedjob" in jobsmanager.raczylo.com/v1beta1`},
		{"the version", "/v1beta1", "/v1", `there is no "ManagedJob" in jobsmanager.raczylo.com/v1;`},
		{"a field", "name: users", "name: orders", `spec.groups[0].jobs[1].name: this and spec.groups[0].jobs[0] are both named "dump-orders"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, failed := run(offline.Validate(), strings.Replace(string(text), c.right, c.wrong, 1), "-f", "-")
			if !failed || !strings.Contains(got, c.want) {
				t.Errorf("got %q, want a failure with %q", got, c.want)
			}
		})
	}
}

func TestPlanAManagedJob(t *testing.T) {
	got, failed := run(offline.Plan(), "", "-f", managedJobExample)
	if failed || strings.Contains(got, "?") || !strings.Contains(got, "runs busybox:1.36; after dump-orders, dump-users") {
		t.Errorf("got:\n%s", got)
	}
}
