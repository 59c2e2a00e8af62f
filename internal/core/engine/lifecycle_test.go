package engine_test

import (
	"slices"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

var stopGracefully = engine.StopRun{Stop: plan.Stop{Mode: plan.Drain, State: plan.Cancelled, Reason: plan.ReasonCancelled}}

func (w *world) wantLive(want ...string) {
	w.t.Helper()
	if got := paths(w.live); !slices.Equal(got, want) {
		w.t.Fatalf("running %q, want %q", got, want)
	}
}

func (w *world) wantEnd(state plan.State, reason string) {
	w.t.Helper()
	w.restore()
	if got := w.run.Summary().Outcome; got.State != state || got.Reason != reason {
		w.t.Fatalf("the run ended as %+v, want %s %s", got, state, reason)
	}
}

// refuse tells the engine that the child of a path cannot be created, and reports whether it took the launch back.
func (w *world) refuse(path string) (postponed bool) {
	w.t.Helper()
	name, before := w.live[slices.Index(paths(w.live), path)].Name, len(w.journal)
	w.step(engine.NotCreated{Child: name, Why: "exceeded quota"})
	if postponed = slices.ContainsFunc(w.journal[before:], func(r engine.Record) bool { return r.Postpones() }); postponed {
		named := func(launch engine.Launch) bool { return launch.Name == name }
		w.live, w.launched = slices.DeleteFunc(w.live, named), slices.DeleteFunc(w.launched, named)
	}
	return postponed
}

func TestChildThatCannotBeCreatedGivesUpItsLocks(t *testing.T) {
	locked := node("a", plan.WithLocks{Locks: []plan.Lock{{Name: "db"}}, Then: plan.Child{Kind: "TaskRun"}})
	w := newWorld(t, node("", graph(plan.Drain, locked)))
	w.step()
	w.step(engine.Granted{Ticket: 1})
	first := w.live[0]
	for ticket, delay := range []time.Duration{5 * time.Second, 10 * time.Second} {
		w.refuse("a")
		w.restore()
		w.step()
		open, _ := w.run.Tickets()
		if summary := w.run.Summary(); len(open) > 0 || summary.Counts.Running > 0 || len(summary.Postponed) != 1 || w.wake.Sub(w.now) != delay {
			t.Fatalf("it has the tickets %v, and tries again in %s; the run is at %+v", open, w.wake.Sub(w.now), summary)
		}
		w.now = w.wake
		w.step()
		w.step(engine.Granted{Ticket: ticket + 2})
	}
	if again := w.live[0]; again.Name != first.Name || again.Number != first.Number || !again.WasPostponed {
		t.Errorf("launched %+v and then %+v, want the same attempt", first.Attempt, again.Attempt)
	}
	w.step(w.end("a", plan.Succeed(nil)))
	w.wantEnd(plan.Succeeded, plan.ReasonSucceeded)
}

func TestChildThatCannotBeCreatedGivesUpOnlyAWantedSlot(t *testing.T) {
	items := loop(plan.Drain, 100, 0, task(""))
	items.Slots = 1
	w := newWorld(t, node("", items))
	w.step()
	w.refuse("[k0]")
	w.wantLive("[k1]")
	if w.refuse("[k1]") {
		t.Error("the loop went on expanding for children that cannot be created")
	}
	w.step(cancelRun)
	w.step(w.end("[k1]", plan.Outcome{State: plan.Cancelled}))
	w.wantEnd(plan.Cancelled, plan.ReasonCancelled)
}

func TestWorkThatEndedInTimeDoesNotTimeOut(t *testing.T) {
	skipped := node("skipped", plan.Skip("When", "false"), after("inner"))
	for name, test := range map[string]struct {
		next   plan.Node
		state  plan.State
		reason string
	}{
		"nothing is left but to skip": {skipped, plan.Succeeded, plan.ReasonSucceeded},
		"a task is left":              {task("b", after("inner")), plan.Failed, plan.ReasonTimedOut},
		"a longer wait is left":       {node("nap", plan.Gate{For: 10 * time.Minute}), plan.Failed, plan.ReasonTimedOut},
	} {
		t.Run(name, func(t *testing.T) {
			inner := node("inner", loop(plan.Drain, 1, 0, node("", graph(plan.Drain, task("a")))))
			w := newWorld(t, node("", graph(plan.Drain, inner, test.next), timeout(time.Minute)))
			w.step()
			w.now = w.now.Add(time.Hour)
			held := true
			w.hooks.DeferTimeout = func(string, time.Time, time.Time) bool { return held }
			w.restore()
			if w.step(); len(w.cancelled) > 0 || !w.wake.IsZero() {
				t.Fatalf("a held timeout cancelled %v, and is due at %v", w.cancelled, w.wake)
			}
			held = false
			w.step(w.end("inner[k0]/a", plan.Succeed(nil)))
			w.wantLive()
			w.wantEnd(test.state, test.reason)
		})
	}
}

func TestGracefulStop(t *testing.T) {
	release := group(plan.Drain, plan.Group{
		Nodes: []plan.Node{
			node("inner", graph(plan.Drain, task("build", retries(1, 0)), task("deploy", after("build")))),
			task("report", after("inner"), whileDraining),
		},
		Finally: []plan.Node{task("tidy")},
	})
	t.Run("starts nothing at any depth but retries and finally", func(t *testing.T) {
		w := newWorld(t, node("", release))
		w.step()
		w.step(stopGracefully)
		w.step(w.end("inner/build", failure))
		w.restore()
		w.step(w.end("inner/build", plan.Succeed(nil)))
		w.wantLive("tidy")
		w.step(w.end("tidy", plan.Succeed(nil)))
		if w.wantEnd(plan.Cancelled, plan.ReasonCancelled); len(w.cancelled) > 0 {
			t.Errorf("cancelled %v", w.cancelled)
		}
	})
	t.Run("reaches a graph that is between two attempts, and spares a cleanup", func(t *testing.T) {
		tidy := task("tidy", after("inner"), func(n *plan.Node) { n.Cleanup = true })
		w := newWorld(t, node("", graph(plan.Drain, node("inner", graph(plan.Drain, task("deploy")), retries(1, time.Minute)), tidy)))
		w.step()
		w.step(w.end("inner/deploy", failure))
		w.step(stopGracefully)
		w.now = w.wake
		w.step()
		w.wantLive("tidy")
	})
	t.Run("skips a task whose child could not be created", func(t *testing.T) {
		w := newWorld(t, node("", graph(plan.Drain, task("deploy"))))
		w.step()
		w.step(stopGracefully)
		w.refuse("deploy")
		w.wantEnd(plan.Cancelled, plan.ReasonCancelled)
	})
	t.Run("does not cancel the siblings of a child that it cut short", func(t *testing.T) {
		w := newWorld(t, node("", graph(plan.Cancel, task("pipeline"), task("build"))))
		w.step()
		w.step(stopGracefully)
		if w.step(w.end("pipeline", plan.Fail(plan.ReasonCancelled, "stopped"))); len(w.cancelled) > 0 {
			t.Errorf("cancelled %v", w.cancelled)
		}
	})
	for _, last := range []plan.Outcome{plan.Succeed(nil), failure} {
		t.Run("keeps the outcome of work that was all under way: "+last.Reason, func(t *testing.T) {
			w := newWorld(t, node("", graph(plan.Drain, task("build"))))
			w.step()
			w.step(stopGracefully, w.end("build", last))
			w.wantEnd(last.State, last.Reason)
		})
	}
}

func TestTimeoutDoesNotHideAnEarlierFailure(t *testing.T) {
	for byItself, want := range map[bool]int{true: 1, false: 0} {
		w := newWorld(t, node("", graph(plan.Drain, task("a")), timeout(time.Minute)))
		w.step()
		w.now = w.wake
		w.step()
		finished := w.end("a", failure).(engine.Finished)
		finished.ByItself = byItself
		w.step(finished)
		if w.wantEnd(plan.Failed, plan.ReasonTimedOut); len(w.run.Summary().Failures) != want {
			t.Errorf("ended by itself: %t, and the failures are %v", byItself, w.run.Summary().Failures)
		}
	}
}

func TestGracefulStopEndsARunThatWaitsForItsGroup(t *testing.T) {
	w := newWorld(t, node("", holding(graph(plan.Drain, task("a")), "group")))
	w.step()
	w.step(stopGracefully)
	w.wantEnd(plan.Cancelled, plan.ReasonCancelled)
	if open := w.tickets(); open != "" {
		t.Errorf("it still has the tickets %s", open)
	}
}

func TestChildThatAGracefulStopCutShortIsCancelled(t *testing.T) {
	w := newWorld(t, node("", graph(plan.Drain, task("a"))))
	w.step()
	w.step(stopGracefully)
	w.step(w.end("a", plan.Fail(plan.ReasonCancelled, "PipelineRun was cancelled")))
	w.wantEnd(plan.Cancelled, plan.ReasonCancelled)
	if counts := w.run.Summary().Counts; counts.Failed != 0 || counts.Cancelled != 1 {
		t.Errorf("the counts are %+v", counts)
	}
}
