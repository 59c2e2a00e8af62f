package engine_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

var (
	epoch      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	testConfig = engine.Config{Name: "run", UID: "uid", MaxNodes: 1000, MaxDepth: 10, MaxValueBytes: 10_000}
	cancelRun  = engine.StopRun{Stop: plan.Stop{Mode: plan.Cancel, State: plan.Cancelled, Reason: plan.ReasonCancelled}}
	abortRun   = engine.StopRun{Stop: plan.Stop{Mode: plan.Abort, State: plan.Cancelled, Reason: plan.ReasonCancelled}}
	failure    = plan.Fail(plan.ReasonFailed, "it broke")
)

// world stands in for the runner and the cluster.
type world struct {
	t       testing.TB
	root    plan.Node
	run     *engine.Run
	now     time.Time
	wake    time.Time
	steer   engine.Controls
	journal []engine.Record
	// hooks reach the engine at the next restore.
	hooks engine.Hooks

	live      []engine.Launch
	cancelled map[string]bool
	requests  []plan.Request
	// launched holds every child there has been, in order.
	launched  []engine.Launch
	onLaunch  func(engine.Launch)
	onSuccess func(engine.Success)
}

func newWorld(tb testing.TB, root plan.Node) *world {
	tb.Helper()
	w := &world{t: tb, root: root, now: epoch, cancelled: map[string]bool{}}
	w.restore()
	return w
}

// restore drops all that is in memory, and replays the journal as it would be read back.
func (w *world) restore() {
	w.t.Helper()
	data, err := json.Marshal(w.journal)
	var records []engine.Record
	if err == nil {
		err = json.Unmarshal(data, &records)
	}
	if err == nil {
		config := testConfig
		config.Hooks = w.hooks
		w.run, err = engine.Restore(w.root, config, records)
	}
	if err != nil {
		w.t.Fatalf("restoring: %v", err)
	}
	w.requests = nil
}

func (w *world) step(events ...engine.Event) {
	w.t.Helper()
	for {
		out := w.run.Step(w.now, append([]engine.Event{w.steer}, events...)...)
		w.journal, w.wake, events = append(w.journal, out.Records...), out.Wake, nil
		w.requests = append(w.requests, out.Requests...)
		for _, launch := range out.Launches {
			w.start(launch)
		}
		for _, success := range out.Successes {
			w.onSuccess(success)
		}
		for _, name := range out.Cancels {
			w.cancelled[name] = true
		}
		if w.wake.IsZero() || w.wake.After(w.now) {
			return
		}
	}
}

func (w *world) start(launch engine.Launch) {
	w.t.Helper()
	named := func(other engine.Launch) bool { return other.Name == launch.Name }
	switch {
	case slices.ContainsFunc(w.live, named):
		return // repeated after a restart
	case slices.ContainsFunc(w.launched, named):
		w.t.Fatalf("child %s of %q was launched again after it ended", launch.Name, launch.Path)
	case slices.Contains(paths(w.live), launch.Path):
		w.t.Fatalf("two attempts of %q overlap", launch.Path)
	}
	w.live, w.launched = append(w.live, launch), append(w.launched, launch)
	if w.onLaunch != nil {
		w.onLaunch(launch)
	}
}

// end takes the live child of a path off the cluster, and gives the event that says so.
func (w *world) end(path string, outcome plan.Outcome) engine.Event {
	w.t.Helper()
	at := slices.Index(paths(w.live), path)
	if at < 0 {
		w.t.Fatalf("%q is not running; these are: %q", path, paths(w.live))
	}
	name := w.live[at].Name
	w.live = slices.Delete(w.live, at, at+1)
	return engine.Finished{Child: name, Outcome: outcome}
}

func paths(launches []engine.Launch) []string {
	list := make([]string, len(launches))
	for i, launch := range launches {
		list[i] = launch.Path
	}
	return list
}

func node(name string, body plan.Body, options ...func(*plan.Node)) plan.Node {
	n := plan.Node{Name: name, Start: func(plan.Scope, plan.Tries) plan.Body { return body }}
	for _, option := range options {
		option(&n)
	}
	return n
}

func task(name string, options ...func(*plan.Node)) plan.Node {
	return node(name, plan.Child{Kind: "TaskRun"}, options...)
}

func after(names ...string) func(*plan.Node) { return func(n *plan.Node) { n.After = names } }
func anyOf(names ...string) func(*plan.Node) { return func(n *plan.Node) { n.AnyOf = names } }
func whileDraining(n *plan.Node)             { n.WhileDraining = true }

func timeout(d time.Duration) func(*plan.Node) { return func(n *plan.Node) { n.Timeout = d } }

func retries(count int, wait time.Duration) func(*plan.Node) {
	return func(n *plan.Node) {
		n.Review = func(last plan.Outcome, before plan.Tries) plan.Review {
			return plan.Review{Outcome: last, Again: last.WorthRetrying() && before.Failed < count, Wait: wait}
		}
	}
}

// group fails if any part does, and stops the others in the given mode. Its one result describes its parts.
func group(onFailure plan.Mode, g plan.Group) plan.Group {
	g.Decide = func(part plan.Part, _ int) plan.Stop {
		if part.State != plan.Failed || onFailure == plan.Continue {
			return plan.Stop{}
		}
		return plan.Stop{Mode: onFailure, Reason: plan.ReasonFailed}
	}
	g.Finish = func(parts plan.Scope) plan.Outcome {
		outcome, text := plan.Succeed(nil), ""
		for i := range parts.Len() {
			part := parts.At(i)
			text += " " + cmp.Or(part.Name, part.Key) + ":" + string(part.State)
			if inner, ok := part.Results["parts"]; ok {
				text += "(" + inner.Text + ")"
			}
			if part.State == plan.Failed {
				outcome = failure
			}
		}
		outcome.Results = map[string]plan.Value{"parts": plan.Text(text[min(1, len(text)):])}
		return outcome
	}
	return g
}

func graph(onFailure plan.Mode, nodes ...plan.Node) plan.Group {
	return group(onFailure, plan.Group{Nodes: nodes})
}

func loop(onFailure plan.Mode, count, window int, each plan.Node) plan.Group {
	return group(onFailure, plan.Group{Count: count, Window: window, Item: func(i int) plan.Node {
		item := each
		item.Key = "k" + strconv.Itoa(i)
		return item
	}})
}
