package reuse_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

// Bodies of a task. The graph's workspace w is a claim.
const (
	plain   = `taskSpec: {steps: [{image: "tool:1", script: work}]}`
	writer  = `workspaces: [{name: w}], taskSpec: {workspaces: [{name: w}], steps: [{image: "tool:1", script: write}]}`
	reader  = `workspaces: [{name: w}], taskSpec: {workspaces: [{name: w, readOnly: true}], steps: [{image: "tool:1", script: read}]}`
	failing = `{name: last, runAfter: [first], ` + plain + `}`
)

func writerIn(subPath string) string {
	return strings.Replace(writer, "[{name: w}], taskSpec", "[{name: w, subPath: "+subPath+"}], taskSpec", 1)
}

func tasks(entries ...string) string { return "tasks: [" + strings.Join(entries, ", ") + "]\n" }

func TestADependencyMustBeTheSameWork(t *testing.T) {
	build := func(version string) string {
		return tasks(`{name: build, cache: {}, params: [{name: v, value: `+version+`}], `+plain+`}`, `{name: first, runAfter: [build], `+plain+`}`, failing)
	}
	loop := func(items string) string {
		return tasks(`{name: each, forEach: {items: `+items+`}, `+plain+`}`, `{name: first, runAfter: [each], `+plain+`}`, failing)
	}
	t.Run("an edited one that hits the cache is not", func(t *testing.T) {
		w := newWorld(t)
		w.expect(request{graph: build("new")}, "build first last")
		w.expect(request{graph: build("old"), failing: "last"}, "build first last")
		w.expect(request{graph: build("new"), resume: "run2"}, "first last", "first: it depends on build, which is not the same work")
	})
	t.Run("nor is a loop that lost an item", func(t *testing.T) {
		w := newWorld(t)
		w.expect(request{graph: loop("[a, b]"), failing: "last"}, "each[a] each[b] first last")
		w.expect(request{graph: loop("[b, a]"), resume: "run1", failing: "last"}, "last")
		w.expect(request{graph: loop("[a]"), resume: "run2"}, "first last", "first: it depends on each")
	})
}

func TestAnIterationIsMatchedByItsItem(t *testing.T) {
	long := strings.Repeat("x", 200)
	loop := func(items string) string {
		return tasks(`{name: each, forEach: {items: ` + items + `}, ` + plain + `}`)
	}
	w := newWorld(t)
	w.expect(request{graph: loop(`[` + long + `1, "[2]", ` + long + `3]`), failing: "each[#2]"}, "each[#0] each[#1] each[#2]")
	w.expect(request{graph: loop(`[` + long + `3, ` + long + `4, "[2]", ` + long + `1]`), resume: "run1"}, "each[#0] each[#1]")
}

func TestWhatRanAfterASuccessMayUndoIt(t *testing.T) {
	const byFinally, byParent = `first: task "tidy" of run1 runs after that success, with claim "data" writable; if it only reads there, set readOnly in its Task's workspaces`, `first: task "other" of PipelineRun ci-run`
	for _, c := range []struct {
		name, first, tidy, ignore string
		parent                    parentTask
		why                       string
	}{
		{name: "a finally that may write", first: writer, tidy: writer, why: byFinally},
		{name: "also where the task only read", first: reader, tidy: writer, why: byFinally},
		{name: "to a folder inside", first: writerIn("a"), tidy: writerIn("a/b"), why: byFinally},
		{name: "but not one beside", first: writerIn("a"), tidy: writerIn("ab")},
		{name: "nor one that only reads", first: writer, tidy: reader},
		{name: "nor one that was skipped", first: writer, tidy: `when: [{cel: "false"}], ` + writer},
		{name: "nor under --ignore-changes", first: writer, tidy: writer, ignore: "first"},
		{name: "a task of the parent, before the graph", first: writer, parent: parentTask{name: "other"}, why: byParent},
		{name: "or after it", first: writer, parent: parentTask{name: "other", after: true}, why: byParent},
		{name: "unless it only reads", first: writer, parent: parentTask{name: "other", readOnly: true}},
		{name: "or has a folder of its own", first: writerIn("a"), parent: parentTask{name: "other", subPath: "b"}},
		{name: "or was skipped", first: writer, parent: parentTask{name: "other", after: true, skipped: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, r := newWorld(t), request{graph: tasks(`{name: first, `+c.first+`}`, failing), failing: "last"}
			if c.tidy != "" {
				r.graph += `finally: [{name: tidy, ` + c.tidy + `}]`
			} else {
				r.parent = []parentTask{c.parent}
			}
			w.run(r)
			r.resume, r.ignore, r.failing = "run1", c.ignore, ""
			resumed := w.run(r)
			_, why, undone := strings.Cut(c.why, ": ")
			if got := resumed.Find("first").NotReused; slices.Contains(resumed.ran, "first") != undone || !strings.Contains(got, why) {
				t.Errorf("the resume ran %q, and first because %q; want %q", resumed.ran, got, why)
			}
		})
	}
}

