package engine_test

import (
	"slices"
	"strings"
	"testing"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// upgrade restores the world's journal under the plan of a later compiler.
func (w *world) upgrade(root plan.Node) {
	w.t.Helper()
	config := testConfig
	config.Migrate = true
	var err error
	if w.run, err = engine.Restore(root, config, w.journal); err != nil {
		w.t.Fatalf("migrating: %v", err)
	}
}

func TestARunInFlightGoesOnUnderAnotherPlan(t *testing.T) {
	child, next := plan.Child{Kind: "TaskRun"}, task("next", after("live"))
	withLookup := plan.Lookup{Requests: []plan.Request{{Kind: "fact", Name: "new"}}, Then: func([][]byte) plan.Body { return child }}
	reusable, nested := plan.Reusable{Describe: described, Then: child}, graph(plan.Drain, task("inner"))
	for name, c := range map[string]struct {
		then, now plan.Body
		launched  string
	}{
		"the same":                {child, child, "done live next"},
		"a new request":           {child, withLookup, "done live next"},
		"a new look-up":           {child, reusable, "done live next"},
		"a look-up that has gone": {reusable, child, "done live next"},
		"a new lock":              {child, holding(child, "db"), "done live next"},
		"a lock that has gone":    {holding(child, "db"), child, "done live next"},
		"a child that now fails":  {child, failure, "done live next"},
		"a child that is a group": {child, nested, "done live next"},
		"a part that has gone":    {graph(plan.Drain, task("old")), graph(plan.Drain, task("other", after("gone")), node("gone", plan.Succeed(nil))), "done/old live/old live/other next"},
		"a shorter loop":          {loop(plan.Drain, 2, 0, task("")), loop(plan.Drain, 1, 0, task("")), "done[k0] done[k1] live[k0] live[k1] next"},
	} {
		t.Run(name, func(t *testing.T) {
			planOf := func(body plan.Body) plan.Node {
				return node("", graph(plan.Drain, node("done", body), node("live", body, after("done")), next))
			}
			w := newWorld(t, planOf(c.then))
			settle := func() {
				w.step()
				tickets, _ := w.run.Tickets()
				for _, ticket := range tickets {
					w.step(engine.Granted{Ticket: ticket.Number})
				}
			}
			for settle(); strings.HasPrefix(w.live[0].Path, "done"); settle() {
				w.step(w.end(w.live[0].Path, plan.Succeed(nil)))
			}
			// The journal then has records of both plans, and each restart migrates it again.
			for w.upgrade(planOf(c.now)); !w.run.Done(); w.upgrade(planOf(c.now)) {
				if settle(); len(w.live) == 0 {
					t.Fatalf("it hangs after %q", paths(w.launched))
				}
				w.step(w.end(w.live[0].Path, plan.Succeed(nil)))
			}
			if outcome := w.run.Summary().Outcome; outcome.State != plan.Succeeded {
				t.Errorf("it ended as %+v", outcome)
			}
			if got := paths(w.launched); !slices.Equal(got, strings.Fields(c.launched)) {
				t.Errorf("it launched %q, want %q", got, c.launched)
			}
			if open, _ := w.run.Tickets(); len(open) > 0 {
				t.Errorf("it still has the tickets %+v", open)
			}
		})
	}
}

func TestAMigratedRunKeepsItsLock(t *testing.T) {
	w := newWorld(t, node("", graph(plan.Drain, node("a", holding(plan.Child{}, "db")))))
	w.step()
	before, _ := w.run.Tickets()
	w.step(engine.Granted{Ticket: before[0].Number})
	w.upgrade(node("", graph(plan.Drain, node("a", plan.Reusable{Describe: described, Then: holding(plan.Child{}, "db")}))))
	w.step()
	if now, _ := w.run.Tickets(); len(now) != 1 || !now[0].Granted || now[0].Number != before[0].Number || len(w.launched) != 1 {
		t.Errorf("it has the tickets %+v and the children %q", now, paths(w.launched))
	}
}
