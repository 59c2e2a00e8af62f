package tracker

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

const never = time.Duration(-1)

type edit = func(*child.Status)

func status(edits ...edit) child.Status {
	seen := child.Status{Kind: children.TaskRun, Name: "load", UID: "child", Owner: child.Owner{UID: "run"}}
	for _, edit := range edits {
		edit(&seen)
	}
	return seen
}

func cached(edits ...edit) Event { return Observed{Status: status(edits...)} }
func live(edits ...edit) Event   { return Observed{Status: status(edits...), Live: true} }

func succeeded(s *child.Status)    { s.Outcome = plan.Succeed(nil) }
func failed(s *child.Status)       { s.Outcome = plan.Fail(plan.ReasonFailed, "it broke") }
func podLeft(s *child.Status)      { s.PodsMayLive = true }
func podKnowsMore(s *child.Status) { s.FailedPod.Name = "load-pod" }
func deleted(s *child.Status)      { s.Deleted = true }
func foreign(s *child.Status)      { s.Owner.UID, s.UID = "another", "other" }
func limited(s *child.Status)      { s.Started, s.Timeout = epoch, time.Minute }
func customTask(s *child.Status)   { s.Kind = children.CustomRun }
func unserved(s *child.Status)     { s.Unserved = true }
func remote(s *child.Status)       { s.Kind, s.Cluster = children.ManifestWork, "east" }
func applyFails(s *child.Status)   { s.Failing = plan.Fail("ApplyFailed", "webhook down") }
func instance(name string) edit    { return func(s *child.Status) { s.Instance = name } }
func wait(d time.Duration) step    { return step{after: d} }
func do(events ...Event) step      { return step{events: events} }
func steps(all ...step) []step     { return all }

var (
	abort      = step{abort: true}
	quota      = CreateFailed{Why: "exceeded quota"}
	unanswered = CreateFailed{Why: "connection reset", MayBeStored: true}
	evicted    = plan.Fail(plan.ReasonEvicted, "drained")
)

// step moves the clock, aborts the run, or applies events.
type step struct {
	after  time.Duration
	abort  bool
	events []Event
}

func describe(event engine.Event) string {
	switch event := event.(type) {
	case engine.Created:
		return "created"
	case engine.NotCreated:
		return "not created"
	case engine.StopChild:
		return "stop " + event.Stop.Reason
	case engine.Finished:
		return "finished " + event.Outcome.Reason
	default:
		return fmt.Sprintf("%T", event)
	}
}

// play returns where some steps lead, and what the engine is told on the way.
func play(state State, all []step) (_ State, _ Env, heard []string) {
	env := Env{Now: epoch, Run: "run", RemoteGrace: 2 * time.Minute}
	for _, step := range all {
		env.Now, env.Aborted = env.Now.Add(step.after), env.Aborted || step.abort
		for _, event := range step.events {
			var events []engine.Event
			state, events = state.Apply(event, env)
			for _, told := range events {
				heard = append(heard, describe(told))
			}
		}
	}
	return state, env, heard
}

