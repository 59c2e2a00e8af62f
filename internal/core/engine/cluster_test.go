package engine_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// loads is a ClusterSelector with one Placement.
type loads map[string]int

func (l loads) Candidates(string) map[string]int { return l }

var (
	anywhere  = plan.Child{Target: plan.Target{Placement: "fleet"}}
	atEast    = plan.Child{Target: plan.Target{Cluster: "east"}}
	abandoned = plan.Fail(plan.ReasonAbandoned, "no answer")
)

// places lists the live children as path@place.
func (w *world) places() string {
	var list []string
	for _, launch := range w.live {
		list = append(list, launch.Path+"@"+launch.Cluster)
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

func TestClusterChoice(t *testing.T) {
	// The running of each move is what places gives.
	type step struct {
		move
		selector loads
		unplaced string
	}
	idle := loads{"east": 0, "west": 0}
	for name, test := range map[string]struct {
		body  plan.Group
		steps []step
	}{
		"idle places take turns": {
			graph(plan.Drain, node("a", anywhere), node("b", anywhere), node("c", anywhere)),
			[]step{{begin("a@east b@west c@east"), idle, ""}},
		},
		"other runs count": {
			graph(plan.Drain, node("a", anywhere), node("b", anywhere), node("c", anywhere)),
			[]step{{begin("a@west b@west c@east"), loads{"east": 2, "west": 0}, ""}},
		},
		"a named cluster counts, and needs no selector": {
			graph(plan.Drain, node("a", atEast), node("b", anywhere)),
			[]step{{begin("a@east"), nil, "fleet"}, {begin("a@east b@west"), idle, ""}},
		},
		"an end frees its place": {
			graph(plan.Drain, node("a", anywhere), node("b", anywhere), node("c", anywhere, after("b"))),
			[]step{{begin("a@east b@west"), idle, ""}, {pass("b", "a@east c@west"), idle, ""}},
		},
		"no place is a wait": {
			loop(plan.Drain, 3, 0, node("", anywhere)),
			[]step{{begin(""), nil, "fleet"}, {wait(time.Hour, ""), nil, "fleet"}, {begin("[k0]@east [k1]@west [k2]@east"), idle, ""}},
		},
		"a cancel ends the wait": {
			graph(plan.Drain, node("a", anywhere)),
			[]step{{begin(""), nil, "fleet"}, {send("", cancelRun), nil, ""}, {begin(""), idle, ""}},
		},
		"a failure elsewhere ends the wait": {
			graph(plan.Drain, node("a", anywhere), task("b")),
			[]step{{begin("b@"), nil, "fleet"}, {fail("b", ""), idle, ""}},
		},
		"one that waits takes no slot": {
			slots(1, graph(plan.Drain, node("a", anywhere), task("b"))),
			[]step{{begin("b@"), nil, "fleet"}, {begin("b@"), idle, ""}, {pass("b", "a@east"), idle, ""}},
		},
		"a retry prefers another place, even a busier one": {
			graph(plan.Drain, node("a", anywhere, retries(2, 0))),
			[]step{{begin("a@east"), idle, ""}, {fail("a", "a@west"), loads{"east": 0, "west": 9}, ""}, {fail("a", "a@east"), idle, ""}},
		},
		"so does a retry of the group": {
			graph(plan.Drain, node("g", graph(plan.Drain, node("a", anywhere)), retries(1, 0))),
			[]step{{begin("g/a@east"), idle, ""}, {fail("g/a", "g/a@west"), idle, ""}},
		},
		"a retry takes the only place again": {
			graph(plan.Drain, node("a", anywhere, retries(1, 0))),
			[]step{{begin("a@east"), loads{"east": 0}, ""}, {fail("a", "a@east"), loads{"east": 0}, ""}},
		},
	} {
		for how, restarts := range map[string]bool{"in one life": false, "with restarts": true} {
			t.Run(name+" "+how, func(t *testing.T) {
				w := newWorld(t, node("", test.body))
				present := loads{}
				w.hooks.Clusters = present
				for i, step := range test.steps {
					if restarts || i == 0 {
						w.restore()
					}
					clear(present)
					maps.Copy(present, step.selector)
					if w.step(step.do(w)...); w.places() != step.running || w.run.AwaitedPlacement() != step.unplaced {
						t.Fatalf("after move %d, running %q and awaiting %q; want %q and %q", i, w.places(), w.run.AwaitedPlacement(), step.running, step.unplaced)
					}
				}
			})
		}
	}
}

func TestARestartRepeatsTheJournaledCluster(t *testing.T) {
	w := newWorld(t, node("", graph(plan.Drain, node("a", anywhere))))
	w.hooks.Clusters = loads{"east": 0}
	w.restore()
	w.step()
	w.hooks.Clusters = loads{"west": 0}
	w.restore()
	if again := w.run.Step(w.now).Launches; len(again) != 1 || again[0].Cluster != "east" {
		t.Errorf("the launches are %+v, want one at east", again)
	}
}

func TestAbandonment(t *testing.T) {
	grant := func(running string) move { return send(running, engine.Granted{Ticket: 1}) }
	gone := func(running string) move {
		return move{func(w *world) []engine.Event { return []engine.Event{engine.Gone{Child: w.launched[0].Name}} }, running}
	}
	type step struct {
		move
		tickets string
	}
	for name, test := range map[string]struct {
		body  plan.Group
		steps []step
		want  plan.State
	}{
		"it is not retried, and keeps its lock until it is gone": {
			finally(graph(plan.Drain, node("a", holding(atEast, "db"), retries(3, 0), timeout(time.Minute))), task("f")),
			[]step{
				{begin(""), "1:a"}, {grant("a"), "1:a*"}, {wait(time.Minute, "a!"), "1:a*"}, {ends("a", abandoned, "f"), "1:a*"},
				{send("f", engine.Gone{Child: "another"}), "1:a*"}, {gone("f"), ""}, {pass("f", ""), ""},
			},
			plan.Failed,
		},
		"it keeps the lock of its group": {
			finally(graph(plan.Drain, node("g", holding(graph(plan.Drain, node("a", atEast)), "db"))), task("f")),
			[]step{
				{begin(""), "1:g"}, {grant("g/a"), "1:g*"}, {send("g/a!", cancelRun), "1:g*"}, {ends("g/a", abandoned, "f"), "1:g*"},
				{gone("f"), ""}, {pass("f", ""), ""},
			},
			plan.Cancelled,
		},
		"a retry of its group does not start it again": {
			graph(plan.Drain, node("g", graph(plan.Drain, node("a", atEast, timeout(time.Minute))), retries(2, 0))),
			[]step{{begin("g/a"), ""}, {wait(time.Minute, "g/a!"), ""}, {ends("g/a", abandoned, ""), ""}},
			plan.Failed,
		},
		"nor does that retry wait for the lock that it keeps": {
			graph(plan.Drain, node("g", graph(plan.Drain, node("a", holding(atEast, "db"), timeout(time.Minute))), retries(1, 0))),
			[]step{{begin(""), "1:g/a"}, {grant("g/a"), "1:g/a*"}, {wait(time.Minute, "g/a!"), "1:g/a*"}, {ends("g/a", abandoned, ""), "1:g/a*"}},
			plan.Failed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, node("", test.body))
			for i, step := range test.steps {
				w.restore()
				if w.step(step.do(w)...); w.running() != step.running || w.tickets() != step.tickets {
					t.Fatalf("after move %d, running %q with tickets %q; want %q with %q", i, w.running(), w.tickets(), step.running, step.tickets)
				}
			}
			if got := w.run.Summary().Outcome.State; got != test.want {
				t.Errorf("ended as %q, want %s", got, test.want)
			}
		})
	}
}
