package reuse_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"weft.dev/weft/pkg/apis/weft"
)

func building(commit, body string) request {
	return request{graph: tasks(`{name: build, cache: {key: ` + commit + `}, ` + body + `}`)}
}

func TestACachedTaskRunsTheDigestThatWasKeyed(t *testing.T) {
	const body = `params: [{name: image, value: tool}], taskSpec: {steps: [{image: "$(params.image)", script: work}]}`
	w, r := newWorld(t), building(`""`, body)
	for _, digest := range []string{"sha256:0a", "sha256:0b"} {
		w.digests["tool"] = digest
		if got := w.expect(r, "build").children["build"].(*tektonv1.TaskRun).Spec.TaskSpec.Steps[0].Image; got != "tool@"+digest {
			t.Errorf("it ran %s, want the digest %s", got, digest)
		}
		w.expect(r, "")
	}
	w.digests["tool"] = "sha256:0c"
	w.expect(r, "build", "build: the digest of image tool changed since run run3")

	w.lookUps = 0
	w.expect(building("vouched", body), "build")
	if w.expect(building("vouched", body), ""); w.lookUps > 0 {
		t.Errorf("a task with a key made %d look-ups", w.lookUps)
	}
}

func TestAnImageThatADependencyPushesIsLookedUpAgain(t *testing.T) {
	const test = `cache: {}, taskSpec: {steps: [{image: app, script: test}]}`
	w := newWorld(t)
	w.digests["app"] = "sha256:0a"
	played := w.expect(request{
		graph:     tasks(`{name: before, `+test+`}`, `{name: push, runAfter: [before], `+plain+`}`, `{name: after, runAfter: [push], `+test+`}`),
		meanwhile: map[string]func(){"push": func() { w.digests["app"] = "sha256:0b" }},
	}, "before push after")
	if got := played.children["after"].(*tektonv1.TaskRun).Spec.TaskSpec.Steps[0].Image; got != "app@sha256:0b" {
		t.Errorf("it ran %s, and not what was pushed", got)
	}
}

func TestWhatChangedUnderAPodIsNotStored(t *testing.T) {
	w, r := newWorld(t), building("k", step(`envFrom: [{configMapRef: {name: settings}}]`))
	w.apply(library["settings"])
	r.meanwhile = map[string]func(){"build": func() { w.apply(strings.Replace(library["settings"], "OLD", "NEW", 1)) }}
	w.expect(r, "build")
	w.apply(library["settings"])
	r.meanwhile = nil
	w.expect(r, "build")
	w.expect(r, "")
}

func TestAWriterHitsOnlyWhileItsFilesAreItsOwn(t *testing.T) {
	good, bad := building("good", writer), building("bad", writer)
	with := func(r request, change func(*request)) request {
		change(&r)
		return r
	}
	for name, c := range map[string]struct {
		between request
		why     string
	}{
		"another commit":        {bad, `cache.key changed since run run3, whose files are now on claim "data"`},
		"one that failed":       {with(bad, func(r *request) { r.failing = "build" }), "cache.key changed since run run3"},
		"one that is uncached":  {request{graph: tasks(`{name: build, ` + writer + `}`)}, "run run3 has since run it on the same path"},
		"one in a folder of it": {building("bad", writerIn("a")), "run run3 has since run it on the same path"},
		"one that was renamed":  {request{graph: tasks(`{name: compile, ` + writer + `}`)}, `task "compile" of run3, a run of another Graph or without this task`},
		"a finally":             {with(good, func(r *request) { r.graph += `finally: [{name: tidy, ` + writer + `}]` }), `task "tidy" of run3 runs after that success`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.expect(good, "build")
			w.expect(good, "")
			w.run(c.between)
			w.expect(good, "build", "build: "+c.why)
			w.expect(good, "")
		})
	}
	t.Run("a subPath for each commit keeps both", func(t *testing.T) {
		w := newWorld(t)
		w.expect(building("good", writerIn("good")), "build")
		w.expect(building("good", writerIn("bad")), "build", "build: the subPath of workspace w changed")
		w.expect(building("good", writerIn("good")), "")
	})
	t.Run("two at once keep neither", func(t *testing.T) {
		for _, next := range []request{good, bad} {
			w := newWorld(t)
			w.expect(with(good, func(r *request) {
				r.meanwhile = map[string]func(){"build": func() { w.run(bad); w.now = w.now.Add(1e9) }}
			}), "build")
			w.expect(next, "build")
		}
	})
	t.Run("a task of the parent", func(t *testing.T) {
		for _, after := range []bool{false, true} {
			w := newWorld(t)
			r := with(good, func(r *request) { r.parent = []parentTask{{name: "other", after: after, readOnly: true}} })
			w.expect(r, "build")
			w.expect(r, "")
			r.parent[0].readOnly = false
			w.run(r)
			w.expect(r, "build", `build: task "other" of PipelineRun ci-run`)
		}
	})
	t.Run("a run inside another", func(t *testing.T) {
		w, nested := newWorld(t), with(good, func(r *request) { r.annotations = map[string]string{weft.DepthAnnotation: "1"} })
		w.expect(good, "build")
		w.expect(nested, "build", "build: its run is inside another")
	})
}

