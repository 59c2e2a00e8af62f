package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// move is something that happens, and the paths that must be running after it. A ! marks one that was cancelled.
type move struct {
	do      func(*world) []engine.Event
	running string
}

func begin(running string) move { return send(running) }

func send(running string, events ...engine.Event) move {
	return move{func(*world) []engine.Event { return events }, running}
}

func ends(path string, outcome plan.Outcome, running string) move {
	return move{func(w *world) []engine.Event { return []engine.Event{w.end(path, outcome)} }, running}
}

func pass(path, running string) move { return ends(path, plan.Succeed(nil), running) }
func fail(path, running string) move { return ends(path, failure, running) }

func wait(d time.Duration, running string) move {
	return move{func(w *world) []engine.Event { w.now = w.now.Add(d); return nil }, running}
}

func steer(controls engine.Controls, running string) move {
	return move{func(w *world) []engine.Event { w.steer = controls; return nil }, running}
}

func decide(user string, approved bool, running string, groups ...string) move {
	return move{func(w *world) []engine.Event {
		request := w.run.Summary().Approvals[0].Request
		return []engine.Event{engine.Decided{Request: request, Approved: approved, User: user, Groups: groups}}
	}, running}
}

func retry(id, path, running string) move {
	return send(running, engine.Retry{ID: id, Paths: []string{path}})
}

func with(g plan.Group, change func(*plan.Group)) plan.Group {
	change(&g)
	return g
}

func finally(g plan.Group, nodes ...plan.Node) plan.Group {
	g.Finally = nodes
	return g
}

func slots(count int, g plan.Group) plan.Group {
	g.Slots = count
	return g
}

func recursive(width int) plan.Node {
	return plan.Node{Name: "r0", Start: func(plan.Scope, plan.Tries) plan.Body {
		var nodes []plan.Node
		for i := range width {
			next := recursive(width)
			next.Name = fmt.Sprint("r", i)
			nodes = append(nodes, next)
		}
		return plan.Group{Nodes: nodes}
	}}
}

var request = plan.Request{Kind: "Task", Name: "t"}

func asks(name string) plan.Node {
	return node(name, plan.Lookup{Requests: []plan.Request{request}, Then: func([][]byte) plan.Body { return plan.Child{} }})
}

