package kfp_test

import "testing"

func TestTheVolumesPathIsARoot(t *testing.T) {
	const root = `dag: {tasks: {a: {componentRef: {name: work}, inputs: {parameters: {x: {runtimeValue: {constant: "{{$.pipeline_root}}"}}}}}}}`
	playAll(t, []scenario{
		{name: "the volume", root: root, spec: "pipelineRoot: /kfp-artifacts", want: "0s a x=\"/kfp-artifacts\"\n1s Succeeded"},
	})
}
