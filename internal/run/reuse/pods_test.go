package reuse_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/pkg/apis/weft"
)

// pods plays the informers of a podwrites.Watcher, and the controller that writes its ClaimHistories.
type pods struct {
	*podwrites.Watcher
	world           *world
	index           cache.Indexer
	histories, runs cache.Store
}

func newPods(w *world) *pods {
	p := &pods{world: w, histories: cache.NewStore(cache.MetaNamespaceKeyFunc), runs: cache.NewStore(cache.MetaNamespaceKeyFunc)}
	p.restart()
	return p
}

// restart forgets every pod, as if each was deleted while no controller ran.
func (p *pods) restart() {
	p.index = cache.NewIndexer(cache.MetaNamespaceKeyFunc, podwrites.Indexers)
	p.Watcher = podwrites.New(p, p.index, p.histories, p.runs)
}

func (p *pods) Now() time.Time                  { return p.world.now }
func (p *pods) Since(t time.Time) time.Duration { return p.world.now.Sub(t) }

func (p *pods) record() {
	w := p.world
	client := w.weft.WeftV1alpha1().ClaimHistories(namespace)
	list, err := client.List(w.Context(), metav1.ListOptions{})
	w.must(err)
	for _, history := range list.Items {
		p.Record(&history)
		for i, writer := range history.Spec.Writers {
			run, _, _ := p.runs.GetByKey(namespace + "/" + writer.Run)
			over := w.deleted[writer.Run] || run.(*v1beta1.CustomRun).IsDone()
			if writer.Ended == nil && over && !p.MayStillWrite(wiring.Key(&history), writer.UID) {
				history.Spec.Writers[i].Ended = new(metav1.NewMicroTime(w.now))
			}
		}
		_, err := client.Update(w.Context(), &history, metav1.UpdateOptions{})
		w.must(err)
		w.must(p.histories.Update(&history))
	}
}

// start runs a pod that mounts the claim data, for the run if one is named. It returns what ends the pod, and what deletes it.
func (p *pods) start(name, run, mount string) (end, remove func()) {
	w, pod := p.world, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, UID: types.UID(name)}}
	if run != "" {
		pod.Labels = map[string]string{weft.RunLabel: run, weft.BeneathLabelPrefix + run: ""}
	}
	w.must(json.Unmarshal(compiletest.JSON(w, `{nodeName: node, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], containers: [{volumeMounts: [{name: v, `+mount+`}]}]}`), &pod.Spec))
	events := p.PodEvents(func(types.NamespacedName) {})
	var last any
	store := func() {
		next, err := p.Transform(pod)
		w.must(err)
		w.must(p.index.Update(next))
		if last == nil {
			events.OnAdd(next, false)
		} else {
			events.OnUpdate(last, next)
		}
		last, w.now = next, w.now.Add(time.Millisecond)
	}
	store()
	return func() {
			pod.Status.Phase = corev1.PodSucceeded
			store()
		}, func() {
			w.must(p.index.Delete(last))
			events.OnDelete(last)
			w.now = w.now.Add(time.Millisecond)
		}
}

// write runs a pod of no run to its end, and deletes it.
func (p *pods) write(mount string) {
	end, remove := p.start("etl", "", mount)
	end()
	remove()
}

const byPod = `: pod etl has had claim "data" writable since that success began`