func TestAReaderMissesAfterItsInputWasWritten(t *testing.T) {
	graph := func(key string) request {
		return request{graph: tasks(`{name: fetch, `+writer+`}`, `{name: test, runAfter: [fetch], cache: {key: "`+key+`"}, `+reader+`}`)}
	}
	w := newWorld(t)
	w.expect(graph(""), "fetch test")
	w.expect(graph(""), "fetch test", "test: what earlier tasks wrote to its claim changed")
	w.expect(graph("commit"), "fetch test")
	trusted := w.expect(graph("commit"), "fetch").Find("test").Trusted
	if want := `the files on claim "data", for which its cache.key stands`; !slices.Equal(trusted, []string{want}) {
		t.Errorf("the hit took %q on trust, want %q", trusted, want)
	}
}

func TestAReaderKeepsOnlyWhatItReadLast(t *testing.T) {
	graph := func(refresh string) request {
		return request{graph: tasks(`{name: fetch, when: [{cel: "`+refresh+`"}], `+writer+`}`, `{name: train, runAfter: [fetch], cache: {}, `+reader+`}`)}
	}
	w := newWorld(t)
	w.expect(graph("false"), "train")
	w.expect(graph("true"), "fetch train")
	w.expect(graph("false"), "train")
	w.expect(graph("false"), "")
}

func TestAReaderMissesAfterAnotherGraphWrote(t *testing.T) {
	train := request{graph: tasks(`{name: train, cache: {}, ` + reader + `}`)}
	const why = `train: task "fetch" of run`
	for name, etl := range map[string]request{
		"of other tasks":               {graph: tasks(`{name: fetch, ` + writer + `}`)},
		"with a task of the same name": {named: "etl", graph: tasks(`{name: fetch, `+writer+`}`, `{name: train, `+plain+`}`)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.expect(train, "train")
			w.expect(train, "")
			w.run(etl)
			meanwhile := train
			meanwhile.meanwhile = map[string]func(){"train": func() { w.run(etl) }}
			w.expect(meanwhile, "train", why)
			w.expect(train, "train", why)
			w.expect(train, "")
		})
	}
}

// The writer may be deleted before it ends, and then nothing would mark the reader's entry. No process needs to remember the write.
func TestAReaderIsNotStoredWhileAnotherGraphWrites(t *testing.T) {
	w, train := newWorld(t), request{graph: tasks(`{name: train, cache: {}, ` + reader + `}`)}
	w.run(request{named: "etl", graph: tasks(`{name: fetch, ` + writer + `}`), meanwhile: map[string]func(){"fetch": func() {
		w.expect(train, "train")
		w.expect(train, "train", `train: task "fetch" of run1`)
		deleting := train
		deleting.meanwhile = map[string]func(){"train": func() { w.delete("run1") }}
		w.expect(deleting, "train")
		w.expect(train, "train", "train: the deleted run run1")
		w.expect(train, "")
	}}})
}

func TestTwoRunsOfOneGraphAtOnceStillFillTheCache(t *testing.T) {
	of := func(commit string) request {
		return request{graph: tasks(`{name: lint, cache: {key: `+commit+`}, `+writerIn("lint")+`}`, `{name: test, runAfter: [lint], `+writer+`}`)}
	}
	w, r, other := newWorld(t), of("first"), of("second")
	r.meanwhile = map[string]func(){"test": func() {
		w.expect(other, "lint test")
		w.expect(other, "test")
	}}
	w.expect(r, "lint test")
}

func TestAnEmbeddedGraphIsKnownByItsTasks(t *testing.T) {
	train := request{embedded: true, graph: tasks(`{name: train, cache: {}, `+reader+`}`, `{name: report, runAfter: [train], `+writer+`}`)}
	w := newWorld(t)
	w.expect(train, "train report")
	w.expect(train, "report")
	w.expect(train, "report")
	w.run(request{embedded: true, graph: tasks(`{name: fetch, `+writer+`}`, `{name: train, `+plain+`}`)})
	w.expect(train, "train report", `train: task "fetch" of run4, a run of another Graph or without this task`)
}

