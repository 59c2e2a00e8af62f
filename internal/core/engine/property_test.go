package engine_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

const seeds, lockLimit = 400, 2

// generator makes a random plan, and notes what the invariants need to know of it.
type generator struct {
	*rand.Rand
	// stops allows what makes an outcome depend on timing: drains, cancels and timeouts.
	stops bool
	// slots and needs are by path.
	slots  map[string]int
	needs  map[string][]string
	locked map[string]bool
}

func join(parent, name string) string { return strings.TrimPrefix(parent+"/"+name, "/") }

func (g *generator) node(name, path string, depth int) plan.Node {
	n := task(name)
	switch choice := g.IntN(10); {
	case path == "" || depth > 0 && choice < 2:
		n = node(name, g.graph(path, depth))
	case depth > 0 && choice < 4:
		items := make([]plan.Node, g.IntN(4))
		for i := range items {
			items[i] = g.node("", fmt.Sprintf("%s[k%d]", path, i), depth-1)
			items[i].Key = fmt.Sprint("k", i)
		}
		n = node(name, group(g.mode(), plan.Group{Count: len(items), Window: g.IntN(3), Item: func(i int) plan.Node { return items[i] }}))
	case choice == 4:
		n = asks(name)
	case choice == 5:
		n = node(name, plan.Gate{For: time.Duration(g.IntN(5)) * time.Second})
	case choice == 6:
		n = node(name, plan.Skip("WhenFalse", "off"))
	}
	// Only leaves lock, since locks at several levels can deadlock.
	if _, isGroup := n.Start(nil, plan.Tries{}).(plan.Group); !isGroup && g.IntN(4) == 0 {
		n = node(name, plan.Reusable{Describe: described, Then: holding(plan.Child{}, "db")})
		g.locked[path] = true
	}
	if g.IntN(4) == 0 {
		retries(g.IntN(3), time.Duration(g.IntN(3))*time.Second)(&n)
	}
	if g.stops && g.IntN(12) == 0 {
		n.Timeout = time.Duration(1+g.IntN(30)) * time.Second
	}
	return n
}

func (g *generator) graph(path string, depth int) plan.Group {
	built := plan.Group{Slots: g.IntN(4)}
	g.slots[path] = built.Slots
	for i := range 1 + g.IntN(5) {
		name := fmt.Sprint("n", i)
		part := g.node(name, join(path, name), depth-1)
		for _, previous := range built.Nodes {
			switch choice := g.IntN(6); {
			case choice < 2:
				part.After = append(part.After, previous.Name)
				g.needs[join(path, name)] = append(g.needs[join(path, name)], join(path, previous.Name))
			case choice == 2 && g.stops:
				part.AnyOf = append(part.AnyOf, previous.Name)
			}
		}
		part.WhileDraining = g.IntN(6) == 0
		built.Nodes = append(built.Nodes, part)
	}
	if g.IntN(3) == 0 {
		built.Finally = []plan.Node{g.node("finally", join(path, "finally"), depth-1)}
		for _, previous := range built.Nodes {
			g.needs[join(path, "finally")] = append(g.needs[join(path, "finally")], join(path, previous.Name))
		}
	}
	return group(g.mode(), built)
}

func (g *generator) mode() plan.Mode {
	if !g.stops {
		return plan.Continue
	}
	return plan.Mode(g.IntN(3))
}

func within(path, ancestor string) bool {
	rest, ok := strings.CutPrefix(path, ancestor)
	return ancestor == "" || ok && (rest == "" || rest[0] == '/' || rest[0] == '[')
}

// trial is a random plan in a world that checks each launch.
type trial struct {
	*world
	plan *generator
	seed uint64
	// chance drives the disturbances, and is nil for an undisturbed run.
	chance   *rand.Rand
	sent     []engine.Event
	halted   bool
	reopened bool
	// inspector has the first records of the journal, as many as inspected.
	inspector *engine.Inspector
	inspected int
}

