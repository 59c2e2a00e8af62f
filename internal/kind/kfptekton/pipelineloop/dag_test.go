package pipelineloop

import "testing"

func TestALoopOverADAG(t *testing.T) {
	over := func(kind, id, to string) world {
		return world{Embedded: body + "iterateNumeric: i", Spec: `params: [{name: type, value: ` + kind + `}, {name: dag-execution-id, value: "` + id + `"},
  {name: from, value: "0"}, {name: to, value: "` + to + `"}]`}
	}
	tell(t, map[string]story{
		"each iteration has its own ID": {over("DAG", "each/u1", "1"), `
			0s [0] type=DAG dag-execution-id=each/u1/0 i=0
			1s [1] type=DAG dag-execution-id=each/u1/1 i=1
			2s Succeeded
			condition: succeeded
			last-elem: 1
			last-idx: 2`},
		"no items, no iteration": {over("DAG", "each/u1/empty", "0"), `
			0s Succeeded
			condition: succeeded`},
		"another type is only a param": {over("batch", "each/u1/empty", "0"), `
			0s [0] type=batch dag-execution-id=each/u1/empty i=0
			1s Succeeded
			condition: succeeded
			last-elem: 0
			last-idx: 1`},
	})
}
