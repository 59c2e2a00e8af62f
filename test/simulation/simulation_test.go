package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric/noop"
	"knative.dev/pkg/system"
	"sigs.k8s.io/yaml"
)

var (
	firstSeed = flag.Uint64("first", 0, "the first seed of TestSeeds")
	seedCount = flag.Uint64("seeds", 400, "how many seeds TestSeeds plays")
	keepGoing = flag.Bool("keep-going", false, "have TestSeeds list every failing seed, and shrink none")
	oneSeed   = flag.Int64("seed", -1, "the seed that TestReplay plays, shrinks if it fails, and traces")
	oneCase   = flag.String("case", "", "a file with a scenario for TestReplay to trace")
)

func TestMain(m *testing.M) {
	must(os.Setenv(system.NamespaceEnvKey, "weft-system"))
	otel.SetMeterProvider(noop.NewMeterProvider())
	// A seed keeps almost nothing, so by default the collector would run all the time.
	debug.SetGCPercent(800)
	// One goroutine has the turn at a time, and handing it over is cheapest on one thread.
	runtime.GOMAXPROCS(1)
	m.Run()
}

func TestSeeds(t *testing.T) {
	j, tally, last := &judge{t: t}, map[string]int{}, *firstSeed+*seedCount-1
	for seed := *firstSeed; seed <= last; seed++ {
		told := j.try(generate(seed), false)
		if told.violation != nil && *keepGoing {
			t.Errorf("seed %d breaks %s", seed, told.violation)
		} else if told.violation != nil {
			t.Fatalf("seed %d breaks %s\nshrunk to:\n%s\nreplay: go test ./test/simulation -run Replay -seed %[1]d",
				seed, told.violation, describe(j.shrink(generate(seed), told.violation)))
		}
		for what, count := range told.tally {
			tally[what] += count
		}
		if (seed+1)%5000 == 0 {
			t.Logf("played up to seed %d", seed)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%8d %s", tally[what], what)
	}
	if *seedCount < 400 {
		return
	}
	// A simulation that has stopped reaching these would pass for the wrong reason.
	for _, what := range slices.Concat(callFaults, otherFaults, []string{
		"compared in full", "compared by verdict", "run Succeeded", "run Failed", "run CustomRunCancelled", "run CustomRunTimedOut",
		"child in taskruns", "child in pipelineruns", "child in customruns", "child in manifestworks", "lock", "learn", "finally", "rest", "keep", "reopen",
		"receive", "assign", "child in workers", closedWorker, released, brokenLink, pruned, prunedUnwatched, refusedAsLate, refusedByQuota, postponed, "patch pods", "delete pods", "get persistentvolumeclaims",
	}) {
		if tally[what] == 0 {
			t.Errorf("no seed reached %q", what)
		}
	}
}

func (j *judge) shrink(s *scenario, found *violation) *scenario {
	return shrink(s, func(candidate *scenario) bool {
		again := j.try(candidate, false).violation
		return again != nil && again.format == found.format
	})
}

func describe(s *scenario) string {
	text, err := yaml.Marshal(s)
	must(err)
	return string(text)
}

func load(t *testing.T, file string) *scenario {
	t.Helper()
	s := &scenario{}
	text, err := os.ReadFile(file)
	if err == nil {
		err = yaml.UnmarshalStrict(text, s)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestReplay(t *testing.T) {
	j := &judge{t: t}
	var s *scenario
	switch {
	case *oneCase != "":
		s = load(t, *oneCase)
	case *oneSeed >= 0:
		s = generate(uint64(*oneSeed))
		if found := j.try(s, false).violation; found != nil {
			s = j.shrink(s, found)
		}
	default:
		t.Skip("give -seed or -case")
	}
	told := j.try(s, true)
	fmt.Printf("%s---\n%s\n", describe(s), strings.Join(told.trace, "\n"))
	if told.violation != nil {
		t.Error(told.violation)
	}
}

// TestPastFailures plays the shrunk scenarios of bugs that the simulation has found.
func TestPastFailures(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			if told := (&judge{t: t}).try(load(t, file), true); told.violation != nil {
				t.Errorf("%s\n%s", told.violation, strings.Join(told.trace, "\n"))
			}
		})
	}
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount/4; seed++ {
		if diff := cmp.Diff(play(t, generate(seed), true).trace, play(t, generate(seed), true).trace); diff != "" {
			t.Fatalf("seed %d gave two traces:\n%s", seed, diff)
		}
	}
}

func TestShrinkingKeepsOnlyWhatTheFailureNeeds(t *testing.T) {
	retries := func(t *task) bool { return t.Retries > 0 }
	large := &scenario{Seed: 7, Prunes: true, Faults: []*fault{{Does: cancel, On: anyWrite, Nth: 9}, {Does: pause, On: anyWrite}}, Runs: []*run{
		{Graph: &graph{Tasks: []*task{{Name: "a", Takes: 400}}}},
		{Timeout: 1000, Graph: &graph{Parallelism: 2, Tasks: []*task{{Name: "a"}, {Name: "b", After: []string{"a"}, Retries: 2}}}},
	}}
	got := shrink(large, func(s *scenario) bool {
		return slices.ContainsFunc(s.Faults, func(f *fault) bool { return f.Does == cancel }) &&
			slices.ContainsFunc(s.Runs, func(r *run) bool { return r.Graph.has(retries) })
	})
	want := &scenario{Seed: 7, Faults: []*fault{{Does: cancel, On: anyWrite}}, Runs: []*run{{Graph: &graph{Tasks: []*task{{Name: "b", Retries: 1}}}}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