var scenarios = map[string]struct {
	root  plan.Node
	moves []move
	// want is the final state and reason, then the parts.
	want string
}{
	"a diamond runs in order": {
		node("", graph(plan.Drain, task("a"), task("b", after("a")), task("c", after("a")), task("d", after("b", "c")))),
		[]move{begin("a"), pass("a", "b c"), pass("c", "b"), pass("b", "d"), pass("d", "")},
		"Succeeded/Succeeded a:Succeeded b:Succeeded c:Succeeded d:Succeeded",
	},
	"a drain lets running work end, and starts only what is marked": {
		node("", graph(plan.Drain, task("a"), task("b"), task("c", after("b")), task("report", after("a", "c"), whileDraining))),
		[]move{begin("a b"), fail("a", "b"), pass("b", "report"), pass("report", "")},
		"Failed/Failed a:Failed b:Succeeded c:Skipped report:Succeeded",
	},
	"a drain skips a child that waits for a slot": {
		node("", slots(1, graph(plan.Drain, task("a"), task("b")))),
		[]move{begin("a"), fail("a", "")},
		"Failed/Failed a:Failed b:Skipped",
	},
	"a drain skips a group that is only queued": {
		node("", slots(1, graph(plan.Drain, task("a"), node("l", loop(plan.Drain, 3, 0, task(""))), node("in", finally(graph(plan.Drain, task("x")), task("f")))))),
		[]move{begin("a"), fail("a", "")},
		"Failed/Failed a:Failed l:Skipped in:Skipped",
	},
	"a nested graph's clock starts with its first child": {
		node("", slots(1, graph(plan.Drain, task("a"), node("in", graph(plan.Drain, task("x")), timeout(time.Minute))))),
		[]move{begin("a"), wait(time.Hour, "a"), pass("a", "in/x"), wait(59*time.Second, "in/x"), wait(time.Second, "in/x!"), fail("in/x", "")},
		"Failed/Failed a:Succeeded in:Failed(x:Cancelled)",
	},
	"a deadline passes in a pause before finally, and no retry follows it": {
		node("", finally(graph(plan.Drain, task("a")), task("f")), timeout(time.Minute)),
		[]move{begin("a"), steer(engine.Controls{Paused: true}, "a"), fail("a", ""), wait(time.Minute, "f"), retry("1", "a", "f"), pass("f", "")},
		"Failed/TimedOut a:Failed f:Succeeded",
	},
	"a requested retry has a report of the failure made again": {
		node("", graph(plan.Continue, task("slow"), task("a"), task("report", after("a")))),
		[]move{
			begin("a slow"), fail("a", "report slow"), pass("report", "slow"), retry("1", "a", "a slow"),
			pass("a", "report slow"), pass("report", "slow"), pass("slow", ""),
		},
		"Succeeded/Succeeded slow:Succeeded a:Succeeded report:Succeeded",
	},
	"a requested retry of a group that failed by its own verdict runs its parts": {
		node("", graph(plan.Continue, task("slow"), node("poll", graph(plan.Drain, task("x")), func(n *plan.Node) {
			n.Review = func(plan.Outcome, plan.Tries) plan.Review { return plan.Review{Outcome: failure} }
		}))),
		[]move{begin("poll/x slow"), pass("poll/x", "slow"), retry("1", "poll", "poll/x slow"), pass("poll/x", "slow"), pass("slow", "")},
		"Failed/Failed slow:Succeeded poll:Failed",
	},
	"a drain is local to its group": {
		node("", graph(plan.Drain, task("a"), node("in", graph(plan.Drain, task("x"), task("y", after("x")))))),
		[]move{begin("a in/x"), fail("a", "in/x"), pass("in/x", "in/y"), pass("in/y", "")},
		"Failed/Failed a:Failed in:Succeeded(x:Succeeded y:Succeeded)",
	},
	"a cancel is recursive, and an inner finally runs first": {
		node("", finally(graph(plan.Cancel, task("a"), node("in", finally(graph(plan.Drain, task("x")), task("f")))), task("g"))),
		[]move{begin("a in/x"), fail("a", "in/x!"), fail("in/x", "in/f"), pass("in/f", "g"), pass("g", "")},
		"Failed/Failed a:Failed in:Cancelled(x:Cancelled f:Succeeded) g:Succeeded",
	},
	"any starts at the first success": {
		node("", graph(plan.Continue, task("a"), task("b"), task("c"), task("d", anyOf("a", "b", "c")))),
		[]move{begin("a b c"), fail("a", "b c"), pass("b", "c d"), pass("c", "d"), pass("d", "")},
		"Failed/Failed a:Failed b:Succeeded c:Succeeded d:Succeeded",
	},
	"a window opens iterations in order": {
		node("", loop(plan.Drain, 4, 2, task(""))),
		[]move{begin("[k0] [k1]"), pass("[k1]", "[k0] [k2]"), fail("[k0]", "[k2]"), pass("[k2]", "")},
		"Failed/Failed k0:Failed k1:Succeeded k2:Succeeded k3:Skipped",
	},
	"slots hold across nesting, and groups take none": {
		node("", slots(2, graph(plan.Drain, node("l", loop(plan.Drain, 2, 0, node("", loop(plan.Drain, 2, 0, task("")))))))),
		[]move{
			begin("l[k0][k0] l[k0][k1]"), pass("l[k0][k0]", "l[k0][k1] l[k1][k0]"), pass("l[k0][k1]", "l[k1][k0] l[k1][k1]"),
			pass("l[k1][k0]", "l[k1][k1]"), pass("l[k1][k1]", ""),
		},
		"Succeeded/Succeeded l:Succeeded(k0:Succeeded(k0:Succeeded k1:Succeeded) k1:Succeeded(k0:Succeeded k1:Succeeded))",
	},
	"an iteration's own slots do not hold the loop back": {
		node("", loop(plan.Drain, 2, 0, node("", slots(1, graph(plan.Drain, task("a"), task("b")))))),
		[]move{begin("[k0]/a [k1]/a"), pass("[k0]/a", "[k0]/b [k1]/a"), pass("[k1]/a", "[k0]/b [k1]/b"), pass("[k0]/b", "[k1]/b"), pass("[k1]/b", "")},
		"Succeeded/Succeeded k0:Succeeded(a:Succeeded b:Succeeded) k1:Succeeded(a:Succeeded b:Succeeded)",
	},
	"an empty loop succeeds": {node("", loop(plan.Drain, 0, 0, task(""))), []move{begin("")}, "Succeeded/Succeeded "},
	"a retry waits without its slot, and the last failure does not wait": {
		node("", slots(1, graph(plan.Drain, task("a", retries(1, time.Hour)), task("b")))),
		[]move{begin("a"), fail("a", "b"), pass("b", ""), wait(59*time.Minute, ""), wait(time.Minute, "a"), fail("a", "")},
		"Failed/Failed a:Failed b:Succeeded",
	},
	"a cancel ends a back-off, and triggers no retry at any level": {
		node("", finally(graph(plan.Drain, task("a", retries(3, time.Hour)), task("b", retries(3, 0))), task("f")), retries(3, 0)),
		[]move{begin("a b"), fail("a", "b"), send("b!", cancelRun), fail("b", "f"), send("f", cancelRun), pass("f", "")},
		"Cancelled/Cancelled a:Cancelled b:Cancelled f:Succeeded",
	},
	"a cancel before the start runs nothing": {
		node("", finally(graph(plan.Drain, task("a")), task("f"))), []move{send("", cancelRun)}, "Cancelled/Cancelled ",
	},
	"an abort ends finally too": {
		node("", finally(graph(plan.Drain, task("a")), task("f"))),
		[]move{begin("a"), pass("a", "f"), send("f!", abortRun), fail("f", "")},
		"Cancelled/Cancelled a:Succeeded f:Cancelled",
	},
	"finally has its own clock": {
		node("", with(finally(graph(plan.Drain, task("a"), task("b", after("a"))), task("f")), func(g *plan.Group) {
			g.Timeout, g.FinallyTimeout = time.Minute, time.Hour
		})),
		[]move{begin("a"), wait(time.Minute, "a!"), pass("a", "f"), wait(59*time.Minute, "f"), wait(time.Minute, "f!"), fail("f", "")},
		"Failed/TimedOut a:Succeeded b:Skipped f:Cancelled",
	},
	"nothing starts on news that comes after the deadline": {
		node("", graph(plan.Drain, task("a"), task("b", after("a"))), timeout(time.Minute)),
		[]move{begin("a"), {func(w *world) []engine.Event {
			w.now = w.now.Add(time.Hour)
			return []engine.Event{w.end("a", plan.Succeed(nil))}
		}, ""}},
		"Failed/TimedOut a:Succeeded b:Skipped",
	},
	"a child's timeout counts from its launch, and may be retried": {
		node("", slots(1, graph(plan.Drain, task("a"), node("b", plan.Child{Timeout: time.Minute}, retries(1, 0))))),
		[]move{begin("a"), wait(time.Hour, "a"), pass("a", "b"), wait(time.Minute, "b!"), fail("b", "b"), pass("b", "")},
		"Succeeded/Succeeded a:Succeeded b:Succeeded",
	},
	"a retry of the run keeps successes whose inputs did not run again": {
		node("", finally(graph(plan.Continue,
			node("l", loop(plan.Continue, 2, 0, task(""))), task("a"), task("b", after("a")), task("report", after("l")),
		), task("f")), retries(1, 0)),
		[]move{
			begin("a l[k0] l[k1]"), pass("a", "b l[k0] l[k1]"), pass("b", "l[k0] l[k1]"), pass("l[k0]", "l[k1]"), fail("l[k1]", "report"),
			pass("report", "f"), pass("f", "l[k1]"), pass("l[k1]", "report"), pass("report", "f"), pass("f", ""),
		},
		"Succeeded/Succeeded l:Succeeded(k0:Succeeded k1:Succeeded) a:Succeeded b:Succeeded report:Succeeded f:Succeeded",
	},
	"a request is asked once, and holds a loop back until it is answered": {
		node("", loop(plan.Drain, 2, 0, asks(""))),
		[]move{begin(""), send("[k0] [k1]", engine.Answered{Request: request, Answer: []byte("1")}), pass("[k0]", "[k1]"), pass("[k1]", "")},
		"Succeeded/Succeeded k0:Succeeded k1:Succeeded",
	},
	"no answer fails the node": {
		node("", graph(plan.Drain, asks("a"))),
		[]move{begin(""), send("", engine.Unanswered{Request: request, Outcome: failure})},
		"Failed/Failed a:Failed",
	},
	"a wait takes no slot": {
		node("", slots(1, graph(plan.Drain, node("w", plan.Gate{For: time.Hour}), task("a"), task("b", after("w"))))),
		[]move{begin("a"), pass("a", ""), wait(time.Hour-time.Second, ""), wait(time.Second, "b"), pass("b", "")},
		"Succeeded/Succeeded w:Succeeded a:Succeeded b:Succeeded",
	},
	"a wait longer than its timeout fails": {
		node("", graph(plan.Drain, node("w", plan.Gate{For: time.Hour}, timeout(time.Minute)))),
		[]move{begin(""), wait(2*time.Hour, "")},
		"Failed/Failed w:Failed",
	},
	"only a listed user or group decides": {
		node("", graph(plan.Drain, node("ok", plan.Gate{Approval: &plan.Approval{Users: []string{"lead"}, Groups: []string{"ops"}}}), task("a", after("ok")))),
		[]move{begin(""), decide("other", false, ""), decide("ops", true, "", "lead"), decide("other", true, "a", "ops"), pass("a", "")},
		"Succeeded/Succeeded ok:Succeeded a:Succeeded",
	},
	"a rejection is not retried": {
		node("", graph(plan.Drain, node("ok", plan.Gate{Approval: &plan.Approval{}}, retries(1, 0)))),
		[]move{begin(""), decide("anyone", false, "")},
		"Failed/Failed ok:Failed",
	},
	"a pause starts nothing, and a deadline ends it": {
		node("", finally(graph(plan.Drain, task("a"), task("b", after("a")), task("c", after("b"))), task("f")), timeout(time.Hour)),
		[]move{
			begin("a"), steer(engine.Controls{Paused: true}, "a"), pass("a", ""), steer(engine.Controls{}, "b"),
			steer(engine.Controls{Paused: true}, "b"), pass("b", ""), wait(time.Hour, "f"), pass("f", ""),
		},
		"Failed/TimedOut a:Succeeded b:Succeeded c:Skipped f:Succeeded",
	},
	"parallelism changes while it runs, and lowering it cancels nothing": {
		node("", graph(plan.Drain, node("l", loop(plan.Drain, 4, 1, task(""))))),
		[]move{
			begin("l[k0]"), steer(engine.Controls{Parallelism: map[string]int{"l": 3}}, "l[k0] l[k1] l[k2]"),
			steer(engine.Controls{Parallelism: map[string]int{"l": 3, "": 1}}, "l[k0] l[k1] l[k2]"),
			pass("l[k0]", "l[k1] l[k2]"), pass("l[k1]", "l[k2]"), pass("l[k2]", "l[k3]"), pass("l[k3]", ""),
		},
		"Succeeded/Succeeded l:Succeeded(k0:Succeeded k1:Succeeded k2:Succeeded k3:Succeeded)",
	},
	"a requested retry reopens an ended loop and what it blocked, once for each id": {
		node("", graph(plan.Drain, task("slow"), node("l", loop(plan.Drain, 2, 1, task(""))), task("next", after("l")))),
		[]move{
			begin("l[k0] slow"), fail("l[k0]", "slow"), retry("1", "l[k0]", "l[k0] slow"), fail("l[k0]", "slow"), retry("1", "l[k0]", "slow"),
			retry("2", "l[#0]", "l[k0] slow"), pass("l[k0]", "l[k1] slow"), pass("l[k1]", "next slow"), pass("next", "slow"), pass("slow", ""),
		},
		"Succeeded/Succeeded slow:Succeeded l:Succeeded(k0:Succeeded k1:Succeeded) next:Succeeded",
	},
	"a requested retry keeps to the window, and another failure still drains": {
		node("", graph(plan.Drain, task("slow"), node("l", loop(plan.Drain, 3, 2, task(""))))),
		[]move{
			begin("l[k0] l[k1] slow"), fail("l[k0]", "l[k1] slow"), fail("l[k1]", "slow"),
			retry("1", "l[k1]", "l[k1] slow"), pass("l[k1]", "slow"), pass("slow", ""),
		},
		"Failed/Failed slow:Succeeded l:Failed(k0:Failed k1:Succeeded k2:Skipped)",
	},
	"a retry is refused once finally has begun": {
		node("", finally(graph(plan.Drain, task("a")), task("f"))),
		[]move{begin("a"), fail("a", "f"), retry("1", "a", "f"), retry("2", "nothing[", "f"), pass("f", "")},
		"Failed/Failed a:Failed f:Succeeded",
	},
	"too many nodes stop the run": {
		node("", graph(plan.Continue, task("a"), node("l", loop(plan.Drain, 2_000_000_000, 0, task(""))))),
		[]move{begin("a!"), fail("a", "")},
		"Failed/LimitExceeded a:Cancelled l:Failed",
	},
	"endless recursion stops the run, however it branches": {recursive(3), []move{begin("")}, "Failed/LimitExceeded "},
	"oversized results fail their node": {
		node("", graph(plan.Drain, task("a"))),
		[]move{begin("a"), ends("a", plan.Succeed(map[string]plan.Value{"r": plan.Text(strings.Repeat("x", 10_001))}), "")},
		"Failed/Failed a:Failed",
	},
}

