package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/cli/runtree"
)

func TestIterationsAreFollowed(t *testing.T) {
	const failure = "[us]/tables[users]/load"
	perform(t, "regions.yaml", time.Hour, failing(failure)).terminal().expectGolden("iterations",
		"list", "describe regions", "describe regions --failed", "describe regions [eu] --all", "describe regions "+failure,
		"describe regions [#1]/tables --failed -o json", "describe regions [eu]/tabels", "why regions "+failure,
		"results regions [eu]/fetch[#1]", "results regions [eu]/is-large",
		"logs regions", "logs regions --failed", "logs regions [eu]/tables[#1] -f", "__complete logs regions [eu]/tables[",
	)
	perform(t, "regions.yaml", 7*time.Second, failing()).terminal().expectGolden("iterations-running",
		"describe regions", "why regions [eu]/publish", "retry regions [eu]/fetch", "scale regions [eu]/publish 2",
	)
}

func TestAnyPipelineRunIsFollowed(t *testing.T) {
	perform(t, "pipelines.yaml", time.Hour, failing("custom/test")).terminal().expectGolden("pipelines",
		"describe pipelines", "describe pipelines custom --failed -o yaml", "logs pipelines custom/test", "results pipelines direct/build",
	)
}

func TestOnlySoManyPipelineRunsAreOpened(t *testing.T) {
	// Each level holds two loops of the next, so a tree could show 2 + 4 + ... + 128 PipelineRuns.
	body := "{name: leaf, taskRef: {name: work}}"
	var spec string
	for range 7 {
		spec = fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {tasks: [{name: a, pipelineSpec: {tasks: [%[1]s]}}, {name: b, pipelineSpec: {tasks: [%[1]s]}}]}}", body)
		body = "{name: in, taskSpec: " + spec + "}"
	}
	run := &v1beta1.CustomRun{}
	check(t, yaml.UnmarshalStrict([]byte("{metadata: {name: deep}, spec: {customSpec: "+spec+"}}"), run))
	failure := strings.Repeat("b/in/", 6) + "b/leaf"
	s := &stage{t: t, script: failing(failure), now: opening.Add(time.Hour)}
	s.play(run, opening)

	for flags, want := range map[string]int{"": runtree.MaxPipelineRunsLoaded, "--failed": 7, "--all": 254} {
		out, errOut, _ := s.terminal().run(strings.Fields("describe deep -o json " + flags)...)
		if opened := strings.Count(out, `"tasks":`); opened != want || !strings.Contains(out, `"`+failure+`"`) {
			t.Errorf("%q opened %d PipelineRuns, and should open %d, with the failure's among them. %s", flags, opened, want, errOut)
		}
	}
}

func TestTenThousandIterationsCostFewRequests(t *testing.T) {
	s := perform(t, "shards.yaml", 24*time.Hour, failing("[9950]/load"))
	var requests atomic.Int64
	term := newTerminal(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		s.ServeHTTP(w, request)
	}))
	for command, want := range map[string]string{
		"describe shards":             "exited with code 3",
		"describe shards --failed":    "exited with code 3",
		"describe shards -o json":     `"path": "[9950]/load"`,
		"describe shards [7000]/load": "TaskRun",
		"logs shards --failed":        "[[9950]/load : work] working",
		"logs shards [#41]":           "[[42]/load : work] working",
	} {
		requests.Store(0)
		out, errOut, _ := term.run(strings.Fields(command)...)
		if !strings.Contains(out, want) || requests.Load() > 10 {
			t.Errorf("%s took %d requests, and should print %q:\n%.2000s%s", command, requests.Load(), want, out, errOut)
		}
	}
}

func TestWhatCannotBeReadLeavesTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		pruned, forbidden, want string
	}{
		"pruned PipelineRuns": {pruned: "pipelineruns/", want: "PipelineRun regions-00001-sgo1t is gone"},
		"pruned TaskRuns":     {pruned: "taskruns/", want: "the children of these are gone: fetch, publish"},
		"no right":            {forbidden: "taskruns", want: `user "ann" may not get taskruns`},
	} {
		t.Run(name, func(t *testing.T) {
			s := perform(t, "regions.yaml", time.Hour, failing())
			maps.DeleteFunc(s.tekton, func(path string, _ metav1.Object) bool { return c.pruned != "" && strings.HasPrefix(path, c.pruned) })
			term := newTerminal(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if c.forbidden == "" || !strings.Contains(request.URL.Path, c.forbidden) {
					s.ServeHTTP(w, request)
					return
				}
				why := fmt.Sprintf(`User "ann" cannot get resource %q in API group "tekton.dev" in the namespace "team"`, c.forbidden)
				refuse(w, apierrors.NewForbidden(schema.GroupResource{Resource: c.forbidden}, "", errors.New(why)))
			}))
			if out, errOut, code := term.run("describe", "regions"); code != 0 || !strings.Contains(out, "[ap]") {
				t.Errorf("the iterations are not shown:\n%s%s", out, errOut)
			}
			if out, errOut, _ := term.run("describe", "regions", "[eu]"); !strings.Contains(out, c.want) {
				t.Errorf("want %q in:\n%s%s", c.want, out, errOut)
			}
			term.expectError(`there is no node "[eu]/publish": `+c.want, "logs", "regions", "[eu]/publish")
		})
	}
}
