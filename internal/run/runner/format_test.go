package runner_test

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// stored is a journal that can only be read.
type stored struct {
	journal.Store
	list v1alpha1.JournalList
}

func (s *stored) List(context.Context, metav1.ListOptions) (*v1alpha1.JournalList, error) {
	return &s.list, nil
}

// The file is a run caught in flight: in a loop, a back-off, a wait and a lock's queue.
// Never write it again. If this test fails, runs in flight would not survive the upgrade.
func TestARunOfFormat1Finishes(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var store stored
	data, err := os.ReadFile("testdata/format-1.json")
	must(err)
	must(json.Unmarshal(data, &store.list))
	owner := &metav1.ObjectMeta{UID: types.UID(store.list.Items[0].Labels[weft.RunUIDLabel])}
	_, past, err := journal.Load(t.Context(), &store, owner, 0)
	must(err)
	run, err := journal.Batch{Source: past.Source, Records: past.Records}.Replay(all.Kinds.CompilerFor(&past.Source.Spec), engine.Hooks{})
	must(err)

	var ran []string
	var events []engine.Event
	for now, steps := past.Records[len(past.Records)-1].At.Time(), 0; !run.Done() && steps < 100; steps++ {
		out := run.Step(now, events...)
		events = nil
		for _, launch := range out.Launches {
			ran, events = append(ran, launch.Path), append(events, engine.Finished{Child: launch.Name, Outcome: plan.Succeed(nil)})
		}
		tickets, _ := run.Tickets()
		for _, ticket := range tickets {
			if !ticket.Granted {
				events = append(events, engine.Granted{Ticket: ticket.Number})
			}
		}
		if len(events) == 0 && !out.Wake.IsZero() {
			now = out.Wake
		}
	}
	slices.Sort(ran)
	if want := []string{"load[a]/write", "load[b]/write", "load[c]/prepare", "load[c]/write", "slow", "tidy"}; !slices.Equal(ran, want) {
		t.Errorf("ran %q, want %q", ran, want)
	}
	if outcome := run.Summary().Outcome; outcome.State != plan.Succeeded || outcome.Results["loaded"].String() != `["a","b","c"]` {
		t.Errorf("ended as %+v", outcome)
	}
}