func newTrial(t *testing.T, seed uint64, stops bool, chance *rand.Rand) *trial {
	t.Helper()
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), stops: stops, slots: map[string]int{}, needs: map[string][]string{}, locked: map[string]bool{}}
	tr := &trial{world: newWorld(t, g.node("", "", 3)), plan: g, seed: seed, chance: chance}
	tr.onLaunch = tr.checkLaunch
	return tr
}

func (tr *trial) checkLaunch(launch engine.Launch) {
	live := paths(tr.live)
	count := func(ancestor string) int {
		return len(slices.DeleteFunc(slices.Clone(live), func(path string) bool { return !within(path, ancestor) }))
	}
	for path, slots := range tr.plan.slots {
		if slots > 0 && count(path) > slots {
			tr.t.Fatalf("seed %d: %q run in %q, which has %d slots", tr.seed, live, path, slots)
		}
	}
	for path, needs := range tr.plan.needs {
		for _, need := range needs {
			// What began before a requested retry of its dependency goes on beside it.
			if within(launch.Path, path) && count(need) > 0 && !tr.reopened {
				tr.t.Fatalf("seed %d: %q started while %q runs", tr.seed, launch.Path, need)
			}
		}
	}
	if locked := slices.DeleteFunc(slices.Clone(live), func(path string) bool { return !tr.plan.locked[path] }); len(locked) > lockLimit {
		tr.t.Fatalf("seed %d: %q all hold the lock", tr.seed, locked)
	}
	if tr.halted && !strings.Contains(launch.Path, "finally") {
		tr.t.Fatalf("seed %d: %q started after the cancel", tr.seed, launch.Path)
	}
	if tr.steer.Paused && tr.run.Summary().Paused {
		tr.t.Fatalf("seed %d: %q started during a pause", tr.seed, launch.Path)
	}
}

// fate depends on which of its path's children this is, and not on when it runs.
func (tr *trial) fate(launch engine.Launch) plan.Outcome {
	hash := fnv.New32()
	fmt.Fprint(hash, tr.seed, launch.Name)
	if tr.cancelled[launch.Name] || hash.Sum32()%97 < 20 {
		return failure
	}
	return plan.Succeed(nil)
}

func (tr *trial) sometimes(oneIn int) bool { return tr.chance != nil && tr.chance.IntN(oneIn) == 0 }

func (tr *trial) news() []engine.Event {
	var events []engine.Event
	for _, launch := range slices.Clone(tr.live) {
		if tr.chance == nil || tr.sometimes(3) {
			events = append(events, tr.end(launch.Path, tr.fate(launch)))
		}
		if tr.sometimes(3) {
			events = append(events, engine.Created{Child: launch.Name, UID: "uid-" + launch.Name})
		}
	}
	if len(tr.requests) > 0 && !tr.sometimes(2) {
		events, tr.requests = append(events, engine.Answered{Request: request, Answer: []byte("{}")}), nil
	}
	// Tickets are served in order, so the oldest are the holders.
	tickets, _ := tr.run.Tickets()
	for _, ticket := range tickets[:min(len(tickets), lockLimit)] {
		events = append(events, engine.Granted{Ticket: ticket.Number})
	}
	tr.sent = append(tr.sent, events...)
	for len(tr.sent) > 0 && tr.sometimes(2) {
		events = append(events, tr.sent[tr.chance.IntN(len(tr.sent))])
	}
	if tr.chance != nil {
		tr.chance.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	}
	return events
}

func (tr *trial) controls(round int) []engine.Event {
	tr.steer.Paused = tr.sometimes(8)
	failures := tr.run.Summary().Failures
	switch {
	case !tr.plan.stops:
	case tr.sometimes(40):
		tr.halted = true
		return []engine.Event{[]engine.StopRun{cancelRun, cancelRun, abortRun}[tr.chance.IntN(3)]}
	case len(failures) > 0 && round < 60 && tr.sometimes(3):
		tr.reopened = true
		return []engine.Event{engine.Retry{ID: fmt.Sprint(round), Paths: []string{failures[tr.chance.IntN(len(failures))].Path}}}
	}
	return nil
}

