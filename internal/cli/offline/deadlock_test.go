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

	single := semaphore("a", 1) + semaphore("b", 1) + semaphore("c", 1)
	callsChild := graph("parent", tasks("{name: call, locks: [{name: a}], "+child+"}"))
	when := func(value string) string {
		return `, when: [{input: "$(params.env)", operator: in, values: [` + value + `]}]`
	}
	const env, warning = "params: [{name: env, default: test}], ", "warning: "

	for name, c := range map[string]struct{ file, want string }{
		"opposite orders in one graph": {
			graph("g", tasks(ab, ba)) + single,
			`task "x1" of Graph g (line 1) holds Semaphore "a" and needs Semaphore "b"; task "x2" of Graph g (line 1) holds Semaphore "b" and needs Semaphore "a"`,
		},
		"opposite orders in two graphs":    {graph("g", tasks(ab)) + graph("h", tasks(ba)) + single, "stdin:3: Graph h"},
		"opposite orders under one key":    {graph("g", "concurrency: {key: k}, "+tasks(ab, ba)) + single, "can deadlock"},
		"three locks":                      {graph("g", tasks(ab, around("x2", "b", "c", ""), around("x3", "c", "a", ""))) + single, `holds Semaphore "c" and needs Semaphore "a"`},
		"against the order of their names": {graph("g", tasks(leaf("{name: b}, {name: a}"), ba)) + single, "can deadlock"},
		"a custom task":                    {callsChild + needsA + single, `this waits for Semaphore "a", held by task "call" of Graph parent`},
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

		"a called graph against another task": {
			graph("parent", tasks(ab, "{name: call, "+child+"}")) + graph("child", tasks(ba)) + single, "can deadlock",
		},

		"a limit that the files do not tell": {callsChild + needsA, warning + "deadlock: this waits"},
		"limits that the files do not tell":  {graph("g", tasks(ab, ba)) + semaphore("a", 1), warning + "these can deadlock"},
		"one branch or the other": {
			graph("g", env+tasks(around("x1", "a", "b", when("test")), around("x2", "b", "a", when("prod")))) + single, warning + "these can deadlock",
		},
		"a lock that the child may skip": {
			callsChild + graph("child", env+tasks("{name: gate, wait: {duration: 1s}"+when("prod")+"}", "{name: leaf, runAfter: [gate], wait: {duration: 1s}, locks: [{name: a}]}")) + single,
			warning + "deadlock: this waits",
		},
		"one child at a time": {
			graph("parent", "parallelism: 1, "+tasks("{name: first, "+strings.Replace(child, "child", "g", 1)+"}", "{name: second, "+child+"}")) +
				graph("g", tasks(ab)) + graph("child", tasks(ba)) + single,
			warning + "these can deadlock",
		},
		"definitions that are called one after another": {
			graph("parent", tasks("{name: first, graphRef: {name: g}}", "{name: second, runAfter: [first], graphRef: {name: h}}")) +
				graph("g", tasks(ab)) + graph("h", tasks(ba)) + single,
			warning + "these can deadlock",
		},

		"another key":          {file: keyed("$(params.branch)-docs")},
		"the same order":       {file: graph("g", tasks(ab, around("x2", "a", "b", "")))},
		"a spare slot":         {file: graph("g", tasks(ab, ba)) + semaphore("a", 2)},
		"a slot for both":      {file: callsChild + needsA + semaphore("a", 2)},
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
			wrong, findings := c.want != "" && !strings.HasPrefix(c.want, warning), min(len(c.want), 1)
			if failed != wrong || !strings.Contains(got, c.want) || strings.Count(got, "stdin:") != findings {
				t.Errorf("got %q, failed %t; want %q, once", got, failed, c.want)
			}
		})
	}
}