func TestAPodOfNoRunUndoesASuccess(t *testing.T) {
	train := request{graph: tasks(`{name: train, cache: {}, ` + reader + `}`)}
	for name, write := range map[string]func(*pods){
		"one that has ended":   func(p *pods) { end, _ := p.start("etl", "", ""); end() },
		"one that was deleted": func(p *pods) { p.write("") },
		"one that never ended": func(p *pods) { _, remove := p.start("etl", "", ""); remove() },
		"one before a restart": func(p *pods) { p.write(""); p.record(); p.restart() },
		"one that went meanwhile": func(p *pods) {
			p.start("etl", "", "")
			p.record()
			p.restart()
			p.record()
			p.world.now = p.world.now.Add(time.Second)
		},
		"one of a deleted run": func(p *pods) { end, _ := p.start("etl", "gone", ""); end() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.expect(train, "train")
			w.expect(train, "")
			write(w.pods)
			w.expect(train, "train", "train"+byPod)
			w.expect(train, "")
		})
	}
	t.Run("one that wrote while the task read", func(t *testing.T) {
		w, meanwhile := newWorld(t), train
		meanwhile.meanwhile = map[string]func(){"train": func() { w.pods.write(""); w.now = w.now.Add(time.Minute) }}
		w.expect(meanwhile, "train")
		w.expect(train, "train", "train"+byPod)
		w.expect(train, "")
	})
	t.Run("one that goes on", func(t *testing.T) {
		w := newWorld(t)
		end, _ := w.pods.start("etl", "", "")
		w.expect(train, "train")
		w.expect(train, "train", "train"+byPod)
		end()
		w.expect(train, "train", "train"+byPod)
		w.expect(train, "")
	})
}

func TestAPodUndoesOnlyTheFoldersThatItMayWrite(t *testing.T) {
	for mount, ran := range map[string]string{
		"": "build", "subPath: a": "build", "subPath: ./a/b/c/": "build", "subPathExpr: $(POD)": "build", "subPath: a/bc": "", "readOnly: true": "",
	} {
		w, build := newWorld(t), building("k", writerIn("a/b"))
		w.run(build)
		w.pods.write(mount)
		w.expect(build, ran)
	}
}

func TestAResumeSeesAPodOfNoRun(t *testing.T) {
	w, r := newWorld(t), request{graph: tasks(`{name: first, `+reader+`}`, failing), failing: "last"}
	w.run(r)
	r.resume = "run1"
	w.expect(r, "last")
	w.pods.write("")
	w.pods.record()
	w.pods.restart()
	r.resume = "run2"
	w.expect(r, "first last", "first"+byPod)
	r.ignore = "first"
	if trusted := w.expect(r, "last").Find("first").Trusted; len(trusted) != 1 || !strings.Contains(trusted[0], "pod etl") {
		t.Errorf("--ignore-changes took %q on trust", trusted)
	}
}

func TestARunsOwnPodsUndoNothing(t *testing.T) {
	w, r := newWorld(t), request{graph: tasks(`{name: build, cache: {}, `+writer+`}`, `{name: test, runAfter: [build], `+writer+`}`)}
	var ends []func()
	run := func(name string) func() {
		return func() { _, remove := w.pods.start(name, "run1", ""); ends = append(ends, remove) }
	}
	first := r
	first.meanwhile = map[string]func(){"build": run("build"), "test": run("test")}
	w.expect(first, "build test")
	// As Tekton deletes the pod of a task that has timed out.
	for _, remove := range ends {
		remove()
	}
	w.expect(r, "test")
}

func TestARunThatIsDeletedHalfwayUndoesOnlyItsOwnFolders(t *testing.T) {
	for folder, ran := range map[string]string{"other": "last", "keep/inner": "first last"} {
		w, r := newWorld(t), request{graph: tasks(`{name: first, `+writerIn("keep")+`}`, failing), failing: "last"}
		w.run(r)
		r.resume = "run1"
		w.run(request{named: "other", graph: tasks(`{name: other, ` + writerIn(folder) + `}`), meanwhile: map[string]func(){"other": func() {
			w.delete("run2")
			w.expect(r, ran)
		}}})
	}
}

func TestARunThatWasDeletedHalfwayCostsNoLaterMiss(t *testing.T) {
	w, build := newWorld(t), building("k", writer)
	w.run(request{named: "other", graph: tasks(`{name: other, ` + writer + `}`), meanwhile: map[string]func(){"other": func() {
		w.delete("run1")
		w.now = w.now.Add(time.Second)
		w.expect(build, "build")
		w.expect(build, "")
	}}})
}