func TestAnotherRunOfTheTaskReplacesItsFiles(t *testing.T) {
	build := func(commit string) string {
		return tasks(`{name: first, params: [{name: commit, value: `+commit+`}], `+writer+`}`, failing)
	}
	w := newWorld(t)
	w.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: spare, uid: second}}`)
	w.expect(request{graph: build("good"), failing: "last"}, "first last")
	w.expect(request{graph: build("bad"), claim: "spare"}, "first last")
	w.expect(request{graph: build("good"), resume: "run1", failing: "last"}, "last")
	w.expect(request{graph: build("bad")}, "first last")
	w.expect(request{graph: build("good"), resume: "run3"}, "first last", `first: run run4 has since run it on the same path of claim "data"`)
}

func TestAFinallyInsideAChildUndoesToo(t *testing.T) {
	const suite = `{name: last, runAfter: [first], workspaces: [{name: w}], pipelineSpec: {workspaces: [{name: w}], tasks: [{name: test, ` + writer + `}], finally: [{name: tidy, %s}]}}`
	for tidy, ran := range map[string]string{writer: "first last first last", reader: "first last last"} {
		newWorld(t).expect(request{graph: tasks(`{name: first, `+writer+`}`, fmt.Sprintf(suite, tidy)), retries: 1, failing: "last"}, ran)
	}
}

func TestAnItemReplacesTheFilesOfOneThatItsLoopLacks(t *testing.T) {
	for _, how := range []string{"cache", "resume"} {
		w := newWorld(t)
		loop := func(items, resume string) request {
			if how == "cache" {
				return request{graph: tasks(`{name: each, cache: {}, forEach: {items: ` + items + `}, ` + writer + `}`)}
			}
			return request{graph: tasks(`{name: each, forEach: {items: ` + items + `}, ` + writer + `}`), resume: resume}
		}
		w.expect(loop("[good, docs]", ""), "each[good] each[docs]")
		w.expect(loop("[good, docs, more]", "run1"), "each[more]")
		w.expect(loop("[bad, docs]", "run2"), "each[bad]")
		w.expect(loop("[good, docs]", "run2"), "each[good]", "each[good]: run run3 has since run it on the same path")
	}
}

func TestAResumeThatQueuedLooksAgain(t *testing.T) {
	build := func(commit string) string {
		return "concurrency: {key: main}\n" + tasks(`{name: first, params: [{name: commit, value: `+commit+`}], `+writer+`}`, failing)
	}
	w := newWorld(t)
	w.expect(request{graph: build("good"), failing: "last"}, "first last")
	ahead := func() {
		w.expect(request{graph: build("bad")}, "first last")
	}
	w.expect(request{graph: build("good"), resume: "run1", whileQueued: ahead}, "first last", "first: run run3 has since run it")
}

func TestAnIgnoredEditIsIgnoredOnce(t *testing.T) {
	load := func(script string) string {
		return tasks(`{name: first, `+strings.Replace(plain, "work", script, 1)+`}`, failing)
	}
	w := newWorld(t)
	w.expect(request{graph: load("old"), failing: "last"}, "first last")
	ignoring := w.expect(request{graph: load("new"), resume: "run1", ignore: "first", failing: "last"}, "last")
	if got := ignoring.Find("first").Trusted; !slices.Equal(got, []string{"--ignore-changes, although the definition changed"}) {
		t.Errorf("it took %q on trust", got)
	}
	w.expect(request{graph: load("new"), resume: "run2"}, "first last", "first: the definition changed")
}

func TestAResumeKnowsOfADeletedRun(t *testing.T) {
	build := func(commit, body string) request {
		return request{graph: tasks(`{name: first, params: [{name: commit, value: `+commit+`}], `+body+`}`, failing), failing: "last"}
	}
	underParent := build("bad", plain)
	underParent.parent = []parentTask{{name: "other", subPath: "a"}}
	for name, c := range map[string]struct {
		deleted request
		ran     string
	}{
		"that wrote there":         {build("bad", writerIn("a")), "first last"},
		"or whose parent did":      {underParent, "first last"},
		"but not one that read":    {build("bad", reader), "last"},
		"nor one in another place": {build("bad", writerIn("b")), "last"},
	} {
		t.Run(name, func(t *testing.T) {
			w, good := newWorld(t), build("good", writerIn("a"))
			w.run(good)
			w.delete(w.run(c.deleted).name)
			good.resume = "run1"
			if why := w.expect(good, c.ran).Find("first").NotReused; c.ran != "last" && !strings.HasPrefix(why, "the deleted run run2") {
				t.Errorf("it ran because %q", why)
			}
			w.delete("run1")
			good.resume = "run3"
			w.expect(good, "last")
		})
	}
	t.Run("that never ended", func(t *testing.T) {
		w, good := newWorld(t), build("good", reader)
		w.run(good)
		w.delete(w.run(build("bad", writer)).name)
		histories := w.weft.WeftV1alpha1().ClaimHistories(namespace)
		history, err := histories.Get(t.Context(), "data", metav1.GetOptions{})
		w.must(err)
		history.Spec.Writers[0].Ended = nil
		_, err = histories.Update(t.Context(), history, metav1.UpdateOptions{})
		w.must(err)
		good.resume = "run1"
		w.expect(good, "first last", "first: the deleted run run2")
		w.now = w.now.Add(time.Hour)
		good.resume = "run3"
		w.expect(good, "last")
	})
	t.Run("that is no longer listed", func(t *testing.T) {
		w, good := newWorld(t), build("good", writerIn("a"))
		w.run(good)
		for i := range 101 {
			w.delete(w.run(build("bad", writerIn([]string{"a", "b"}[min(i, 1)]))).name)
		}
		good.resume = "run1"
		w.expect(good, "first last", "first: one of over 100 other runs")
	})
}

func TestARunOfOtherTasksUndoesASuccess(t *testing.T) {
	first := request{graph: tasks(`{name: first, `+writer+`}`, failing), failing: "last"}
	const why = `first: task "other" of run2, a run of another Graph or without this task, has since had the same path of claim "data" writable`
	w := newWorld(t)
	w.run(first)
	w.run(request{graph: tasks(`{name: other, ` + writer + `}`)})
	first.resume = "run1"
	w.expect(first, "first last", why)

	// This one binds another claim, and mounts ours as a volume.
	w.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: spare, uid: second}}`)
	w.run(request{claim: "spare", named: "etl", graph: tasks(`{name: first, `+plain+`}`, `{name: other, taskSpec: {
		volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], steps: [{image: "tool:1", script: work, volumeMounts: [{name: v, mountPath: /v}]}]}}`)})
	first.resume = "run3"
	w.expect(first, "first last", `first: task "other" of run4`)
}

