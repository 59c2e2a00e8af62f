package sizelimit_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/sizelimit"
)

var filler = regexp.MustCompile(`([a-z<$])\*(\d+)`)

// parse reads a run's spec, in which x*3 stands for xxx.
func parse[T any](tb testing.TB, spec string) *T {
	tb.Helper()
	spec = filler.ReplaceAllStringFunc(spec, func(match string) string {
		count, _ := strconv.Atoi(match[2:])
		return strings.Repeat(match[:1], count)
	})
	run := new(T)
	if err := yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), run); err != nil {
		tb.Fatal(err)
	}
	return run
}

// A verdict is a spec and the phrases of its refusal, or none if it passes.
type verdict struct {
	spec string
	want []string
}

func refused(spec string, want ...string) verdict { return verdict{spec, want} }
func passes(spec string) verdict                  { return verdict{spec: spec} }

func expect(t *testing.T, object plan.Object, want []string) {
	t.Helper()
	if os.Getpagesize() != 4096 {
		t.Skip("these sizes are for pages of 4 KiB")
	}
	err := sizelimit.Check(object)
	if (err == nil) != (len(want) == 0) {
		t.Fatalf("the error is %v, want %q", err, want)
	}
	for _, phrase := range want {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("want %q in: %v", phrase, err)
		}
	}
}

func withData(value, rest string) string {
	return "params: [{name: data, value: " + value + "}], " + rest
}
func step(fields string) string          { return "taskSpec: {steps: [{name: work, " + fields + "}]}" }
func list(item string, count int) string { return "[" + strings.Repeat(item+",", count) + "]" }

