package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// blocked lists what blocks the run and each granted ticket, by path.
func (w *world) blocked() string {
	waits, settled := w.run.Waits(func(kind string) bool { return kind == "CustomRun" })
	if !settled {
		return "unsettled"
	}
	var lines []string
	add := func(who string, blockers engine.Blockers) {
		var names []string
		for _, number := range blockers.Tickets {
			names = append(names, waits.Tickets[number].Path)
		}
		for _, child := range blockers.Children {
			names = append(names, "child "+w.live[slices.IndexFunc(w.live, func(l engine.Launch) bool { return l.Name == child.Name })].Path)
		}
		lines = append(lines, fmt.Sprint(who, names))
	}
	if waits.Run != nil {
		add("run", *waits.Run)
	}
	for _, number := range slices.Sorted(maps.Keys(waits.Tickets)) {
		if ticket := waits.Tickets[number]; ticket.Granted {
			add(ticket.Path, ticket.Blockers)
		}
	}
	return strings.Join(lines, " ")
}

func TestWaits(t *testing.T) {
	custom := plan.Child{Kind: "CustomRun"}
	needsB := node("in", holding(plan.Child{}, "b"))
	holder := func(nodes ...plan.Node) plan.Node { return node("g", holding(graph(plan.Drain, nodes...), "a")) }
	for name, test := range map[string]struct {
		root  plan.Group
		steer engine.Controls
		want  string
	}{
		"a holder whose only task waits":     {root: graph(plan.Drain, holder(needsB, task("next", after("in")))), want: "run[g/in] g[g/in]"},
		"a task runs beside the one waiting": {root: graph(plan.Drain, holder(needsB, task("busy")))},
		"a gate is open beside it":           {root: graph(plan.Drain, holder(needsB, node("nap", plan.Gate{For: time.Hour})))},
		"a retry is due beside it":           {root: graph(plan.Drain, holder(needsB, node("flaky", failure, retries(1, time.Hour))))},
		"a task runs outside the holder":     {root: graph(plan.Drain, holder(needsB), task("busy")), want: "g[g/in]"},
		"a custom task":                      {root: graph(plan.Drain, node("call", holding(custom, "a"))), want: "run[child call] call[child call]"},
		"a custom task has the only slot":    {root: slots(1, graph(plan.Drain, node("call", custom), holder(task("in")))), want: "run[child call] g[child call]"},
		"a TaskRun has one of the slots":     {root: slots(2, graph(plan.Drain, node("call", custom), task("busy"), holder(task("in"))))},
		"a paused run":                       {root: graph(plan.Drain, holder(needsB)), steer: engine.Controls{Paused: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, node("", test.root))
			w.step()
			w.step(engine.Granted{Ticket: 1})
			w.steer = test.steer
			for _, when := range []string{"live", "replayed"} {
				if w.step(); w.blocked() != test.want {
					t.Errorf("%s: got %q, want %q", when, w.blocked(), test.want)
				}
				w.restore()
			}
		})
	}
}

func TestADeadlockFailsOnlyATicketThatWaits(t *testing.T) {
	w := newWorld(t, node("", graph(plan.Continue, node("a", holding(plan.Child{}, "db")), node("b", holding(plan.Child{}, "db")))))
	w.step()
	w.step(engine.Granted{Ticket: 1})
	w.step(engine.Deadlocked{Ticket: 1, Cycle: "the cycle"}, engine.Deadlocked{Ticket: 2, Cycle: "the cycle"})
	w.restore()
	failures := w.run.Summary().Failures
	if w.tickets() != "1:a*" || len(failures) != 1 || failures[0].Outcome.Reason != plan.ReasonDeadlock || !strings.Contains(failures[0].Outcome.Message, "the cycle") {
		t.Errorf("tickets %q, failures %+v; want only b to fail, naming the cycle", w.tickets(), failures)
	}
}
