package apiserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	typedv1 "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/typed/pipeline/v1"
	typedv1beta1 "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/typed/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/pkg/apis/weft"
	weftclient "weft.dev/weft/pkg/client/clientset/versioned"
	typedweft "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// world is one test's namespace. Its helpers act on the CustomRun named runName.
type world struct {
	*testing.T
	server    *server
	namespace string
	// settings is config-defaults, for the replicas that start from now on.
	settings map[string]string

	kube         kubernetes.Interface
	runs         typedv1beta1.CustomRunInterface
	taskRuns     typedv1.TaskRunInterface
	pipelineRuns typedv1.PipelineRunInterface
	journals     typedweft.JournalInterface

	mutex sync.Mutex
	// created has every child that any replica made, deleted ones too.
	created []metav1.ObjectMeta
	// taken has the request and the name of each.
	taken []string
}

const runName = "nightly"

const workTask = `
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: work}
spec:
  params: [{name: input, type: string, default: ""}]
  results: [{name: output, type: string}]
  steps: [{name: work, image: "busybox:1.36", script: echo first}]
`

// The Graphs that many tests run.
const (
	chain = `
tasks:
- {name: first, taskRef: {name: work}}
- {name: second, taskRef: {name: work}, runAfter: [first]}
`
	retriedWithFinally = `
tasks:
- {name: flaky, taskRef: {name: work}, retries: 1}
- {name: next, taskRef: {name: work}, runAfter: [flaky]}
finally:
- {name: clean, taskRef: {name: work}}
`
)

func newWorld(t *testing.T) *world {
	t.Helper()
	needPrograms(t)
	t.Parallel()
	return newNamespace(t)
}

func newNamespace(t *testing.T) *world {
	t.Helper()
	return hubServer.newNamespace(t)
}

func (s *server) newNamespace(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, server: s, settings: map[string]string{}, kube: kubernetes.NewForConfigOrDie(s.admin)}
	namespace, err := w.kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	w.must(err)
	tekton := tektonclient.NewForConfigOrDie(s.admin)
	w.namespace = namespace.Name
	w.runs = tekton.TektonV1beta1().CustomRuns(w.namespace)
	w.taskRuns, w.pipelineRuns = tekton.TektonV1().TaskRuns(w.namespace), tekton.TektonV1().PipelineRuns(w.namespace)
	w.journals = weftclient.NewForConfigOrDie(s.admin).WeftV1alpha1().Journals(w.namespace)
	w.create(workTask)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// witness holds every test to the first rule of the run: no child is created twice.
func (w *world) witness(c call) {
	if c.code != http.StatusCreated || strings.Contains(c.url, "dryRun=") || !strings.HasSuffix(c.action, "runs") && c.action != createWork {
		return
	}
	var child metav1.PartialObjectMetadata
	if err := json.Unmarshal(c.body, &child); err != nil {
		w.Errorf("reading a child: %v", err)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if slices.Contains(w.taken, c.action+child.Name) {
		w.Errorf("%s was created twice", child.Name)
	}
	w.created, w.taken = append(w.created, child.ObjectMeta), append(w.taken, c.action+child.Name)
}

func pathOf(child metav1.Object) string { return child.GetAnnotations()[weft.PathAnnotation] }

// wantCreated checks the paths of all the children so far, in the order of their creation.
func (w *world) wantCreated(want ...string) {
	w.Helper()
	var got []string
	// The test can see a child a moment before the controller has its answer.
	w.eventually(fmt.Sprintf("the children %q", want), func() bool {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		got = nil
		for _, child := range w.created {
			got = append(got, pathOf(&child))
		}
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		w.Fatalf("created %q, want %q", got, want)
	}
}

func (w *world) create(documents string) {
	w.Helper()
	objects, err := harness.Parse(documents)
	w.must(err)
	for _, object := range objects {
		_, err := dynamic.NewForConfigOrDie(w.server.admin).Resource(resourceOf(object)).Namespace(w.namespace).Create(w.Context(), object, metav1.CreateOptions{})
		w.must(err)
	}
}

// submit creates the run, with a Graph's spec embedded.
func (w *world) submit(graph string, edits ...func(*v1beta1.CustomRun)) {
	w.Helper()
	embedded := &v1beta1.EmbeddedCustomRunSpec{}
	embedded.APIVersion, embedded.Kind = "weft.dev/v1alpha1", "Graph"
	var err error
	embedded.Spec.Raw, err = yaml.YAMLToJSON([]byte(graph))
	w.must(err)
	run := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: runName}, Spec: v1beta1.CustomRunSpec{CustomSpec: embedded}}
	for _, edit := range edits {
		edit(run)
	}
	_, err = w.runs.Create(w.Context(), run, metav1.CreateOptions{})
	w.must(err)
}

func named(name string) func(*v1beta1.CustomRun) {
	return func(run *v1beta1.CustomRun) { run.Name = name }
}

func (w *world) run() *v1beta1.CustomRun {
	w.Helper()
	return w.runNamed(runName)
}

func (w *world) runNamed(name string) *v1beta1.CustomRun {
	w.Helper()
	run, err := w.runs.Get(w.Context(), name, metav1.GetOptions{})
	w.must(err)
	return run
}

func (w *world) patch(patch string) {
	w.Helper()
	_, err := w.runs.Patch(w.Context(), runName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.must(err)
}

func (w *world) cancel() {
	w.Helper()
	w.patch(`{"spec":{"status":"RunCancelled"}}`)
}

func (w *world) annotate(key, value string) {
	w.Helper()
	w.patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

func conditionOf(run *v1beta1.CustomRun) apis.Condition {
	if condition := run.Status.GetCondition(apis.ConditionSucceeded); condition != nil {
		return *condition
	}
	return apis.Condition{}
}

func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for %s; the run is at %+v", what, conditionOf(w.run()))
		}
	}
}

// awaitStatus waits until the unfinished run's reason and message hold some text.
func (w *world) awaitStatus(text string) {
	w.Helper()
	w.eventually(fmt.Sprintf("the status to say %q", text), func() bool {
		w.Helper()
		run := w.run()
		condition := conditionOf(run)
		if run.IsDone() {
			w.Fatalf("the run ended before it said %q: %+v", text, condition)
		}
		return strings.Contains(condition.Reason+": "+condition.Message, text)
	})
}

// awaitEnd waits for the run to finish, and checks its reason and a part of its message.
func (w *world) awaitEnd(reason, message string) *v1beta1.CustomRun {
	w.Helper()
	var run *v1beta1.CustomRun
	w.eventually("the run to end", func() bool { run = w.run(); return run.IsDone() })
	if got := conditionOf(run); got.Reason != reason || !strings.Contains(got.Message, message) || got.IsTrue() != (reason == "Succeeded") {
		w.Fatalf("the run ended as %s %s %q, want %s and %q", got.Status, got.Reason, got.Message, reason, message)
	}
	return run
}

// settle runs a small Graph of its own to the end, which shows that the controller has seen all earlier CustomRun events.
func (w *world) settle() {
	w.Helper()
	var name string
	w.submit(`tasks: [{name: nap, wait: {duration: 200ms}}]`, func(run *v1beta1.CustomRun) {
		name = fmt.Sprint("settle-", time.Now().UnixNano())
		run.Name = name
	})
	w.eventually("a later run to succeed", func() bool { return w.runNamed(name).IsSuccessful() })
}
