package graph_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
)

// Random graphs with services fail and are retried until they succeed. Each task must then have run with the last value of
// everything that it reads, so that all users of a service have seen the same one.
func TestEveryTaskBuildsOnTheLastRunOfItsServices(t *testing.T) {
	const size, mostAttempts = 7, 30
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		reads := make([][]int, size)
		for i := range reads {
			for earlier := range i {
				if random.IntN(3) == 0 {
					reads[i] = append(reads[i], earlier)
				}
			}
		}
		isService := make([]bool, size)
		w := world{Spec: fmt.Sprint("retries: ", size), Script: script{}, Embedded: "onFailure: " + []string{"drain", "continue", "cancel"}[random.IntN(3)] + "\ntasks:\n"}
		for i := range reads {
			name := fmt.Sprint("t", i)
			isService[i] = random.IntN(3) == 0 && slices.ContainsFunc(reads, func(read []int) bool { return slices.Contains(read, i) })
			value := "-"
			for _, earlier := range reads[i] {
				value += fmt.Sprintf(" $(tasks.t%d.results.%s)", earlier, map[bool]string{true: "ip", false: "out"}[isService[earlier]])
			}
			w.Embedded += fmt.Sprintf("- {name: %s, service: %t, taskRef: {name: echo}, params: [{name: in, value: %q}]}\n", name, isService[i], value)
			for attempt := 0; attempt < mostAttempts && !isService[i]; attempt++ {
				child := gives(fmt.Sprint(name, "#", attempt+1))
				if attempt == 0 && random.IntN(3) == 0 {
					child = fails
				}
				w.Script[name] = append(w.Script[name], child.After(time.Second+time.Duration(random.IntN(3000))*time.Millisecond))
			}
		}
		trace := compiletest.PlayOnce(t, graph.Compile, withEcho(w))
		for i, read := range reads {
			want := "-"
			for _, earlier := range read {
				want += fmt.Sprint(map[bool]string{true: " 10.0.0.", false: fmt.Sprint(" t", earlier, "#")}[isService[earlier]], len(trace.Children[fmt.Sprint("t", earlier)]))
			}
			attempts := trace.Children[fmt.Sprint("t", i)]
			if trace.Outcome.State != plan.Succeeded || attempts[len(attempts)-1].(*tektonv1.TaskRun).Spec.Params[0].Value.StringVal != want {
				t.Fatalf("seed %d: t%d did not last run with %q, in\n%s\n%s", seed, i, want, w.Embedded, strings.Join(trace.Lines, "\n"))
			}
		}
	}
}