func TestTaskRun(t *testing.T) {
	const asArgument, blamed = `args: [-c, $(params.data)]`, `param "data" is too large`
	for name, test := range map[string]verdict{
		"the longest argument": passes(withData("x*131071", step(asArgument))),
		"one byte more": refused(withData("x*131072", step(asArgument)),
			`param "data" is too large: args[1] of step "work" would take 131072 bytes or more, and Linux allows one argument 131071; pass the value as a file`),
		"a command":            refused(withData("x*131070", step(`command: ["--$(params.data)"]`)), blamed, `command[0] of step "work"`),
		"a param used twice":   refused(withData("x*70000", step(`args: ["$(params.data)$(params.data)"]`)), blamed, "140000 bytes"),
		"the other notations":  refused(withData("x*50000", step(`args: ["$(params['data'])$(params[\"data\"])$(inputs.params.data)"]`)), blamed, "150000 bytes"),
		"a literal":            refused(withData("x", step(`args: [x*140000$(params.data)]`)), "move the large text"),
		"a default":            refused(`taskSpec: {params: [{name: data, default: x*140000}], steps: [{args: [$(params.data)]}]}`, blamed, `step "unnamed-0"`),
		"a default overridden": passes(withData("x", `taskSpec: {params: [{name: data, default: x*140000}], steps: [{args: [$(params.data)]}]}`)),

		"an array is many arguments": passes(withData(list("x*100000", 3), step(`args: ["$(params.data[*])"]`))),
		"an array's item":            refused(withData("[a, x*140000]", step(`args: ["$(params.data[*])"]`)), blamed),
		"an index":                   refused(withData("[a, x*140000]", step(`args: ["$(params.data[1])"]`)), blamed),
		"another index":              passes(withData("[a, x*140000]", step(`args: ["$(params.data[0])", "$(params.data[2])"]`))),
		"an object's key":            refused(withData("{a: b, k: x*140000}", step(`args: [$(params.data.k)]`)), blamed),
		"another key":                passes(withData("{a: b, k: x*140000}", step(`args: [$(params.data.a)]`))),

		"the longest variable":          passes(withData("x*131066", step(`env: [{name: DATA, value: $(params.data)}]`))),
		"a variable's name counts":      refused(withData("x*131067", step(`env: [{name: DATA, value: $(params.data)}]`)), blamed, `env "DATA" of step "work"`, "one variable"),
		"the stepTemplate's variable":   refused(withData("x*140000", `taskSpec: {stepTemplate: {env: [{name: A, value: $(params.data)}]}, steps: [{name: work}]}`), blamed),
		"one that the step replaces":    passes(withData("x*140000", `taskSpec: {stepTemplate: {env: [{name: A, value: $(params.data)}]}, steps: [{env: [{name: A}]}]}`)),
		"the stepTemplate's args":       refused(withData("x*140000", `taskSpec: {stepTemplate: {args: [$(params.data)]}, steps: [{name: work}]}`), blamed),
		"args that the step replaces":   passes(withData("x*140000", `taskSpec: {stepTemplate: {args: [$(params.data)]}, steps: [{args: [a]}]}`)),
		"the pod template's variable":   refused(withData("x*140000", `podTemplate: {env: [{name: A, value: $(params.data)}]}, `+step("")), blamed),
		"a step's when":                 refused(withData("x*140000", step(`when: [{input: $(params.data), operator: in, values: [a]}]`)), blamed, `when of step "work"`),
		"dollars that the kubelet eats": passes(withData("$*200000", step(asArgument))),
		"a reference that may shrink":   passes(step(`args: ["x*131071$(workspaces.optional.path)$(EMPTY)"]`)),
		"a sidecar's argument":          passes(withData("x*140000", `taskSpec: {steps: [{name: work}], sidecars: [{args: [$(params.data)]}]}`)),
		"nodes with larger pages":       passes(withData("x*140000", `podTemplate: {nodeSelector: {kubernetes.io/arch: ppc64le}}, `+step(asArgument))),
		"Windows":                       passes(withData("x*140000", step(`script: "#!win\n$(params.data)"`))),

		"a script grows by a third": refused(withData("x*99000", step(`script: "echo $(params.data)"`)), blamed, `the script of step "work"`, "base64"),
		"a script that fits":        passes(withData("x*98000", step(`script: "echo $(params.data)"`))),
		"scripts share an argument": refused(`taskSpec: {steps: [{script: x*40000}, {script: x*10000}], sidecars: [{name: db, script: x*50000}]}`, `sidecar "db"`),
		"many short scripts":        refused(`taskSpec: {steps: `+list("{script: a}", 700)+`}`, "base64"),

		"an unused param is stored once":     passes(withData("x*1500000", step(""))),
		"a Task that is not embedded":        passes(withData("x*800000", "taskRef: {name: work}")),
		"a param for a StepAction":           passes(withData("x*800000", step("ref: {name: act}, params: [{name: a, value: $(params.data)}]"))),
		"a spec that alone is too large":     refused(withData("x*1600000", "taskRef: {name: work}"), blamed, "etcd stores at most 1572864"),
		"a used param is stored twice":       refused(withData(list("x*100000", 8), step(`args: ["$(params.data[*])"]`)), blamed, "in its status", "etcd stores at most 1572864"),
		"which may fit":                      passes(withData(list("x*100000", 7), step(`args: ["$(params.data[*])"]`))),
		"a small param in many places":       refused(withData("x*10000", step("args: "+list("$(params.data)", 160))), blamed, "etcd"),
		"JSON escapes":                       refused(withData("<*100000", step("args: "+list("$(params.data)", 2))), blamed, "in its status"),
		"the pod repeats the stepTemplate":   refused(withData("x*20000", `taskSpec: {stepTemplate: {env: [{name: A, value: $(params.data)}]}, steps: `+list("{}", 90)+"}"), blamed, "the pod"),
		"gigabytes are counted and not made": refused(withData("x*1000000", `taskSpec: {steps: [{}], sidecars: [{args: `+list("$(params.data)", 20000)+"}]}"), blamed, "would take 20001"),
	} {
		t.Run(name, func(t *testing.T) {
			run := parse[tektonv1.TaskRun](t, test.spec)
			expect(t, run, test.want)
			expect(t, &children.Remote{Object: run}, test.want)
		})
	}
}

