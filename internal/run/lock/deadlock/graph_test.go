package deadlock

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// scene is runs, oldest first, written as "NAME HELD AWAITED": each letter of the last two is a Semaphore.
// A run holds with its ticket 1 and waits with the others, and one that awaits "-" can go on.
type scene struct {
	runs []string
	// limits has those that differ from the number of holders.
	limits map[string]int
}

func (s scene) semaphore(_ context.Context, name string) (*v1alpha1.Semaphore, error) {
	semaphore := &v1alpha1.Semaphore{}
	for _, run := range s.runs {
		if fields := strings.Fields(run); strings.Contains(fields[1], name) {
			semaphore.Status.Holders = append(semaphore.Status.Holders, v1alpha1.Ticket{Run: fields[0], RunUID: types.UID(fields[0]), Number: 1})
		}
	}
	semaphore.Spec.Limit = len(semaphore.Status.Holders)
	if limit, ok := s.limits[name]; ok {
		semaphore.Spec.Limit = limit
	}
	return semaphore, nil
}

func (s scene) customRun(_ context.Context, name string) (runWaits, error) {
	age := slices.IndexFunc(s.runs, func(run string) bool { return strings.HasPrefix(run, name+" ") })
	run := runWaits{types.UID(name), engine.Waits{Tickets: map[int]engine.BlockedTicket{}}}
	holder := engine.BlockedTicket{Ticket: engine.Ticket{Since: time.Unix(int64(age), 0)}}
	for i, awaited := range strings.Trim(strings.Fields(s.runs[age])[2], "-") {
		run.Tickets[i+2] = engine.BlockedTicket{Ticket: engine.Ticket{Locks: []plan.Lock{{Name: string(awaited)}}}}
		holder.Tickets = append(holder.Tickets, i+2)
		run.Tickets[1] = holder
	}
	return run, nil
}

func (scene) pipelineRun(context.Context, string) ([]engine.ChildRef, error) { return nil, nil }

func TestWhoFails(t *testing.T) {
	for name, test := range map[string]struct {
		scene
		want string
	}{
		"the younger of two":             {scene{runs: []string{"p a b", "q b a"}}, "q"},
		"the youngest of three":          {scene{runs: []string{"r a b", "q c a", "p b c"}}, "p"},
		"not one that waits behind it":   {scene{runs: []string{"p a b", "q b a", "r c a", "s d c"}}, "q"},
		"one of each cycle":              {scene{runs: []string{"p a b", "q b a", "r c d", "s d c"}}, "q s"},
		"first the cycle that is behind": {scene{runs: []string{"p a b", "q b a", "r c da", "s d c"}}, "q"},
		"both slots are stuck":           {scene{runs: []string{"p a b", "q a b", "r b a"}}, "r"},
		"a limit that was lowered":       {scene{[]string{"p a b", "q b a"}, map[string]int{"a": 0}}, "q"},
		"a chain":                        {scene: scene{runs: []string{"p a b", "q b c", "r c -"}}},
		"one holder of two can go on":    {scene: scene{runs: []string{"p a b", "q a -", "r b a"}}},
		"a slot is free":                 {scene: scene{[]string{"p a b", "q b a"}, map[string]int{"a": 2}}},
		"a limit of 0":                   {scene: scene{runs: []string{"p a b"}}},
		"a holder's other wait can end":  {scene: scene{runs: []string{"p a bc", "q b a", "r c -"}}},
	} {
		t.Run(name, func(t *testing.T) {
			failed := map[string]bool{}
			for _, run := range test.runs {
				fields := strings.Fields(run)
				found, err := findVictimOf(t.Context(), test.scene, types.UID(fields[0]), strings.Split(fields[2], ""))
				if err != nil {
					t.Fatal(err)
				}
				if found != nil {
					failed[fields[0]] = true
				}
			}
			if got := strings.Join(slices.Sorted(maps.Keys(failed)), " "); got != test.want {
				t.Errorf("%q fail, want %q", got, test.want)
			}
		})
	}
}

func TestTwoSearchesAgreeOnlyOnTheSameKnot(t *testing.T) {
	find := func(runs ...string) *knot {
		found, err := newSearch(scene{runs: runs}).knotAt(t.Context(), "a")
		if found == nil {
			t.Fatalf("found no knot in %q: %v", runs, err)
		}
		return found
	}
	first := find("p a b", "q b a")
	if !first.sameAs(find("p a b", "q b a", "r c a")) || first.sameAs(find("p a b", "r b a")) || first.sameAs(nil) {
		t.Error("only the knot with the same holders is the same")
	}
}
