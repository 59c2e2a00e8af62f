package kubectl

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

func TestColourKeepsTheColumns(t *testing.T) {
	spec := runtime.RawExtension{Raw: []byte(`{"groups": [{"name": "g", "jobs": [{"name": "a"}, {"name": "b"}]}]}`)}
	got := palette{coloured: true}.table([]*jobprogress.Object{
		{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Status: v1beta1.Failed, Spec: spec},
		{ObjectMeta: metav1.ObjectMeta{Name: "ok"}, Status: v1beta1.Succeeded, Spec: spec},
	})
	want := "NAME      STATUS      GROUPS   JOBS\n" +
		"nightly   \x1b[31mfailed\x1b[0m      1        2\n" +
		"ok        \x1b[32msucceeded\x1b[0m   1        2\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the table differs (-want +got):\n%s", diff)
	}
}

func TestNamesCannotActOnATerminal(t *testing.T) {
	object := &jobprogress.Object{Spec: runtime.RawExtension{Raw: []byte(`{"groups": [{"name": "g\u001b[2J", "dependencies": [{"name": "\u001b[H"}]}]}`)}}
	if got := (palette{}).tree(object, jobprogress.Outline(object)); strings.Contains(got, "\x1b") || !strings.Contains(got, `g\x1b[2J`) {
		t.Errorf("got %q", got)
	}
}