func TestAnIterationThatDroppedAGatheredResultRunsAgain(t *testing.T) {
	graph := tasks(`{name: each, cache: {}, forEach: {items: [a, b]}, taskSpec: {results: [{name: rows}], steps: [{image: "tool:1", script: work}]}}`,
		`{name: sum, params: [{name: rows, value: "$(tasks.each.results.rows[*])"}], `+plain+`}`)
	w := newWorld(t)
	w.execute = func(path string, _ plan.Object) plan.Outcome {
		if path == "each[b]" && w.runs == 1 {
			return plan.Succeed(nil)
		}
		return plan.Succeed(map[string]plan.Value{"rows": plan.Text("1")})
	}
	w.expect(request{graph: graph}, "each[a] each[b]")
	w.expect(request{graph: graph, resume: "run1"}, "each[b] sum", `each[b]: it succeeded without result "rows"`)
}

func TestARetryKeepsOnlyWhatStands(t *testing.T) {
	for name, c := range map[string]struct{ first, tidy, ran string }{
		"a success":           {writer, reader, "first last tidy last tidy"},
		"not one undone":      {writer, writer, "first last tidy first last tidy"},
		"nor one never to be": {"reuse: never, " + plain, plain, "first last tidy first last tidy"},
	} {
		t.Run(name, func(t *testing.T) {
			graph := tasks(`{name: first, `+c.first+`}`, failing) + `finally: [{name: tidy, cache: {}, ` + c.tidy + `}]`
			newWorld(t).expect(request{graph: graph, retries: 1, failing: "last"}, c.ran)
		})
	}
}

func TestAnEditedFinallyMakesItsGraphOtherWork(t *testing.T) {
	graph := func(version string) string {
		report := `{name: report, params: [{name: v, value: ` + version + `}], ` + plain + `}`
		return tasks(`{name: suite, graphSpec: {tasks: [{name: test, `+plain+`}], finally: [`+report+`]}}`, `{name: first, runAfter: [suite], `+plain+`}`, failing)
	}
	w := newWorld(t)
	w.expect(request{graph: graph("old"), failing: "last"}, "suite/test suite/report first last")
	w.expect(request{graph: graph("old"), resume: "run1", failing: "last"}, "suite/report last")
	w.expect(request{graph: graph("new"), resume: "run2"}, "suite/report first last", "first: it depends on suite")
}
