package cli

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (term *terminal) expectError(want string, args ...string) {
	term.t.Helper()
	out, errOut, code := term.run(args...)
	if out != "" || code != 1 || !strings.HasPrefix(errOut, "Error: "+want) || strings.Count(errOut, "\n") != 1 {
		term.t.Errorf("%q gave exit code %d, output %q and error %q; want one line that starts with %q", args, code, out, errOut, want)
	}
}

func TestOnePlainSentence(t *testing.T) {
	refusing := func(err *apierrors.StatusError) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { refuse(w, err) }
	}
	denied := errors.New(`User "bob" cannot get resource "customruns" in API group "tekton.dev" in the namespace "team"`)
	for name, c := range map[string]struct {
		server http.Handler
		want   string
	}{
		"no run":        {&stage{}, `there is no run "nightly" in namespace "team"`},
		"no Tekton":     {http.NotFoundHandler(), "Tekton or Weft is not installed in the cluster at SERVER"},
		"no login":      {refusing(apierrors.NewUnauthorized("")), "the cluster at SERVER does not accept your credentials"},
		"no permission": {refusing(apierrors.NewForbidden(schema.GroupResource{}, "nightly", denied)), `user "bob" may not get customruns in the namespace "team"`},
		"no answer":     {http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { babble(w) }), "cannot reach the cluster at SERVER: "},
	} {
		t.Run(name, func(t *testing.T) { newTerminal(t, c.server).expectError(c.want, "describe", "nightly") })
	}
}

func babble(w http.ResponseWriter) {
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = connection.Write([]byte("this is not HTTP\r\n"))
		connection.Close()
	}
}

func TestNoKubeconfig(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	term := newTerminal(t, &stage{})
	check(t, os.WriteFile(term.kubeconfig, nil, 0o600))
	term.expectError("no cluster is configured", "list")
}

func TestDamagedJournal(t *testing.T) {
	s := perform(t, "etl.yaml", time.Minute, failing())
	s.segments[0].Spec.Checksum = "altered"
	s.terminal().expectError(`run "etl": the run's journal is damaged`, "describe", "etl")
}

func TestDamagedChildLeavesTheRestReadable(t *testing.T) {
	s := perform(t, "release.yaml", time.Minute, failing())
	// A child's journal is stored before its parent's.
	s.segments[0].Spec.Checksum = "altered"
	out, errOut, _ := s.terminal().run("describe", "release")
	if strings.Count(out, "compile") != 1 {
		t.Errorf("want the parts of one child alone, got:\n%s%s", out, errOut)
	}
}

func TestRunThatNoControllerHasSeen(t *testing.T) {
	s := perform(t, "etl.yaml", time.Minute, failing())
	s.segments, s.runs[0].Status = nil, v1beta1.CustomRunStatus{}
	if out, _, _ := s.terminal().run("why", "etl"); out != "run etl waits for Weft's controller to start it\n" {
		t.Errorf("got %q", out)
	}
}
