// Package compiletest runs a compiled plan through the real engine, in memory, with scripted children.
package compiletest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Trace is what a run did.
type Trace struct {
	// Lines describe each launch, cancel, skip and request for approval, then the outcome and the results.
	Lines   []string
	Outcome plan.Outcome
	// Children contains what was built for each path, one for each attempt.
	Children map[string][]plan.Object
	// Needs contains the shared objects by name, and RunMetadata what was added to the run.
	Needs       map[string]plan.Object
	RunMetadata plan.RunMetadata
	// Pools has the size and the name of the pool of each path that ran in a worker.
	Pools map[string]string
	// PreviousLabels contains the labels that were put on each child that another replaced.
	PreviousLabels map[string]map[string]string
}

// Expect compares the lines with a text, whose indentation does not count.
func (trace Trace) Expect(tb testing.TB, want string) {
	tb.Helper()
	if diff := gocmp.Diff(trimmedLines(want), trimmedLines(strings.Join(trace.Lines, "\n"))); diff != "" {
		tb.Errorf("the run differs (-want +got):\n%s", diff)
	}
}

func trimmedLines(text string) []string {
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// Play runs to the end twice: undisturbed, and restored from its records before every step. The two must agree.
func Play(tb testing.TB, compiler compile.Compiler, world World) Trace {
	tb.Helper()
	trace, restored := PlayOnce(tb, compiler, world), play(tb, compiler, world, true)
	// A restart may reorder what happens in one instant. Each line contains its time.
	inAnyOrder := cmpopts.SortSlices(strings.Compare)
	if diff := gocmp.Diff(trace, restored, inAnyOrder); diff != "" {
		tb.Errorf("restarts change the run (-undisturbed +restored):\n%s", diff)
	}
	return trace
}

// PlayOnce runs to the end, undisturbed.
func PlayOnce(tb testing.TB, compiler compile.Compiler, world World) Trace {
	tb.Helper()
	return play(tb, compiler, world, false)
}

type player struct {
	World
	Trace
	t       testing.TB
	now     time.Time
	records []engine.Record
	// built contains each child by name, and pending the events that are still to come.
	built     map[string]plan.Object
	paths     map[string]string
	cancelled map[string]bool
	pending   []scheduledEvent
	// tasksBy returns, for each child, its own tasks that have ended by a time.
	tasksBy map[string]func(time.Time) []plan.Task
}

type scheduledEvent struct {
	at    time.Time
	child string
	event engine.Event
}

func play(tb testing.TB, compiler compile.Compiler, world World, restarting bool) Trace {
	tb.Helper()
	p := &player{
		World: world, t: tb, now: Start, Trace: Trace{Children: map[string][]plan.Object{}, Needs: map[string]plan.Object{}},
		built: map[string]plan.Object{}, paths: map[string]string{}, cancelled: map[string]bool{},
		tasksBy: map[string]func(time.Time) []plan.Task{},
	}
	p.PreviousLabels, p.Pools = map[string]map[string]string{}, map[string]string{}
	if world.CancelAfter > 0 {
		stop := plan.Stop{Mode: plan.Cancel, State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "the run was cancelled"}
		p.pending = append(p.pending, scheduledEvent{at: Start.Add(world.CancelAfter), event: engine.StopRun{Stop: stop}})
	}
	var events []engine.Event
	for run := p.restore(compiler); ; {
		out := run.Step(p.now, events...)
		p.perform(out, run.Summary())
		if p.Observe != nil {
			p.Observe(run)
		}
		if run.Done() {
			p.end(run.Summary().Outcome)
			return p.Trace
		}
		events = p.advance(out.Wake)
		if restarting {
			run = p.restore(compiler)
		}
	}
}

func (p *player) restore(compiler compile.Compiler) *engine.Run {
	source := p.source(p.t)
	var records []engine.Record
	data, err := json.Marshal(p.records)
	check(p.t, err)
	check(p.t, json.Unmarshal(data, &records))
	config := source.EngineConfig()
	config.Clusters = p.Placements
	run, err := engine.Restore(compile.Root(source, compiler), config, records)
	check(p.t, err)
	return run
}

func (p *player) logf(format string, args ...any) {
	p.Lines = append(p.Lines, p.now.Sub(Start).String()+" "+fmt.Sprintf(format, args...))
}

func (p *player) perform(out engine.Output, summary engine.Summary) {
	p.records = append(p.records, out.Records...)
	var skips []string
	for _, record := range out.Records {
		if record.Type == engine.Ended && record.Outcome.State == plan.Skipped {
			skips = append(skips, fmt.Sprintf("skip %s (%s) %s", record.Node, record.Outcome.Reason, record.Outcome.Message))
		}
	}
	for _, skip := range slices.Sorted(slices.Values(skips)) {
		p.logf("%s", skip)
	}
	for _, request := range out.Requests {
		p.pending = append(p.pending, scheduledEvent{at: p.now, event: p.answer(p.t, request, p.now.Sub(Start))})
	}
	for _, child := range out.Cancels {
		p.cancel(child)
	}
	for _, launch := range out.Launches {
		p.launch(launch)
	}
	for _, approval := range summary.Approvals {
		p.requestApproval(approval)
	}
}

func (p *player) launch(launch engine.Launch) {
	object, err := launch.Child.Build(launch.Attempt)
	if err != nil {
		refusal := engine.Finished{Child: launch.Name, Outcome: plan.Fail(plan.ReasonInvalid, "%v", err)}
		p.pending = append(p.pending, scheduledEvent{p.now, launch.Name, refusal})
		return
	}
	if first, again := p.built[launch.Name]; again {
		if diff := gocmp.Diff(first, object); diff != "" {
			p.t.Errorf("child %s is built differently after a restart:\n%s", launch.Name, diff)
		}
		return
	}
	for _, need := range launch.Child.Needs {
		switch need := need.(type) {
		case plan.SharedObject:
			p.Needs[need.GetName()] = need.Object
		case plan.RunMetadata:
			p.RunMetadata = need
		case plan.PreviousLabels:
			if launch.Previous != "" {
				p.PreviousLabels[launch.Previous] = need
			}
		}
	}
	if pool := launch.Child.Pool; pool != nil {
		_, err := pool.Split(object, launch.Attempt)
		check(p.t, err)
		p.Pools[launch.Path] = fmt.Sprintf("%d of %s", pool.Size, pool.Name)
	}
	child := p.scripted(launch.Path, len(p.Children[launch.Path]), object)
	p.built[launch.Name], p.paths[launch.Name] = object, launch.Path
	p.Children[launch.Path] = append(p.Children[launch.Path], object)
	if launch.Service {
		child = p.serve(launch, child)
	}
	p.scheduleEvents(launch.Name, child)
	words := []string{cmp.Or(launch.Path, launch.Name)}
	if launch.Cluster != "" {
		words = append(words, "on", launch.Cluster)
	}
	for _, param := range paramsOf(object) {
		words = append(words, param.Name+"="+show(param))
	}
	p.logf("%s", strings.Join(words, " "))
}

// serve makes a service ready after a second, unless it ends by then. With no script it runs for a day.
func (p *player) serve(launch engine.Launch, child Child) Child {
	if len(p.Script[launch.Path]) == 0 {
		child.Takes = 24 * time.Hour
	}
	if child.Takes > time.Second {
		address := plan.Text(fmt.Sprintf("10.0.0.%d", len(p.Children[launch.Path])))
		p.pending = append(p.pending, scheduledEvent{p.now.Add(time.Second), launch.Name, engine.Ready{Child: launch.Name, Results: map[string]plan.Value{children.ServiceIP: address}}})
	}
	return child
}

// scheduleEvents plans the events of a child that was just launched.
func (p *player) scheduleEvents(name string, child Child) {
	launched, takes := p.now, cmp.Or(child.Takes, time.Second)
	p.tasksBy[name] = func(now time.Time) []plan.Task { return child.tasksBy(now.Sub(launched)) }
	for _, task := range child.inside {
		if task.after < takes {
			p.pending = append(p.pending, scheduledEvent{launched.Add(task.after), name, engine.Progressed{Child: name, Tasks: child.tasksBy(task.after)}})
		}
	}
	child.Tasks = child.tasksBy(takes)
	p.pending = append(p.pending, scheduledEvent{launched.Add(takes), name, engine.Finished{Child: name, Outcome: child.Outcome}})
}

// cancel gives the child's pod a second to stop.
func (p *player) cancel(child string) {
	if p.cancelled[child] {
		return
	}
	p.cancelled[child] = true
	p.logf("cancel %s", cmp.Or(p.paths[child], child))
	p.pending = slices.DeleteFunc(p.pending, func(f scheduledEvent) bool { return f.child == child })
	outcome := plan.Fail(plan.ReasonCancelled, "the child was cancelled")
	if tasksBy := p.tasksBy[child]; tasksBy != nil {
		outcome.Tasks = tasksBy(p.now)
	}
	p.pending = append(p.pending, scheduledEvent{p.now.Add(time.Second), child, engine.Finished{Child: child, Outcome: outcome}})
}

func (p *player) requestApproval(approval engine.OpenApproval) {
	if p.paths[approval.Request] != "" {
		return
	}
	p.paths[approval.Request] = approval.Path
	p.logf("ask %s %q of %v %v", approval.Path, approval.Message, approval.Users, approval.Groups)
	for i, decision := range p.Decisions {
		decision.Request = approval.Request
		p.pending = append(p.pending, scheduledEvent{at: p.now.Add(time.Duration(i+1) * time.Minute), event: decision})
	}
}

// advance moves the clock to the next thing that happens, and returns the events of that instant.
func (p *player) advance(wake time.Time) []engine.Event {
	slices.SortStableFunc(p.pending, func(a, b scheduledEvent) int { return a.at.Compare(b.at) })
	if len(p.pending) > 0 && (wake.IsZero() || p.pending[0].at.Before(wake)) {
		wake = p.pending[0].at
	}
	if wake.IsZero() {
		p.t.Fatalf("the run hangs after:\n%s", strings.Join(p.Lines, "\n"))
	}
	if wake.After(p.now) {
		p.now = wake
	}
	var events []engine.Event
	for len(p.pending) > 0 && !p.pending[0].at.After(p.now) {
		events, p.pending = append(events, p.pending[0].event), p.pending[1:]
	}
	return events
}

func (p *player) end(outcome plan.Outcome) {
	p.Outcome = outcome
	if outcome.State == plan.Succeeded {
		p.logf("Succeeded")
	} else {
		p.logf("%s (%s) %s", outcome.State, outcome.Reason, outcome.Message)
	}
	for _, name := range slices.Sorted(maps.Keys(outcome.Results)) {
		p.Lines = append(p.Lines, name+": "+outcome.Results[name].String())
	}
}
