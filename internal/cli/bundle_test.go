package cli

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// emptyNamespace holds nothing, takes whatever is created but one resource, and remembers it.
type emptyNamespace struct {
	refused string
	paths   []string
	created []*unstructured.Unstructured
}

func (e *emptyNamespace) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	object := &unstructured.Unstructured{}
	switch _, path, _ := strings.Cut(request.URL.Path, "/namespaces/"); {
	case object.UnmarshalJSON(body) != nil:
		refuse(w, apierrors.NewNotFound(schema.GroupResource{}, path))
	case path == "team/"+e.refused:
		refuse(w, apierrors.NewBadRequest("the webhook says no"))
	default:
		if !request.URL.Query().Has("dryRun") {
			e.paths, e.created = append(e.paths, path), append(e.created, object)
		}
		answer(w, http.StatusCreated, object)
	}
}

func fixture(t *testing.T, file string, edits ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + file)
	check(t, err)
	return strings.NewReplacer(edits...).Replace(string(data))
}

func TestStartAppliesWhatALoopNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		in, flags, refused, says string
		creates                  []string
	}{
		"the annotation's loops, and nothing else in it": {
			in: fixture(t, "compiled.yaml"), creates: []string{"team/pipelineloops", "team/pipelineruns"}, says: "Not applying ConfigMap settings;",
		},
		"what the run refers to": {
			in: fixture(t, "handwritten.yaml"), creates: []string{"team/pipelineloops", "team/pipelines", "team/tasks", "team/customruns"}, says: "Not applying Task unused;",
		},
		"in the run's namespace": {
			in: fixture(t, "compiled.yaml", "  name: train\n", "  name: train\n  namespace: lab\n"), creates: []string{"lab/pipelineloops", "lab/pipelineruns"},
		},
		"nothing for a run of another kind": {
			in: fixture(t, "pipelinerun.yaml"), creates: []string{"team/pipelineruns"}, says: "Not applying Pipeline nightly;",
		},
		"nothing in a dry run":               {in: fixture(t, "compiled.yaml"), flags: "--dry-run", says: "Would apply PipelineLoop train-folds."},
		"nothing if the run is refused":      {in: fixture(t, "compiled.yaml"), refused: "pipelineruns", says: "Error: the webhook says no"},
		"nothing if a definition is refused": {in: fixture(t, "handwritten.yaml"), refused: "tasks", says: "Error: applying Task greet: the webhook says no"},
		"nothing in another namespace": {
			in:   fixture(t, "compiled.yaml", `{"name": "train-folds"}`, `{"name": "train-folds", "namespace": "other"}`),
			says: `Error: PipelineLoop train-folds is for namespace "other", and the run is in "team"`,
		},
		"nothing if a definition is invalid": {
			in: fixture(t, "compiled.yaml", `"iterateParam"`, `"parallelism": -1, "iterateParam"`), says: "Error: stdin:7: PipelineLoop train-folds, spec.parallelism",
		},
		"nothing if two definitions differ": {in: fixture(t, "handwritten.yaml", "unused", "greet"), says: `several of Task "greet" that differ`},
		"nothing if the annotation is not JSON": {
			in:   fixture(t, "compiled.yaml", `"settings"}}]`, `"settings"}}`),
			says: "Error: stdin:7: PipelineRun train, metadata.annotations.tekton.dev/resource_templates: is not JSON",
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := &emptyNamespace{refused: c.refused}
			term := newTerminal(t, server)
			term.in = c.in
			_, errOut, _ := term.run(strings.Fields("start -f - " + c.flags)...)
			if diff := cmp.Diff(c.creates, server.paths); diff != "" || !strings.Contains(errOut, c.says) {
				t.Errorf("want %q in %q; created (-want +got):\n%s", c.says, errOut, diff)
			}
		})
	}
}

func TestStartSubmitsAsKubeflowDid(t *testing.T) {
	server := &emptyNamespace{}
	term := newTerminal(t, server)
	term.now, term.in = opening, fixture(t, "compiled.yaml", "  name: train\n", "  name: "+strings.Repeat("x", 63)+"\n")
	if _, errOut, code := term.run("start", "-f", "-"); code != 0 {
		t.Fatal(errOut)
	}
	loop, run := server.created[0], server.created[1]
	id := run.GetLabels()["pipeline/runid"]
	name := strings.Repeat("x", 57) + "-" + id[:5]
	if run.GetName() != name || run.GetLabels()["custom.tekton.dev/originalPipelineRun"] != name {
		t.Errorf("the run is %s, with the labels %v", run.GetName(), run.GetLabels())
	}
	for want, object := range map[string]*unstructured.Unstructured{
		`"artifacts/` + name + `"`:                     loop,
		`["echo","` + id + `","` + id + `"]`:           run,
		`"2030-01-31/20300131020000/` + id + `/[[1]]"`: run,
	} {
		if got, err := object.MarshalJSON(); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("want %s in %s (%v)", want, got, err)
		}
	}
}

func TestAnEmbeddedLoopKeepsItsLabels(t *testing.T) {
	term := newTerminal(t, &stage{})
	out, errOut, _ := term.run("start", "everyone", "-f", "testdata/handwritten.yaml", "-p", "who=ann,bob", "--dry-run")
	if !strings.Contains(out, "last-loop-task: greet") || !strings.Contains(errOut, "Would apply Pipeline greeting, Task greet.") {
		t.Errorf("got:\n%s%s", out, errOut)
	}
}
