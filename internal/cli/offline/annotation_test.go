package offline_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/offline"
)

const compiled = " -f ../testdata/compiled.yaml"

func TestLoopsHavePlans(t *testing.T) {
	for golden, args := range map[string]string{
		"compiled.txt":    compiled,
		"handwritten.txt": "-f ../testdata/handwritten.yaml",
		"loop.txt":        "everyone -p who=ann,bob,cy -f ../testdata/handwritten.yaml",
		"bare-loop.txt":   "train-folds" + compiled,
	} {
		t.Run(golden, func(t *testing.T) {
			got, failed := run(offline.Plan(), "", strings.Fields(args)...)
			if failed {
				t.Fatal(got)
			}
			matchGolden(t, golden, got)
		})
	}
}

func TestValidateReadsTheAnnotation(t *testing.T) {
	const loop = `{"apiVersion": "custom.tekton.dev/v1alpha1", "kind": "PipelineLoop", "metadata": {"name": "l"}, "spec": `
	for name, c := range map[string]struct{ annotation, want string }{
		"a loop":          {`'[` + loop + `{"pipelineRef": {"name": "p"}}}]'`, "ok: 1 Weft spec in 2 documents"},
		"an empty one":    {`''`, "ok: 0 Weft specs in 1 document"},
		"an invalid loop": {`'[` + loop + `{}}]'`, "stdin:6: PipelineLoop l, spec"},
		"cut short":       {`'[{"kind"'`, "stdin:6: PipelineRun r, metadata.annotations.tekton.dev/resource_templates: is not JSON"},
		"one object":      {`'{}'`, "is not an array"},
		"not quoted":      {`[]`, "is not a string"},
		"a stray entry":   {`'[1]'`, "entry 0 lacks an apiVersion, a kind or a name"},
	} {
		t.Run(name, func(t *testing.T) {
			in := "apiVersion: tekton.dev/v1\nkind: PipelineRun\nmetadata:\n  name: r\n  annotations:\n    tekton.dev/resource_templates: " + c.annotation
			if got, failed := run(offline.Validate(), in, "-f", "-"); !strings.Contains(got, c.want) || failed == strings.HasPrefix(c.want, "ok") {
				t.Errorf("got %q, failed %t; want %q", got, failed, c.want)
			}
		})
	}
}

func TestValidateLooksIntoTheBodyOfALoop(t *testing.T) {
	got, failed := run(offline.Validate(), `apiVersion: custom.tekton.dev/v1alpha1
kind: ExitHandler
metadata: {name: tidy}
spec:
  pipelineSpec:
    tasks:
      - name: each
        taskSpec:
          apiVersion: custom.tekton.dev/v1alpha1
          kind: PipelineLoop
          spec:
            parallelism: -1
            pipelineRef: {name: remove}
`, "-f", "-")
	if want := `stdin:12: ExitHandler tidy, task "each"`; !failed || strings.Count(got, "stdin:") != 1 || !strings.Contains(got, want) {
		t.Errorf("got %q, failed %t; want one error, at %q", got, failed, want)
	}
}