func TestPipelineRun(t *testing.T) {
	const blamed, passOn = `param "data" is too large`, "params: [{name: in, value: $(params.data)}], "
	uses := step("args: [$(params.in)]")
	tasks := func(tasks ...string) string { return "pipelineSpec: {tasks: [{" + strings.Join(tasks, "}, {") + "}]}" }
	const maybe = "name: maybe, taskRef: {name: a}, when: [{input: a, operator: in, values: [b]}]"
	for name, test := range map[string]verdict{
		"a param that fits":      passes(withData("x*131071", tasks("name: load, "+passOn+uses))),
		"a task's argument":      refused(withData("x*131072", tasks("name: load, "+passOn+uses)), `in the Pipeline's task "load", `+blamed, `args[0] of step "work"`),
		"a propagated param":     refused(withData("x*140000", tasks("name: load, "+step("args: [$(params.data)]"))), blamed),
		"a shadowed param":       passes(withData("x*140000", tasks("name: load, params: [{name: data, value: a}], "+step("args: [$(params.data)]")))),
		"a whole array":          refused(withData("[x*140000]", tasks(`name: load, params: [{name: in, value: "$(params.data[*])"}], `+step(`args: ["$(params.in[*])"]`))), blamed),
		"growth at both levels":  refused(withData("x*2000", tasks(`name: load, params: [{name: in, value: "`+strings.Repeat("$(params.data)", 10)+`"}], `+step(`args: ["`+strings.Repeat("$(params.in)", 10)+`"]`))), blamed, "200000 bytes"),
		"a task with a when":     passes(withData("x*140000", tasks("name: load, when: [{input: a, operator: in, values: [b]}], "+passOn+uses))),
		"a task that may fail":   passes(withData("x*140000", tasks("name: load, onError: continue, "+passOn+uses))),
		"one that may be passed": passes(withData("x*140000", tasks(maybe, "name: load, runAfter: [maybe], "+passOn+uses))),
		"one that will be run":   refused(withData("x*140000", tasks("name: first, taskRef: {name: a}", "name: load, runAfter: [first], "+passOn+uses)), blamed),
		"a task's own nodes": passes(withData("x*140000",
			"taskRunSpecs: [{pipelineTaskName: load, podTemplate: {nodeSelector: {kubernetes.io/arch: arm64}}}], "+tasks("name: load, "+passOn+uses))),

		"the status has a param for each task": refused(withData("x*400000", tasks("name: a, "+passOn, "name: b, "+passOn, "name: c, "+passOn)), blamed, "the PipelineRun"),
		"which may fit":                        passes(withData("x*400000", tasks("name: a, "+passOn, "name: b, "+passOn))),
		"a TaskRun has it three times": refused(withData("x*520000", tasks("name: load, "+passOn+`taskSpec: {steps: [{}], sidecars: [{args: ["x*9000$(params.data)"]}]}`)),
			`task "load"`, blamed, "the TaskRun"),
		"a Pipeline that is not embedded": passes(withData("x*1500000", "pipelineRef: {name: a}")),
	} {
		t.Run(name, func(t *testing.T) { expect(t, parse[tektonv1.PipelineRun](t, test.spec), test.want) })
	}
}

func TestCustomRun(t *testing.T) {
	expect(t, parse[v1beta1.CustomRun](t, withData("x*1500000", "")), nil)
	expect(t, parse[v1beta1.CustomRun](t, withData("[x*800000, x*800000]", "")), []string{`param "data" is too large: the CustomRun would take`})
}

func TestOtherObjectsPass(t *testing.T) {
	expect(t, &corev1.ConfigMap{Data: map[string]string{"data": strings.Repeat("x", 2<<20)}}, nil)
}

func ordinary(tb testing.TB) *tektonv1.TaskRun {
	tb.Helper()
	one := `{script: "x*1000 $(params.data)", args: [a, $(params.data)], env: [{name: A, value: $(params.data)}]}`
	return parse[tektonv1.TaskRun](tb, withData("x*200", fmt.Sprintf("taskSpec: {steps: %s}", list(one, 3))))
}

func TestAnOrdinaryChildAllocatesNothing(t *testing.T) {
	run := ordinary(t)
	if allocations := testing.AllocsPerRun(10, func() { _ = sizelimit.Check(run) }); allocations > 0 {
		t.Errorf("it took %v allocations", allocations)
	}
}

func BenchmarkOrdinaryChild(b *testing.B) {
	run := ordinary(b)
	for b.Loop() {
		if err := sizelimit.Check(run); err != nil {
			b.Fatal(err)
		}
	}
}
