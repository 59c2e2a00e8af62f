package offline_test

import (
	"fmt"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/offline"
)

func TestValidateFindsDeadlocks(t *testing.T) {
	document := func(apiVersion, kind, name, spec string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n---\n", apiVersion, kind, name, spec)
	}
	graph := func(name, spec string) string { return document("weft.dev/v1alpha1", "Graph", name, spec) }
	semaphore := func(name string, limit int) string {
		return document("weft.dev/v1alpha1", "Semaphore", name, fmt.Sprint("limit: ", limit))
	}
	leaf := func(locks string) string { return "{name: leaf, wait: {duration: 1s}, locks: [" + locks + "]}" }
	around := func(name, outer, inner, more string) string {
		return fmt.Sprintf("{name: %s, locks: [{name: %s}], graphSpec: {tasks: [%s]}%s}", name, outer, leaf("{name: "+inner+"}"), more)
	}
	tasks := func(list ...string) string { return "tasks: [" + strings.Join(list, ", ") + "]" }
	const child = "taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: child}"
	needsA := graph("child", tasks(leaf("{name: a}")))
	keyed := func(passed string) string {
		const key = `params: [{name: branch}], concurrency: {key: "deploy-$(params.branch)"}, `
		return graph("parent", key+tasks(`{name: call, params: [{name: branch, value: "`+passed+`"}], `+child+`}`)) + graph("child", key+tasks(leaf("")))
	}
	ab, ba := around("x1", "a", "b", ""), around("x2", "b", "a", "")

	for name, c := range map[string]struct{ file, want string }{
		"opposite orders in one graph": {
			graph("g", tasks(ab, ba)),
			`task "x1" of Graph g (line 1) holds Semaphore "a" and needs Semaphore "b"; task "x2" of Graph g (line 1) holds Semaphore "b" and needs Semaphore "a"`,
		},
		"opposite orders in two graphs":    {graph("g", tasks(ab)) + graph("h", tasks(ba)), "stdin:3: Graph h"},
		"opposite orders under one key":    {graph("g", "concurrency: {key: k}, "+tasks(ab, ba)), "can deadlock"},
		"three locks":                      {graph("g", tasks(ab, around("x2", "b", "c", ""), around("x3", "c", "a", ""))), `holds Semaphore "c" and needs Semaphore "a"`},
		"against the order of their names": {graph("g", tasks(leaf("{name: b}, {name: a}"), ba)), "can deadlock"},
		"a custom task":                    {graph("parent", tasks("{name: call, locks: [{name: a}], "+child+"}")) + needsA, `this waits for Semaphore "a", held by task "call" of Graph parent`},
		"a custom task in a pipeline": {
			graph("parent", tasks("{name: call, locks: [{name: a}], pipelineSpec: {tasks: [{name: in, "+child+"}]}}")) + needsA + semaphore("a", 1),
			"remove it from one of the two\n",
		},
		"a referenced graph, whatever the limit": {
			graph("parent", tasks("{name: call, locks: [{name: a}], graphRef: {name: child}}")) + needsA + semaphore("a", 5), `holds "a" already`,
		},
		"an embedded graph is reported once": {graph("g", tasks(around("x1", "a", "a", ""))), `an enclosing task holds "a" already`},
		"the parent's key":                   {keyed("$(params.branch)"), `waits for concurrency group "deploy-$(params.branch)", held by Graph parent`},
		"recursion under a key":              {graph("child", "concurrency: {key: k}, "+tasks("{name: again, "+child+"}")), `concurrency group "k"`},

		"another key":          {file: keyed("$(params.branch)-docs")},
		"the same order":       {file: graph("g", tasks(ab, around("x2", "a", "b", "")))},
		"a spare slot":         {file: graph("g", tasks(ab, ba)) + semaphore("a", 2)},
		"a slot for both":      {file: graph("parent", tasks("{name: call, locks: [{name: a}], "+child+"}")) + needsA + semaphore("a", 2)},
		"one after another":    {file: graph("g", tasks(ab, "{name: mid, wait: {duration: 1s}, runAfter: [x1]}", around("x2", "b", "a", ", runAfter: [mid]")))},
		"finally":              {file: graph("g", tasks(ab)+", finally: ["+ba+"]")},
		"behind one key":       {file: graph("g", "concurrency: {key: k}, "+tasks(ab)) + graph("h", "concurrency: {key: k}, "+tasks(ba))},
		"a lock for each item": {file: graph("parent", tasks(`{name: call, forEach: {items: [b]}, locks: [{name: "$(item)"}], `+child+"}")) + needsA},
		"a nested graph's key does not count": {
			file: graph("parent", "concurrency: {key: k}, "+tasks("{name: call, graphRef: {name: child}}")) + graph("child", "concurrency: {key: k}, "+tasks(leaf(""))),
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, failed := run(offline.Validate(), c.file, "-f", "-")
			if wrong := c.want != ""; failed != wrong || !strings.Contains(got, c.want) || wrong && strings.Count(got, "stdin:") != 1 {
				t.Errorf("got %q, failed %t; want %q, once", got, failed, c.want)
			}
		})
	}
}
