package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func holding(body plan.Body, names ...string) plan.WithLocks {
	locks := plan.WithLocks{Then: body}
	for _, name := range names {
		locks.Locks = append(locks.Locks, plan.Lock{Name: name})
	}
	return locks
}

// tickets lists the open ones as number:path, with a * on those that are granted.
func (w *world) tickets() string {
	open, _ := w.run.Tickets()
	var list []string
	for _, ticket := range open {
		list = append(list, fmt.Sprint(ticket.Number, ":", ticket.Path, map[bool]string{true: "*"}[ticket.Granted]))
	}
	return strings.Join(list, " ")
}

func TestLocks(t *testing.T) {
	grant := func(ticket int, running string) move { return send(running, engine.Granted{Ticket: ticket}) }
	type step struct {
		move
		tickets string
	}
	for name, test := range map[string]struct {
		root  plan.Node
		steps []step
		want  plan.State
	}{
		"each attempt has a ticket, and a back-off has none": {
			node("", graph(plan.Drain, node("a", holding(plan.Child{}, "db"), retries(1, time.Minute)))),
			[]step{
				{begin(""), "1:a"}, {grant(1, "a"), "1:a*"}, {fail("a", ""), ""}, {wait(time.Minute, ""), "2:a"},
				{grant(1, ""), "2:a"}, {grant(2, "a"), "2:a*"}, {pass("a", ""), ""},
			},
			plan.Succeeded,
		},
		"a group holds through its finally, and its wait does not count against its timeout": {
			node("", graph(plan.Drain, node("g", holding(finally(graph(plan.Drain, task("a")), task("f")), "db"), timeout(time.Minute)))),
			[]step{
				{begin(""), "1:g"}, {wait(time.Hour, ""), "1:g"}, {grant(1, "g/a"), "1:g*"}, {wait(time.Minute, "g/a!"), "1:g*"},
				{fail("g/a", "g/f"), "1:g*"}, {pass("g/f", ""), ""},
			},
			plan.Failed,
		},
		"a cancel ends a waiter at once, and a holder when its child ends": {
			node("", graph(plan.Drain, node("a", holding(plan.Child{}, "db")), node("b", holding(plan.Child{}, "db")))),
			[]step{{begin(""), "1:a 2:b"}, {grant(1, "a"), "1:a* 2:b"}, {send("a!", cancelRun, engine.Granted{Ticket: 2}), "1:a*"}, {fail("a", ""), ""}},
			plan.Cancelled,
		},
		"a node that has no slot neither holds nor queues": {
			node("", slots(1, graph(plan.Drain, node("a", holding(plan.Child{}, "db")), node("b", holding(plan.Child{}, "db"))))),
			[]step{
				{begin(""), "1:a 2:b"}, {send("a", engine.Granted{Ticket: 1}, engine.Granted{Ticket: 2}), "1:a*"},
				{pass("a", ""), "3:b"}, {grant(3, "b"), "3:b*"}, {pass("b", ""), ""},
			},
			plan.Succeeded,
		},
		"a paused run leaves the queue": {
			node("", graph(plan.Drain, node("a", holding(plan.Child{}, "db")))),
			[]step{
				{begin(""), "1:a"}, {steer(engine.Controls{Paused: true}, ""), ""}, {grant(1, ""), ""},
				{steer(engine.Controls{}, ""), "2:a"}, {grant(2, "a"), "2:a*"}, {pass("a", ""), ""},
			},
			plan.Succeeded,
		},
		"a lock that an enclosing task holds is refused": {
			node("", graph(plan.Drain, node("g", holding(graph(plan.Drain, node("a", holding(plan.Child{}, "other", "db"))), "db")))),
			[]step{{begin(""), "1:g"}, {grant(1, ""), ""}},
			plan.Failed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.root)
			for i, step := range test.steps {
				w.restore()
				w.step(step.do(w)...)
				if w.running() != step.running || w.tickets() != step.tickets {
					t.Fatalf("after move %d, running %q with tickets %q; want %q with %q", i, w.running(), w.tickets(), step.running, step.tickets)
				}
			}
			if got := w.run.Summary().Outcome.State; got != test.want {
				t.Errorf("ended as %q, want %s", got, test.want)
			}
		})
	}
}

func TestALoopQueuesABoundedNumberForItsLock(t *testing.T) {
	w := newWorld(t, node("", loop(plan.Drain, 900, 0, node("", holding(plan.Child{}, "db")))))
	w.step()
	if open, _ := w.run.Tickets(); len(open) != 32 {
		t.Errorf("%d iterations wait, want 32", len(open))
	}
}

// succeededBefore is a SuccessFinder of the paths that it lists.
type succeededBefore []string

func (succeededBefore) WritesMeanwhile([]plan.Mount) []*engine.Writes { return nil }

func (paths succeededBefore) FindSuccess(work *engine.Work, _ *engine.Writes) engine.Match {
	// Each was done with nothing before it.
	success := &engine.Success{Work: engine.Work{Description: work.Description}, Outcome: plan.Succeed(nil)}
	if why := success.WhyNotReusable(work); why != "" || !slices.Contains(paths, work.Path) {
		return engine.Match{Why: why}
	}
	return engine.Match{Success: success, Why: "before"}
}

func described(plan.Facts) (plan.Description, error) {
	return plan.Description{Fingerprint: plan.Fingerprint{"part": "hash"}}, nil
}

func TestReuse(t *testing.T) {
	reusable := plan.Reusable{Describe: described, Then: plan.Child{}}
	cached, locked, never := reusable, reusable, reusable
	cached.Cache, locked.Then, never.Never = &plan.Cache{}, holding(plan.Child{}, "db"), "it has reuse: never"
	w := newWorld(t, node("", finally(graph(plan.Drain,
		node("kept", locked), node("next", reusable), node("never", never), node("new", cached, retries(1, 0)),
		node("below", graph(plan.Drain, node("x", reusable)), after("new")),
	), node("f", reusable))))

	var successes []string
	for _, move := range []move{
		begin("never new"), pass("never", "new"), fail("new", "new"), pass("new", "below/x"), pass("below/x", "f"), pass("f", ""),
	} {
		w.hooks.Successes = succeededBefore{"kept", "next", "never", "below/x", "f"}
		w.restore()
		w.onSuccess = func(success engine.Success) {
			successes = append(successes, success.Path+" "+success.Fingerprint["part"])
		}
		if w.step(move.do(w)...); w.running() != move.running {
			t.Fatalf("running %q, want %q", w.running(), move.running)
		}
	}
	if !slices.Equal(successes, []string{"new hash"}) {
		t.Errorf("the cache was given %q, want only new", successes)
	}
	inspection := w.inspect()
	for path, want := range map[string][2]string{
		"kept": {"before", ""}, "next": {"before", ""},
		"never": {"", "it has reuse: never"}, "below/x": {"", "it depends on new, which ran again"}, "f": {"", plan.CleanupAlwaysRuns},
	} {
		if view := inspection.Find(path); [2]string{view.ReusedFrom, view.NotReused} != want {
			t.Errorf("%s: reused from %q, not reused because %q; want %q", path, view.ReusedFrom, view.NotReused, want)
		}
	}
}