func TestScenarios(t *testing.T) {
	for name, scenario := range scenarios {
		for _, restarting := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/restarting=%t", name, restarting), func(t *testing.T) {
				w := newWorld(t, scenario.root)
				for i, move := range scenario.moves {
					if restarting {
						w.restore()
					}
					w.step(move.do(w)...)
					if got := w.running(); got != move.running {
						t.Fatalf("after move %d, running %q, want %q", i, got, move.running)
					}
				}
				outcome := w.run.Summary().Outcome
				if got := fmt.Sprintf("%s/%s %s", outcome.State, outcome.Reason, outcome.Results["parts"].Text); got != scenario.want {
					t.Errorf("ended as\n%s, want\n%s", got, scenario.want)
				}
			})
		}
	}
}

func (w *world) running() string {
	var running []string
	for _, launch := range w.live {
		if w.cancelled[launch.Name] {
			launch.Path += "!"
		}
		running = append(running, launch.Path)
	}
	slices.Sort(running)
	return strings.Join(running, " ")
}

func TestChildNamesAreValidAndDistinct(t *testing.T) {
	config := testConfig
	config.Name = strings.Repeat("a", 45) + "." + strings.Repeat("b", 17)
	root := node("", graph(plan.Drain, node("t", loop(plan.Drain, 2, 0, task(""))), task("t-1"), task(strings.Repeat("x-", 31)+"x")))
	run, err := engine.Restore(root, config, nil)
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, launch := range run.Step(epoch).Launches {
		names[launch.Name] = true
		if problems := validation.IsDNS1123Subdomain(launch.Name); len(problems) > 0 || len(launch.Name) > 63 {
			t.Errorf("%q: name %q is not valid: %v", launch.Path, launch.Name, problems)
		}
	}
	if len(names) != 4 {
		t.Errorf("got names %v, want 4", names)
	}
}

