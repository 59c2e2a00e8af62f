package compiletest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Start is when every run begins.
var Start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// World is a run and what surrounds it. Its texts are YAML.
type World struct {
	// Embedded is the run's customSpec.spec, unless Spec has a customRef.
	Embedded string
	// Spec and Metadata are the CustomRun's.
	Spec, Metadata string
	PodTemplate    *pod.Template
	// Inherited is a compile.Inherited.
	Inherited string
	Configure func(*config.Settings)
	// Library contains the spec of each definition in the namespace, by "Kind/name", and the value of each ConfigMap key.
	Library map[string]string
	// LibraryMetadata contains their labels and annotations.
	LibraryMetadata map[string]string
	// EmptyLibraryAfter is when every definition is deleted.
	EmptyLibraryAfter time.Duration
	// Placements contains the clusters of each Placement.
	Placements Placements
	// Script says how each attempt at a path ends; the last repeats. Any other
	// child succeeds, with its param "in" as its result "out".
	Script map[string][]Child
	// Decisions answer each request for approval, a minute apart.
	Decisions   []engine.Decided
	CancelAfter time.Duration
	// Observe sees the run after each step.
	Observe func(*engine.Run)
}

// Placements is an engine.ClusterSelector in which no other run has children.
type Placements map[string][]string

// Candidates implements engine.ClusterSelector.
func (p Placements) Candidates(placement string) map[string]int {
	idle := map[string]int{}
	for _, cluster := range p[placement] {
		idle[cluster] = 0
	}
	return idle
}

// Child is how one attempt ends, after Takes or else a second.
type Child struct {
	plan.Outcome
	Takes  time.Duration
	inside []innerTask
}

type innerTask struct {
	plan.Task
	after time.Duration
}

// With has one of the child's own tasks end, some time after the launch. One that ends with the child is seen only in its outcome.
func (c Child) With(task string, state plan.State, after time.Duration) Child {
	c.inside = append(slices.Clip(c.inside), innerTask{plan.Task{Name: task, State: state}, after})
	return c
}

func (c Child) tasksBy(age time.Duration) []plan.Task {
	var tasks []plan.Task
	for _, task := range c.inside {
		if task.after <= age {
			tasks = append(tasks, task.Task)
		}
	}
	return tasks
}

// Gives is a success with the result "out".
func Gives(out string) Child {
	return Child{Outcome: plan.Succeed(map[string]plan.Value{"out": plan.Text(out)})}
}

// Fails is a failure for a reason.
func Fails(reason string) Child { return Child{Outcome: plan.Fail(reason, "a step failed")} }

// After returns the same end at another time.
func (c Child) After(takes time.Duration) Child {
	c.Takes = takes
	return c
}

// JSON converts YAML as kubectl does.
func JSON(tb testing.TB, text string) []byte {
	tb.Helper()
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	check(tb, err)
	return data
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (w World) source(tb testing.TB) *compile.Source {
	tb.Helper()
	meta := metav1.ObjectMeta{Name: "run"}
	check(tb, yaml.UnmarshalStrict([]byte(w.Metadata), &meta))
	source := &compile.Source{
		Compiler: compile.Version, Started: Start, Name: meta.Name, Namespace: "team", UID: "run-uid",
		Labels: meta.Labels, Annotations: meta.Annotations, PodTemplate: w.PodTemplate.DeepCopy(), Settings: config.Defaults(),
	}
	check(tb, json.Unmarshal(JSON(tb, w.Spec), &source.Spec))
	check(tb, yaml.UnmarshalStrict([]byte(w.Inherited), &source.Inherited))
	if source.Spec.CustomRef == nil {
		source.Spec.CustomSpec = cmp.Or(source.Spec.CustomSpec, &v1beta1.EmbeddedCustomRunSpec{})
		source.Spec.CustomSpec.Spec.Raw = JSON(tb, w.Embedded)
	}
	if w.Configure != nil {
		w.Configure(&source.Settings)
	}
	return source
}

func (w World) answer(tb testing.TB, request plan.Request, age time.Duration) engine.Event {
	tb.Helper()
	for _, lookup := range []compile.Declaration{compile.ClaimLookup, compile.ParentLookup, compile.ConfigMapDigestLookup, compile.ImageDigestLookup, agentstep.DefaultStoreLookup, agentstep.TektonDefaultsLookup} {
		if lookup.RequestKind() == request.Kind {
			return engine.Answered{Request: request, Answer: lookup.OfflineAnswer(request)}
		}
	}
	if compile.PlacementLookup.Matches(request) {
		answer, err := json.Marshal(w.Placements[request.Name])
		check(tb, err)
		return engine.Answered{Request: request, Answer: answer}
	}
	if text, found := w.Library["ConfigMap/"+request.Name]; found && compile.ConfigMapValueLookup.Matches(request) {
		answer, err := json.Marshal(text)
		check(tb, err)
		return engine.Answered{Request: request, Answer: answer}
	}
	kind, optional := compile.SnapshotKind(request)
	key := kind + "/" + request.Name
	spec, found := w.Library[key]
	if !found || w.EmptyLibraryAfter > 0 && age >= w.EmptyLibraryAfter {
		if optional {
			return engine.Answered{Request: request, Answer: []byte("{}")}
		}
		return engine.Unanswered{Request: request, Outcome: plan.Fail(plan.ReasonNoDefinition, "no %s %s", request.Kind, request.Name)}
	}
	definition := compile.Definition{Spec: runtime.RawExtension{Raw: JSON(tb, spec)}}
	check(tb, json.Unmarshal(JSON(tb, w.LibraryMetadata[key]), &definition))
	answer, err := json.Marshal(definition)
	check(tb, err)
	return engine.Answered{Request: request, Answer: answer}
}

func (w World) scripted(path string, attempt int, object plan.Object) Child {
	if script := w.Script[path]; len(script) > 0 {
		return script[min(attempt, len(script)-1)]
	}
	results := map[string]plan.Value{}
	for _, param := range paramsOf(object) {
		if param.Name == "in" {
			results["out"] = children.FromTekton(param.Value)
		}
	}
	return Child{Outcome: plan.Succeed(results)}
}

func paramsOf(object plan.Object) tektonv1.Params {
	switch run := object.(type) {
	case *children.Remote:
		return paramsOf(run.Object)
	case *tektonv1.TaskRun:
		return run.Spec.Params
	case *tektonv1.PipelineRun:
		return run.Spec.Params
	case *v1beta1.CustomRun:
		return children.Params(run.Spec.Params)
	default:
		return nil
	}
}

// show writes a param as JSON, and a string bare unless it could be taken for an array or object.
func show(param tektonv1.Param) string {
	value := children.FromTekton(param.Value)
	if strings.IndexAny(value.Text, "[{") == 0 {
		return "'" + value.Text + "'"
	}
	return value.String()
}
