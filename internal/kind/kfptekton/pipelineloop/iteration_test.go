package pipelineloop

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

func TestChildParamsAndResults(t *testing.T) {
	tell(t, map[string]story{
		"others pass with their types, and the separator does not": {world{
			Embedded: listLoop + "iterateParamStringSeparator: by\niterationNumberParam: nth",
			Spec:     `params: [{name: item, value: a|b}, {name: by, value: "|"}, {name: l, value: [x]}, {name: o, value: {k: v}}, {name: s, value: "[1]"}]`,
		}, `
			0s [a] l=["x"] o={"k":"v"} s='[1]' item=a nth=1
			1s [b] l=["x"] o={"k":"v"} s='[1]' item=b nth=2
			2s Succeeded
			condition: succeeded
			last-elem: b
			last-idx: 2`},
		"an object gives a param for each key, and last-elem is JSON": {world{
			Embedded: listLoop, Spec: `params: [{name: item, value: '[{"b":"x","a":1,"c":{"d":true}}]'}]`,
		}, `
			0s [{"a":1,"b":"x","c":{"d":true}}] item-subvar-a=1 item-subvar-b=x item-subvar-c='{"d":true}'
			1s Succeeded
			condition: succeeded
			last-elem: {"a":1,"b":"x","c":{"d":true}}
			last-idx: 1`},
		"a range drops its bounds": {world{
			Embedded: rangeLoop + "iterationNumberParam: nth", Spec: bounds("10", "20", "10") + "- {name: other, value: x}",
		}, `
			0s [10] other=x item=10 nth=1
			1s [20] other=x item=20 nth=2
			2s Succeeded
			condition: succeeded
			last-elem: 20
			last-idx: 2`},
		"neither iteration field is required": {world{Embedded: body, Spec: bounds("7", "7", "")}, `
			0s [7]
			1s Succeeded
			condition: succeeded
			last-elem: 7
			last-idx: 1`},
		"from, to and step are plain params in a list loop": {world{
			Embedded: listLoop, Spec: bounds("1", "9", "build") + "- {name: item, value: '[2]'}",
		}, `
			0s [2] from=1 to=9 step=build item=2
			1s Succeeded
			condition: succeeded
			last-elem: 2
			last-idx: 1`},
		"the position replaces a param of its name": {world{
			Embedded: listLoop + "iterationNumberParam: nth", Spec: "params: [{name: nth, value: '9'}, {name: item, value: [a]}]",
		}, `
			0s [a] item=a nth=1
			1s Succeeded
			condition: succeeded
			last-elem: a
			last-idx: 1`},
		"no items": {world{Embedded: listLoop, Spec: "params: [{name: item, value: ''}]"}, `
			0s Succeeded
			condition: succeeded`},
	})
}

func withoutWefts(metadata map[string]string) map[string]string {
	kept := maps.Clone(metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool { return strings.Contains(key, "weft.dev/") })
	return kept
}

func TestChildMetadata(t *testing.T) {
	trace := compiletest.Play(t, Compile, world{
		Spec: named + abc,
		Metadata: `
labels: {team: run, mine: x, tekton.dev/pipeline: p, tekton.dev/pipelineRun: outer, tekton.dev/pipelineTask: t, pipeline/runid: id, tekton.dev/memberOf: tasks}
annotations: {note: run, mine: x}`,
		Library:         map[string]string{"PipelineLoop/each": listLoop},
		LibraryMetadata: map[string]string{"PipelineLoop/each": "{labels: {team: loop}, annotations: {note: loop}}"},
	})
	child := childAt(t, trace, "[b]")
	expectEqual(t, "labels", map[string]string{
		"team": "loop", "mine": "x", "tekton.dev/memberOf": "tasks", "tekton.dev/run": "run",
		"custom.tekton.dev/pipelineLoop": "each", "custom.tekton.dev/pipelineLoopIteration": "2",
		"custom.tekton.dev/parentPipelineRun": "outer", "custom.tekton.dev/originalPipelineRun": "outer",
	}, withoutWefts(child.Labels))
	expectEqual(t, "annotations", map[string]string{
		"note": "loop", "mine": "x", "custom.tekton.dev/pipelineLoopCurrentIterationItem": `"b"`, "custom.tekton.dev/remainingStackDepth": "29",
	}, withoutWefts(child.Annotations))
	expectEqual(t, "owner", children.OwnerReference("run", "run-uid"), child.OwnerReferences[0])
	expectEqual(t, "what goes on the run", plan.RunMetadata{
		Labels: map[string]string{"team": "loop", "custom.tekton.dev/pipelineLoop": "each"}, Annotations: map[string]string{"note": "loop"},
	}, trace.RunMetadata)
}

