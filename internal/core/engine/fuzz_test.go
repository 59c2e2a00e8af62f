package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func keyedLoop(body plan.Body, keys ...string) plan.Group {
	return plan.Group{Count: len(keys), Item: func(i int) plan.Node {
		return node("", body, func(n *plan.Node) { n.Key = keys[i] })
	}}
}

func inspectKeyed(t *testing.T, keys ...string) *engine.Inspection {
	t.Helper()
	iteration := plan.Group{Nodes: []plan.Node{task("step"), node("inner", keyedLoop(plan.Child{}, keys...))}}
	w := newWorld(t, node("", plan.Group{Nodes: []plan.Node{node("load", keyedLoop(iteration, keys...))}}))
	w.step()
	return w.inspect()
}

// Every node is found by its path and by its ID, and text finds a node only if it spells that node's steps.
func FuzzPath(f *testing.F) {
	f.Add("orders", "a/b", "load[orders]/inner[#1]")
	f.Add("#1", "x]", "/load[#0]/step")
	f.Fuzz(func(t *testing.T, first, second, text string) {
		if first == second {
			second = "" // as for any repeat
		}
		inspection := inspectKeyed(t, first, second)
		var visit func(view *engine.View)
		visit = func(view *engine.View) {
			if inspection.Find(view.Path) != view || inspection.Find(view.ID) != view {
				t.Errorf("%q (%s) is not found by its own name", view.Path, view.ID)
			}
			for _, part := range view.Parts {
				visit(part)
			}
		}
		visit(inspection.Root)

		found := inspection.Find(text)
		if found != nil && found.Name == "" && found.ID != "" && (!strings.HasSuffix(text, "]") || strings.HasSuffix(text, "[]") && found.Key == "") {
			t.Errorf("%q names no iteration, and finds %s", text, found.ID)
		}
	})
}

// eventfulRun has loops, retries, a request, a gate, a lock, a reopened node and a finally.
func eventfulRun(tb testing.TB) *world {
	tb.Helper()
	pair := graph(plan.Drain, task("x"), task("y", after("x")))
	w := newWorld(tb, node("", plan.Group{
		Nodes: []plan.Node{
			node("loop", keyedLoop(pair, "a", "b")), node("again", pair, retries(1, 0)), asks("ask"),
			node("gate", plan.Gate{For: time.Second}), node("locked", plan.WithLocks{Locks: []plan.Lock{{Name: "l"}}, Then: plan.Child{}}),
		},
		Finally: []plan.Node{task("tidy")},
	}))
	w.step()
	w.step(engine.Answered{Request: request, Answer: []byte("{}")}, engine.Granted{Ticket: 1})
	w.step(w.end("again/x", plan.Succeed(nil)), w.end("loop[a]/x", failure))
	w.step(w.end("again/y", failure), engine.Retry{ID: "1", Paths: []string{"loop[a]/x"}})
	for w.now = w.now.Add(time.Minute); len(w.live) > 0; {
		w.step(w.end(w.live[0].Path, plan.Succeed(nil)))
	}
	if !w.run.Done() {
		tb.Fatal("the run has not ended")
	}
	return w
}

// edited applies each three bytes as one edit: of which kind, to which record, and from which other.
func edited(records []engine.Record, edits []byte) []engine.Record {
	all, records := records, slices.Clone(records)
	for ; len(edits) >= 3 && len(records) > 0; edits = edits[3:] {
		at, other := int(edits[1])%len(records), all[int(edits[2])%len(all)]
		switch edits[0] % 5 {
		case 0:
			records = records[:at]
		case 1:
			records = slices.Delete(records, at, at+1)
		case 2:
			records = slices.Insert(records, at, other)
		case 3:
			records[at].Node = other.Node
		default:
			other.Node = records[at].Node
			records[at] = other
		}
	}
	return records
}

// Records that were cut, repeated or moved are either refused, or give a run that can be read, that an abort ends, and whose journal then replays.
func FuzzReplay(f *testing.F) {
	original := eventfulRun(f)
	for length := range original.journal {
		f.Add([]byte{0, byte(length), 0})
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		records := edited(original.journal, edits)
		run, err := engine.Restore(original.root, testConfig, records)
		if _, unreadable := engine.Inspect(original.root, testConfig, records, engine.Controls{}); (err == nil) != (unreadable == nil) {
			t.Fatalf("restoring gives %v, and inspecting %v", err, unreadable)
		}
		if err != nil {
			if len(edits) < 3 || len(edits) < 6 && edits[0]%5 == 0 {
				t.Fatalf("the start of a true journal is refused: %v", err)
			}
			return
		}
		events := []engine.Event{abortRun}
		for range 10 {
			out := run.Step(original.now, events...)
			records, events = append(records, out.Records...), nil
			for _, child := range out.Cancels {
				events = append(events, engine.Finished{Child: child, Outcome: failure})
			}
		}
		if counts := run.Summary().Counts; !run.Done() || counts.Running != 0 {
			t.Fatalf("an abort leaves %+v, and done is %v", counts, run.Done())
		}
		if again, err := engine.Restore(original.root, testConfig, records); err != nil || again.Summary().Counts != run.Summary().Counts {
			t.Errorf("what the run then wrote replays differently: %v", err)
		}
	})
}

func TestPathsThatNameNoIteration(t *testing.T) {
	inspection := inspectKeyed(t, "a", "")
	for name, path := range map[string]string{
		"a key that is not closed":                "load[a",
		"an index that is not closed":             "load[#0",
		"no key, where an iteration has none too": "load[]",
	} {
		if found := inspection.Find(path); found != nil {
			t.Errorf("%s: %q finds %s", name, path, found.ID)
		}
	}
}

func TestRecordsThatCannotFollow(t *testing.T) {
	whole := eventfulRun(t)
	upTo := func(kind engine.RecordType, id string) []engine.Record {
		at := slices.IndexFunc(whole.journal, func(r engine.Record) bool { return r.Type == kind && r.Node == id })
		return whole.journal[: at+1 : at+1]
	}
	launched := upTo(engine.Launched, "loop[#0]/x")
	for name, c := range map[string]struct {
		past []engine.Record
		next engine.Record
	}{
		"a group ends while its child runs":    {launched, engine.Record{Type: engine.Ended, Node: "loop[#0]", Outcome: new(plan.Succeed(nil))}},
		"finally begins while a child runs":    {launched, engine.Record{Type: engine.EnteredFinally}},
		"a success is reopened":                {upTo(engine.Ended, "again/x"), engine.Record{Type: engine.Reopened, Node: "again/x"}},
		"a node is reopened after the run":     {whole.journal, engine.Record{Type: engine.Reopened, Node: "tidy"}},
		"a child takes the name of a live one": {upTo(engine.Opened, "loop[#1]/x"), engine.Record{Type: engine.Launched, Node: "loop[#1]/x", Name: launched[len(launched)-1].Name}},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := engine.Restore(whole.root, testConfig, c.past); err != nil || len(c.past) == 0 {
				t.Fatalf("the %d records before it give %v", len(c.past), err)
			}
			if _, err := engine.Restore(whole.root, testConfig, append(slices.Clone(c.past), c.next)); err == nil {
				t.Error("it was taken")
			}
		})
	}
}