func TestLoopsExpandOnlyAsSlotsFree(t *testing.T) {
	built := 0
	items := plan.Group{Count: 900, Item: func(int) plan.Node { built++; return task("") }}
	w := newWorld(t, node("", slots(5, graph(plan.Drain, node("l", items)))))
	w.step()
	if want := (engine.Counts{Total: 900, Running: 5}); built != 6 || w.run.Summary().Counts != want {
		t.Errorf("built %d iterations with counts %+v, want 5 running and 1 queued, with %+v", built, w.run.Summary().Counts, want)
	}
}

func TestAStepDoesBoundedWork(t *testing.T) {
	config := testConfig
	config.MaxNodes = 100_000
	run, err := engine.Restore(node("", plan.Group{Count: 50_000, Item: func(int) plan.Node { return node("", plan.Succeed(nil)) }}), config, nil)
	if err != nil {
		t.Fatal(err)
	}
	if out := run.Step(epoch); len(out.Records) > 2100 || !out.Wake.Equal(epoch) || run.Done() {
		t.Errorf("one step made %d records and asks to wake at %v", len(out.Records), out.Wake)
	}
}

func TestAStepEndsEarlyWhenAskedTo(t *testing.T) {
	config := testConfig
	config.Yield = func() bool { return true }
	run, err := engine.Restore(node("", graph(plan.Drain, task("a"))), config, nil)
	if err != nil {
		t.Fatal(err)
	}
	if out := run.Step(epoch); len(out.Records) != 1 || !out.Wake.Equal(epoch) {
		t.Errorf("the step made %d records and asks to wake at %v", len(out.Records), out.Wake)
	}
}

func TestParallelismForNoGroupIsReported(t *testing.T) {
	w := newWorld(t, node("", graph(plan.Drain, task("a"), node("l", loop(plan.Drain, 2, 0, task(""))))))
	w.steer.Parallelism = map[string]int{"": 5, "a": 1, "l": 1, "lod": 1}
	if w.step(); !slices.Equal(w.run.Summary().UnmatchedPaths, []string{"a", "lod"}) {
		t.Errorf("got %q, want a and lod", w.run.Summary().UnmatchedPaths)
	}
}

func TestRecordsThatDoNotFitAreRefused(t *testing.T) {
	opened := engine.Record{Type: engine.Opened}
	for name, records := range map[string][]engine.Record{
		"an unknown node":             {opened, {Type: engine.Opened, Node: "b"}},
		"a part of an unopened group": {{Type: engine.Opened, Node: "a"}},
		"a launch before the open":    {opened, {Type: engine.Launched, Node: "a", Name: "x"}},
		"an end with no outcome":      {opened, {Type: engine.Ended, Node: "a"}},
		"an unknown type":             {{Type: "teleport"}},
	} {
		if _, err := engine.Restore(node("", graph(plan.Drain, task("a"))), testConfig, records); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