func TestARetrySeesWhatOthersWroteMeanwhile(t *testing.T) {
	other := func(mount string) func(*world) {
		return func(w *world) { w.run(request{named: "other", graph: tasks(`{name: other, ` + mount + `}`)}) }
	}
	for name, c := range map[string]struct {
		meanwhile func(*world)
		why       string
	}{
		"a pod":                   {func(w *world) { w.pods.write("") }, byPod},
		"another run":             {other(writer), `: run run2 had claim "data" writable after that success`},
		"a gap in the watch":      {func(w *world) { w.pods.loseEvents() }, byGap},
		"a pod in another folder": {meanwhile: func(w *world) { w.pods.write("subPath: other") }},
		"a run in another folder": {meanwhile: other(writerIn("other"))},
		"a run that only reads":   {meanwhile: other(reader)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := request{graph: tasks(`{name: first, `+writerIn("own")+`}`, failing), failing: "last", retries: 1}
			r.meanwhile = map[string]func(){"last": sync.OnceFunc(func() { c.meanwhile(w) })}
			if c.why == "" {
				w.expect(r, "first last last")
			} else {
				w.expect(r, "first last first last", "first"+c.why)
			}
		})
	}
}

func TestAResumeSeesARunThatWritesAfterItsStart(t *testing.T) {
	w := newWorld(t)
	// The wait for its turn delays the reuse check of second[b].
	r := request{failing: "second[a]", graph: tasks(`{name: second, forEach: {items: [a, b]}, parallelism: 1, onFailure: continue, `+reader+`}`, `{name: last, runAfter: [second], taskSpec: {steps: [{image: "busybox:1", script: last}]}}`)}
	w.run(r)
	r.resume, r.failing = "run1", ""
	r.meanwhile = map[string]func(){"second[a]": func() { w.run(request{named: "other", graph: tasks(`{name: other, ` + writer + `}`)}) }}
	w.expect(r, "second[a] second[b] last", `second[b]: run run3 had claim "data" writable`)
}

func TestAResumeKeepsWhatAWaitingRunWroteBefore(t *testing.T) {
	w, r := newWorld(t), request{graph: tasks(`{name: first, `+reader+`}`, failing), failing: "last"}
	waits := `{name: waits, runAfter: [other], taskSpec: {steps: [{image: "busybox:1", script: wait}]}}`
	w.run(request{named: "other", graph: tasks(`{name: other, `+writer+`}`, waits), meanwhile: map[string]func(){"waits": func() {
		w.run(r)
		r.resume = "run2"
		w.expect(r, "last")
	}}})
}

const byGap = ": Weft could not watch pods for a while"

// loseEvents plays a start that finds no checkpoint.
func (p *pods) loseEvents() {
	p.world.now = p.world.now.Add(time.Second)
	p.world.must(p.Replay(p.world.Context(), nil, ""))
	p.world.now = p.world.now.Add(time.Second)
}

func TestAGapInThePodWatchUndoesEarlierSuccessesOnce(t *testing.T) {
	w, r := newWorld(t), request{graph: tasks(`{name: train, cache: {}, `+reader+`}`, `{name: pure, cache: {}, taskSpec: {steps: [{image: "busybox:1", script: pure}]}}`)}
	w.expect(r, "pure train")
	w.pods.loseEvents()
	if len(w.pods.Unrecorded()) != 1 {
		t.Error("the checkpoint could move on before the gap is stored")
	}
	w.pods.record()
	w.pods.restart()
	w.expect(r, "train", "train"+byGap)
	w.expect(r, "")
}

func TestAnAbortedRunWritesUntilItsPodStops(t *testing.T) {
	w, train := newWorld(t), request{graph: tasks(`{name: train, cache: {}, ` + reader + `}`)}
	var stop func()
	w.run(request{named: "other", graph: tasks(`{name: other, ` + writer + `}`), aborted: true, meanwhile: map[string]func(){"other": func() {
		stop, _ = w.pods.start("stuck", "run1", "")
	}}})
	w.now = w.now.Add(time.Hour)
	w.expect(train, "train")
	w.expect(train, "train", `train: task "other" of run1`)
	stop()
	w.pods.record()
	w.now = w.now.Add(time.Second)
	w.expect(train, "train")
	w.expect(train, "")
}
