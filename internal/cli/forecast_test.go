package cli

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/config"
)

// clusterSettings is the answer to a read of config-defaults.
type clusterSettings struct {
	data map[string]string
	err  *apierrors.StatusError
}

var forbiddenSettings = clusterSettings{err: apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, config.MapName, errors.New("not for you"))}

func (c clusterSettings) before(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.URL.Path != "/api/v1/namespaces/weft-system/configmaps/config-defaults":
			next.ServeHTTP(w, request)
		case c.err != nil:
			refuse(w, c.err)
		default:
			answer(w, http.StatusOK, corev1.ConfigMap{Data: c.data})
		}
	}
}

func playedWith(t *testing.T, settings config.Settings, spec string) *stage {
	t.Helper()
	run := &v1beta1.CustomRun{}
	check(t, yaml.UnmarshalStrict([]byte("{metadata: {name: old}, spec: "+spec+"}"), run))
	s := &stage{t: t, script: failing(), now: opening.Add(time.Hour), settings: &settings}
	s.play(run, opening)
	return s
}

func TestForecastUsesTheClustersSettings(t *testing.T) {
	// The old run failed because its loop passed max-nodes.
	low := config.Defaults()
	low.MaxNodes = 5
	s := playedWith(t, low, `{customSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {
  tasks: [{name: each, forEach: {range: {to: 10}}, taskSpec: {steps: [{image: busybox}]}}]}}}`)

	for name, c := range map[string]struct {
		settings     clusterSettings
		want, stderr string
	}{
		"the limit was raised":  {settings: clusterSettings{data: map[string]string{"max-nodes": "50"}}, want: "10 to run"},
		"the limit was changed": {settings: clusterSettings{data: map[string]string{"max-nodes": "7"}}, want: "max-nodes (7)"},
		"no right to read":      {settings: forbiddenSettings, want: "max-nodes (5)"},
		"no ConfigMap":          {settings: clusterSettings{err: apierrors.NewNotFound(schema.GroupResource{}, "")}, want: "max-nodes (5)"},
		"an invalid ConfigMap":  {settings: clusterSettings{data: map[string]string{"max-nodes": "0"}}, want: "max-nodes (5)", stderr: "Going by an earlier run's settings"},
		"a server error":        {settings: clusterSettings{err: apierrors.NewInternalError(errors.New("down"))}, stderr: "Error: reading ConfigMap weft-system/config-defaults"},
	} {
		t.Run(name, func(t *testing.T) {
			out, errOut, _ := newTerminal(t, c.settings.before(s)).run("retry", "old", "--dry-run")
			if !strings.Contains(out, c.want) || !strings.HasPrefix(errOut, c.stderr) || c.stderr == "" && errOut != "" {
				t.Errorf("want %q and %q, got:\n%s%s", c.want, c.stderr, out, errOut)
			}
		})
	}
}

func TestForecastLooksUpWithTheClustersSettings(t *testing.T) {
	s := playedWith(t, config.Defaults(), "{customRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: notify}}")
	for namespace, settings := range map[string]clusterSettings{
		"shared":       {data: map[string]string{"keptn-namespace": "shared"}},
		"keptn-system": forbiddenSettings,
	} {
		var read atomic.Bool
		out, errOut, _ := newTerminal(t, settings.before(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/namespaces/"+namespace+"/keptntaskdefinitions/notify") {
				read.Store(true)
			}
			s.ServeHTTP(w, request)
		}))).run("retry", "old", "--dry-run")
		if !read.Load() {
			t.Errorf("the definition was not looked for in namespace %s:\n%s%s", namespace, out, errOut)
		}
	}
}

func TestForecastFoldsEqualRows(t *testing.T) {
	out, errOut, _ := perform(t, "etl.yaml", time.Hour, failing("load[7]")).terminal().run("retry", "etl", "--dry-run")
	if !regexp.MustCompile(`(?m)^load\[1\] and 998 more +reuse.*\nload\[7\] +run `).MatchString(out) || strings.Count(out, "\n") > 12 {
		t.Errorf("want one row for the reused iterations, and one for the other, got:\n%s%s", out, errOut)
	}
	if strings.Contains(out, "--ignore-changes") {
		t.Errorf("nothing was edited, and yet:\n%s", out)
	}
}