func TestAnotherGraphUndoesOnlyOverlappingFolders(t *testing.T) {
	for folder, ran := range map[string]string{`""`: "build", "a": "build", "a/b": "build", "a/b/c": "build", "a/bc": "", "b": ""} {
		w, build := newWorld(t), building("k", writerIn("a/b"))
		w.run(build)
		w.run(request{named: "other", graph: tasks(`{name: other, ` + writerIn(folder) + `}`)})
		w.expect(build, ran)
	}
}

func TestARunInsideAnotherIsNotAnotherGraph(t *testing.T) {
	w, build := newWorld(t), building("k", writer)
	w.run(build)
	w.run(request{named: "inner", graph: tasks(`{name: test, ` + writer + `}`), annotations: map[string]string{weft.DepthAnnotation: "1"}})
	w.expect(build, "")
}

func TestOfTwoReadersAtOnceTheFirstToEndIsStored(t *testing.T) {
	w, train := newWorld(t), request{graph: tasks(`{name: train, cache: {}, ` + reader + `}`)}
	failing := train
	failing.failing = "train"
	first := train
	first.meanwhile = map[string]func(){"train": func() { w.expect(failing, "train") }}
	w.expect(first, "train")
	w.expect(train, "")
}

func TestACommitDoesNotVouchForWhatItsTaskNames(t *testing.T) {
	pinned := `taskRef: {resolver: git, params: [{name: revision, value: ` + strings.Repeat("a", 40) + `}]}`
	t.Run("so a resume takes that on trust", func(t *testing.T) {
		w, r := newWorld(t), request{graph: tasks(`{name: first, `+pinned+`}`, failing), failing: "last"}
		w.run(r)
		r.resume = "run1"
		if got := w.expect(r, "last").Find("first").Trusted; len(got) != 1 || !strings.Contains(got[0], "images and ConfigMaps") {
			t.Errorf("it took %q on trust", got)
		}
	})
	for _, c := range []struct{ name, key, fetched, why string }{
		{"a fixed tag", `""`, `steps: [{image: "tool:1", script: work}]`, ""},
		{"latest", `""`, `steps: [{image: "tool:latest", script: work}]`, "the digest of image tool:latest is named in what a resolver fetches"},
		{"latest with a key", "k", `steps: [{image: "tool:latest", script: work}]`, ""},
		{"a ConfigMap", "k", `steps: [{image: "tool:1", script: work, envFrom: [{configMapRef: {name: settings}}]}]`, "the content of ConfigMap settings is named"},
		{"a claim", "k", `{volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], steps: [{image: "tool:1", script: work, volumeMounts: [{name: v}]}]}`, "claim data is named"},
		{"a TaskRun that is gone", "k", "", "could not read what a resolver fetched"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, r := newWorld(t), building(c.key, pinned)
			r.fetched = c.fetched
			if w.expect(r, "build"); c.why == "" {
				w.expect(r, "")
			} else {
				w.expect(r, "build", "build: "+c.why)
			}
		})
	}
}

func TestAFullQuotaCostsOnlyAMiss(t *testing.T) {
	w := newWorld(t)
	w.weft.PrependReactor("create", "cacheentries", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("exceeded quota"))
	})
	for _, body := range []string{writer, writer, plain, plain} {
		w.expect(building("k", body), "build")
	}
}

func TestIgnoreWorkspacesForgetsOnlyTheVolume(t *testing.T) {
	on := func(claim, subPath string) request {
		return request{claim: claim, graph: tasks(`{name: build, cache: {ignoreWorkspaces: true}, ` + writerIn(subPath) + `}`)}
	}
	w := newWorld(t)
	w.expect(on("data", "a"), "build")
	w.expect(on("spare", "a"), "")
	w.expect(on("data", "b"), "build", "build: the subPath of workspace w changed")
}

func TestANewClaimOfTheSameNameMisses(t *testing.T) {
	const asVolume = `taskSpec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], steps: [{image: "tool:1", script: work, volumeMounts: [{name: v, mountPath: /v}]}]}`
	for body, why := range map[string]string{writer: "the claim of workspace w changed", asVolume: "claim data changed"} {
		w := newWorld(t)
		w.expect(building("k", body), "build")
		w.expect(building("k", body), "")
		w.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, uid: second}}`)
		w.expect(building("k", body), "build", "build: "+why)
	}
}
