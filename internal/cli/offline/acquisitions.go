package offline

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
)

// lockID is a Semaphore or a concurrency group.
type lockID struct {
	namespace, name string
	group           bool
	// root numbers the document whose run takes the lock, if the name depends on a param. Such a name is the same lock only within one run.
	root int
}

func (l lockID) String() string {
	if l.group {
		return plan.Lock{Key: l.name, Policy: plan.Queue}.String()
	}
	return plan.Lock{Name: l.name}.String()
}

// acquisition is a place where a lock is taken.
type acquisition struct {
	lock lockID
	in   Document
	at   fragment
	callPath
}

// callPath is how a run gets from its start to a task.
type callPath struct {
	// from is the run or the definition that it starts at.
	from *unstructured.Unstructured
	// guarded is set past a when, which may skip it, and throttled inside a parallelism, which may make it take turns.
	guarded, throttled bool
	// held are the locks that it has taken on the way, outermost first.
	held []*acquisition
	// tasks are those that it has entered.
	tasks []taskIn
	// runs counts the CustomRuns and PipelineRuns that it has started.
	runs int
	// params has the string params whose values are known from the files.
	params map[string]string
}

// taskIn is a task of a graph or a pipeline.
type taskIn struct {
	in          Document
	graph, task fragment
	// after returns the graph's dependenciesIn.
	after func() map[string]map[string]bool
}

// lockWalk lists a file's acquisitions, following references through the library.
type lockWalk struct {
	library library
	found   []*acquisition
	// called has the definitions that another document refers to.
	called map[*unstructured.Unstructured]bool

	root      int
	namespace string
	visits    int
}

// maxVisits ends the walk of a few definitions that each name the next many times.
const maxVisits = 20_000

func (w *lockWalk) document(d Document) {
	w.root, w.namespace, w.visits = w.root+1, d.Object.GetNamespace(), 0
	spec, start := d.root().at("spec"), callPath{from: d.Object, params: map[string]string{}}
	switch kind := d.Object.GetKind(); {
	case d.isTekton() && (kind == tekton.PipelineRunControllerName || kind == tekton.CustomRunControllerName):
		w.body(d, spec, start)
	case all.Kinds.Serves(d.typeMeta()):
		for _, name := range spec.at("params").names() {
			start.params[name] = "$(params." + name + ")"
		}
		w.graph(d, spec, start, true)
	}
}

// graph walks a spec that has tasks, or that runs a pipeline. own is false for a nested graph, whose concurrency key has no effect.
func (w *lockWalk) graph(d Document, spec fragment, r callPath, own bool) {
	if concurrency := spec.at("concurrency"); own && concurrency.isObject() {
		// Only a queue can deadlock. Under the other strategies one of the two runs ends.
		strategy := cmp.Or(concurrency.text("strategy"), string(plan.Queue))
		if key, known := r.expand(concurrency.text("key")); known && key != "" && strategy == string(plan.Queue) {
			r = w.acquire(d, concurrency.at("key"), w.idOf(key, true), r)
		}
	}
	w.body(d, spec, r)
	after := sync.OnceValue(func() map[string]map[string]bool { return dependenciesIn(spec) })
	tasks := slices.Concat(spec.at("tasks").entries(), spec.at("finally").entries())
	guarded := guardedIn(tasks, after)
	for _, task := range tasks {
		w.visits++
		if w.visits > maxVisits {
			return
		}
		task.task = task.text("name")
		inside := r
		inside.tasks = append(slices.Clip(r.tasks), taskIn{d, spec, task, after})
		inside.guarded = r.guarded || guarded[task.task]
		inside.throttled = r.throttled || isThrottled(spec) || isThrottled(task)
		w.body(d, task, w.locks(d, task, inside))
	}
}

func isThrottled(p fragment) bool {
	limit, given := p.value.Fields["parallelism"]
	return given && limit.JSON() != "0"
}

// guardedIn names the tasks that have a when, or come after one that has.
func guardedIn(tasks []fragment, after func() map[string]map[string]bool) map[string]bool {
	const anyWhen = "" // no task's name
	before := map[string]map[string]bool{}
	link := func(earlier, later string) {
		if before[earlier] == nil {
			before[earlier] = map[string]bool{}
		}
		before[earlier][later] = true
	}
	for _, task := range tasks {
		if len(task.at("when").value.Items) > 0 {
			link(anyWhen, task.text("name"))
		}
	}
	if len(before) == 0 {
		return nil
	}
	for later, all := range after() {
		for earlier := range all {
			link(earlier, later)
		}
	}
	return reachableFrom(anyWhen, before)
}

