package simulation

import (
	"reflect"
	"slices"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// ending is what a run came to.
type ending struct {
	Succeeded bool
	Reason    string
	Counts    v1alpha1.Counts
	Results   []v1beta1.CustomRunResult
	Children  []string
}

// likeness is how much of an ending does not depend on timing.
type likeness int

const (
	nothing likeness = iota
	// verdict is whether the run succeeds. What a failure keeps from starting depends on when it comes.
	verdict
	everything
)

func likenessOf(r *run) likeness {
	var timed, stops bool
	r.Graph.walk(func(g *graph) {
		timed = timed || g.Timeout > 0 || g.FinallyTimeout > 0
		stops = stops || g.OnFailure != "continue"
	})
	timed = timed || r.Timeout > 0 || r.Resume == "key" || r.Concurrency != "" && r.Concurrency != "queue" ||
		r.Graph.has(func(t *task) bool { return t.Timeout > 0 || t.StopWhen })
	fails := r.Graph.has(func(t *task) bool { return t.Fails > 0 })
	// A second attempt of a group keeps what the first got done, and what ran again decides what else does.
	again := r.Retries > 0 || r.Resume != "" || r.Graph.has(func(t *task) bool { return t.Graph != nil && t.Retries > 0 })
	races := r.Graph.has(func(t *task) bool { return t.Join == "any" || t.Cached })
	switch {
	case timed, again && (fails && stops || races):
		return nothing
	case fails && stops:
		return verdict
	default:
		return everything
	}
}

// judge plays scenarios, and remembers the last undisturbed run, which the next seed may share.
type judge struct {
	t           *testing.T
	workload    string
	undisturbed story
}

func (j *judge) try(s *scenario, tracing bool) story {
	told := play(j.t, s, tracing)
	if told.violation != nil || told.altered || slices.ContainsFunc(s.Runs, func(r *run) bool { return likenessOf(r) == nothing }) {
		return told
	}
	calm := *s
	calm.Seed, calm.Faults = 0, nil
	if workload := string(encode(calm)); workload != j.workload {
		j.workload, j.undisturbed = workload, play(j.t, &calm, false)
	}
	told.violation = j.undisturbed.violation
	if told.violation != nil {
		return told
	}
	for i, r := range s.Runs {
		got, want := told.endings[i], j.undisturbed.endings[i]
		if likenessOf(r) == verdict {
			told.tally["compared by verdict"]++
			got, want = ending{Succeeded: got.Succeeded}, ending{Succeeded: want.Succeeded}
		} else {
			told.tally["compared in full"]++
		}
		if !reflect.DeepEqual(got, want) {
			told.violation = violated(sameOutcome, "%s came to\n%+v, and undisturbed to\n%+v", runName(i), got, want)
		}
	}
	return told
}
