package offline_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/offline"
)

const producer = `apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: p}
spec:
  tasks:
    - name: g
      taskSpec:
        apiVersion: weft.dev/v1alpha1
        kind: Graph
        spec:
          tasks:
            - name: make
              taskSpec:
                results: [{name: tags}, {name: word}]
                steps:
                  - image: busybox
                    script: |
                      printf '["a","b"]' >$(results.tags.path)
                      printf a >$(results.word.path)
            - {name: each, taskRef: {name: work}, forEach: {items: $(tasks.make.results.tags)}}
          results:
            - {name: pair, cel: '["a", "b"]'}
            - {name: none, cel: "[]"}
            - {name: all, value: "$(tasks.each.results.out[*])"}
            - {name: count, cel: size(tasks.each.results.out)}
            - {name: tags, type: string, value: $(tasks.make.results.tags)}
            - {name: wrapped, cel: '{"items": json(tasks.make.results.tags)}'}
            - {name: word, value: $(tasks.make.results.word)}
    - {name: native, taskRef: {name: work}}
`

func TestUsesOfACustomTasksResult(t *testing.T) {
	result := func(value string) string { return "  results: [{name: r, value: '" + value + "'}]" }
	matrix := func(value, rest string) string {
		return "    - {name: use, taskRef: {name: work}, matrix: {params: [{name: in, value: '" + value + "'}]}" + rest + "}"
	}
	param := func(declared, value string) string {
		return "    - {name: use, params: [{name: in, value: '" + value + "'}], taskSpec: {params: [{name: in, type: " + declared + "}], steps: [{image: busybox}]}}"
	}
	toGraph := func(value string) string {
		return "    - {name: use, params: [{name: in, value: '" + value + "'}], taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: other}}"
	}
	const (
		guard     = `, when: [{input: $(tasks.g.results.count), operator: notin, values: ["0"]}]`
		addGuard  = `add when: [{input: $(tasks.g.results.count), operator: notin, values: ["0"]}]`
		asText    = "write $(tasks.g.results.pair), which gives the list as JSON text"
		wrap      = `wrap the list in an object`
		fine      = ""
		warning   = "warning"
		violation = "error"
	)
	for name, c := range map[string]struct{ rest, verdict, remedy string }{
		"[*] in a pipeline's result":     {result("$(tasks.g.results.pair[*])"), violation, asText},
		"[0] in a pipeline's result":     {result("$(tasks.g.results.pair[0])"), violation, asText},
		"a key in a pipeline's result":   {result("$(tasks.g.results.wrapped.items)"), violation, `give "items" a result of its own`},
		"the text as a result":           {result("$(tasks.g.results.pair)"), fine, ""},
		"[*] of a Task's result":         {result("$(tasks.native.results.list[*])"), fine, ""},
		"an empty list in a matrix":      {matrix("$(tasks.g.results.none[*])", ""), violation, addGuard},
		"a fan-in in a matrix":           {matrix("$(tasks.g.results.all[*])", ""), warning, addGuard},
		"a guarded matrix":               {matrix("$(tasks.g.results.all[*])", guard), fine, ""},
		"a full list in a matrix":        {matrix("$(tasks.g.results.pair[*])", ""), fine, ""},
		"a fan-in for an array param":    {param("array", "$(tasks.g.results.all[*])"), warning, addGuard},
		"a full list for an array param": {param("array", "$(tasks.g.results.pair[*])"), fine, ""},
		"a list for a string param":      {param("string", "$(tasks.g.results.pair)"), violation, "pass $(tasks.g.results.pair[*]) to an array param"},
		"a list within a text":           {param("string", "got $(tasks.g.results.all)"), violation, wrap},
		"a script's JSON for a string":   {param("string", "$(tasks.g.results.tags)"), warning, wrap},
		"a wrapped list for a string":    {param("string", "$(tasks.g.results.wrapped)"), fine, ""},
		"a word for a string":            {param("string", "$(tasks.g.results.word)"), fine, ""},
		"an item for a string":           {param("string", "$(tasks.g.results.pair[0])"), fine, ""},
		"an object for an object param":  {param("object", "$(tasks.g.results.wrapped[*])"), violation, "declare the param a string"},
		"[*] for a Graph":                {toGraph("$(tasks.g.results.all[*])"), warning, "write $(tasks.g.results.all), which a Graph takes as a list"},
		"the text for a Graph":           {toGraph("$(tasks.g.results.all)"), fine, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got, failed := run(offline.Validate(), producer+c.rest, "-f", "-")
			verdict := fine
			switch {
			case failed:
				verdict = violation
			case strings.Contains(got, "warning: "):
				verdict = warning
			}
			if verdict != c.verdict || !strings.Contains(got, c.remedy) || verdict != fine && !strings.HasPrefix(got, "stdin:30: Pipeline p, ") {
				t.Errorf("got %s; want the verdict %q, at line 30, with %q", got, c.verdict, c.remedy)
			}
		})
	}
}

func TestAUseIsJudgedByTheGraphThatItNames(t *testing.T) {
	const parent = `---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: p}
spec:
  pipelineSpec:
    tasks:
      - {name: g, taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: g}}
      - {name: use, taskRef: {name: work}, matrix: {params: [{name: in, value: "$(tasks.g.results.list[*])"}]}}
`
	for list, want := range map[string]string{"[]": "Error: ", "['a']": "ok: 1 Weft spec in 2 documents\n"} {
		graph := graphOf("tasks: [{name: a, wait: {duration: 1s}}]\nresults: [{name: list, cel: \"" + list + "\"}]")
		if got, failed := run(offline.Validate(), graph+parent, "-f", "-"); failed != (list == "[]") || strings.Contains(got, "warning") || !strings.Contains(got, want) {
			t.Errorf("%s gave %s", list, got)
		}
	}
}

func TestAPipelineThatWeftExpandsIsOnlyWarnedOf(t *testing.T) {
	text := producer + "  results: [{name: r, value: '$(tasks.g.results.pair[0])'}]\n---\n" + graphOf("tasks: [{name: a, graphRef: {kind: Pipeline, name: p}}]")
	if got, failed := run(offline.Validate(), text, "-f", "-"); failed || !strings.Contains(got, "warning: $(tasks.g.results.pair[0])") {
		t.Errorf("got %s, failed %t", got, failed)
	}
}
