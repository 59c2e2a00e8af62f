package cacheentry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var now = time.Date(2030, time.January, 31, 2, 0, 0, 0, time.UTC)

// entryOf is its own subject, and lasts a day.
func entryOf(name, run string, age time.Duration, edits ...func(*v1alpha1.CacheEntrySpec)) *v1alpha1.CacheEntry {
	entry := &v1alpha1.CacheEntry{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.CacheEntrySpec{
		Subject: name, Run: run, Stored: metav1.NewMicroTime(now.Add(-age)), Expires: metav1.NewMicroTime(now.Add(24*time.Hour - age)),
	}}
	for _, edit := range edits {
		edit(&entry.Spec)
	}
	return entry
}

func running(name string, age time.Duration) *v1beta1.CustomRun {
	return &v1beta1.CustomRun{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name), CreationTimestamp: metav1.NewTime(now.Add(-age))},
		Spec:       v1beta1.CustomRunSpec{CustomRef: &v1beta1.TaskRef{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "Graph", Name: "g"}},
	}
}

func ended(name string, age time.Duration, beneath ...string) *v1beta1.CustomRun {
	run := running(name, age)
	run.Labels = map[string]string{}
	for _, ancestor := range beneath {
		run.Labels[weft.BeneathLabelPrefix+"uid-"+ancestor] = ""
	}
	run.Status.MarkCustomRunSucceeded("Succeeded", "")
	return run
}

func TestEvict(t *testing.T) {
	type (
		entries = []*v1alpha1.CacheEntry
		runs    = []*v1beta1.CustomRun
	)
	const minute = time.Minute
	// withOld adds two entries from an hour ago, which fill the cache.
	withOld := func(newer ...*v1alpha1.CacheEntry) entries {
		return append(newer, entryOf("a", "old", 61*minute), entryOf("b", "old", 60*minute))
	}
	large := func(spec *v1alpha1.CacheEntrySpec) { spec.Results = strings.Repeat("x", bytesPerEntry) }
	for name, c := range map[string]struct {
		entries entries
		runs    runs
		want    string
	}{
		"what fits stays":                 {withOld(), nil, ""},
		"the expired go":                  {entries{entryOf("a", "old", 24*time.Hour), entryOf("b", "old", minute)}, nil, "a"},
		"the oldest go first":             {withOld(entryOf("c", "r", 2*minute), entryOf("d", "r", minute)), runs{ended("r", 5*minute)}, "a b"},
		"a run that is going evicts none": {withOld(entryOf("c", "r", 2*minute), entryOf("d", "r", minute)), runs{running("r", 5*minute)}, ""},
		"but its own":                     {withOld(entryOf("c", "r", 3*minute), entryOf("d", "r", 2*minute), entryOf("e", "r", minute)), runs{running("r", 5*minute)}, "c"},
		"nor does its finished child":     {withOld(entryOf("c", "child", minute)), runs{running("r", 5*minute), ended("child", 4*minute, "r")}, ""},
		"nor a child that it has pruned":  {withOld(entryOf("c", "child", minute)), runs{running("r", 5*minute)}, ""},
		"a finished run beside it does":   {withOld(entryOf("c", "other", minute)), runs{running("r", 5*minute), ended("other", 4*minute)}, "a"},
		"so does its namesake":            {withOld(entryOf("c", "r", 6*minute)), runs{running("r", 5*minute), running("long", 30*minute)}, "a"},
		"large results count twice":       {withOld(entryOf("c", "old", minute, large)), nil, "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			evicted, _ := evict(c.entries, c.runs, 2, now)
			var got []string
			for _, entry := range evicted {
				got = append(got, entry.Name)
			}
			if !slices.Equal(got, strings.Fields(c.want)) {
				t.Errorf("evicted %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheNextSweepIsAtTheFirstExpiry(t *testing.T) {
	_, next := evict([]*v1alpha1.CacheEntry{entryOf("a", "r", time.Hour), entryOf("b", "r", 25*time.Hour), entryOf("c", "r", 2*time.Hour)}, nil, 5, now)
	if want := now.Add(22 * time.Hour); !next.Equal(want) {
		t.Errorf("got %v, want %v", next, want)
	}
}

func TestAFullCacheKeepsALoopOfTenThousandByDefault(t *testing.T) {
	const items = 10_000
	limit := config.Defaults().MaxCacheEntries
	// As JSON, the most that Tekton lets a TaskRun give is a little over bytesPerEntry.
	results := strings.Repeat("x", bytesPerEntry+100)
	var entries []*v1alpha1.CacheEntry
	for i := range limit {
		entries = append(entries, entryOf(fmt.Sprint("other-", i), "other", time.Hour))
	}
	for i := range items {
		entries = append(entries, entryOf(fmt.Sprint("load-", i), "loop", time.Minute, func(spec *v1alpha1.CacheEntrySpec) { spec.Results = results }))
	}
	for state, run := range map[string]*v1beta1.CustomRun{"going": running("loop", 2*time.Minute), "ended": ended("loop", 2*time.Minute)} {
		evicted, _ := evict(entries, []*v1beta1.CustomRun{run}, limit, now)
		if slices.ContainsFunc(evicted, func(entry *v1alpha1.CacheEntry) bool { return entry.Spec.Run == "loop" }) || (len(evicted) > 0) != (state == "ended") {
			t.Errorf("with the run %s, %d entries are evicted; want none of its own, and others only once it has ended", state, len(evicted))
		}
	}
}
