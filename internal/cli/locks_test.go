package cli

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func TestLocksShowsThoseBehindAFullQueue(t *testing.T) {
	s := &stage{t: t, now: opening}
	check(t, yaml.UnmarshalStrict([]byte(`
items:
  - metadata: {name: warehouse, namespace: team}
    spec: {limit: 0}
    status: {waiting: 2, queue: [{run: front, seniority: "1", since: "2030-01-31T02:00:00Z"}]}
`), &s.locks))
	check(t, yaml.UnmarshalStrict([]byte(`
- metadata:
    name: back
    namespace: team
    uid: id
    annotations:
      weft.dev/overflow: '[{"semaphore": "warehouse", "run": "back", "runUID": "id", "seniority": "2", "since": "2030-01-31T02:00:00Z"}]'
`), &s.runs))
	if out, errOut, _ := s.terminal().run("locks"); !regexp.MustCompile(`waits 1 .* front *\n +waits 2 .* back`).MatchString(out) {
		t.Errorf("got %q and %q", out, errOut)
	}

	restricted := newTerminal(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/customruns") {
			refuse(w, apierrors.NewForbidden(schema.GroupResource{Resource: "customruns"}, "", http.ErrNotSupported))
		} else {
			s.ServeHTTP(w, request)
		}
	}))
	if out, errOut, code := restricted.run("locks"); code != 0 || !strings.Contains(out, "front") || !strings.Contains(errOut, "Only the first 64") {
		t.Errorf("with no right to list runs, got %q and %q, and exit code %d", out, errOut, code)
	}
}