func TestLabelsOfAnEmbeddedLoop(t *testing.T) {
	for name, c := range map[string]struct{ labels, parent, original string }{
		"with no PipelineRun": {"{}", "", ""},
		"nested":              {"{tekton.dev/pipelineRun: inner, custom.tekton.dev/originalPipelineRun: top, custom.tekton.dev/pipelineLoop: outer}", "inner", "top"},
	} {
		t.Run(name, func(t *testing.T) {
			trace := compiletest.Play(t, Compile, world{Embedded: listLoop, Spec: one + "customSpec: {metadata: {labels: {team: loop}}}", Metadata: "labels: " + c.labels})
			expectEqual(t, "labels", map[string]string{
				"team": "loop", labelRun: "run", labelLoop: "run", labelIteration: "1", labelParent: c.parent, labelOriginal: c.original,
			}, withoutWefts(childAt(t, trace, "[a]").Labels))
		})
	}
}

func TestChildNamesSurviveRestartsAndFit(t *testing.T) {
	for name, c := range map[string]struct{ run, want string }{
		"short":            {"run", `^run-00002-[a-z0-9]{5}$`},
		"the longest kept": {strings.Repeat("x", 51), `^x{51}-00002-[a-z0-9]{5}$`},
		"cut":              {strings.Repeat("x", 63), `^x{44}-00002-[a-z0-9]{12}$`},
		"cut at a dash":    {strings.Repeat("x", 43) + "-" + strings.Repeat("y", 8), `^x{43}-00002-[a-z0-9]{12}$`},
	} {
		t.Run(name, func(t *testing.T) {
			// Play fails if a restart gives any child another name.
			got := childAt(t, compiletest.Play(t, Compile, world{Embedded: listLoop, Spec: abc, Metadata: "name: " + c.run}), "[b]").Name
			if !regexp.MustCompile(c.want).MatchString(got) || len(validation.IsDNS1123Label(got)) > 0 {
				t.Errorf("got %s, want a valid name like %s", got, c.want)
			}
		})
	}
}

func TestChildSpec(t *testing.T) {
	for name, c := range map[string]struct{ loop, run, want string }{
		"the cluster's defaults":          {"", "serviceAccountName: default", "{}"},
		"the run's account":               {"", "serviceAccountName: runner", "taskRunTemplate: {serviceAccountName: runner}"},
		"the loop's account wins":         {"serviceAccountName: own", "serviceAccountName: runner", "taskRunTemplate: {serviceAccountName: own}"},
		"the loop's timeout is a child's": {"timeout: 5m", "timeout: 1h", "timeouts: {pipeline: 5m, tasks: 5m}"},
		"pod template":                    {"podTemplate: {nodeSelector: {disk: ssd}}", "", "taskRunTemplate: {podTemplate: {nodeSelector: {disk: ssd}}}"},
		"taskRunSpecs":                    {"taskRunSpecs: [{pipelineTaskName: work, serviceAccountName: s}]", "", "taskRunSpecs: [{pipelineTaskName: work, serviceAccountName: s}]"},
		"unknown fields are ignored":      {"iterateParamPassStyle: inline\nitemPassStyle: file\nother: 1", "", "{}"},
		"workspaces are forwarded, and the loop's win": {
			"workspaces: [{name: data, configMap: {name: own}}]",
			"workspaces: [{name: data, emptyDir: {}}, {name: keys, secret: {secretName: keys}}]",
			"workspaces: [{name: data, configMap: {name: own}}, {name: keys, secret: {secretName: keys}}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var want tektonv1.PipelineRunSpec
			if err := json.Unmarshal(compiletest.JSON(t, c.want), &want); err != nil {
				t.Fatal(err)
			}
			got := childAt(t, compiletest.Play(t, Compile, world{Embedded: listLoop + c.loop, Spec: one + c.run}), "[a]").Spec
			got.Params, got.PipelineSpec = nil, nil
			expectEqual(t, "spec", want, got)
		})
	}
}

func TestAClaimIsMadeOnlyIfChildrenUseIt(t *testing.T) {
	for loop, want := range map[string]int{"": 1, "workspaces: [{name: data, emptyDir: {}}]": 0} {
		claims := 0
		for _, need := range compiletest.Play(t, Compile, world{Embedded: listLoop + loop, Spec: abc + "workspaces: [{name: data, volumeClaimTemplate: {}}]"}).Needs {
			if _, isClaim := need.(*corev1.PersistentVolumeClaim); isClaim {
				claims++
			}
		}
		expectEqual(t, "claims with "+loop, want, claims)
	}
}

func TestAResolverIsForwarded(t *testing.T) {
	trace := compiletest.Play(t, Compile, world{Embedded: "iterateParam: item\npipelineRef: {resolver: cluster, params: [{name: name, value: p}]}", Spec: one})
	expectEqual(t, "pipelineRef", &tektonv1.PipelineRef{ResolverRef: tektonv1.ResolverRef{
		Resolver: "cluster", Params: tektonv1.Params{{Name: "name", Value: *tektonv1.NewStructuredValues("p")}},
	}}, childAt(t, trace, "[a]").Spec.PipelineRef)
}
