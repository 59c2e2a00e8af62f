package graph_test

import (
	"maps"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
)

type (
	world   = compiletest.World
	script  = map[string][]compiletest.Child
	library = map[string]string
)

var (
	gives = compiletest.Gives
	fails = compiletest.Fails(plan.ReasonFailed)
)

// behaviour is a run, and the lines that it must give.
type behaviour struct {
	name string
	world
	want string
}

const echoTask = `
params: [{name: in, default: ""}]
results: [{name: out}]
steps: [{image: busybox, script: printf %s "$(params.in)" > $(results.out.path)}]`

// withEcho adds the Task "echo" to the namespace.
func withEcho(w world) world {
	all := library{"Task/echo": echoTask}
	maps.Copy(all, w.Library)
	w.Library = all
	return w
}

func play(t *testing.T, w world) compiletest.Trace {
	t.Helper()
	return compiletest.Play(t, graph.Compile, withEcho(w))
}

func playAll(t *testing.T, behaviours []behaviour) {
	t.Helper()
	for _, b := range behaviours {
		t.Run(b.name, func(t *testing.T) { play(t, b.world).Expect(t, b.want) })
	}
}