func TestTransitions(t *testing.T) {
	const second = time.Second
	for name, test := range map[string]struct {
		cluster string
		steps   []step
		phase   Phase
		// call is due in this long after the last step.
		call Call
		in   time.Duration
		// heard is what the engine is told.
		heard []string
	}{
		"launched":  {"", nil, Creating, Create, 0, nil},
		"created":   {"", steps(do(live())), Running, NoCall, never, []string{"created"}},
		"succeeded": {"", steps(do(live(), cached(succeeded))), Finished, NoCall, never, []string{"created", "finished Succeeded"}},
		"finished is final": {
			"", steps(do(cached(succeeded), cached(failed), NotFound{}, CancelRequested{})), Finished, NoCall, never, []string{"created", "finished Succeeded"},
		},
		"another's object has the name": {"", steps(do(cached(foreign, succeeded))), Creating, Create, 0, nil},

		"a refusal":                  {"", steps(do(Rejected{plan.Fail(plan.ReasonChildRefused, "no")})), Finished, NoCall, never, []string{"finished ChildRefused"}},
		"a Create backs off":         {"", steps(do(quota, quota)), Creating, Create, 400 * time.Millisecond, nil},
		"room ends the back-off":     {"", steps(do(quota, quota, QuotaFreed{})), Creating, Create, 0, nil},
		"kept out for long":          {"", steps(wait(5*second), do(quota)), Creating, Create, 200 * time.Millisecond, []string{"not created"}},
		"kept out, but one may land": {"", steps(do(unanswered), wait(29*second), do(quota)), Creating, Create, 400 * time.Millisecond, nil},
		"one may have landed":        {"", steps(do(unanswered), wait(30*second), do(quota)), Creating, Get, 400 * time.Millisecond, nil},
		"none has landed": {
			"", steps(do(unanswered), wait(30*second), do(quota, NotFound{}, quota)), Creating, Create, 800 * time.Millisecond, []string{"not created"},
		},

		"cancelled before any Create": {"", steps(do(quota, CancelRequested{})), Finished, NoCall, never, []string{"finished Cancelled"}},
		"cancelled while one may land": {
			"", steps(do(unanswered, CancelRequested{}, NotFound{})), Withdrawing, Get, 30 * second, nil,
		},
		"cancelled, and it lands": {"", steps(do(unanswered, CancelRequested{}, NotFound{}, cached())), Cancelling, Cancel, 0, []string{"created"}},
		"cancelled, and it never lands": {
			"", steps(do(unanswered, CancelRequested{}), wait(30*second), do(NotFound{}, PodsListed{})), Finished, NoCall, never, []string{"finished Cancelled"},
		},
		"an abort waits too, or its locks would be free too soon": {"", steps(do(unanswered, CancelRequested{}), abort, do(NotFound{})), Withdrawing, Get, 30 * second, nil},
		"refused, but an earlier Create landed": {
			"", steps(do(unanswered, Rejected{plan.Fail(plan.ReasonChildRefused, "no")}, live())), Running, NoCall, never, []string{"created"},
		},

		"its pod is asked for the cause": {"", steps(do(cached(failed, podKnowsMore))), Diagnosing, Diagnose, 0, []string{"created"}},
		"its pod does not know yet": {
			"", steps(do(cached(failed, podKnowsMore)), wait(9*second), do(Diagnosed{Outcome: evicted})), Diagnosing, Diagnose, pollEvery, []string{"created"},
		},
		"its pod never says": {
			"", steps(do(cached(failed, podKnowsMore)), wait(10*second), do(Diagnosed{Outcome: evicted})), Finished, NoCall, never, []string{"created", "finished Evicted"},
		},
		"an abort does not wait for the cause": {
			"", steps(do(cached(failed, podKnowsMore)), abort, do(CallFailed{})), Finished, NoCall, never, []string{"created", "finished Failed"},
		},
		"Tekton left its pod": {
			"", steps(do(cached(failed, podKnowsMore, podLeft), Diagnosed{evicted, true}, PodsListed{"pod"})), Terminating, NoCall, never, []string{"created"},
		},
		"its pod has stopped": {
			"", steps(do(cached(failed, podLeft), PodsListed{"pod"}, PodsListed{})), Finished, NoCall, never, []string{"created", "finished Failed"},
		},
		"an abort does not wait for its pod": {
			"", steps(do(cached(failed, podLeft)), abort, do(PodsListed{"pod"})), Finished, NoCall, never, []string{"created", "finished Failed"},
		},

		"deleted after its end":  {"", steps(do(cached(succeeded, deleted))), Finished, NoCall, never, []string{"created", "finished Succeeded"}},
		"a cache proves no loss": {"", steps(do(cached(), cached(deleted), NotCached{})), Running, Get, 0, []string{"created"}},
		"it had ended after all": {"", steps(do(cached(deleted), live(deleted, succeeded))), Finished, NoCall, never, []string{"created", "finished Succeeded"}},
		"lost, and one look is not enough": {
			"", steps(do(live(deleted), PodsListed{}), wait(second), do(PodsListed{})), Terminating, NoCall, never, []string{"created"},
		},
		"lost, and a pod comes late": {
			"", steps(do(live(deleted), PodsListed{}, PodsListed{"pod"}), wait(2*second), do(PodsListed{})), Terminating, NoCall, never, []string{"created"},
		},
		"lost": {
			"", steps(do(cached(), NotFound{}, PodsListed{}), wait(2*second), do(PodsListed{})), Finished, NoCall, never, []string{"created", "finished ChildLost"},
		},
		"replaced by another's": {"", steps(do(cached(), live(foreign))), Terminating, NoCall, never, []string{"created"}},

		"Tekton gets the first go at its timeout": {"", steps(do(cached(limited))), Running, Get, 70 * second, []string{"created"}},
		"a cache does not time it out":            {"", steps(do(live(limited)), wait(time.Hour), do(cached(limited))), Running, Get, 0, []string{"created"}},
		"Tekton has not started it":               {"", steps(do(live(func(s *child.Status) { s.Timeout = time.Minute }))), Running, Get, 6 * time.Minute, []string{"created"}},
		"the server's clock is behind":            {"", steps(wait(time.Hour), do(live(limited))), Running, Get, 70 * second, []string{"created"}},
		"it began under an earlier leader":        {"", steps(do(unanswered), wait(time.Minute), do(cached(limited))), Running, Get, 10 * second, []string{"created"}},
		"Tekton missed its timeout": {
			"", steps(do(live(limited)), wait(70*second), do(live(limited), CancelRequested{}, CancelAnswered{})), Cancelled, Get, 10 * second, []string{"created", "stop TimedOut"},
		},

		"cancelled":           {"", steps(do(cached(), CancelRequested{}, CancelAnswered{})), Cancelled, Get, 30 * second, []string{"created"}},
		"a cancel is refused": {"", steps(do(cached(), CancelRequested{}, CancelAnswered{Refused: true})), Deleting, Delete, 0, []string{"created"}},
		"a cancel is ignored": {
			"", steps(do(cached(), CancelRequested{}, CancelAnswered{}), wait(30*second), do(live(), DeleteAnswered{})), Terminating, NoCall, never, []string{"created"},
		},
		"a custom task may run its finally": {"", steps(do(cached(customTask), CancelRequested{}, CancelAnswered{})), Cancelled, NoCall, never, []string{"created"}},
		"but not under an abort": {
			"", steps(do(cached(customTask), CancelRequested{}, CancelAnswered{}), abort), Cancelled, Get, 10 * second, []string{"created"},
		},
		"nor if nothing serves it": {
			"", steps(do(cached(customTask, unserved), CancelRequested{}, CancelAnswered{})), Cancelled, Get, 10 * second, []string{"created"},
		},

		"a cluster has its grace to stop": {"east", steps(do(cached(remote), CancelRequested{}, CancelAnswered{})), Cancelled, GiveUp, 2 * time.Minute, []string{"created"}},
		"an abort still tells it":         {"east", steps(abort, do(cached(remote), CancelRequested{})), Cancelling, Cancel, 0, []string{"created"}},
		"and then gives it up": {
			"east", steps(abort, do(cached(remote), CancelRequested{}, CancelAnswered{}, GaveUp{})), Finished, NoCall, never, []string{"created", "finished Abandoned"},
		},
		"its agent mends an apply": {"east", steps(do(cached(remote, applyFails), cached(remote))), Running, NoCall, never, []string{"created"}},
		"its agent has its grace":  {"east", steps(do(cached(remote)), wait(time.Hour), do(cached(remote, applyFails))), Running, Get, 2 * time.Minute, []string{"created"}},
		"its agent does not": {
			"east", steps(do(cached(remote, applyFails)), wait(2*time.Minute), do(live(remote, applyFails), DeleteAnswered{}, NotFound{})),
			Finished, NoCall, never, []string{"created", "finished ApplyFailed"},
		},
		"its agent is too old": {
			"east", steps(do(cached(remote, func(s *child.Status) { s.Outcome = plan.Fail(plan.ReasonChildRefused, "old") }))), Deleting, Delete, 0, []string{"created"},
		},
		"its agent made it again": {
			"east", steps(do(cached(remote, instance("a")), cached(remote), cached(remote, instance("b")))), Deleting, Delete, 0, []string{"created"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := State{Kind: children.TaskRun, Name: "load", Cluster: test.cluster, Since: epoch, TimeoutFrom: epoch}
			state, env, heard := play(state, test.steps)
			call, due := state.NextCall(env)
			in := max(0, due.Sub(env.Now))
			if call == NoCall {
				in = never
			}
			if state.Phase != test.phase || call != test.call || in != test.in || !slices.Equal(heard, test.heard) {
				t.Errorf("got phase %d, call %d in %s, and the engine heard %q; want phase %d, call %d in %s, and %q",
					state.Phase, call, in, heard, test.phase, test.call, test.in, test.heard)
			}
		})
	}
}