// locks takes a task's locks in the order of their names, as a run does.
func (w *lockWalk) locks(d Document, task fragment, r callPath) callPath {
	written := map[string]fragment{}
	for _, entry := range task.at("locks").entries() {
		if name, known := r.expand(entry.text("name")); known && name != "" {
			written[name] = entry.at("name")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		r = w.acquire(d, written[name], w.idOf(name, false), r)
	}
	return r
}

func (w *lockWalk) idOf(name string, group bool) lockID {
	id := lockID{namespace: w.namespace, name: name, group: group}
	if strings.Contains(name, "$(") {
		id.root = w.root
	}
	return id
}

func (w *lockWalk) acquire(d Document, at fragment, lock lockID, r callPath) callPath {
	taken := &acquisition{lock, d, at, r}
	w.found, r.held = append(w.found, taken), append(slices.Clip(r.held), taken)
	return r
}

// body walks what a task, or a run's spec, runs.
func (w *lockWalk) body(d Document, caller fragment, r callPath) {
	enter := func(d Document, spec fragment, embedded, newRun bool) {
		// In a recursion, a second visit finds the locks that are taken again, and a third finds nothing new.
		visits := 0
		for _, entered := range r.tasks {
			if entered.in.Object == d.Object && entered.graph.field == spec.field {
				visits++
			}
		}
		if !spec.isObject() || visits > 1 {
			return
		}
		inside := r
		inside.params = r.paramsFor(caller, spec, embedded)
		if newRun {
			inside.runs++
		}
		w.graph(d, spec, inside, newRun)
	}
	refer := func(kind string, ref fragment, newRun bool) {
		name, known := r.expand(ref.text("name"))
		if found, ok := w.library.find(compile.DefinitionLookup(kind).Request(name), d); ok && known && ref.text("resolver") == "" {
			if found.Object != r.from {
				w.called[found.Object] = true
			}
			w.visits++
			if w.visits <= maxVisits {
				enter(found, found.root().at("spec"), false, newRun)
			}
		}
	}
	enter(d, caller.at("graphSpec"), true, false)
	refer(cmp.Or(caller.at("graphRef").text("kind"), compile.KindGraph), caller.at("graphRef"), false)
	enter(d, caller.at("pipelineSpec"), true, true)
	refer(compile.KindPipeline, caller.at("pipelineRef"), true)
	for _, ref := range []fragment{caller.at("taskRef"), caller.at("customRef")} {
		if all.Kinds.Serves(ref.typeMeta()) {
			refer(ref.text("kind"), ref, true)
		}
	}
	for _, embedded := range []fragment{caller.at("taskSpec"), caller.at("customSpec")} {
		if all.Kinds.Serves(embedded.typeMeta()) {
			enter(d, embedded.at("spec"), true, true)
		}
	}
}

// paramsFor returns the params that a spec gets from its caller, from what surrounds it, and from its defaults.
func (r callPath) paramsFor(caller, spec fragment, embedded bool) map[string]string {
	params := map[string]string{}
	for _, declared := range spec.at("params").entries() {
		if value := declared.text("default"); value != "" && !strings.Contains(value, "$(") {
			params[declared.text("name")] = value
		}
	}
	if embedded {
		maps.Copy(params, r.params)
	}
	for name := range passedBy(caller, nil).Params {
		delete(params, name)
	}
	for _, passed := range caller.at("params").entries() {
		if value, known := r.expand(passed.text("value")); known && value != "" {
			params[passed.text("name")] = value
		}
	}
	return params
}

var anyReference = regexp.MustCompile(`\$\([^)]*\)`)

// expand reports false for text that only a run could complete.
func (r callPath) expand(text string) (expanded string, known bool) {
	known = true
	return anyReference.ReplaceAllStringFunc(text, func(reference string) string {
		value, ok := r.params[strings.TrimSuffix(strings.TrimPrefix(reference, "$(params."), ")")]
		known = known && ok
		return value
	}), known
}

// String says who takes the lock, and where that is written.
func (a *acquisition) String() string {
	who := strings.TrimSpace(a.in.Object.GetKind() + " " + a.in.name())
	if !a.lock.group {
		who = fmt.Sprintf("task %q of %s", a.at.task, who)
	}
	line, _ := a.in.locate(a.at.field)
	return fmt.Sprintf("%s (line %d)", who, line)
}
