package pipeline_test

import (
	"regexp"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/kind/pipeline"
)

func TestAnAnnotationSendsThePipeline(t *testing.T) {
	const (
		byName  = `{customRef: {name: build}, params: [{name: in, value: x}]}`
		east    = `annotations: {weft.dev/cluster: east}`
		invalid = "0s Failed (ValidationFailed) "
	)
	for _, c := range []struct{ name, metadata, spec, want string }{
		{"to a cluster", east, byName, "0s run-NAME on east in=x\n1s Succeeded\nout: x"},
		{"to a placement", `annotations: {weft.dev/placement: fleet}`, byName, "0s run-NAME on west in=x\n1s Succeeded\nout: x"},
		{"an embedded spec's own wins", east, `customSpec: {metadata: {annotations: {weft.dev/cluster: north}}}`, "0s run-NAME on north\n1s Succeeded"},
		{"with a claim template", east, `{customRef: {name: build}, workspaces: [{name: w, volumeClaimTemplate: {}}]}`, "0s run-NAME on east\n1s Succeeded"},
		{
			"not with a claim", east, `{customRef: {name: build}, workspaces: [{name: w, persistentVolumeClaim: {claimName: data}}]}`,
			invalid + `the PipelineRun is invalid: spec.workspaces[0]: workspace "w" ` + embedding.NoClaim,
		},
		{"not from a resolver", east, `customRef: {resolver: git}`, invalid + "the PipelineRun is invalid: spec.pipelineRef.resolver: " + embedding.NoResolver},
		{
			"not to both", `annotations: {weft.dev/cluster: east, weft.dev/placement: fleet}`, byName,
			invalid + "the annotations weft.dev/cluster and weft.dev/placement are set together; keep one",
		},
		{"an empty name is not the hub", `annotations: {weft.dev/cluster: ""}`, byName, invalid + embedding.CheckName("").Error()},
	} {
		t.Run(c.name, func(t *testing.T) {
			const build = `tasks: [{name: t, taskRef: {name: echo}}]`
			trace := compiletest.Play(t, pipeline.Compile, compiletest.World{
				Metadata: c.metadata, Spec: c.spec, Embedded: build, Placements: compiletest.Placements{"fleet": {"west"}},
				Library: map[string]string{"Pipeline/build": build, "Task/echo": `steps: [{image: busybox}]`},
			})
			trace.Lines[0] = generatedName.ReplaceAllString(trace.Lines[0], "run-NAME")
			trace.Expect(t, c.want)
		})
	}
}

var generatedName = regexp.MustCompile(`run-[0-9a-f]{12}`)
