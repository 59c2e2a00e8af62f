package reuse_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonfake "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/fake"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/reuse"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftfake "weft.dev/weft/pkg/client/clientset/versioned/fake"
)

const namespace = "team"

// world is a namespace in which Graphs run one after another, through the real compiler, engine, resolver and Finder.
type world struct {
	*testing.T
	now     time.Time
	tekton  *tektonfake.Clientset
	weft    *weftfake.Clientset
	objects *dynamicfake.FakeDynamicClient
	index   cache.Indexer
	cache   *reuse.Cache
	pods    *pods
	// digests is the registry, and lookUps counts what it was asked.
	digests map[string]string
	lookUps int
	// execute does a child's work. By default that succeeds, unless the request lists it as failing.
	execute func(path string, child plan.Object) plan.Outcome
	// onRecord and onParentTask see what happens, if set.
	onRecord     func(engine.Record)
	onParentTask func(parentTask)
	runs         int
	deleted      map[string]bool
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{
		T: t, now: compiletest.Start, digests: map[string]string{}, deleted: map[string]bool{}, index: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}),
		tekton: tektonfake.NewSimpleClientset(), weft: weftfake.NewSimpleClientset(), objects: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme()),
	}
	version := 0
	w.weft.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if write, ok := action.(clienttesting.CreateAction); ok {
			version++
			write.GetObject().(metav1.Object).SetResourceVersion(strconv.Itoa(version))
		}
		return false, nil, nil
	})
	var err error
	w.cache, err = reuse.NewCache(w.weft, w.index)
	w.must(err)
	w.pods = newPods(w)
	w.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, uid: first}}`)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// apply creates or replaces objects.
func (w *world) apply(manifests ...string) {
	w.Helper()
	for _, manifest := range manifests {
		object := &unstructured.Unstructured{}
		w.must(object.UnmarshalJSON(compiletest.JSON(w, manifest)))
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		client := w.objects.Resource(resource).Namespace(namespace)
		if _, err := client.Update(w.Context(), object, metav1.UpdateOptions{}); err != nil {
			_, err = client.Create(w.Context(), object, metav1.CreateOptions{})
			w.must(err)
		}
	}
}

// request starts a Graph whose workspace w is a claim.
type request struct {
	// rerun is the annotation resume-rerun.
	rerun string
	graph string
	// named is the Graph's name, and "main" by default.
	named string
	// claim is "data" by default.
	claim          string
	resume, ignore string
	retries        int
	failing        string
	annotations    map[string]string
	// parent holds the other tasks of a PipelineRun around it, which mount the same claim.
	parent []parentTask
	// meanwhile is called while the child at a path runs.
	meanwhile map[string]func()
	// aborted aborts the run as its first child ends.
	aborted bool
	// embedded puts the Graph in the run.
	embedded bool
	// fetched is the Task that a resolver gives.
	fetched string
	// whileQueued is called before it gets its turn in its concurrency group.
	whileQueued func()
}

type parentTask struct {
	name, subPath            string
	readOnly, after, skipped bool
}

type result struct {
	name string
	*engine.Inspection
	// ran holds the path of each child in turn, and children the last that each path built.
	ran      []string
	children map[string]plan.Object
}

func (w *world) run(r request) result {
	w.Helper()
	w.runs++
	name := "run" + strconv.Itoa(w.runs)
	run := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, UID: types.UID(name), Annotations: r.annotations}}
	if r.resume != "" {
		run.Annotations = map[string]string{weft.ResumeFromAnnotation: r.resume, weft.ResumeIgnoreChangesAnnotation: r.ignore, weft.ResumeRerunAnnotation: r.rerun}
	}
	run.Spec = v1beta1.CustomRunSpec{
		Retries:    r.retries,
		Workspaces: []v1beta1.WorkspaceBinding{v1beta1.WorkspaceBinding(r.binding(""))},
		CustomRef:  &v1beta1.TaskRef{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: compile.KindGraph, Name: cmp.Or(r.named, "main")},
	}
	w.apply(`{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: ` + run.Spec.CustomRef.Name + `}, spec: ` +
		string(compiletest.JSON(w, "workspaces: [{name: w}]\n"+r.graph)) + `}`)
	if r.embedded {
		run.Spec.CustomRef, run.Spec.CustomSpec = nil, &v1beta1.EmbeddedCustomRunSpec{
			TypeMeta: runtime.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: compile.KindGraph},
			Spec:     runtime.RawExtension{Raw: compiletest.JSON(w, "workspaces: [{name: w}]\n"+r.graph)},
		}
	}
	parent := w.startParent(r, run)
	w.runParentTasks(r, parent, false)
	run.Status.InitializeConditions()
	runs := w.tekton.TektonV1beta1().CustomRuns(namespace)
	_, err := runs.Create(w.Context(), run, metav1.CreateOptions{})
	w.must(err)

	w.must(w.pods.runs.Add(run))
	played := w.play(r, run)
	run.Status.MarkCustomRunFailed("Ended", "the journal has the outcome")
	run.Status.CompletionTime = &metav1.Time{Time: w.now}
	if !w.deleted[name] {
		_, err = runs.Update(w.Context(), run, metav1.UpdateOptions{})
		w.must(err)
	}
	w.runParentTasks(r, parent, true)
	w.pods.record()
	w.now = w.now.Add(time.Minute)
	return played
}

// delete removes a run, and its journal as the garbage collector would.
func (w *world) delete(run string) {
	w.Helper()
	w.deleted[run] = true
	w.pods.record()
	w.must(w.tekton.TektonV1beta1().CustomRuns(namespace).Delete(w.Context(), run, metav1.DeleteOptions{}))
	journals := w.weft.WeftV1alpha1().Journals(namespace)
	list, err := journals.List(w.Context(), metav1.ListOptions{})
	w.must(err)
	for _, segment := range list.Items {
		if segment.OwnerReferences[0].Name == run {
			w.must(journals.Delete(w.Context(), segment.Name, metav1.DeleteOptions{}))
		}
	}
}

func (r request) binding(subPath string) tektonv1.WorkspaceBinding {
	return tektonv1.WorkspaceBinding{Name: "w", SubPath: subPath, PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: cmp.Or(r.claim, "data")}}
}

func (task parentTask) spec() tektonv1.TaskSpec {
	return tektonv1.TaskSpec{Workspaces: []tektonv1.WorkspaceDeclaration{{Name: "w", ReadOnly: task.readOnly}}}
}

func (w *world) startParent(r request, run *v1beta1.CustomRun) *tektonv1.PipelineRun {
	if len(r.parent) == 0 {
		return nil
	}
	parent := &tektonv1.PipelineRun{ObjectMeta: metav1.ObjectMeta{Name: "ci-" + run.Name, Namespace: namespace, UID: "ci-" + run.UID}}
	parent.Spec.Workspaces, parent.Status.PipelineSpec = []tektonv1.WorkspaceBinding{r.binding("")}, &tektonv1.PipelineSpec{}
	for _, task := range r.parent {
		parent.Status.PipelineSpec.Tasks = append(parent.Status.PipelineSpec.Tasks, tektonv1.PipelineTask{
			Name: task.name, TaskSpec: &tektonv1.EmbeddedTask{TaskSpec: task.spec()},
			Workspaces: []tektonv1.WorkspacePipelineTaskBinding{{Name: "w", SubPath: task.subPath}},
		})
	}
	_, err := w.tekton.TektonV1().PipelineRuns(namespace).Create(w.Context(), parent, metav1.CreateOptions{})
	w.must(err)
	adopt(parent, "graph", &run.ObjectMeta)
	return parent
}

func adopt(parent *tektonv1.PipelineRun, task string, child *metav1.ObjectMeta) {
	child.Labels = map[string]string{tekton.PipelineRunLabelKey: parent.Name, tekton.PipelineTaskLabelKey: task}
	child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GetGroupVersionKind())}
}

func (w *world) runParentTasks(r request, parent *tektonv1.PipelineRun, after bool) {
	for _, task := range r.parent {
		switch {
		case task.after != after:
			continue
		case task.skipped:
			parent.Status.SkippedTasks = append(parent.Status.SkippedTasks, tektonv1.SkippedTask{Name: task.name})
		default:
			w.runParentTask(r, parent, task)
		}
		_, err := w.tekton.TektonV1().PipelineRuns(namespace).Update(w.Context(), parent, metav1.UpdateOptions{})
		w.must(err)
	}
}

func (w *world) runParentTask(r request, parent *tektonv1.PipelineRun, task parentTask) {
	w.now = w.now.Add(2 * time.Second)
	child := &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: parent.Name + "-" + task.name, Namespace: namespace}}
	adopt(parent, task.name, &child.ObjectMeta)
	child.Spec.Workspaces, child.Spec.TaskRef = []tektonv1.WorkspaceBinding{r.binding(task.subPath)}, &tektonv1.TaskRef{ResolverRef: tektonv1.ResolverRef{Resolver: "hub"}}
	child.Status.MarkResourceFailed("Ended", context.Canceled)
	child.Status.TaskSpec, child.Status.PodName, child.Status.CompletionTime = new(task.spec()), "pod", &metav1.Time{Time: w.now}
	_, err := w.tekton.TektonV1().TaskRuns(namespace).Create(w.Context(), child, metav1.CreateOptions{})
	w.must(err)
	parent.Status.ChildReferences = append(parent.Status.ChildReferences, tektonv1.ChildStatusReference{Name: child.Name, PipelineTaskName: task.name})
	if w.onParentTask != nil {
		w.onParentTask(task)
	}
}

func (w *world) journals(string) journal.Store { return w.weft.WeftV1alpha1().Journals(namespace) }

func (w *world) answer(ctx context.Context, run *v1beta1.CustomRun, request plan.Request) ([]byte, error) {
	handlers := all.Kinds.Handlers.With(resolve.Handle(compile.ImageDigestLookup, func(_ context.Context, _ resolve.Call, image compile.Image) (compile.Digest, error) {
		w.lookUps++
		digest := w.digests[image.Reference]
		return compile.Digest{Digest: digest, Unreadable: digest == ""}, nil
	}))
	return resolve.Resolver{Tekton: w.tekton, Dynamic: w.objects, Handlers: handlers}.Answer(ctx, run, request)
}

// play ends one child every two seconds, oldest first, and stores the journal before another run can look, and at the end.
func (w *world) play(r request, run *v1beta1.CustomRun) result {
	w.Helper()
	source := &compile.Source{
		Compiler: compile.Version, Started: w.now, Name: run.Name, Namespace: namespace, UID: run.UID,
		Labels: run.Labels, Annotations: run.Annotations, Spec: run.Spec, Settings: config.Defaults(),
	}
	finder := &reuse.Finder{Run: run, Source: source, Cache: w.cache, Pods: w.pods.Watcher, Now: func() time.Time { return w.now }, Cluster: reuse.Cluster{
		Tekton: w.tekton, Journals: w.journals, Answer: w.answer,
		CompilerFor: func(*v1beta1.CustomRunSpec) compile.Compiler { return graph.Compile },
	}}
	live, err := journal.Batch{Source: source}.Replay(graph.Compile, engine.Hooks{Successes: finder})
	w.must(err)

	played := result{name: run.Name, children: map[string]plan.Object{}}
	stored, _, err := journal.Open(w.Context(), w.journals(namespace), run, 0)
	w.must(err)
	unstored := journal.Batch{Source: source}
	flush := func() {
		w.must(stored.Append(unstored))
		w.must(stored.Flush(w.Context()))
		unstored = journal.Batch{}
	}
	var records []engine.Record
	var events []engine.Event
	var running []engine.Launch
	serving := map[string]bool{}
	for !live.Done() {
		out := live.Step(w.now, events...)
		records, running, events = append(records, out.Records...), append(running, out.Launches...), w.settle(finder, out, live)
		events, unstored.Records = append(events, r.grants(live)...), append(unstored.Records, out.Records...)
		switch {
		case len(events) > 0 || live.Done():
		case len(out.Cancels) > 0 && serving[out.Cancels[0]]:
			for _, name := range out.Cancels {
				events = append(events, engine.Finished{Child: name, Outcome: plan.Fail(plan.ReasonCancelled, "it was cancelled")})
			}
		case len(running) > 0 && running[0].Service:
			w.now, serving[running[0].Name], played.ran = w.now.Add(time.Second), true, append(played.ran, running[0].Path)
			events, running = []engine.Event{engine.Ready{Child: running[0].Name, Results: map[string]plan.Value{"ip": plan.Text(run.Name)}}}, running[1:]
		case len(running) > 0:
			if r.meanwhile[running[0].Path] != nil {
				flush()
			}
			events, running = []engine.Event{w.finish(r, running[0], &played)}, running[1:]
			if r.aborted {
				events = append([]engine.Event{engine.StopRun{Stop: plan.Stop{Mode: plan.Abort, State: plan.Cancelled}}}, events...)
			}
		case out.Wake.IsZero():
			w.Fatalf("%s hangs after %q", run.Name, played.ran)
		default:
			w.now = out.Wake
		}
	}
	if !w.deleted[run.Name] {
		flush()
	}
	played.Inspection, err = engine.Inspect(compile.Root(source, graph.Compile), source.EngineConfig(), records, engine.Controls{})
	w.must(err)
	return played
}

func (r request) grants(live *engine.Run) (events []engine.Event) {
	tickets, _ := live.Tickets()
	for _, ticket := range tickets {
		if ticket.Granted {
			continue
		}
		if r.whileQueued != nil {
			r.whileQueued()
		}
		events = append(events, engine.Granted{Ticket: ticket.Number})
	}
	return events
}

// settle tells the cache of a step, a little at a time, and answers its requests.
func (w *world) settle(finder *reuse.Finder, out engine.Output, live *engine.Run) (answers []engine.Event) {
	var backlog reuse.Backlog
	for backlog.Add(out, live); !backlog.Empty(); {
		w.must(backlog.Send(w.Context(), finder, 2, w.now))
	}
	entries, err := w.weft.WeftV1alpha1().CacheEntries(namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	for i := range entries.Items {
		w.must(w.index.Update(&entries.Items[i]))
	}
	w.pods.record()
	for _, record := range out.Records {
		if w.onRecord != nil {
			w.onRecord(record)
		}
	}
	for _, request := range out.Requests {
		answer, err := w.answer(w.Context(), finder.Run, request)
		w.must(err)
		w.must(finder.OnAnswer(w.Context(), request, answer))
		answers = append(answers, engine.Answered{Request: request, Answer: answer})
	}
	return answers
}

func (w *world) finish(r request, launch engine.Launch, played *result) engine.Event {
	child, err := launch.Child.Build(launch.Attempt)
	w.must(err)
	if taskRun, isTaskRun := child.(*tektonv1.TaskRun); isTaskRun && r.fetched != "" {
		w.must(json.Unmarshal(compiletest.JSON(w, r.fetched), &taskRun.Status.TaskSpec))
		_, err = w.tekton.TektonV1().TaskRuns(namespace).Create(w.Context(), taskRun, metav1.CreateOptions{})
		w.must(err)
	}
	w.now = w.now.Add(2 * time.Second)
	if meanwhile := r.meanwhile[launch.Path]; meanwhile != nil {
		meanwhile()
	}
	outcome := plan.Succeed(nil)
	// A path that is listed once fails once.
	tried := len(slices.DeleteFunc(slices.Clone(played.ran), func(path string) bool { return path != launch.Path }))
	if w.execute != nil {
		outcome = w.execute(launch.Path, child)
	} else if tried < strings.Count(" "+strings.ReplaceAll(r.failing, " ", "  ")+" ", " "+launch.Path+" ") {
		outcome = plan.Fail(plan.ReasonFailed, "a step failed")
	}
	played.ran, played.children[launch.Path] = append(played.ran, launch.Path), child
	return engine.Finished{Child: launch.Name, Outcome: outcome}
}

// expect runs, and compares the paths that ran. Each of whys is a path, a colon, and a part of why it was not reused.
func (w *world) expect(r request, ran string, whys ...string) result {
	w.Helper()
	played := w.run(r)
	if got := strings.Join(played.ran, " "); got != ran {
		w.Fatalf("%s ran %q, want %q; it ended as %+v\n%s", played.name, got, ran, played.Root.Outcome, played.whys())
	}
	for _, why := range whys {
		path, want, _ := strings.Cut(why, ": ")
		if got := played.Find(path).NotReused; !strings.Contains(got, want) {
			w.Errorf("%s did not reuse %s because %q, want %q", played.name, path, got, want)
		}
	}
	return played
}

func (r result) leaves() []*engine.View {
	leaves := []*engine.View{r.Root}
	for i := 0; i < len(leaves); i++ {
		leaves = append(leaves, leaves[i].Parts...)
	}
	return slices.DeleteFunc(leaves, func(view *engine.View) bool { return len(view.Parts) > 0 || view.IsLoop })
}

func (r result) whys() string {
	var lines []string
	for _, leaf := range r.leaves() {
		lines = append(lines, fmt.Sprintf("  %s %s: %s", leaf.Path, leaf.Outcome.State, cmp.Or(leaf.ReusedFrom, leaf.NotReused)))
	}
	return strings.Join(lines, "\n")
}
