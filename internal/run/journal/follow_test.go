package journal

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func newFollower(seen *[]string) *Follower {
	return &Follower{
		CompilerFor: func(*v1beta1.CustomRunSpec) compile.Compiler {
			return func(*compile.Source) func(plan.Tries) plan.Body { return nil }
		},
		Observe: func(record *engine.Record) { *seen = append(*seen, record.Name) },
	}
}

// request fits any run, and takes a little more than size bytes.
func request(name string, size int) Batch {
	return Batch{Records: []engine.Record{{Type: engine.RetryRequested, Name: name, Refusal: strings.Repeat("n", size)}}}
}

func TestAFollowerSeesEachStoredRecordOnce(t *testing.T) {
	for seed := range uint64(20) {
		chance := rand.New(rand.NewPCG(seed, 0))
		var seen []string
		follower, store := newFollower(&seen), &memory{}
		if err := follower.Read(t.Context(), store, run, 0); err != nil || follower.Inspector != nil {
			t.Fatalf("an empty journal gave %v and %v", follower.Inspector, err)
		}
		j, _ := load(t, store)
		if err := write(t, j, first()); err != nil {
			t.Fatal(err)
		}
		for round := range 12 {
			name := strconv.Itoa(round + 10)
			_, probe := filled(t, first())
			before := probe.Stored()
			_ = write(t, probe, request(name, 1))
			toBoundary := 2*segmentBytes - j.Stored()%segmentBytes - (probe.Stored() - before) + 1
			if chance.IntN(3) == 0 {
				store.failAt = store.writes + 2
			}
			err := write(t, j, request(name, []int{1, toBoundary, chance.IntN(3 * segmentBytes)}[chance.IntN(3)]))
			// Either the writer completes a torn batch, or the next leader drops it.
			if errors.Is(err, errOutage) && chance.IntN(2) == 0 {
				j, _ = load(t, store)
			}
			if err := follower.Read(t.Context(), store, run, 0); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			var want []string
			_, all := load(t, store)
			for _, record := range all.Records {
				want = append(want, record.Name)
			}
			if !slices.Equal(seen, want) {
				t.Fatalf("seed %d: saw %q, want %q", seed, seen, want)
			}
		}
	}
}

func TestAFollowerReportsDamage(t *testing.T) {
	for name, damage := range map[string]func(*memory, *Journal){
		"the last segment is lost": func(store *memory, _ *Journal) { store.segments = store.segments[:1] },
		"a record does not fit":    func(_ *memory, j *Journal) { _ = write(t, j, slices.Repeat([]Batch{batch("absent", 1)}, 50)...) },
	} {
		store, j := filled(t, first(), request("a", segmentBytes))
		follower := newFollower(new([]string))
		if err := follower.Read(t.Context(), store, run, 0); err != nil {
			t.Fatal(err)
		}
		damage(store, j)
		if err := follower.Read(t.Context(), store, run, 0); !IsUnreadable(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
