package reuse_test

import (
	"strings"
	"testing"
)

func TestAServiceStartsAgainOnlyForItsUsers(t *testing.T) {
	graph := tasks(`{name: db, service: true, `+plain+`}`, `{name: fill, runAfter: [db], `+plain+`}`, `{name: first, runAfter: [db, fill], `+plain+`}`, failing)
	w := newWorld(t)
	w.expect(request{graph: graph, failing: "first"}, "db fill first")
	w.expect(request{graph: graph, resume: "run1", failing: "last"}, "db fill first last", "db: a task that uses this service has to run")
	w.expect(request{graph: graph, resume: "run2"}, "last")
}

func TestNothingInsideAServicesUserIsCached(t *testing.T) {
	graph := tasks(`{name: db, service: true, `+plain+`}`, `{name: use, runAfter: [db], graphSpec: {tasks: [{name: fill, cache: {}, `+plain+`}]}}`)
	w := newWorld(t)
	w.expect(request{graph: graph}, "db use/fill")
	w.expect(request{graph: graph}, "db use/fill")
}

func TestRerun(t *testing.T) {
	graph := tasks(`{name: other, `+plain+`}`, `{name: each, forEach: {items: [a, b]}, cache: {}, params: [{name: it, value: $(item)}], `+plain+`}`, `{name: sum, cache: {}, runAfter: [each], `+plain+`}`)
	w := newWorld(t)
	w.expect(request{graph: graph}, "other each[a] each[b] sum")
	w.expect(request{graph: graph, resume: "run1"}, "")
	w.expect(request{graph: graph, resume: "run1", rerun: "each[b]"}, "each[b] sum", "each[b]: --rerun names each[b]")
	w.expect(request{graph: graph, resume: "run1", rerun: "each"}, "each[a] each[b] sum")
}

func TestANestedGraphIsCachedWhole(t *testing.T) {
	nested := func(value, body string) string {
		return tasks(`{name: first, cache: {}, params: [{name: v, value: `+value+`}], graphSpec: {params: [{name: v}], `+
			strings.TrimSpace(tasks(`{name: a, `+body+`}`, `{name: b, runAfter: [a], `+plain+`}`))+`}}`, failing)
	}
	t.Run("by its params and all that is in it", func(t *testing.T) {
		w := newWorld(t)
		w.expect(request{graph: nested("one", plain), failing: "first/b"}, "first/a first/b")
		w.expect(request{graph: nested("one", plain), resume: "run1"}, "first/b last")
		w.expect(request{graph: nested("one", plain)}, "last")
		w.expect(request{graph: nested("one", plain), resume: "run2"}, "")
		w.expect(request{graph: nested("two", plain)}, "first/a first/b last")
		w.expect(request{graph: nested("one", strings.Replace(plain, "tool:1", "tool:2", 1))}, "first/a first/b last")
	})
	t.Run("but not with a custom task, which may have an approval", func(t *testing.T) {
		const custom = `taskSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {tasks: [{name: ask, approval: {}}]}}`
		w := newWorld(t)
		w.expect(request{graph: nested("one", custom)}, "first/a first/b last")
		w.expect(request{graph: nested("one", custom)}, "first/a first/b last", `first: task "a" has a custom task`)
	})
	t.Run("nor with files on a claim", func(t *testing.T) {
		w := newWorld(t)
		w.expect(request{graph: nested("one", writer)}, "first/a first/b last")
		w.expect(request{graph: nested("one", writer)}, "first/a first/b last", "first: one entry cannot vouch for the files")
	})
}