func (tr *trial) play() engine.Summary {
	for round := 0; !tr.run.Done(); round++ {
		if round > 5000 {
			tr.t.Fatalf("seed %d: the run hangs with %q running: %+v", tr.seed, paths(tr.live), tr.run.Summary())
		}
		if tr.sometimes(6) {
			tr.restart()
		}
		tr.step(append(tr.news(), tr.controls(round)...)...)
		if running := tr.run.Summary().Counts.Running; running != len(tr.live) {
			tr.t.Fatalf("seed %d: %d counted as running, and %q are", tr.seed, running, paths(tr.live))
		}
		if tickets, _ := tr.run.Tickets(); len(tr.live)+len(tr.requests)+len(tickets) == 0 && tr.wake.IsZero() && !tr.steer.Paused && !tr.run.Done() {
			tr.t.Fatalf("seed %d: nothing would ever wake the run: %+v", tr.seed, tr.run.Summary())
		}
		tr.now = tr.now.Add(time.Second)
	}
	tr.restart()
	summary := tr.run.Summary()
	if c := summary.Counts; c.Succeeded+c.Failed+c.Skipped+c.Cancelled != c.Total || len(tr.live) > 0 {
		tr.t.Fatalf("seed %d: the run ended with counts %+v and %q running", tr.seed, c, paths(tr.live))
	}
	return summary
}

func (tr *trial) restart() {
	before := tr.run.Summary()
	tr.checkInspector()
	tr.restore()
	if diff := cmp.Diff(before, tr.run.Summary(), cmpopts.EquateEmpty(), cmpopts.IgnoreFields(before, "Paused")); diff != "" {
		tr.t.Fatalf("seed %d: a restart changed the run (-before +after):\n%s", tr.seed, diff)
	}
}

// checkInspector compares an Inspector that was shown the run at each restart with one that reads the whole journal.
func (tr *trial) checkInspector() {
	if tr.inspector == nil {
		tr.inspector = engine.NewInspector(tr.root, testConfig)
	}
	if err := tr.inspector.Apply(tr.journal[tr.inspected:]); err != nil {
		tr.t.Fatalf("seed %d: %v", tr.seed, err)
	}
	tr.inspected = len(tr.journal)
	if got, want := tr.inspector.Inspect(tr.steer).Root, tr.inspect().Root; !reflect.DeepEqual(got, want) {
		tr.t.Fatalf("seed %d: the Inspector shows another run (-whole +in steps):\n%s", tr.seed, cmp.Diff(want, got))
	}
}

func (tr *trial) children() []string {
	names := make([]string, len(tr.launched))
	for i, launch := range tr.launched {
		names[i] = launch.Name
	}
	slices.Sort(names)
	return names
}

func TestOrderDuplicatesAndRestartsDoNotChangeTheOutcome(t *testing.T) {
	for seed := range uint64(seeds) {
		calm, rough := newTrial(t, seed, false, nil), newTrial(t, seed, false, rand.New(rand.NewPCG(seed, 2)))
		want, got := calm.play(), rough.play()
		if diff := cmp.Diff(want.Outcome, got.Outcome) + cmp.Diff(want.Counts, got.Counts) + cmp.Diff(calm.children(), rough.children()); diff != "" {
			t.Fatalf("seed %d (-undisturbed +disturbed):\n%s", seed, diff)
		}
	}
}

func TestEveryWayOfStoppingKeepsTheRules(t *testing.T) {
	ended := map[plan.State]int{}
	for seed := range uint64(5 * seeds) {
		tr := newTrial(t, seed, true, rand.New(rand.NewPCG(seed, 2)))
		final := tr.play()
		ended[final.Outcome.State]++

		recorded := len(tr.journal)
		tr.step(append(tr.sent, abortRun, engine.Retry{ID: "late", Paths: []string{"n0"}})...)
		if len(tr.journal) != recorded {
			t.Fatalf("seed %d: a finished run recorded %+v", seed, tr.journal[recorded:])
		}
	}
	if len(ended) != 3 {
		t.Errorf("the seeds end only as %v; they should succeed, fail and be cancelled", ended)
	}
}
