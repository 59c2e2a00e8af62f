package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/test/pidnamespace"
)

// story is a run of first, then second, then tidy in finally, that keeps every promise until a case changes it.
type story struct {
	audit
	first, second, tidy *object
}

func newStory() *story {
	s := &story{}
	s.workload = &workload{after: map[string]string{"second": "first"}, parallelism: 2, finally: "tidy"}
	s.top = &object{TypeMeta: metav1.TypeMeta{Kind: customRun}, name: "run", created: 1, finished: 100, outcome: outcome{succeeded: true}}
	s.first, s.second, s.tidy = s.add("first", "0", 10, 20), s.add("second", "0", 30, 40), s.add("tidy", "0", 80, 90)
	return s
}

// add launches a TaskRun that succeeds, with its pod.
func (s *story) add(step, attempt string, created, finished revision) *object {
	child := &object{
		TypeMeta: metav1.TypeMeta{Kind: taskRun}, name: step + attempt, uid: types.UID(step + strconv.Itoa(int(created))), owner: s.top,
		step: step, attempt: attempt, created: created, finished: finished, outcome: outcome{succeeded: true},
	}
	child.owned = []*object{{TypeMeta: metav1.TypeMeta{Kind: pod}, owner: child, created: created + 1, finished: finished - 1}}
	s.top.owned = append(s.top.owned, child)
	s.record(created-1, engine.Record{Type: engine.Launched, Node: step, Name: child.name})
	return child
}

func (s *story) record(at revision, r engine.Record) {
	s.top.records = append(s.top.records, record{r, at})
}

func (s *story) lose(at revision, node string) {
	s.record(at, engine.Record{Type: engine.AttemptEnded, Node: node, Outcome: &plan.Outcome{Reason: plan.ReasonChildLost}})
}

func TestTheAuditNamesEachBrokenPromise(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		want   string
	}{
		"nothing is wrong": {change: func(*story) {}},
		"a child that was deleted unfinished is lost and retried": {change: func(s *story) {
			s.second.deleted = 38
			s.lose(46, "second")
			s.add("second", "1", 50, 60)
		}},
		"a finished child is pruned": {change: func(s *story) { s.second.hasFinalizer, s.second.deleted, s.second.gone = true, 41, 45 }},
		"a pruned child is made again": {want: "second child of attempt 0", change: func(s *story) {
			s.second.deleted = 45
			s.add("second", "0", 50, 60)
		}},
		"a pruned child is lost": {want: "but had finished", change: func(s *story) {
			s.second.deleted = 45
			s.lose(46, "second")
		}},
		"a pruned success is retried": {want: "second succeeded 2 times", change: func(s *story) {
			s.second.targeted, s.second.deleted = true, 45
			s.add("second", "1", 50, 60)
		}},
		"a finalizer stays": {change: func(s *story) { s.first.hasFinalizer = true }, want: "still has Weft's finalizer"},
		"a pod stays live":  {change: func(s *story) { s.tidy.owned[0].finished = 0 }, want: "is still live"},
		"a stop is ignored": {change: func(s *story) { s.add("never", "0", 50, 60) }, want: "should not have begun"},
		"a retry beside the old pod": {want: "while TaskRun second0 was going", change: func(s *story) {
			s.second.outcome, s.second.owned[0].finished = outcome{}, 55
			s.add("second", "1", 50, 60)
		}},
		"a retry after a success":    {change: func(s *story) { s.add("second", "1", 50, 60) }, want: "after TaskRun second0 had succeeded"},
		"a task that should not run": {change: func(s *story) { s.add("third", "0", 50, 60) }, want: "third succeeded 1 times"},
		"a task that never succeeds": {change: func(s *story) { s.tidy.outcome = outcome{} }, want: "tidy never succeeded"},
		"a dependency is going":      {change: func(s *story) { s.first.finished = 35 }, want: "before first had succeeded"},
		"finally is early":           {change: func(s *story) { s.second.owned[0].finished = 85 }, want: "of finally"},
		"no launch is journaled":     {change: func(s *story) { s.top.records = s.top.records[1:] }, want: "before its name was journaled"},
		"a launch after a drain": {want: "begun to stop", change: func(s *story) {
			s.record(25, engine.Record{Type: engine.Stopped, Stop: plan.Stop{Mode: plan.Drain}})
		}},
		"a create after a cancel": {want: "begun to stop", change: func(s *story) {
			s.record(29, engine.Record{Type: engine.Stopped, Stop: plan.Stop{Mode: plan.Cancel}})
		}},
		"too many children": {change: func(s *story) { s.add("a", "0", 12, 18); s.add("b", "0", 14, 18) }, want: "parallelism"},
		"too many holders": {want: "lock", change: func(s *story) {
			other := newStory()
			s.lockers = []*object{s.first, other.add("a", "0", 5, 18), other.add("b", "0", 7, 18)}
		}},
		"a loss with no deletion":  {change: func(s *story) { s.lose(35, "second") }, want: "had not been deleted"},
		"an edit reaches the run":  {change: func(s *story) { s.second.edited = true }, want: "later version"},
		"a final status changes":   {change: func(s *story) { s.top.rewritten = &outcome{} }, want: "and then became"},
		"a child outlasts the run": {change: func(s *story) { s.tidy.finished = 0 }, want: "was going after"},
		"other results":            {change: func(s *story) { s.top.outcome.results = "[]" }, want: "and undisturbed as"},
		"the run hangs":            {change: func(s *story) { s.top.finished = 0 }, want: "has not ended"},
		"a deleted run stays":      {change: func(s *story) { s.removed = true }, want: "outlived"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			s.calm = newStory().top
			c.change(s)
			s.check()
			named := slices.ContainsFunc(s.broken, func(promise string) bool { return strings.Contains(promise, c.want) })
			if named != (c.want != "") {
				t.Errorf("the audit found %q, want %q", s.broken, c.want)
			}
		})
	}
}

func TestTheWatcherNoticesAMissedWrite(t *testing.T) {
	const stream = `{"result": {"events": [{"kv": {"mod_revision": "7"}}, {"kv": {"mod_revision": "8"}}, {"kv": {"mod_revision": "10"}}]}}`
	err := newHistory().follow(json.NewDecoder(strings.NewReader(stream)))
	if !strings.Contains(err.Error(), "revision 10 follows 8") {
		t.Errorf("got %v, want the gap named", err)
	}
}

func TestAStaleProcessIDIsNotTakenForTheCluster(t *testing.T) {
	state := t.TempDir()
	if err := os.WriteFile(filepath.Join(state, "init.pid"), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := pidnamespace.Open(state); err == nil {
		t.Error("the test's own process passed for the cluster's first")
	}
}
